// Moves a point from call to call and from row to row, for reading details with the keyboard.

/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
import { Track } from "#timeline/tile.js";
import { clamp } from "#timeline/viewport.js";

/** @typedef {{ lane: number, at: number }} LanePoint */

/** Where calls are too dense to tell apart, a step is this many pixels. */
const DENSE_STEP = 12;
const TRACKS = [Track.calls, Track.absent, Track.regions];

/**
 * The middle of each stretch in view between two beginnings or ends of spans, or else evenly spaced moments.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {number} lane
 */
function stops({ view }, frame, lane) {
  const spans = TRACKS.flatMap((track) => frame.spans(lane, track, view));
  const isExact = TRACKS.every((track) => frame.cells(lane, track).every(([cell]) => cell.exact));
  if (!isExact || spans.length > view.width / 2)
    return Array.from({ length: Math.ceil(view.width / DENSE_STEP) }, (_, step) =>
      view.moment(step * DENSE_STEP),
    );
  const ends = [view, ...spans].flatMap(({ from, to }) =>
    [from, to].map((at) => clamp(at, view.from, view.to)),
  );
  const edges = [...new Set(ends)].sort((a, b) => a - b);
  return edges.slice(1).map((edge, index) => (edges[index] + edge) / 2);
}

/**
 * The next point in view. Without one to start from, it is the marked instance or the first point of the marked or
 * the first row.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {LanePoint | null} from
 * @param {number} across -1, 0 or 1
 * @param {number} down -1, 0 or 1
 * @returns {LanePoint}
 */
export function step(scene, frame, from, across, down) {
  const { view, highlight, markedRank } = scene;
  const isInView = (/** @type {LanePoint} */ { lane, at }) =>
    frame.lanes.includes(lane) && at >= view.from && at <= view.to;
  if (!from || !isInView(from)) {
    const marked = highlight && {
      lane: view.laneOf(highlight.rank, highlight.thread),
      at: (highlight.from + highlight.to) / 2,
    };
    if (marked && isInView(marked)) return marked;
    const wanted = view.laneOf(markedRank ?? 0, 0);
    const lane = frame.lanes.includes(wanted) ? wanted : frame.lanes[0];
    return { lane, at: stops(scene, frame, lane)[0] };
  }
  const lane = frame.lanes[frame.lanes.indexOf(from.lane) + down] ?? from.lane;
  if (!across) return { lane, at: from.at };
  const moments = stops(scene, frame, lane);
  const next = across > 0 ? moments.find((at) => at > from.at) : moments.findLast((at) => at < from.at);
  return { lane, at: next ?? from.at };
}
