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
  const image = new ImageData(view.width, view.height);
  const painter = new Painter(image, new Coverage(scene, frame, boxes));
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
    this.line = new Float32Array(3 * image.width);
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
      let [y, filled] = [bottom, 0];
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
    const line = this.line.fill(0);
    for (const [state, plane] of this.#fills()) {
      const [red, green, blue] = channels(state.colour);
      for (let x = 0; x < width; x++) {
        line[3 * x] += plane[x] * red;
        line[3 * x + 1] += plane[x] * green;
        line[3 * x + 2] += plane[x] * blue;
      }
    }
    const idleColour = channels(scene.hidden.has(COMPUTATION) ? "var(--card)" : COMPUTATION.colour);
    const [waiting, waitingColour] = [used.get(WAITING), channels(WAITING.colour)];
    const start = top * width;
    for (let x = 0; x < width; x++) {
      const waited = waiting ? waiting[x] : 0;
      const worked = Math.max(0, busy[x] - waited);
      const idle = Math.max(0, alive[x] - worked - waited);
      const whole = worked + waited + idle;
      if (!whole) continue;
      const kept = worked && worked / busy[x];
      let colour = (255 * Math.min(1, whole / lanes)) << 24;
      for (let channel = 0; channel < 3; channel++) {
        const mixed =
          line[3 * x + channel] * kept + waited * waitingColour[channel] + idle * idleColour[channel];
        colour |= (mixed / whole) << (8 * channel);
      }
      pixels[start + x] = colour;
    }
    for (let y = top + 1; y < Math.min(bottom, this.height); y++)
      pixels.copyWithin(y * width, start, start + width);
  }
}
