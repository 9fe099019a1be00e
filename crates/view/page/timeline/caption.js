// The line under the timeline: what is in view, what the picture leaves out, and what is marked.

/** @import { Show } from "#table.js" */
/** @import { Frame } from "#timeline/frame.js" */
/** @import { Picture } from "#timeline/picture.js" */
/** @import { Scene } from "#timeline/scene.js" */
import { element } from "#dom.js";
import { time } from "#format.js";
import { pathText } from "#names.js";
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
    !boxes && `Calls are dense, so each pixel ${isTall ? "stacks" : "mixes"} their shares of its time.`,
    frame.coarseBin > 0 && `This file has no finer steps than ${time(frame.coarseBin)} here.`,
    !arrows && !frame.coarseBin && "Zoom in to see arrows.",
    !isTall && strips && `Zoom into the rows to see ${strips}.`,
  ];
  return [sentences.filter(Boolean).join(" "), markedWait(scene, frame, show)];
}

/**
 * If a wait is marked, names its cause, with a way there if that rank is out of view.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {Show} show
 */
function markedWait({ highlight, manifest, report, view }, frame, show) {
  if (!highlight) return null;
  const lanes = frame.lanes.filter((lane) => manifest.lanes[lane][0] === highlight.rank);
  const wait = lanes
    .flatMap((lane) => frame.spans(lane, Track.waits, highlight))
    .find((span) => span.from === highlight.from);
  if (!wait) return null;
  const [[, rank, site], [first, end]] = [wait.details, view.ranks];
  const onclick = () => show({ rank, from: wait.from, to: wait.to });
  return element(
    "span",
    { class: "marked" },
    ` Marked: rank ${highlight.rank} waits ${time(wait.to - wait.from)} for rank ${rank} to reach ${pathText(report, site)}. `,
    (rank < first || rank >= end) && element("button", { class: "link", onclick }, `Go to rank ${rank}`),
  );
}
