// What ran, what is wrong with the run, and what to fix first.

/** @import { Report } from "#report.d.ts" */
/** @import { Show } from "#table.js" */
import { bar, element, faint, section } from "#dom.js";
import { count, percent } from "#format.js";
import { table } from "#table.js";

/** POP's threshold for an acceptable efficiency. */
const ACCEPTABLE = 0.8;
const REMARKS_SHOWN = 5;

/** @param {string} text */
const micro = (text) => text.replace(/(\d) us\b/g, "$1 µs");

/** @param {Report} report */
export function heading({ command, facts, remarks, standstill }) {
  const items = remarks.rows.map(({ grave, text }) =>
    element("p", { class: grave ? "remark grave" : "remark" }, text),
  );
  const others = items.splice(REMARKS_SHOWN);
  const columns = ["Ranks", "Where", "Waiting for", "Since"].map((title, index) => ({
    title,
    value: (/** @type {string[]} */ row) => row[index],
  }));
  return element(
    "header",
    {},
    element("h1", { title: command }, command || "MPI run"),
    element("p", { class: "facts" }, micro(facts.join(" · "))),
    ...items,
    others.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, `${count(remarks.count - REMARKS_SHOWN)} more`),
        ...others,
      ),
    standstill.count > 0 && table("Unfinished ranks", standstill, columns),
  );
}

/** @param {Report} report @param {Show} show */
export function summary(report, show) {
  const items = report.findings.map(({ observation, advice, prospect, worst }) => {
    const text = [element("span", {}, micro(observation)), " ", faint(advice), " ", micro(prospect ?? "")];
    if (!worst) return element("li", {}, element("div", {}, ...text));
    const hint = element("span", { class: "link" }, "Show the worst instance");
    return element("li", {}, element("button", { onclick: () => show(worst) }, ...text, " ", hint));
  });
  const verdict = report.verdict ?? "Nothing stands out in what was recorded.";
  const findings = items.length ? element("ol", { class: "findings" }, ...items) : element("p", {}, verdict);
  return section(
    "findings",
    "Findings",
    null,
    element("div", { class: "summary" }, findings, gauges(report)),
  );
}

/** @param {Report} report */
function gauges({ efficiency, ranks, recorded, waiting }) {
  /**
   * @param {string} name
   * @param {number} share
   * @param {string} colour
   * @param {string} help
   */
  const gauge = (name, share, colour, help) =>
    element(
      "div",
      { title: help },
      element("dt", {}, name),
      element("dd", {}, percent(share), bar([share, colour])),
    );
  /** @param {string} name @param {number} share @param {string} help */
  const judged = (name, share, help) =>
    gauge(name, share, share < ACCEPTABLE ? "var(--warning)" : "var(--good)", help);
  const mpi = ranks.reduce((sum, rank) => sum + rank.mpi, 0);
  const efficiencies = efficiency && [
    judged(
      "Parallel efficiency",
      efficiency.parallel,
      "The share of the time spent computing: load balance × communication",
    ),
    judged("Load balance", efficiency.loadBalance, "The mean rank's computation over that of the busiest"),
    judged(
      "Communication efficiency",
      efficiency.communication,
      "The busiest rank's computation over the run's length",
    ),
    efficiency.serialisation !== null &&
      judged("Serialisation", efficiency.serialisation, "The same, on a network that takes no time"),
    efficiency.transfer !== null &&
      judged("Transfer", efficiency.transfer, "The run's length on such a network, over its real length"),
  ];
  return element(
    "dl",
    { class: "gauges" },
    ...(efficiencies ?? []),
    gauge("Time in MPI", mpi / recorded, "var(--mpi)", "Of all ranks' time"),
    waiting &&
      gauge("Waiting for other ranks", waiting.time / recorded, "var(--waiting)", "Of all ranks' time"),
  );
}
