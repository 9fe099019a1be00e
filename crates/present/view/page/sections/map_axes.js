// What the rows and the columns of a heat map stand for.

/** @import { HeatMap, Report } from "#report.d.ts" */
import { rankRange, roundStep } from "#format.js";

/**
 * @typedef {object} MapAxis
 * @property {string} title
 * @property {number} cells
 * @property {(room: number) => [share: number, text: string][]} labels For an axis of so many pixels.
 * @property {(cell: number) => string} name
 * @property {(cell: number) => number[]} ranks The rank that a cell leads to, if any.
 * @property {(cell: number) => boolean} isPartial Whether a record that the cell sums up is missing or breaks off.
 */

/**
 * @param {Report} report
 * @param {HeatMap<unknown>} map
 * @param {"rank" | "host"} unit
 * @param {string} title
 * @returns {MapAxis}
 */
export function unitAxis({ ranks, hosts }, { units, perCell, side }, unit, title) {
  const last = (/** @type {number} */ cell) => Math.min((cell + 1) * perCell, units) - 1;
  /** By cell: its first recorded rank, and how many of its ranks have a whole and a broken record. */
  const members = Array.from({ length: side }, () => ({ first: Infinity, whole: 0, broken: 0 }));
  for (const row of ranks) {
    const cell = members[Math.floor(row[unit] / perCell)];
    cell.first = Math.min(cell.first, row.rank);
    cell[row.state === "lost" || row.state === "unknown" ? "broken" : "whole"]++;
  }
  return {
    title: perCell > 1 ? `${title}, ${perCell} to a cell` : title,
    cells: side,
    labels(room) {
      const step = roundStep((units * 40) / room);
      const numbers = Array.from({ length: Math.ceil(units / step) }, (_, index) => index * step);
      return numbers.map((number) => [(number + 0.5) / perCell / side, `${number}`]);
    },
    name(cell) {
      const first = cell * perCell;
      if (unit === "rank") return rankRange(first, last(cell));
      return first === last(cell) ? hosts[first] : `${hosts[first]} … ${hosts[last(cell)]}`;
    },
    ranks: (cell) => [unit === "rank" ? cell * perCell : members[cell].first].filter(Number.isFinite),
    isPartial: (cell) =>
      unit === "rank" ? members[cell].whole <= last(cell) - cell * perCell : members[cell].broken > 0,
  };
}

/** @param {string[]} names @returns {MapAxis} */
export function nameAxis(names) {
  return {
    title: "",
    cells: names.length,
    labels: () => names.map((name, index) => [(index + 0.5) / names.length, name.replace(/^MPI_/, "")]),
    name: (cell) => names[cell],
    ranks: () => [],
    isPartial: () => false,
  };
}
