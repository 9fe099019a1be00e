// Paints the calls, the waiting and the gaps, pixel by pixel.

/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene, Strip } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
import { channels } from "#theme.js";
import { Coverage } from "#timeline/coverage.js";
import { TALL } from "#timeline/scene.js";
import { CALL_STATES, COMPUTATION, MARKS, WAITING } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";

/**
 * Up to one call in so many pixels, each is drawn as a box. Denser ones show as their share of each pixel.
 */
const BOX_PIXELS = 4;

/** @param {Scene} scene @param {Frame} frame */
export function hasBoxes({ view }, frame) {
  const isSparse = (/** @type {number} */ lane) =>
    frame.spans(lane, Track.calls, view).length * BOX_PIXELS <= view.width;
  return frame.isExact(Track.calls) && frame.lanes.every(isSparse);
}

/** @param {Scene} scene @param {Frame} frame @param {boolean} boxes */
export function raster(scene, frame, boxes) {
  const { view } = scene;
  const coverage = new Coverage(scene, frame, boxes);
  const image = new ImageData(coverage.view.width, view.height);
  const painter = new Painter(image, coverage);
  const edge = (/** @type {number} */ index) => Math.round(view.y(frame.lanes[index] ?? view.bottom));
  let top = 0;
  for (const [index, lane] of frame.lanes.entries()) {
    painter.coverage.add(lane);
    if (view.rowHeight >= TALL) painter.stack(scene.row(lane));
    else if (edge(index + 1) > top) painter.blend(top, edge(index + 1) - Number(view.rowHeight >= 4));
    else continue;
    top = edge(index + 1);
    painter.coverage.clear();
  }
  return image;
}

/**
 * As `ImageData` holds it on a little-endian machine.
 * @param {number[]} colour
 * @param {number} opacity
 */
function pixel([red, green, blue], opacity = 1) {
  return (red | (green << 8) | (blue << 16) | ((opacity * 255) << 24)) >>> 0;
}

/** @param {State} state */
function look(state) {
  const colour = channels(state.colour);
  const isLight = colour[0] + colour[1] + colour[2] > 450;
  const mark = colour.map((value) => (isLight ? value * 0.68 : value + (255 - value) * 0.42));
  return { plain: pixel(colour), marked: pixel(mark), marks: MARKS[state.texture] };
}

class Painter {
  /** @param {ImageData} image @param {Coverage} coverage */
  constructor(image, coverage) {
    this.width = image.width;
    this.height = image.height;
    this.pixels = new Uint32Array(image.data.buffer);
    this.coverage = coverage;
    this.busy = new Float32Array(image.width);
  }

  /** The states that fill a row, in a fixed order, with their planes. Leaves their sum in `busy`. */
  #fills() {
    const fills = [...this.coverage.used].filter(([state]) => state !== WAITING);
    fills.sort(([a], [b]) => CALL_STATES.indexOf(b) - CALL_STATES.indexOf(a));
    const busy = this.busy.fill(0);
    for (const [, plane] of fills) for (let x = 0; x < busy.length; x++) busy[x] += plane[x];
    return fills;
  }

  /**
   * One tall row: each pixel's states are stacked from the bottom, and its waiting lies below.
   * @param {{ calls: Strip, waits: Strip }} row
   */
  stack({ calls, waits }) {
    const { used, alive, crisp, scene } = this.coverage;
    const fills = this.#fills().map(([state, plane]) => ({ plane, ...look(state) }));
    const background = scene.hidden.has(COMPUTATION) ? 0 : look(COMPUTATION).plain;
    const [waiting, waitingColour] = [used.get(WAITING), channels(WAITING.colour)];
    const bottom = calls.top + calls.height;
    for (let x = 0; x < this.width; x++) {
      const scale = calls.height / Math.max(1, this.busy[x]);
      let y = bottom;
      let filled = 0;
      for (const { plane, plain, marked, marks } of fills) {
        if (!plane[x]) continue;
        filled += plane[x] * scale;
        // Whatever is there shows.
        const until = Math.max(calls.top, Math.min(bottom - Math.round(filled), bottom - (crisp ? 3 : 1)));
        for (; y > until; y--) this.#set(x, y - 1, marks(x, y) ? marked : plain);
      }
      for (; y > calls.top && alive[x] > 0.5; y--) this.#set(x, y - 1, background);
      if (!waiting?.[x]) continue;
      const colour = pixel(waitingColour, Math.min(1, 0.08 + waiting[x]));
      for (let y = waits.top + Number(waits.height > 3); y < waits.top + waits.height; y++)
        this.#set(x, y, colour);
    }
  }

  /** @param {number} x @param {number} y @param {number} colour */
  #set(x, y, colour) {
    if (y >= 0 && y < this.height) this.pixels[y * this.width + x] = colour;
  }

  /**
   * Some thin rows: each pixel mixes its states' colours, and waiting takes the place of its calls.
   * @param {number} top
   * @param {number} bottom
   */
  blend(top, bottom) {
    const { used, alive, lanes, scene } = this.coverage;
    const { width, busy, pixels } = this;
    const fills = this.#fills();
    const planes = fills.map(([, plane]) => plane);
    const idleColour = scene.hidden.has(COMPUTATION) ? "var(--card)" : COMPUTATION.colour;
    const colours = [idleColour, WAITING.colour, ...fills.map(([state]) => state.colour)];
    const inks = Float32Array.from(colours.flatMap(channels));
    const start = top * width;
    mix(
      pixels.subarray(start, start + width),
      { planes, busy, waiting: used.get(WAITING), alive, lanes },
      inks,
    );
    for (let y = top + 1; y < Math.min(bottom, this.height); y++)
      pixels.copyWithin(y * width, start, start + width);
  }
}

/**
 * The inner loop of a frame with many ranks.
 * @param {Uint32Array} line
 * @param {{ planes: Float32Array[], busy: Float32Array, waiting?: Float32Array, alive: Float32Array, lanes:
 * number }} shares
 * @param {Float32Array} inks Red, green and blue of computation, of waiting, and of each plane.
 */
function mix(line, { planes, busy, waiting, alive, lanes }, inks) {
  const idlePixel = pixel([inks[0], inks[1], inks[2]]) | 0;
  for (let x = 0; x < line.length; x++) {
    const waited = waiting ? waiting[x] : 0;
    if (busy[x] === 0 && waited === 0 && alive[x] === lanes) {
      line[x] = idlePixel;
      continue;
    }
    const worked = Math.max(0, busy[x] - waited);
    const idle = Math.max(0, alive[x] - worked - waited);
    const whole = worked + waited + idle;
    if (whole === 0) continue;
    let red = idle * inks[0] + waited * inks[3];
    let green = idle * inks[1] + waited * inks[4];
    let blue = idle * inks[2] + waited * inks[5];
    const kept = worked > 0 ? worked / busy[x] : 0;
    for (let index = 0; index < planes.length; index++) {
      const share = planes[index][x] * kept;
      red += share * inks[6 + 3 * index];
      green += share * inks[7 + 3 * index];
      blue += share * inks[8 + 3 * index];
    }
    const scale = 1 / whole;
    const opacity = 255 * Math.min(1, whole / lanes);
    line[x] = (red * scale) | ((green * scale) << 8) | ((blue * scale) << 16) | (opacity << 24);
  }
}
