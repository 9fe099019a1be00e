// Draws what has a name or a strip of its own: calls' labels, regions, epochs and the critical path.

/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene, Strip } from "#timeline/scene.js" */
import { ink, inkOn } from "#theme.js";
import { TALL } from "#timeline/scene.js";
import { CRITICAL_PATH } from "#timeline/states.js";
import { Note, Track } from "#timeline/tile.js";
import { clamp } from "#timeline/viewport.js";

/** More steps of the critical path than one in so many pixels are not joined up. */
const JOIN_PIXELS = 8;
const NOTES = { [Note.failedPolls]: " (polling)", [Note.neverReturned]: " (has not returned)" };

/**
 * Something to draw from `left` to `right`. `depth` is known only of a span.
 * @typedef {(left: number, right: number, kind: number, share: number, depth?: number) => void} Brush
 */

/**
 * Passes on a track's spans or, where they are too many, its bins.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {number} lane
 * @param {number} track
 * @param {Brush} brush
 */
function trace({ view }, frame, lane, track, brush) {
  const x = (/** @type {number} */ moment) => clamp(Math.round(view.x(moment)), -2, view.width + 2);
  for (const [{ coverageBuffers }, { tile, from, to }] of frame.cells(lane, track)) {
    for (const { kind, first, shares } of coverageBuffers) {
      // Neighbouring bins of about the same share make one stroke.
      for (let start = 0, end = 0; start < shares.length; start = end) {
        const grade = (shares[start] + 31) >> 5;
        while (end < shares.length && (shares[end] + 31) >> 5 === grade) end++;
        if (!grade) continue;
        const left = x(clamp(tile.from + (first + start) * tile.bin, from, to));
        const right = x(clamp(tile.from + (first + end) * tile.bin, from, to));
        if (right > left) brush(left, right, kind, grade / 8);
      }
    }
  }
  let [lastPixel, lastKind] = [Number.NaN, -1];
  for (const span of frame.spans(lane, track, view)) {
    const [left, right] = [x(span.from), x(span.to)];
    if (right === lastPixel && span.kind === lastKind) continue;
    brush(left, Math.max(right, left + 1), span.kind, 1, span.details[0]);
    [lastPixel, lastKind] = [right, span.kind];
  }
}

/**
 * Writes text into a box, cut to fit, unless little of it would be left.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {string} colour
 * @param {number} left
 * @param {number} right
 * @param {number} y
 */
function label(context, text, colour, left, right, y) {
  const room = right - Math.max(left, 0) - 8;
  if (room < 20) return;
  const width = context.measureText(text).width;
  const fitting = Math.floor((text.length * room) / width) - 2;
  if (width > room && fitting < 5) return;
  const [shown, x] = [width > room ? `${text.slice(0, fitting)}…` : text, Math.max(left, 0) + 4];
  // A plain ground, as the box may have a texture.
  context.fillStyle = ink(colour);
  context.fillRect(x - 2, y - 6, Math.min(context.measureText(shown).width, room) + 4, 13);
  context.fillStyle = inkOn(colour);
  context.fillText(shown, x, y + 0.5, room);
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Frame} frame */
export function drawStrips(context, scene, frame) {
  if (scene.view.rowHeight < TALL) return;
  for (const lane of frame.lanes) {
    const { regions, calls, epochs } = scene.row(lane);
    trace(scene, frame, lane, Track.regions, regionBrush(context, scene, regions));
    trace(scene, frame, lane, Track.epochs, epochBrush(context, scene, epochs));
    context.globalAlpha = 1;
    if (calls.height > 12) labelCalls(context, scene, frame, lane);
  }
}

/**
 * Boxes for regions, and ticks for events.
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Strip} strip
 * @returns {Brush}
 */
function regionBrush(context, scene, { top, height }) {
  const gap = Number(height > 2);
  return (left, right, kind, share, depth) => {
    const [state, region] = [scene.shown(Track.regions, kind), scene.manifest.regions[kind]];
    if (!state) return;
    context.fillStyle = ink(state.colour);
    context.globalAlpha = region.instant ? 1 : share;
    if (region.instant)
      return context.fillRect(left - 1, top - 2, right - left + 2, scene.regionStrips * height + 2);
    const y = top + height * Math.min(depth ?? region.depth, scene.regionStrips - 1);
    const isSpan = depth !== undefined;
    context.fillRect(left, y, right - left - Number(isSpan && right - left > 3), height - gap);
    if (isSpan && height > 11) label(context, state.name, state.colour, left, right, y + height / 2);
  };
}

/**
 * Brackets, which no other mark resembles.
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Strip} strip
 * @returns {Brush}
 */
function epochBrush(context, scene, { top, height }) {
  const thickness = height > 4 ? 2 : 1;
  return (left, right, kind, share, detail) => {
    const state = scene.shown(Track.epochs, kind);
    if (!state) return;
    const bottom = top + height * (scene.epochStrip(kind) + 1);
    context.fillStyle = ink(state.colour);
    context.globalAlpha = share;
    context.fillRect(left, bottom - thickness, right - left, thickness);
    if (detail === undefined) return;
    for (const x of [left, Math.max(left, right - thickness)])
      context.fillRect(x, bottom - height + 2, thickness, height - 2);
  };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {number} lane
 */
function labelCalls(context, scene, frame, lane) {
  const { view, manifest } = scene;
  const y = scene.middle(lane);
  for (const { kind, from, to, time, details } of frame.spans(lane, Track.calls, view)) {
    const state = scene.shown(Track.calls, kind);
    if (!state || to - from < 28 * view.pixel) continue;
    const note = NOTES[details[3]] ?? "";
    const behind = time * 2 > to - from ? state.colour : "var(--computation)";
    const name = manifest.classes[Track.calls][kind].replace(/^MPI_/, "");
    label(context, name + note, behind, view.x(from), Math.min(view.x(to), view.width), y);
  }
}

/**
 * A line along the top of the calls, which steps from row to row.
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Frame} frame
 */
export function drawCriticalPath(context, scene, frame) {
  if (scene.hidden.has(CRITICAL_PATH)) return;
  const { view } = scene;
  const thickness = view.rowHeight >= 24 ? 3 : 2;
  const y = (/** @type {number} */ lane) => Math.round(scene.row(lane).calls.top) - 1;
  context.fillStyle = ink(CRITICAL_PATH.colour);
  const lanes = frame.lanes.filter((lane) => frame.cells(lane, Track.path).length);
  for (const lane of lanes) {
    const top = y(lane);
    trace(scene, frame, lane, Track.path, (left, right, _, share) => {
      context.globalAlpha = share;
      context.fillRect(left, top, right - left, thickness);
    });
  }
  context.globalAlpha = 1;
  if (!frame.isExact(Track.path)) return;
  const steps = lanes.flatMap((lane) =>
    frame.spans(lane, Track.path, view).map((span) => ({ lane, ...span })),
  );
  if (steps.length * JOIN_PIXELS > view.width) return;
  // Dotted, so that they are not taken for messages.
  const beginnings = new Map(steps.map((step) => [step.from, step.lane]));
  context.save();
  context.strokeStyle = context.fillStyle;
  context.lineWidth = thickness - 1;
  context.setLineDash([2, 3]);
  context.beginPath();
  for (const { lane, to } of steps.filter((step) => step.to < view.to)) {
    context.moveTo(Math.round(view.x(to)), y(lane));
    context.lineTo(Math.round(view.x(to)), y(beginnings.get(to) ?? lane));
  }
  context.stroke();
  context.restore();
}
