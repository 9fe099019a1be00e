// A matrix of traffic, with origins down and targets across.

/** @import { HeatMap } from "#report.d.ts" */
/** @import { Choices } from "#sections/traffic.js" */
import { element, prepare } from "#dom.js";
import { count, rankRange, roundStep, size } from "#format.js";
import { channels, ink, inkOn } from "#theme.js";
import { details, hideTooltip, showTooltip } from "#tooltip.js";

const [LEFT, TOP, BELOW] = [52, 36, 38];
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
 * Small cells are too many to fill one by one, so they are drawn as one image.
 * @param {CanvasRenderingContext2D} context
 * @param {number} side
 * @param {number} extent
 * @param {(index: number) => number[] | null} colourOf
 */
function drawSmallCells(context, side, extent, colourOf) {
  const [image, stage] = [
    new ImageData(side, side),
    element("canvas", { width: `${side}`, height: `${side}` }),
  ];
  for (let index = 0; index < side * side; index++) {
    const colour = colourOf(index);
    if (!colour) continue;
    for (let channel = 0; channel < 3; channel++) image.data[4 * index + channel] = colour[channel];
    image.data[4 * index + 3] = 255;
  }
  stage.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(stage, LEFT, TOP, extent, extent);
}

/** @param {HeatMap} map @param {Choices} choices @param {string[]} hosts */
export function heatMap(map, { measure, unit, scale }, hosts) {
  // Small cells get whole pixels, or a diagonal would flicker.
  const areSmall = map.side > 64;
  const extent = areSmall ? map.side * Math.floor(512 / map.side) : 320;
  const [width, height] = [LEFT + extent + 8, TOP + extent + BELOW];
  const label = `${measure} between ${unit}s`;
  const canvas = element("canvas", {
    style: `width:${width}px;height:${height}px`,
    role: "img",
    "aria-label": label,
  });
  const [context, values, cell] = [prepare(canvas, width, height), map[measure], extent / map.side];
  const format = measure === "bytes" ? size : count;
  const most = values.reduce((most, value) => Math.max(most, value), 0);
  const least = scale === "log" ? values.reduce((least, value) => Math.min(least, value || most), most) : 0;
  const stretch = scale === "log" ? Math.log : (/** @type {number} */ value) => value;
  const tints = Array.from({ length: 101 }, (_, step) => shade(step / 100));
  const shades = tints.map((tint) => `rgb(${tint.join()})`);
  const [low, span] = [stretch(least), stretch(most) - stretch(least)];
  const stepOf = (/** @type {number} */ value) =>
    most > least ? Math.round((100 * (stretch(value) - low)) / span) : 100;

  context.fillStyle = ink("var(--computation)");
  context.fillRect(LEFT, TOP, extent, extent);
  context.textAlign = "center";
  const edge = (/** @type {number} */ index) =>
    Math.round(index * cell * devicePixelRatio) / devicePixelRatio;
  const gap = cell > 12 ? 1 : 0;
  if (areSmall)
    drawSmallCells(context, map.side, extent, (index) =>
      values[index] ? tints[stepOf(values[index])] : null,
    );
  for (const [index, value] of areSmall ? [] : values.entries()) {
    if (!value) continue;
    const [row, column] = [Math.floor(index / map.side), index % map.side];
    const colour = shades[stepOf(value)];
    context.fillStyle = colour;
    context.fillRect(
      LEFT + edge(column),
      TOP + edge(row),
      edge(column + 1) - edge(column) - gap,
      edge(row + 1) - edge(row) - gap,
    );
    if (cell < 60) continue;
    context.fillStyle = inkOn(colour);
    context.fillText(format(value), LEFT + (column + 0.5) * cell, TOP + (row + 0.5) * cell, cell - 6);
  }
  for (const [step, colour] of shades.entries()) {
    context.fillStyle = colour;
    context.fillRect(LEFT + Math.floor((step * extent) / 101), TOP + extent + 8, extent / 101 + 1, 8);
  }
  context.fillStyle = ink("var(--faint)");
  context.textAlign = "left";
  context.fillText(format(least), LEFT, height - 12);
  context.textAlign = "right";
  context.fillText(format(most), LEFT + extent, height - 12);
  axes(context, map, unit, extent);

  /** @param {number} index */
  const name = (index) => {
    const [first, last] = [index * map.perCell, Math.min((index + 1) * map.perCell, map.units) - 1];
    return unit === "rank"
      ? rankRange(first, last)
      : first === last
        ? hosts[first]
        : `${hosts[first]} … ${hosts[last]}`;
  };
  canvas.addEventListener("pointermove", (event) => {
    const [row, column] = [event.offsetY - TOP, event.offsetX - LEFT].map((at) => Math.floor(at / cell));
    if (Math.min(row, column) < 0 || Math.max(row, column) >= map.side) return hideTooltip();
    const [messages, bytes] = [map.messages, map.bytes].map((plane) => plane[row * map.side + column]);
    const values = {
      Messages: count(messages),
      Size: size(bytes),
      Mean: messages > 1 && size(bytes / messages),
    };
    showTooltip(event, details([`${name(row)} → ${name(column)}`], null, values));
  });
  canvas.addEventListener("pointerleave", hideTooltip);
  return canvas;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {HeatMap} map
 * @param {string} unit
 * @param {number} extent
 */
function axes(context, { units, perCell, side }, unit, extent) {
  for (let index = 0; index < units; index += roundStep(units / 8)) {
    const at = ((index + 0.5) / perCell / side) * extent;
    context.textAlign = "center";
    context.fillText(`${index}`, LEFT + at, TOP - 8);
    context.textAlign = "right";
    context.fillText(`${index}`, LEFT - 5, TOP + Math.max(at, 5));
  }
  context.textAlign = "center";
  context.fillText(`target ${unit}${perCell > 1 ? `, ${perCell} to a cell` : ""}`, LEFT + extent / 2, 9);
  context.rotate(-Math.PI / 2);
  context.fillText(`origin ${unit}`, -TOP - extent / 2, 7);
}
