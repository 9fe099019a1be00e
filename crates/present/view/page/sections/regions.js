// The program's own regions and events.

/** @import { RegionRow, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
/** @import { Show } from "#links.js" */
import { section, swatch } from "#dom.js";
import { count, percent, size, time } from "#format.js";
import { rankLink } from "#links.js";
import { numbers, shares, table } from "#table.js";
import { regionColour } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";

/** @param {Report} report @param {Show} show */
export function regions({ regions, recorded, timeline }, show) {
  if (!regions?.count || !timeline) return null;
  const colour = (/** @type {RegionRow} */ { id }) => regionColour(timeline.regions[id].colour, id);
  const name = (/** @type {RegionRow} */ { id }) => timeline.classes[Track.regions][id];
  /**
   * Events have none but their count.
   * @param {(row: RegionRow) => number} value
   */
  const ofStays = (value) => (/** @type {RegionRow} */ row) =>
    timeline.regions[row.id].instant ? null : value(row);
  /** @type {Column<RegionRow>[]} */
  const columns = [
    { title: "Region", value: name, cell: (row) => [swatch(colour(row)), name(row)], look: "wide" },
    numbers("Count", (row) => row.count, count),
    numbers(
      "Time",
      ofStays((row) => row.time),
      time,
      "Summed over the ranks, with the regions inside it",
    ),
    shares(
      "Share",
      ofStays((row) => row.time / recorded),
      colour,
      "Of all ranks' time",
    ),
    numbers(
      "In MPI",
      ofStays((row) => row.mpi),
      time,
    ),
    numbers(
      "MPI share",
      ofStays((row) => row.mpi / row.time || 0),
      percent,
    ),
    numbers(
      "Calls",
      ofStays((row) => row.calls),
      count,
    ),
    numbers(
      "Sent",
      ofStays((row) => row.bytes),
      size,
    ),
    {
      title: "Most on one rank",
      value: ofStays((row) => row.busiest?.time ?? 0),
      cell: ({ busiest }) => busiest && [rankLink(show, busiest.rank), " ", time(busiest.time)],
      look: "number",
    },
  ];
  const lead = "For one region's calls and traffic: rankscope report RUN --region NAME";
  return section("regions", "Regions", lead, table("Regions", regions, columns, "Time"));
}
