// A matrix of values as colours. Its cells have details, and lead to their ranks in the timeline.

/** @import { Child } from "#dom.js" */
/** @import { Show } from "#links.js" */
/** @import { MapAxis } from "#sections/map_axes.js" */
import { exploreCells } from "#cells.js";
import { element, fill, prepare } from "#dom.js";
import { atLeast } from "#format.js";
import { channels, ink, inkOn, onThemeChange } from "#theme.js";

/**
 * @typedef {object} MapContent
 * @property {string} label
 * @property {MapAxis} rows
 * @property {MapAxis} columns
 * @property {number[]} values By row, then by column.
 * @property {(value: number) => string} format
 * @property {(row: number, column: number) => boolean} isPartial Whether there may have been more than the value.
 * @property {(row: number, column: number) => Child} describe
 * @property {"linear" | "log"} [scale]
 */

const [LEFT, TOP, RIGHT, BELOW] = [52, 36, 8, 38];
/** The side of a square map, and that of one with many cells. */
const [SIDE, LARGE_SIDE] = [320, 512];
/** In a map whose rows have names: the room for those, the height of a row, and the widest that a cell gets. */
const [NAMES, NAMED_ROW, WIDEST_CELL] = [150, 22, 110];
/** Lightness runs one way through these, so that the order survives any colour blindness. */
const RAMP = [0, 1, 2, 3, 4].map((stop) => `var(--heat-${stop})`);

/**
 * Red, green and blue.
 * @param {number} share from 0 to 1
 */
function shade(share) {
  const position = Math.min(share, 0.9999) * (RAMP.length - 1);
  const [low, high] = [0, 1].map((next) => channels(RAMP[Math.floor(position) + next]));
  return low.map((value, index) => Math.round(value + (high[index] - value) * (position % 1)));
}

/**
 * Where the cells go on a page that has so many pixels across.
 * @param {MapContent} content
 * @param {number} room
 */
function plotArea({ rows, columns }, room) {
  const left = rows.title ? LEFT : NAMES;
  const wanted = rows.title ? (columns.cells > 64 ? LARGE_SIDE : SIDE) : columns.cells * WIDEST_CELL;
  const most = Math.max(1, Math.min(wanted, room - left - RIGHT));
  // Small cells get whole pixels, or a diagonal would flicker.
  const width = columns.cells > 64 && most >= columns.cells ? most - (most % columns.cells) : most;
  return new DOMRect(left, TOP, width, rows.title ? width : rows.cells * NAMED_ROW);
}

/** @param {MapContent} content @param {number} room The page's width in pixels. @param {Show} show */
export function heatMap(content, room, show) {
  const { rows, columns, values, format, scale } = content;
  const area = plotArea(content, room);
  const [width, height] = [area.right + RIGHT, area.bottom + BELOW];
  const canvas = element("canvas", { style: `width:${width}px;height:${height}px` });
  const context = prepare(canvas, width, height);
  const most = values.reduce((most, value) => Math.max(most, value), 0);
  const least = scale === "log" ? values.reduce((least, value) => Math.min(least, value || most), most) : 0;
  const stretch = scale === "log" ? Math.log : (/** @type {number} */ value) => value;
  const tints = Array.from({ length: 101 }, (_, step) => shade(step / 100));
  const [low, span] = [stretch(least), stretch(most) - stretch(least)];
  const tintOf = (/** @type {number} */ value) =>
    tints[most > least ? Math.round((100 * (stretch(value) - low)) / span) : 100];

  drawCells(context, content, area, tintOf);
  for (const [step, tint] of tints.entries()) {
    context.fillStyle = `rgb(${tint.join()})`;
    context.fillRect(
      area.x + Math.floor((step * area.width) / 101),
      area.bottom + 8,
      area.width / 101 + 1,
      8,
    );
  }
  context.fillStyle = ink("var(--faint)");
  context.textAlign = "left";
  context.fillText(format(least), area.x, height - 12);
  context.textAlign = "right";
  context.fillText(format(most), area.right, height - 12);
  drawAxes(context, content, area);

  exploreCells(
    canvas,
    content.label,
    {
      area: () => area,
      size: () => [rows.cells, columns.cells],
      describe: content.describe,
      ranks: (row, column) => [...rows.ranks(row), ...columns.ranks(column)],
    },
    show,
  );
  return canvas;
}

/**
 * The cells are too many to fill one by one, so they are drawn as one image. Those of which nothing is known stay
 * clear, and show the hatching behind.
 * @param {CanvasRenderingContext2D} context
 * @param {MapContent} content
 * @param {DOMRect} area
 * @param {(value: number) => number[]} tintOf
 */
function drawCells(context, { rows, columns, values, format, isPartial }, area, tintOf) {
  const place = (/** @type {number} */ index) => [Math.floor(index / columns.cells), index % columns.cells];
  const [image, zero] = [new ImageData(columns.cells, rows.cells), channels("var(--computation)")];
  for (const [index, value] of values.entries()) {
    const [row, column] = place(index);
    if (!value && isPartial(row, column)) continue;
    image.data.set(value ? tintOf(value) : zero, 4 * index);
    image.data[4 * index + 3] = 255;
  }
  const stage = element("canvas", { width: `${columns.cells}`, height: `${rows.cells}` });
  stage.getContext("2d")?.putImageData(image, 0, 0);
  context.save();
  context.beginPath();
  context.rect(area.x, area.y, area.width, area.height);
  context.clip();
  context.beginPath();
  for (let x = area.x; x < area.right + area.height; x += 7) {
    context.moveTo(x, area.y);
    context.lineTo(x - area.height, area.bottom);
  }
  context.strokeStyle = ink("var(--computation-strong)");
  context.stroke();
  context.drawImage(stage, area.x, area.y, area.width, area.height);
  context.restore();

  const [width, height] = [area.width / columns.cells, area.height / rows.cells];
  context.fillStyle = ink("var(--card)");
  for (let column = 1; width > 12 && column < columns.cells; column++)
    context.fillRect(Math.round(area.x + column * width) - 1, area.y, 1, area.height);
  for (let row = 1; height > 12 && row < rows.cells; row++)
    context.fillRect(area.x, Math.round(area.y + row * height) - 1, area.width, 1);
  context.textAlign = "center";
  for (const [index, value] of width < 60 ? [] : values.entries()) {
    const [row, column] = place(index);
    const isBound = isPartial(row, column);
    if (!value && !isBound) continue;
    context.fillStyle = value ? inkOn(`rgb(${tintOf(value).join()})`) : ink("var(--text)");
    const text = atLeast(value, format, isBound);
    context.fillText(text, area.x + (column + 0.5) * width, area.y + (row + 0.5) * height, width - 6);
  }
}

/** @param {CanvasRenderingContext2D} context @param {MapContent} content @param {DOMRect} area */
function drawAxes(context, { rows, columns }, { x, y, width, height }) {
  context.textAlign = "right";
  for (const [share, text] of rows.labels(height))
    context.fillText(text, x - 5, y + Math.max(share * height, 5), x - 5);
  context.textAlign = "center";
  for (const [share, text] of columns.labels(width)) context.fillText(text, x + share * width, y - 8);
  context.fillText(columns.title, x + width / 2, 9);
  context.rotate(-Math.PI / 2);
  context.fillText(rows.title, -y - height / 2, 7);
}

/**
 * Keeps heat maps drawn for the page's width and theme. It returns the function that draws them again.
 * @param {HTMLElement} holder
 * @param {(room: number) => Child[]} draw
 */
export function keepDrawn(holder, draw) {
  let room = 0;
  function update() {
    room = holder.clientWidth;
    fill(holder, ...draw(room));
  }
  // The page is put together in one go, and has its width after that.
  queueMicrotask(update);
  addEventListener("resize", () => holder.clientWidth !== room && update());
  onThemeChange(update);
  return update;
}
