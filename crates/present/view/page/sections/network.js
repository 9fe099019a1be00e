// What the simulated network of a replayed or simulated run carried.

/** @import { Network, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
import { element, section } from "#dom.js";
import { count, size } from "#format.js";
import { numbers, shares, table } from "#table.js";

/** @param {Report} report */
export function network({ network }) {
  if (!network?.links.count) return null;
  /** @type {Column<Network["links"]["rows"][number]>[]} */
  const links = [
    { title: "Link", value: (row) => row.name, look: "wide" },
    shares(
      "Busy",
      (row) => row.load,
      () => "var(--mpi)",
      "The share of the run for which all that it carried would keep it full",
    ),
    numbers("Carried", (row) => row.bytes, size),
    numbers("Messages", (row) => row.messages, count),
    numbers(
      "Bandwidth",
      (row) => row.bandwidth,
      (bytes) => `${size(bytes)}/s`,
    ),
  ];
  /** @type {Column<Network["messages"][number]>[]} */
  const messages = [
    { title: "Purpose", value: (row) => row.purpose, look: "wide" },
    numbers("Count", (row) => row.count, count),
    numbers("Bytes", (row) => row.bytes, size),
  ];
  return section(
    "network",
    "Network",
    "The busiest links of the simulated network.",
    table("Links", network.links, links, "Busy"),
    element("h3", {}, "Messages, with those inside collectives"),
    table("Messages on the network", network.messages, messages, "Bytes"),
  );
}
