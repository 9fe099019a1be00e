// The mouse, touch and keyboard on a chart that is a grid of cells, each of which is about some ranks.

/** @import { Child } from "#dom.js" */
/** @import { Show } from "#links.js" */
import { element } from "#dom.js";
import { rankLink } from "#links.js";
import { clamp } from "#timeline/viewport.js";
import { hideHover, hideTooltip, pinTooltip, showTooltip } from "#tooltip.js";

/**
 * @typedef {object} CellGrid
 * @property {() => DOMRect} area The part of the canvas that the cells fill.
 * @property {() => [rows: number, columns: number]} size
 * @property {(row: number, column: number) => Child} describe
 * @property {(row: number, column: number) => number[]} ranks A click goes to the first, and with Shift to the last.
 */

/** @type {Record<string, [down: number, across: number]>} */
const MOVES = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};
/** How many cells an arrow key moves with Shift. */
const LEAP = 10;

/** @param {HTMLCanvasElement} canvas @param {string} label @param {CellGrid} grid @param {Show} show */
export function exploreCells(canvas, label, grid, show) {
  const help = `Arrow keys move${show ? ", and Enter shows the rank in the timeline" : ""}`;
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: `${label}. ${help}` });
  canvas.classList.toggle("leads", show !== null);
  let [row, column] = [0, 0];
  let isMouse = true;

  /** Moves to the cell under a pointer, if there is one. @param {MouseEvent} event */
  function locate({ offsetX, offsetY }) {
    const [{ x, y, width, height }, [rows, columns]] = [grid.area(), grid.size()];
    const [down, across] = [(offsetY - y) / height, (offsetX - x) / width];
    if (Math.min(down, across) < 0 || Math.max(down, across) >= 1) return false;
    [row, column] = [Math.floor(down * rows), Math.floor(across * columns)];
    return true;
  }

  function pin() {
    const [area, [rows, columns], origin] = [grid.area(), grid.size(), canvas.getBoundingClientRect()];
    [row, column] = [clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)];
    const [width, height] = [area.width / columns, area.height / rows];
    const cell = new DOMRect(
      origin.x + area.x + column * width,
      origin.y + area.y + row * height,
      width,
      height,
    );
    const links = [...new Set(grid.ranks(row, column))].map((rank) =>
      rankLink(show, rank, `Show rank ${rank}`),
    );
    pinTooltip(cell, grid.describe(row, column), show && element("p", { class: "controls" }, ...links));
  }

  /** @param {{ shiftKey: boolean }} event */
  function open({ shiftKey }) {
    const rank = grid.ranks(row, column).at(shiftKey ? -1 : 0);
    if (rank !== undefined) show?.(rank);
  }

  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "mouse") return;
    if (locate(event)) showTooltip(event, grid.describe(row, column));
    else hideTooltip();
  });
  canvas.addEventListener("pointerleave", hideHover);
  canvas.addEventListener("pointerdown", (event) => {
    isMouse = event.pointerType === "mouse";
  });
  // A finger cannot hover, so its first touch shows the details, which hold the links.
  canvas.addEventListener("click", (event) => locate(event) && (isMouse ? open(event) : pin()));
  canvas.addEventListener("keyup", ({ key }) => key === "Tab" && pin());
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return open(event);
    if (!(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key].map((cells) => cells * (event.shiftKey ? LEAP : 1));
    [row, column] = [row + down, column + across];
    pin();
  });
}
