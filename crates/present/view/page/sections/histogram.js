// Sizes by powers of two.

/** @import { Report } from "#report.d.ts" */
import { bar, element } from "#dom.js";
import { count, roundSize, size } from "#format.js";

/** @param {Report["sizes"]} bins in order @param {"bytes" | "messages"} measure @param {string} noun */
export function histogram(bins, measure, noun) {
  const value = (/** @type {Report["sizes"][number]} */ bin) => (measure === "bytes" ? bin.bytes : bin.count);
  const most = Math.max(...bins.map(value));
  const rows = bins.map((bin) => {
    const range = bin.bits <= 1 ? `${bin.bits} B` : `${roundSize(bin.bits - 1)} to <${roundSize(bin.bits)}`;
    const cells = [range, bar([value(bin) / most, "var(--mpi)"]), count(bin.count), size(bin.bytes)];
    return element(
      "tr",
      {},
      ...cells.map((cell, index) => element("td", { class: index === 1 ? "wide" : "number" }, cell)),
    );
  });
  const heads = ["Size", "", `${noun[0].toUpperCase()}${noun.slice(1)}s`, "Total"];
  const head = element(
    "tr",
    {},
    ...heads.map((title) => element("th", { class: "number", scope: "col" }, title)),
  );
  return element(
    "table",
    { class: "histogram", "aria-label": "Sizes" },
    element("thead", {}, head),
    element("tbody", {}, ...rows),
  );
}
