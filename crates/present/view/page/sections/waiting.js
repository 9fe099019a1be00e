// Who waited, why, and what set the length of the run.

/** @import { Activity, Report, Waiting } from "#report.d.ts" */
/** @import { Show } from "#links.js" */
/** @import { Column } from "#table.js" */
import { element, faint, section } from "#dom.js";
import { atLeast, count, percent, time } from "#format.js";
import { rankLink, rankLinks } from "#links.js";
import { activityText, pathText, pattern } from "#names.js";
import { waitingMap } from "#sections/time_maps.js";
import { longest, numbers, shares, table } from "#table.js";

const waitingColour = () => "var(--waiting)";

/** @param {Report} report @returns {Column<Activity>} */
function activityColumn(report) {
  return { title: "Activity", value: (row) => activityText(report, row), look: "wide" };
}

/** @param {Report} report @param {Show} show */
export function waits(report, show) {
  const waiting = report.waiting;
  if (!waiting) return null;
  const gaps = "Waits are not known where a timeline is missing, nor in calls that have not returned.";
  if (!waiting.time)
    return section("waits", "Waiting", waiting.partial ? `Unknown. ${gaps}` : "No rank waited for another.");
  const sum = `${time(waiting.time)} over all ranks, ${percent(waiting.time / report.recorded)} of their time.`;
  const lead = waiting.partial ? `At least ${sum} ${gaps}` : sum;
  return section(
    "waits",
    "Waiting",
    lead,
    patterns(waiting),
    element("h3", {}, "Causes", faint(" The work that made others wait, at once or further down the line.")),
    delays(report, waiting, show),
    element("h3", {}, "Where ranks waited"),
    places(report, waiting, show),
    waitingMap(report, waiting, show),
  );
}

/** @param {Waiting} waiting */
function patterns(waiting) {
  /** @type {Column<[string, number]>[]} */
  const columns = [
    { title: "Pattern", value: ([key]) => pattern(key).name },
    {
      title: "Meaning",
      value: ([key]) => pattern(key).meaning,
      cell: ([key]) => faint(pattern(key).meaning),
      look: "wide",
    },
    numbers(
      "Time",
      ([, sum]) => sum,
      (sum) => atLeast(sum, time, waiting.partial),
    ),
    shares("Of all waiting", ([, sum]) => sum / waiting.time, waitingColour),
  ];
  return table("Patterns of waiting", Object.entries(waiting.patterns), columns, "Time");
}

/** @param {Report} report @param {Waiting} waiting @param {Show} show */
function delays(report, waiting, show) {
  /** @type {Column<Waiting["delays"]["rows"][number]>[]} */
  const columns = [
    {
      title: "Rank",
      value: (row) => row.rank,
      cell: ({ rank }) => rankLink(show, rank, `${rank}`),
      look: "number",
      rising: true,
    },
    activityColumn(report),
    numbers("Its time", (row) => row.time, time, "This rank's time in the activity"),
    numbers(
      "Others' time",
      (row) => row.othersTime,
      time,
      "The mean over the other ranks that have the activity",
    ),
    numbers("Directly", (row) => row.direct, time, "Waits for this rank itself"),
    numbers("Waiting caused", (row) => row.cost, time),
    shares("Of all waiting", (row) => row.cost / waiting.time, waitingColour),
  ];
  return table("Causes of waiting", waiting.delays, columns, "Waiting caused");
}

/** @param {Report} report @param {Waiting} waiting @param {Show} show */
function places(report, { waits }, show) {
  /** @type {Column<Waiting["waits"]["rows"][number]>[]} */
  const columns = [
    { title: "Pattern", value: (row) => pattern(row.pattern).name },
    { title: "Waiting in", value: (row) => pathText(report, row.path), look: "wide" },
    { title: "On", value: (row) => row.ranks, cell: (row) => rankLinks(show, row.ranks) },
    {
      title: "For",
      value: (row) => (row.causePath === null ? null : pathText(report, row.causePath)),
      look: "wide",
    },
    {
      title: "Most for",
      value: (row) => row.culprit?.rank ?? null,
      cell: ({ culprit, time }) =>
        culprit && [rankLink(show, culprit.rank), " ", faint(percent(culprit.time / time))],
      look: "number",
      rising: true,
      help: "The rank that was waited for the longest, and its share",
    },
    numbers("Waits", (row) => row.count, count),
    numbers("Time", (row) => row.time, time),
    ...longest(waits.rows, show),
  ];
  return table("Waits", waits, columns, "Time");
}

/** @param {Report} report */
export function criticalPath(report) {
  const waiting = report.waiting;
  if (!waiting?.critical.count) return null;
  /** @type {Column<Waiting["critical"]["rows"][number]>[]} */
  const columns = [
    activityColumn(report),
    numbers(
      "Imbalance",
      (row) => row.imbalance,
      time,
      "By how much it exceeds the mean rank's time in the activity",
    ),
    numbers("Time", (row) => row.time, time),
    shares(
      "Of the path",
      (row) => row.time / waiting.criticalLength,
      () => "var(--text)",
    ),
  ];
  const length = time(waiting.criticalLength);
  const lead = waiting.partial
    ? `${length} of work, traced through the waits that are known. With the others, the path may differ.`
    : `The ${length} of work that set the run's length. Only what is on it can shorten the run.`;
  return section(
    "critical-path",
    "Critical path",
    lead,
    table("Critical path", waiting.critical, columns, "Time"),
  );
}
