// The time outside MPI: flame graphs, and the hottest functions.

/** @import { Code, HotRow, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
/** @import { Range } from "#timeline/tile.js" */
/** @import { Timeline } from "#timeline/timeline.js" */
import { addressValues, changeAddress, followAddress } from "#address.js";
import { choice } from "#choice.js";
import { element, faint, fill, section } from "#dom.js";
import { rankRange, time } from "#format.js";
import { flameGraph, withCallees } from "#sections/flame_graph.js";
import { numbers, shares, table } from "#table.js";

const SCOPES = { run: "Whole run", rank: "One rank", range: "Selected range", pair: "Two ranks" };

/** @param {Code} code @param {Range} range */
function totalsIn(code, { first, end, from, to }) {
  const own = code.nodes.map(() => 0);
  for (const { at, node, time } of code.samples.filter(({ rank }) => first <= rank && rank < end))
    for (const [index, moment] of at.entries())
      if (from <= 1000 * moment && 1000 * moment < to) own[node[index]] += 1000 * time[index];
  return withCallees(code, own);
}

/** @param {string} name Its name in the address. @param {string} label @param {number} preset @param {number} size @param {() => void} changed */
function rankField(name, label, preset, size, changed) {
  const input = element("input", { type: "number", min: "0", max: String(size - 1), "aria-label": label });
  const read = () =>
    Math.min(Math.max(Math.trunc(Number(addressValues(name)[0] ?? preset)) || 0, 0), size - 1);
  const field = { element: element("label", {}, `${label} `, input), value: read() };
  const restore = () => {
    const before = field.value;
    field.value = read();
    input.value = String(field.value);
    if (field.value !== before) changed();
  };
  input.addEventListener("change", () => {
    changeAddress({ [name]: input.value });
    restore();
  });
  followAddress(name, restore);
  return field;
}

/** @param {Report} report @param {Code} code @param {Timeline | null} timeline */
function graphs({ ranks, worldSize }, code, timeline) {
  const byWork = ranks
    .filter((rank) => rank.computation > 0)
    .toSorted((a, b) => b.computation - a.computation);
  const scope = choice("flame", SCOPES, draw);
  const one = rankField("flame-rank", "Rank", byWork[0]?.rank ?? 0, worldSize, draw);
  const other = rankField("flame-other", "against rank", byWork.at(-1)?.rank ?? 0, worldSize, draw);
  const holder = element("div", { class: "flames" });
  const ofRank = (/** @type {number} */ rank) =>
    totalsIn(code, { first: rank, end: rank + 1, from: -Infinity, to: Infinity });

  function content() {
    const range = timeline?.scene.selection;
    if (scope.value === "run") return [flameGraph(code, "all ranks", withCallees(code, code.whole))];
    if (scope.value === "rank") return [flameGraph(code, `rank ${one.value}`, ofRank(one.value))];
    if (scope.value === "range") {
      if (!range) return [element("p", { class: "note" }, "Select a range in the timeline.")];
      return [
        flameGraph(
          code,
          `${rankRange(range.first, range.end - 1)} over ${time(range.to - range.from)}`,
          totalsIn(code, range),
        ),
      ];
    }
    const [ours, theirs] = [ofRank(one.value), ofRank(other.value)];
    return [
      flameGraph(code, `rank ${one.value}`, ours, theirs),
      flameGraph(code, `rank ${other.value}`, theirs, ours),
      faint(
        "Both have one scale. The more of a function’s time the other rank lacks, the stronger its colour.",
      ),
    ];
  }

  function draw() {
    one.element.hidden = scope.value !== "rank" && scope.value !== "pair";
    other.element.hidden = scope.value !== "pair";
    fill(holder, ...content());
  }
  if (timeline) timeline.onSelection = () => scope.value === "range" && draw();
  draw();
  return [element("p", { class: "controls" }, scope.element, one.element, other.element), holder];
}

/** @param {Report} report @param {Code} code @param {Timeline | null} timeline */
export function code(report, code, timeline) {
  const whole = code.whole.reduce((sum, own) => sum + own, 0);
  /** @type {Column<HotRow>[]} */
  const columns = [
    { title: "Function", value: (row) => row.function, look: "wide" },
    { title: "Hottest line", value: ({ place }) => place.source ?? place.code },
    numbers("Own time", (row) => row.own || null, time, "Summed over the ranks and their threads"),
    shares(
      "Share",
      (row) => row.own / whole,
      () => "var(--computation-strong)",
      "Of the time outside MPI",
    ),
    numbers("With callees", (row) => row.total, time),
  ];
  const lead = [code.states, code.counters].filter(Boolean).join("; ");
  return section(
    "code",
    "Outside MPI",
    lead,
    ...graphs(report, code, timeline),
    code.hottest.count > 0 && table("Hottest functions", code.hottest, columns, "Share"),
  );
}
