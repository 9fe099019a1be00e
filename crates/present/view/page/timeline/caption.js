// The line under the timeline: what is in view, what the picture leaves out, and what is marked.

/** @import { Show } from "#links.js" */
/** @import { Frame } from "#timeline/frame.js" */
/** @import { Picture } from "#timeline/picture.js" */
/** @import { Scene } from "#timeline/scene.js" */
import { element } from "#dom.js";
import { time } from "#format.js";
import { pathText, threadName } from "#names.js";
import { MOST_LANES } from "#timeline/blended.js";
import { TALL } from "#timeline/scene.js";
import { rangeText } from "#timeline/statistics.js";
import { Track } from "#timeline/tile.js";

/** @param {Scene} scene @param {Picture} picture @param {Show} show */
export function caption(scene, { frame, arrows, boxes }, show) {
  const { view, regionStrips, epochStrips } = scene;
  const [isTall, [first, end]] = [view.rowHeight >= TALL, view.ranks];
  const strips = regionStrips ? "regions" : epochStrips ? "epochs" : null;
  const sentences = [
    `${rangeText({ first, end, from: view.from, to: view.to })}.`,
    frame.stride > 1 && `One rank in ${frame.stride} is drawn; zoom into the rows to see all.`,
    MOST_LANES * view.rowHeight * frame.stride < 1 &&
      "A sample of the threads is drawn; zoom into the rows to see all.",
    !boxes && `Calls are dense, so each pixel ${isTall ? "stacks" : "mixes"} their shares of its time.`,
    frame.coarseBin > 0 && `This file has no finer steps than ${time(frame.coarseBin)} here.`,
    !arrows && !frame.coarseBin && "Zoom in to see arrows.",
    !isTall && strips && `Zoom into the rows to see ${strips}.`,
  ];
  const marked =
    scene.markedRank !== null && element("span", { class: "marked" }, ` Marked: rank ${scene.markedRank}.`);
  return [sentences.filter(Boolean).join(" "), marked, markedWait(scene, frame, show)];
}

/**
 * If a wait is marked, names its cause, with a way there if that row is out of view.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {Show} show
 */
function markedWait({ highlight, report, view }, frame, show) {
  if (!highlight) return null;
  const wait = frame
    .spans(view.laneOf(highlight.rank, highlight.thread), Track.waits, highlight)
    .find((span) => span.from === highlight.from);
  if (!wait) return null;
  const [[, rank, site, thread], [first, end]] = [wait.details, view.lanes];
  const [waiter, cause] = [threadName(highlight.rank, highlight.thread), threadName(rank, thread)];
  const lane = view.laneOf(rank, thread);
  const onclick = () => show?.({ rank, thread, from: wait.from, to: wait.to });
  return element(
    "span",
    { class: "marked" },
    ` Marked: ${waiter} waits ${time(wait.to - wait.from)} for ${cause} to reach ${pathText(report, site)}. `,
    (lane < first || lane >= end) && element("button", { class: "link", onclick }, `Go to ${cause}`),
  );
}
