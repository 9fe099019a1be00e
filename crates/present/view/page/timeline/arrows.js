// Arrows for messages, puts and gets. Each points the way that its data goes.

/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
/** @import { Span } from "#timeline/tile.js" */
import { ink } from "#theme.js";
import { MESSAGES } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";
import { clamp } from "#timeline/viewport.js";

/**
 * @typedef {object} Arrow
 * @property {Span} span
 * @property {State} state
 * @property {string} kind
 * @property {[number, number]} lanes The one that it leaves, and the one that it reaches.
 * @property {[number, number, number, number]} line In pixels.
 */

/** More than one arrow to so many square pixels would hide the rows. */
const AREA = 900;

/**
 * The arrows in view, or null if they are too many.
 * @param {Scene} scene
 * @param {Frame} frame
 */
export function findArrows(scene, frame) {
  const { view, manifest } = scene;
  /** @type {Arrow[]} */
  const arrows = [];
  if (manifest.sums.every(({ track, kind }) => track !== Track.arrows || !scene.shown(track, kind)))
    return arrows;
  if (frame.stride > 1 || !frame.isExact(Track.arrows) || !frame.isExact(Track.copies)) return null;
  const [first, end] = view.lanes;
  const [firstRow, lastRow] = [first, end - 1].map((lane) =>
    Math.floor(manifest.lanes[lane][0] / manifest.tileRanks),
  );
  // An arrow is kept at one end, so the lanes off the screen are searched too, as far as the tiles reach.
  const last = view.laneOf((lastRow + 1) * manifest.tileRanks - 1, Infinity);
  for (let lane = view.laneOf(firstRow * manifest.tileRanks, 0); lane <= last; lane++) {
    const spans = frame.spans(lane, Track.arrows, view);
    for (const [index, span] of [...spans, ...frame.spans(lane, Track.copies, view)].entries()) {
      const [[rank, thread], isCopy] = [span.details, index >= spans.length];
      const [state, other] = [scene.shown(Track.arrows, span.kind), view.laneOf(rank, thread)];
      const row = Math.floor(rank / manifest.tileRanks);
      const isInView = [lane, other].some((each) => each >= first && each < end);
      if (!state || !isInView || (isCopy && row >= firstRow && row <= lastRow)) continue;
      const kind = manifest.classes[Track.arrows][span.kind];
      const arrives = (kind === "message" || kind === "get") !== isCopy;
      const [from, to] = arrives ? [other, lane] : [lane, other];
      const line = /** @type {Arrow["line"]} */ ([
        view.x(span.from),
        scene.middle(from),
        view.x(span.to),
        scene.middle(to),
      ]);
      if (arrows.push({ span, state, kind, lanes: [from, to], line }) * AREA > view.width * view.height)
        return null;
    }
  }
  return arrows;
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Arrow[]} arrows */
export function drawArrows(context, { view }, arrows) {
  const head = clamp(view.rowHeight / 4, 3, 7);
  context.globalAlpha = clamp(1 - arrows.length / 400, 0.45, 0.85);
  for (const { state, kind, line } of arrows) {
    const [x0, y0, x1, y1] = line;
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.strokeStyle = context.fillStyle = ink(state.colour);
    context.lineWidth = state === MESSAGES ? 1 : 1.5;
    context.beginPath();
    // At great zoom its ends lie further off than a canvas can draw.
    for (const [x, y] of [
      [x0, y0],
      [x1, y1],
    ]) {
      const near = clamp(x, -view.width, 2 * view.width);
      context.lineTo(near, near === x ? y : y0 + ((y1 - y0) * (near - x0)) / (x1 - x0));
    }
    context.stroke();
    arrowhead(context, x1, y1, angle, head);
    if (kind === "exchange") arrowhead(context, x0, y0, angle + Math.PI, head);
  }
  context.globalAlpha = 1;
  context.lineWidth = 1;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} angle
 * @param {number} size
 */
function arrowhead(context, x, y, angle, size) {
  context.beginPath();
  context.moveTo(x, y);
  for (const side of [-0.42, 0.42])
    context.lineTo(x - size * Math.cos(angle + side), y - size * Math.sin(angle + side));
  context.fill();
}

/**
 * The arrow that passes a point most closely, if any is within `reach`.
 * @param {Arrow[]} arrows
 * @param {number} x
 * @param {number} y
 * @param {number} reach
 */
export function arrowNear(arrows, x, y, reach) {
  /** @type {Arrow | undefined} */
  let nearest;
  for (const arrow of arrows) {
    const [x0, y0, x1, y1] = arrow.line;
    const [across, down] = [x1 - x0, y1 - y0];
    const along = clamp(((x - x0) * across + (y - y0) * down) / (across ** 2 + down ** 2) || 0, 0, 1);
    const distance = Math.hypot(x0 + along * across - x, y0 + along * down - y);
    if (distance <= reach) [nearest, reach] = [arrow, distance];
  }
  return nearest;
}
