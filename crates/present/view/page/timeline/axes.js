// The margins of the plot, and the marks of the selection and of a finding. The plot's corner is the origin.

/** @import { Scene } from "#timeline/scene.js" */
/** @import { Viewport } from "#timeline/viewport.js" */
import { moment, roundStep, time } from "#format.js";
import { ink } from "#theme.js";
import { MARGIN } from "#timeline/scene.js";
import { clamp } from "#timeline/viewport.js";

const TICK_PIXELS = 95;
const LABEL_PIXELS = 17;

/**
 * At great zoom the ticks count from a round moment, which the corner names.
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 */
export function drawTimeAxis(context, view) {
  const step = roundStep(view.pixel * TICK_PIXELS);
  const roundness = 10 ** Math.ceil(Math.log10(view.to - view.from));
  const base = view.to / step > 2000 ? Math.floor(view.from / roundness) * roundness : 0;
  const y = -MARGIN.top / 2 - 2;
  context.fillStyle = ink("var(--faint)");
  if (base) {
    context.textAlign = "right";
    context.fillText(moment(base, roundness), -8, y, MARGIN.left - 8);
  }
  context.textAlign = "left";
  for (let at = Math.ceil(view.from / step) * step; at <= view.to; at += step) {
    const [x, text] = [
      Math.round(view.x(at)),
      (base ? "+" : "") + moment(at - base + 0, step, view.to - base),
    ];
    context.fillRect(x, y - 5, 1, -y + 3);
    if (x + context.measureText(text).width < view.width) context.fillText(text, x + 4, y);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene */
export function drawRankAxis(context, scene) {
  const { view, manifest } = scene;
  const [first, end] = view.lanes;
  const [firstRank, endRank] = view.ranks;
  const labelsAll = view.rowHeight >= 13;
  const step = labelsAll ? 1 : roundStep((2 * LABEL_PIXELS * (endRank - firstRank)) / view.height);
  context.textAlign = "right";
  let taken = -Infinity;
  for (let lane = first; lane < end; lane++) {
    const [rank, thread] = manifest.lanes[lane];
    const y = scene.middle(lane);
    if (y < 0 || y > view.height || (!labelsAll && (rank % step || thread || y < taken + 13))) continue;
    taken = Math.max(y, 5);
    context.fillStyle = ink(thread ? "var(--faint)" : "var(--text)");
    context.fillText(thread ? `thread ${thread}` : `rank ${rank}`, -8, taken);
  }
  context.textAlign = "left";
}

/**
 * Bars along two edges say which part of the whole is in view.
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 */
export function drawPosition(context, { manifest, from, to, top, bottom, width, height }) {
  const across = (/** @type {number} */ at) =>
    width * clamp((at - manifest.from) / (manifest.to - manifest.from), 0, 1);
  const down = (/** @type {number} */ lane) => (height * lane) / manifest.lanes.length;
  context.fillStyle = ink("var(--computation-strong)");
  if (across(to) - across(from) < width) {
    context.fillRect(
      Math.min(across(from), width - 12),
      height + 4,
      Math.max(12, across(to) - across(from)),
      4,
    );
  }
  if (bottom - top < manifest.lanes.length) {
    context.fillRect(width + 4, Math.min(down(top), height - 12), 4, Math.max(12, down(bottom - top)));
  }
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene */
export function drawMarks(context, { view, selection, highlight, markedRank }) {
  /**
   * @param {{ from: number, to: number }} stretch
   * @param {number} first
   * @param {number} last
   * @param {number} [thread] The only one, or else all.
   * @returns {[number, number, number, number]}
   */
  const box = ({ from, to }, first, last, thread) => {
    const [left, right] = [from, to].map((at) => clamp(view.x(at), -9, view.width + 9));
    const [top, bottom] = [view.laneOf(first, thread ?? 0), view.laneOf(last, thread ?? Infinity) + 1].map(
      (lane) => view.y(lane),
    );
    return [left, top, right - left, bottom - top];
  };
  context.strokeStyle = context.fillStyle = ink("var(--accent)");
  context.lineWidth = 2.5;
  if (highlight) {
    const [left, top, width, height] = box(highlight, highlight.rank, highlight.rank, highlight.thread);
    context.strokeRect(left - 2, top + 1, width + 4, height - 2);
  }
  if (markedRank !== null) {
    const [left, top, width, height] = box(view, markedRank, markedRank);
    context.strokeRect(left + 1, top + 1, width - 2, height - 2);
  }
  context.lineWidth = 1;
  if (!selection) return;
  const area = box(selection, selection.first, selection.end - 1);
  // What lies outside fades, so that the colours inside stay true.
  context.save();
  context.beginPath();
  context.rect(0, 0, view.width, view.height);
  context.rect(...area);
  context.fillStyle = ink("var(--card)");
  context.globalAlpha = 0.55;
  context.fill("evenodd");
  context.restore();
  context.strokeRect(...area);
  const text = time(selection.to - selection.from);
  const [width, middle] = [context.measureText(text).width + 10, area[0] + area[2] / 2];
  context.fillRect(middle - width / 2, 0, width, 17);
  context.fillStyle = ink("var(--card)");
  context.fillText(text, middle - width / 2 + 5, 9);
}
