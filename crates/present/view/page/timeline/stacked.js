// A tall row: each pixel's states are stacked from the bottom, and its waiting lies below.

/** @import { Row, Shares } from "#timeline/coverage.js" */
/** @import { Scene, Strip } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
import { channels } from "#theme.js";
import { addShares, pixel, spread } from "#timeline/coverage.js";
import { CALL_STATES, COMPUTATION, MARKS, WAITING } from "#timeline/states.js";

/** @param {State} state */
function look(state) {
  const colour = channels(state.colour);
  const isLight = colour[0] + colour[1] + colour[2] > 450;
  const mark = colour.map((value) => (isLight ? value * 0.68 : value + (255 - value) * 0.42));
  return { plain: pixel(colour), marked: pixel(mark), marks: MARKS[state.texture] };
}

/** @implements {Row} */
export class StackedRow {
  /**
   * Each state's share of each pixel.
   * @type {Map<State, Float32Array>}
   */
  #coverageBuffers = new Map();

  /**
   * @param {Scene} scene
   * @param {ImageData} image
   * @param {boolean} crisp Whether calls are boxes.
   */
  constructor(scene, image, crisp) {
    this.width = image.width;
    this.height = image.height;
    this.pixels = new Int32Array(image.data.buffer);
    this.lowest = crisp ? 3 : 1;
    this.background = scene.hidden.has(COMPUTATION) ? 0 : look(COMPUTATION).plain;
    this.alive = new Float32Array(image.width);
  }

  /** @param {number} from @param {number} to */
  addLane(from, to) {
    spread(this.alive, from, to, 1);
  }

  /** @param {State} state @param {number} from @param {number} to @param {number} density */
  addStretch(state, from, to, density) {
    spread(this.#coverageBuffer(state), from, to, density);
  }

  /** @param {State} state @param {Shares} shares */
  addShares(state, shares) {
    addShares(this.#coverageBuffer(state), shares);
  }

  /** @param {State} state */
  #coverageBuffer(state) {
    let coverageBuffer = this.#coverageBuffers.get(state);
    if (!coverageBuffer) {
      coverageBuffer = new Float32Array(this.width);
      this.#coverageBuffers.set(state, coverageBuffer);
    }
    return coverageBuffer;
  }

  /**
   * Paints what has been added, and forgets it.
   * @param {{ calls: Strip, waits: Strip }} row
   */
  paint({ calls, waits }) {
    const fills = [...this.#coverageBuffers]
      .filter(([state]) => state !== WAITING)
      .sort(([a], [b]) => CALL_STATES.indexOf(b) - CALL_STATES.indexOf(a))
      .map(([state, coverageBuffer]) => ({ coverageBuffer, ...look(state) }));
    const [waiting, waitingColour] = [this.#coverageBuffers.get(WAITING), channels(WAITING.colour)];
    const bottom = calls.top + calls.height;
    for (let x = 0; x < this.width; x++) {
      let busy = 0;
      for (const { coverageBuffer } of fills) busy += coverageBuffer[x];
      const scale = calls.height / Math.max(1, busy);
      let y = bottom;
      let filled = 0;
      for (const { coverageBuffer, plain, marked, marks } of fills) {
        if (!coverageBuffer[x]) continue;
        filled += coverageBuffer[x] * scale;
        // Whatever is there shows.
        const until = Math.max(calls.top, Math.min(bottom - Math.round(filled), bottom - this.lowest));
        for (; y > until; y--) this.#set(x, y - 1, marks(x, y) ? marked : plain);
      }
      if (this.alive[x] > 0.5) for (; y > calls.top; y--) this.#set(x, y - 1, this.background);
      if (!waiting?.[x]) continue;
      const colour = pixel(waitingColour, Math.min(1, 0.08 + waiting[x]));
      for (let y = waits.top + Number(waits.height > 3); y < waits.top + waits.height; y++)
        this.#set(x, y, colour);
    }
    this.#coverageBuffers.clear();
    this.alive.fill(0);
  }

  /** @param {number} x @param {number} y @param {number} colour */
  #set(x, y, colour) {
    if (y >= 0 && y < this.height) this.pixels[y * this.width + x] = colour;
  }
}
