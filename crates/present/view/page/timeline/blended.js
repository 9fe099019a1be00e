// Thin rows that share a line of pixels: each pixel mixes its states' colours, and waiting takes the place of its
// calls.
//
// These are the inner loops of a frame with many ranks. So colours are added up as they come, weighted by their
// shares in 255ths, and two whole sums share one number: red with green, and blue with the sum of the shares.

/** @import { Row, Shares } from "#timeline/coverage.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
import { channels } from "#theme.js";
import { addShares, pixel, spread } from "#timeline/coverage.js";
import { COMPUTATION, WAITING } from "#timeline/states.js";

/** The weight of the second sum in a number. */
const HIGH = 2 ** 26;
/** More in one line could overflow the first. */
export const MOST_LANES = 256;
/** Keeps a divisor from being 0, without a branch. */
const TINY = 1e-9;

/** @implements {Row} */
export class BlendedRow {
  /** @type {Map<State, Float64Array>} */
  #inks = new Map();
  #lanes = 0;
  /** The lanes that were there all along. `alive` has the others. */
  #wholeLanes = 0;

  /** @param {Scene} scene @param {ImageData} image */
  constructor(scene, image) {
    this.width = image.width;
    this.height = image.height;
    this.pixels = new Int32Array(image.data.buffer);
    this.idleColour = channels(scene.hidden.has(COMPUTATION) ? "var(--card)" : COMPUTATION.colour);
    this.waitingColour = channels(WAITING.colour);
    this.redGreen = new Float64Array(image.width);
    this.blueBusy = new Float64Array(image.width);
    this.waiting = new Float32Array(image.width);
    this.alive = new Float32Array(image.width);
  }

  /** @param {number} from @param {number} to */
  addLane(from, to) {
    this.#lanes++;
    if (from <= 0 && to >= this.width) this.#wholeLanes++;
    else spread(this.alive, from, to, 1);
  }

  /** @param {State} state @param {number} from @param {number} to @param {number} density */
  addStretch(state, from, to, density) {
    if (state === WAITING) return spread(this.waiting, from, to, density);
    const ink = this.#ink(state);
    for (let x = Math.max(0, Math.floor(from)) | 0; x < to && x < this.width; x++) {
      const share = (255 * density * (Math.min(x + 1, to) - Math.max(x, from)) + 0.5) | 0;
      this.redGreen[x] += share * ink[0];
      this.blueBusy[x] += share * ink[1];
    }
  }

  /** @param {State} state @param {Shares} shares */
  addShares(state, shares) {
    if (state === WAITING) return addShares(this.waiting, shares);
    const { bytes, origin, bins, from, to } = shares;
    addInk(this.redGreen, this.blueBusy, this.#ink(state), bytes, origin, bins, from, to);
  }

  /** @param {State} state */
  #ink(state) {
    let ink = this.#inks.get(state);
    if (!ink) {
      const [red, green, blue] = channels(state.colour).map(Math.round);
      ink = Float64Array.of(red + green * HIGH, blue + HIGH);
      this.#inks.set(state, ink);
    }
    return ink;
  }

  /**
   * Paints what has been added, and forgets it.
   * @param {number} top
   * @param {number} bottom
   */
  paint(top, bottom) {
    const start = top * this.width;
    if (top < this.height) this.#mix(start);
    for (let y = top + 1; y < Math.min(bottom, this.height); y++)
      this.pixels.copyWithin(y * this.width, start, start + this.width);
    for (const sums of [this.redGreen, this.blueBusy, this.waiting, this.alive]) sums.fill(0);
    this.#lanes = this.#wholeLanes = 0;
  }

  /** @param {number} start */
  #mix(start) {
    const { pixels, redGreen, blueBusy, waiting, alive, width } = this;
    const [idleRed, idleGreen, idleBlue] = this.idleColour;
    const [waitingRed, waitingGreen, waitingBlue] = this.waitingColour;
    const [idlePixel, lanes, wholeLanes] = [pixel(this.idleColour), this.#lanes, this.#wholeLanes];
    const opacityOfLane = 255.001 / lanes;
    for (let x = 0; x < width; x++) {
      const waited = waiting[x];
      const present = wholeLanes + alive[x];
      let colour = idlePixel;
      if (present !== lanes || blueBusy[x] + waited > 0) {
        const green = (redGreen[x] * (1 / HIGH)) | 0;
        const busy = (blueBusy[x] * (1 / HIGH)) | 0;
        const worked = Math.max(0, busy * (1 / 255) - waited);
        const whole = Math.max(present, worked + waited);
        const scale = 1 / (whole + TINY);
        const kept = (worked * scale) / (busy + TINY);
        const waitedPart = waited * scale;
        const idlePart = 1 - (worked + waited) * scale;
        colour =
          (kept * (redGreen[x] - green * HIGH) + waitedPart * waitingRed + idlePart * idleRed + 0.5) |
          ((kept * green + waitedPart * waitingGreen + idlePart * idleGreen + 0.5) << 8) |
          ((kept * (blueBusy[x] - busy * HIGH) + waitedPart * waitingBlue + idlePart * idleBlue + 0.5) <<
            16) |
          (Math.min(255.5, whole * opacityOfLane) << 24);
      }
      pixels[start + x] = colour;
    }
  }
}

/**
 * A loop of its own, so that the browser compiles it once and keeps it.
 * @param {Float64Array} redGreen
 * @param {Float64Array} blueBusy
 * @param {Float64Array} ink
 * @param {Uint8Array} bytes
 * @param {number} origin
 * @param {Uint8Array} bins
 * @param {number} from
 * @param {number} to
 */
function addInk(redGreen, blueBusy, ink, bytes, origin, bins, from, to) {
  const first = ink[0];
  const second = ink[1];
  for (let x = from; x < to; x++) {
    const share = bytes[origin + bins[x]];
    redGreen[x] += share * first;
    blueBusy[x] += share * second;
  }
}
