// The job's phases, and its efficiency over time.

/** @import { Phase, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
/** @import { Timeline } from "#timeline/timeline.js" */
import { element, faint, section } from "#dom.js";
import { count, percent, time } from "#format.js";
import { ACCEPTABLE } from "#sections/overview.js";
import { numbers, shares, table } from "#table.js";

/** @param {number | null} efficiency */
const colour = (efficiency) => ((efficiency ?? 1) < ACCEPTABLE ? "var(--warning)" : "var(--good)");

/** @param {Report} report @param {number} end */
function chart({ phases, efficiencyOverTime }, end) {
  const steps = efficiencyOverTime.map((efficiency, index, { length }) =>
    element("i", {
      style: `height:${100 * efficiency}%;background:${colour(efficiency)}`,
      title: `${percent(efficiency)} from ${time((end * index) / length)}`,
    }),
  );
  const names = phases.map(({ name, from, to }) =>
    element("span", { style: `width:${(100 * (to - from)) / end}%`, title: name }, name),
  );
  return element(
    "div",
    { class: "over-time", role: "img", "aria-label": "Parallel efficiency over time" },
    element("div", { class: "scale" }, faint("100%"), faint("0%")),
    element("div", { class: "steps" }, ...steps),
    element("div", { class: "names" }, ...names),
  );
}

/** @param {Report} report @param {Timeline | null} timeline */
export function phases(report, timeline) {
  const [end, start] = [report.phases.at(-1)?.to, report.timeline?.home[0] ?? 0];
  if (!end || !report.phases.some((phase) => phase.iterations)) return null;
  const name = (/** @type {Phase} */ { name, from, to }) => {
    const onclick = () => timeline?.showTime(start + from, start + to);
    return element("button", { class: "link", title: "Show it in the timeline", onclick }, name);
  };
  /** @type {Column<Phase>[]} */
  const columns = [
    { title: "Phase", value: (row) => row.from, cell: (row) => [name(row)] },
    numbers("From", (row) => row.from, time),
    numbers("Time", (row) => row.to - row.from, time),
    numbers("Iterations", (row) => row.iterations, count),
    shares(
      "Efficiency",
      (row) => row.parallel,
      (row) => colour(row.parallel),
    ),
    numbers("Balance", (row) => row.loadBalance, percent),
  ];
  const facts = report.phases
    .filter((phase) => phase.facts.length > 0)
    .map((phase) => element("p", {}, element("strong", {}, `Phase ${phase.name}. `), phase.facts.join(" ")));
  return section(
    "phases",
    "Phases",
    "The parallel efficiency over time. For a report on one phase: --phase N",
    chart(report, end),
    table("Phases", report.phases, columns),
    ...facts,
  );
}
