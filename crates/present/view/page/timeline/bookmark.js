// The timeline's part of the address: what is in view, selected, marked and hidden. Moments are in seconds.

/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
import { addressNumbers, addressValues } from "#address.js";
import { COMPUTATION } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";

/** @param {{ from: number, to: number }} stretch */
const seconds = ({ from, to }) => [from, to].map((moment) => (moment / 1e9).toFixed(9)).join();
/** @param {number[]} pair */
const stretch = ([from, to]) => ({ from: Math.round(from * 1e9), to: Math.round(to * 1e9) });

/**
 * A region may have the name of another state.
 * @param {Scene} scene
 * @returns {[string, State][]}
 */
function namedStates({ states }) {
  const ofTrack = (/** @type {State[]} */ all, /** @type {number} */ track) =>
    all.map(
      (state) =>
        /** @type {[string, State]} */ ([
          track === Track.regions ? `region ${state.name}` : state.name,
          state,
        ]),
    );
  return [[COMPUTATION.name, COMPUTATION], ...states.flatMap(ofTrack)];
}

/** @param {Scene} scene */
export function viewBookmark({ view }) {
  const home = view.narrowed(1);
  home.home();
  const rows = (/** @type {typeof view} */ { top, bottom }) => `${+top.toFixed(2)},${+bottom.toFixed(2)}`;
  return {
    time: seconds(view) === seconds(home) ? null : seconds(view),
    rows: rows(view) === rows(home) ? null : rows(view),
  };
}

/** @param {Scene} scene */
export function bookmark(scene) {
  const { selection, highlight, markedRank, hidden } = scene;
  const hiddenNames = namedStates(scene).flatMap(([name, state]) => (hidden.has(state) ? [name] : []));
  return {
    ...viewBookmark(scene),
    select: selection && `${selection.first},${selection.end},${seconds(selection)}`,
    mark: highlight && `${highlight.rank},${highlight.thread},${seconds(highlight)}`,
    rank: markedRank === null ? null : `${markedRank}`,
    hide: [...new Set(hiddenNames)],
  };
}

/**
 * Whatever the address lacks, or has in a form that makes no sense for this run, gets its default.
 * @param {Scene} scene
 */
export function restoreBookmark(scene) {
  const { view, report } = scene;
  const isRank = (/** @type {number} */ rank) =>
    Number.isInteger(rank) && rank >= 0 && rank < report.worldSize;
  const [time, rows] = [addressNumbers("time", 2), addressNumbers("rows", 2)];
  view.home();
  if (time) view.setTime(time[0] * 1e9, time[1] * 1e9);
  if (rows) view.setRows(rows[0], rows[1]);

  /** A selection or a mark, which is two numbers and a stretch of the timeline. @param {string} name */
  const place = (name) => {
    const numbers = addressNumbers(name, 4);
    return numbers &&
      isRank(numbers[0]) &&
      numbers[2] <= numbers[3] &&
      Math.abs(numbers[2]) + Math.abs(numbers[3]) < 1e7
      ? numbers
      : null;
  };
  const [select, mark, [rank]] = [place("select"), place("mark"), addressNumbers("rank", 1) ?? [-1]];
  scene.selection =
    select && isRank(select[1] - 1) && select[0] < select[1]
      ? { first: select[0], end: select[1], ...stretch(select.slice(2)) }
      : null;
  scene.highlight = mark && { rank: mark[0], thread: mark[1], ...stretch(mark.slice(2)) };
  scene.markedRank = isRank(rank) ? rank : null;
  const hide = new Set(addressValues("hide"));
  scene.hidden.clear();
  for (const [name, state] of namedStates(scene)) if (hide.has(name)) scene.hidden.add(state);
}
