// What the selected range holds.

/** @import { Sum } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
/** @import { Range } from "#timeline/tile.js" */
import { element, faint, fill, swatch } from "#dom.js";
import { count, moment, rankRange, size, time } from "#format.js";
import { pattern } from "#names.js";
import { numbers, shares, table } from "#table.js";
import { laneTime } from "#timeline/legend.js";
import { findingsBetween } from "#timeline/served.js";
import { background, COMPUTATION } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";

/**
 * @typedef {{ name: string, group: string, state: State, time: number | null, count: number, bytes: number }}
 * Row
 */

/** By track. */
const GROUPS = ["Call", "Call", "Waiting", "Traffic", "Traffic", "Epoch", "", "Not recorded", "Region"];
/** @type {Record<string, string>} */
const ARROW_NAMES = {
  message: "Messages",
  put: "Puts and accumulates",
  get: "Gets",
  exchange: "Atomic exchanges",
};

/** @param {Range} range */
export function rangeText({ first, end, from, to }) {
  const [begins, ends] = [from, to].map((at) => moment(at, (to - from) / 100, to));
  return `${time(to - from)}, from ${begins} to ${ends}, on ${rankRange(first, end - 1)}`;
}

/**
 * A button that has the server analyse the range's time, on all ranks.
 * @param {Scene} scene
 * @param {Range} range
 */
export function rangeFindings({ manifest }, { from, to }) {
  const place = element("div", { "aria-live": "polite" });
  const onclick = async () => {
    fill(place, element("p", {}, faint("Analysing…")));
    const [start] = manifest.home;
    const sentences = await findingsBetween(from - start, to - start).catch((error) => [error.message]);
    fill(place, ...sentences.map((sentence) => element("p", {}, sentence)));
  };
  fill(place, element("p", {}, element("button", { class: "link", onclick }, "Findings for this time")));
  return place;
}

/** @param {Scene} scene @param {Range} range @param {Sum[]} sums */
export function statistics({ manifest, states }, range, sums) {
  const { whole, computation } = laneTime(manifest, range, sums);
  /** @type {Map<string, Row>} */
  const rows = new Map([
    ["", { name: COMPUTATION.name, group: "", state: COMPUTATION, time: computation, count: 0, bytes: 0 }],
  ]);
  for (const { track, kind, ...sum } of sums) {
    const [state, key, group] = [states[track][kind], manifest.classes[track][kind], GROUPS[track]];
    if (!sum.count && (!sum.time || track === Track.arrows)) continue;
    const name = { Call: key, Waiting: pattern(key).name, Traffic: ARROW_NAMES[key] }[group] ?? state.name;
    const row = rows.get(`${group} ${kind}`) ?? { name, group, state, time: null, count: 0, bytes: 0 };
    const time = track === Track.arrows ? null : (row.time ?? 0) + sum.time;
    rows.set(`${group} ${kind}`, {
      ...row,
      time,
      count: row.count + sum.count,
      bytes: row.bytes + sum.bytes,
    });
  }
  /** @type {Column<Row>[]} */
  const columns = [
    {
      title: "In the range",
      value: (row) => row.name,
      cell: (row) => [swatch(background(row.state)), row.name],
      look: "wide",
    },
    { title: "Kind", value: (row) => row.group },
    numbers("Count", (row) => row.count || null, count, "Of those that begin in the range"),
    numbers("Size", (row) => row.bytes || null, size),
    numbers("Time", (row) => row.time, time, "Summed over the rows. Waiting is part of the calls"),
    shares(
      "Share",
      (row) => row.time && row.time / whole,
      (row) => (row.state === COMPUTATION ? "var(--computation-strong)" : row.state.colour),
    ),
  ];
  return table("Selected range", [...rows.values()], columns, "Time");
}
