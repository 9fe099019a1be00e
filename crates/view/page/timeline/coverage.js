// How much of each pixel of a row goes to each state.

/** @import { Frame, Piece } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
/** @import { Cell } from "#timeline/tile.js" */
import { Track } from "#timeline/tile.js";

export class Coverage {
  /**
   * All that were ever needed.
   * @type {Map<State, Float32Array>}
   */
  #planes = new Map();
  /**
   * For each piece, its first pixel and each pixel's bin.
   * @type {Map<Piece, [number, Uint8Array]>}
   */
  #bins = new Map();
  /**
   * The states that the row has.
   * @type {Map<State, Float32Array>}
   */
  used = new Map();
  /** How many lanes have been added. */
  lanes = 0;

  /**
   * @param {Scene} scene
   * @param {Frame} frame
   * @param {boolean} crisp Whether each span gets whole pixels, and at least one.
   */
  constructor(scene, frame, crisp) {
    this.scene = scene;
    this.frame = frame;
    this.crisp = crisp;
    // Pixels need be no finer than the bins.
    this.view = scene.view.narrowed(Math.floor(frame.binPixels));
    /** Where the lanes' ranks were there to be seen. */
    this.alive = new Float32Array(this.view.width);
  }

  clear() {
    for (const plane of this.used.values()) plane.fill(0);
    this.used.clear();
    this.alive.fill(0);
    this.lanes = 0;
  }

  /** @param {number} lane */
  add(lane) {
    const { view } = this;
    const { manifest } = this.scene;
    spread(this.alive, view.x(manifest.lanes[lane][2]), view.x(manifest.lanes[lane][3]), 1);
    for (const track of [Track.calls, Track.nested, Track.waits, Track.absent]) {
      for (const [cell, piece] of this.frame.cells(lane, track)) {
        if (cell.exact) this.#addSpans(cell, piece);
        else this.#addPlanes(cell, piece);
      }
    }
    this.lanes++;
  }

  /** @param {number} track @param {number} kind */
  #plane(track, kind) {
    const state = this.scene.shown(track, kind);
    if (!state) return undefined;
    let plane = this.used.get(state);
    if (plane) return plane;
    plane = this.#planes.get(state) ?? new Float32Array(this.alive.length);
    this.#planes.set(state, plane);
    this.used.set(state, plane);
    return plane;
  }

  /** @param {Cell} cell @param {Piece} piece */
  #addSpans({ spans, track }, piece) {
    const { view } = this;
    const [first, end] = [Math.round(view.x(piece.from)), Math.round(view.x(piece.to))];
    for (const span of spans) {
      let left = view.x(span.from);
      let right = view.x(span.to);
      if (right < Math.max(first, 0) - 1 || left > Math.min(end, view.width)) continue;
      const plane = this.#plane(track, span.kind);
      if (!plane) continue;
      if (this.crisp) {
        left = Math.round(left);
        right = Math.max(Math.round(right), left + 1);
        // A hair between calls that follow each other closely.
        if (right - left > 5) right--;
      }
      // A loop of polls fills as much of the row's height as it spends in MPI.
      const density = span.to > span.from ? Math.max(span.time / (span.to - span.from), 1e-3) : 1;
      spread(plane, Math.max(left, first), Math.min(right, end), density);
    }
  }

  /** @param {Cell} cell @param {Piece} piece */
  #addPlanes(cell, piece) {
    const [start, bins] = this.#binsOf(piece);
    for (const { kind, first, shares } of cell.planes) {
      const plane = this.#plane(cell.track, kind);
      if (!plane) continue;
      for (let x = 0; x < bins.length; x++) {
        const bin = bins[x] - first;
        if (bin >= 0 && bin < shares.length) plane[start + x] += shares[bin] / 255;
      }
    }
  }

  /** @param {Piece} piece */
  #binsOf(piece) {
    let known = this.#bins.get(piece);
    if (!known) {
      const { view } = this;
      const start = Math.max(0, Math.round(view.x(piece.from)));
      const length = Math.max(0, Math.min(view.width, Math.round(view.x(piece.to))) - start);
      const bin = (/** @type {unknown} */ _, /** @type {number} */ x) =>
        (view.moment(start + x + 0.5) - piece.tile.from) / piece.tile.bin;
      known = [start, Uint8Array.from({ length }, bin)];
      this.#bins.set(piece, known);
    }
    return known;
  }
}

/**
 * @param {Float32Array} plane
 * @param {number} from
 * @param {number} to
 * @param {number} density
 */
function spread(plane, from, to, density) {
  const start = Math.max(from, 0);
  const end = Math.min(to, plane.length);
  if (!(start < end)) return;
  const first = Math.floor(start);
  const last = Math.ceil(end) - 1;
  plane[first] += density * (Math.min(first + 1, end) - start);
  for (let x = first + 1; x < last; x++) plane[x] += density;
  if (last > first) plane[last] += density * (end - last);
}
