// What ran, what is wrong with the run, and what to fix first.

/** @import { Report, Source } from "#report.d.ts" */
/** @import { Show } from "#links.js" */
import { bar, element, faint, section } from "#dom.js";
import { atLeast, count, percent } from "#format.js";
import { rankLinks } from "#links.js";
import { table } from "#table.js";

/** POP's threshold for an acceptable efficiency. */
export const ACCEPTABLE = 0.8;
const REMARKS_SHOWN = 5;

/** @param {string} text */
const micro = (text) => text.replace(/(\d) us\b/g, "$1 µs");

/** @param {Report} report @param {Show} show */
export function heading({ command, facts, prediction, outcome, remarks, hangReport }, show) {
  const unsaid = remarks.rows.filter(({ text }) => text !== outcome?.text);
  const more = remarks.count - (remarks.rows.length - unsaid.length) - REMARKS_SHOWN;
  const items = unsaid.map(({ grave, text }) =>
    element("p", { class: grave ? "remark grave" : "remark" }, text),
  );
  const others = items.splice(REMARKS_SHOWN);
  const columns = ["Ranks", "Where", "Waiting for", "Since"].map((title, index) => ({
    title,
    value: (/** @type {string[]} */ row) => row[index],
    cell: (/** @type {string[]} */ row) => (index % 2 ? micro(row[index]) : rankLinks(show, row[index])),
    look: title === "Where" ? /** @type {const} */ ("wide") : undefined,
  }));
  return element(
    "header",
    {},
    element("h1", {}, command || "MPI run"),
    element("p", { class: "facts" }, micro(facts.join(" · "))),
    outcome && banner(outcome.grave ? "outcome grave" : "outcome", outcome.title, micro(outcome.text ?? "")),
    prediction && banner("prediction", "Predicted, not measured", prediction),
    ...items,
    others.length > 0 && element("details", {}, element("summary", {}, `${count(more)} more`), ...others),
    hangReport.count > 0 && table("Unfinished ranks", hangReport, columns),
  );
}

/** @param {string} kind @param {string} title @param {string} text */
function banner(kind, title, text) {
  return element("div", { class: `banner ${kind}` }, element("strong", {}, title), element("p", {}, text));
}

/** @param {Source} source */
function sourceLines({ file, line, first, lines, newer }) {
  const row = (/** @type {string} */ text, /** @type {number} */ index) =>
    element(
      first + index === line ? "mark" : "span",
      {},
      faint(String(first + index).padStart(5)),
      `  ${text}\n`,
    );
  const title = element("summary", {}, `${file}:${line}`, newer && faint(" has been written since the run"));
  return element(
    "details",
    { class: "source", open: "" },
    title,
    element("pre", { tabindex: "0" }, ...lines.map(row)),
  );
}

/** @param {Report} report @param {(Source | null)[]} sources By finding. @param {Show} show */
export function summary(report, sources, show) {
  const items = report.findings.map(({ observation, advice, prospect, worst }, index) => {
    const source = sources[index] && sourceLines(sources[index]);
    const text = [element("span", {}, micro(observation)), " ", faint(advice), " ", micro(prospect ?? "")];
    const lacking =
      show && report.waiting?.partial && faint(" The timeline lacks the calls that take this time.");
    if (!worst || !show) return element("li", {}, element("div", {}, ...text, lacking), source);
    const label = worst.partial ? "Show the worst that the timeline holds" : "Show the worst instance";
    const hint = element("span", { class: "link" }, label);
    return element("li", {}, element("button", { onclick: () => show(worst) }, ...text, " ", hint), source);
  });
  const verdict = report.outcome
    ? `${report.outcome.title}. The figures on this page cover only what was recorded, up to the last event, and do not say that the run is good.`
    : report.verdict;
  const findings = element(
    "div",
    {},
    verdict && element("p", {}, verdict),
    items.length > 0 && element("ol", { class: "findings" }, ...items),
  );
  return section(
    "findings",
    "Findings",
    null,
    element("div", { class: "summary" }, findings, gauges(report)),
  );
}

/** @param {Report} report */
function gauges({ efficiency, outcome, ranks, recorded, allTime, waiting }) {
  /**
   * @param {string} name
   * @param {number} share
   * @param {string} colour
   * @param {string} help
   * @param {boolean} isPartial
   */
  const gauge = (name, share, colour, help, isPartial = false) =>
    element(
      "div",
      { title: help, tabindex: "0" },
      element("dt", {}, name),
      element("dd", {}, atLeast(share, percent, isPartial), bar([share, colour])),
    );
  /** @param {string} name @param {number} share @param {string} help */
  const judged = (name, share, help) =>
    gauge(
      name,
      share,
      outcome ? "var(--computation-strong)" : share < ACCEPTABLE ? "var(--warning)" : "var(--good)",
      help,
    );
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
    efficiency.threads !== null &&
      judged(
        "Thread efficiency",
        efficiency.threads,
        "The part of parallel efficiency that idle threads take",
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
      gauge(
        "Waiting for other ranks",
        Math.min(waiting.time / allTime, 1),
        "var(--waiting)",
        "Of all ranks' time",
        waiting.partial,
      ),
  );
}
