// The tables of functions and of the places that call them.

/** @import { CallRow, Report } from "#report.d.ts" */
/** @import { Show } from "#links.js" */
/** @import { Column } from "#table.js" */
import { faint, section, swatch } from "#dom.js";
import { count, size, time } from "#format.js";
import { rankLink } from "#links.js";
import { shortCode } from "#names.js";
import { functionMap } from "#sections/time_maps.js";
import { longest, numbers, shares, table } from "#table.js";
import { background, stateOf } from "#timeline/states.js";

/** @param {Report} report @returns {Column<{ function: string }>} */
export function functionColumn(report) {
  return {
    title: "Function",
    value: (row) => row.function,
    cell: (row) => [swatch(background(stateOf(report, row.function))), row.function],
  };
}

/** @param {Report} report @returns {Column<CallRow>[]} */
function costs(report) {
  const help = "Of all ranks' time between MPI_Init and MPI_Finalize";
  return [
    numbers("Calls", (row) => row.count, count),
    numbers("Time", (row) => row.time, time, "Summed over the ranks"),
    shares(
      "Share",
      (row) => (row.outside ? null : row.time / report.recorded),
      () => "var(--mpi)",
      help,
    ),
    numbers("Mean", (row) => row.time / row.count, time),
    numbers("Sent", (row) => row.bytes || null, size, "Sent or written"),
  ];
}

/** @param {Report} report @param {Show} show */
export function functions(report, show) {
  const rows = report.functions;
  /** @type {Column<(typeof rows.rows)[number]>[]} */
  const columns = [
    { ...functionColumn(report), look: "wide" },
    ...costs(report),
    {
      title: "Most on one rank",
      value: (row) => row.busiest.time,
      cell: (row) => [rankLink(show, row.busiest.rank), " ", time(row.busiest.time)],
      look: "number",
    },
    ...longest(rows.rows, show),
  ];
  return section(
    "functions",
    "Functions",
    null,
    table("Functions", rows, columns, "Share"),
    functionMap(report, show),
  );
}

/** @param {Report} report @param {Show} show */
export function sites(report, show) {
  const rows = report.sites;
  /** @type {Column<(typeof rows.rows)[number]>[]} */
  const columns = [
    functionColumn(report),
    {
      title: "Called from",
      value: ({ place }) => [place.source, place.code, place.file].filter(Boolean).join("\n") || null,
      cell: ({ place: { source, code } }) =>
        source ? [source, code && faint(` ${shortCode(code)}`)] : shortCode(code ?? ""),
      look: "wide",
    },
    ...costs(report),
    ...longest(rows.rows, show),
  ];
  const hasLines = rows.rows.some((row) => row.place.source);
  const lead = hasLines ? null : "Compile with -g to see files and lines.";
  return section("sites", "Call sites", lead, table("Call sites", rows, columns, "Share"));
}
