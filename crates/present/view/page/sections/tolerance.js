// How much latency, and how little bandwidth, the program bears.

/** @import { Report, Tolerance } from "#report.d.ts" */
import { element, faint, fill, section } from "#dom.js";
import { table } from "#table.js";
import { findTolerance } from "#timeline/served.js";

/** @param {Tolerance} found */
function limits({ network, titles, rows, sentences }) {
  const columns = titles.map((title, at) => ({
    title,
    value: (/** @type {Tolerance["rows"][number]} */ row) => rows.indexOf(row),
    cell: (/** @type {Tolerance["rows"][number]} */ row) => row[at],
  }));
  return [
    table("Tolerance", rows, columns),
    ...sentences.map((sentence) => element("p", {}, sentence)),
    element("p", { class: "note" }, network),
  ];
}

/** @param {Report} report @param {boolean} isServed */
export function tolerance(report, isServed) {
  if (!report.waiting || report.worldSize < 2 || report.outcome) return null;
  const place = element("div", { "aria-live": "polite" });
  const onclick = async () => {
    fill(place, element("p", {}, faint("Replaying the run about twenty times…")));
    fill(place, ...(await findTolerance().then(limits, ({ message }) => [element("p", {}, message)])));
  };
  if (report.tolerance) fill(place, ...limits(report.tolerance));
  else if (isServed)
    fill(place, element("p", {}, element("button", { class: "link", onclick }, "Find it by replay")));
  else fill(place, element("p", { class: "note" }, "For a run this long: rankscope replay RUN --tolerance"));
  return section("tolerance", "Tolerance", "How slow a network the program bears.", place);
}
