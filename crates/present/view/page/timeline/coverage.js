// Works out, for each pixel of a timeline row, what fraction of its time each state (computing, in MPI, waiting) takes.
// A pixel may span many calls, or a row many threads, so the drawing mixes colours by these fractions.

/** @import { Frame, Piece } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
/** @import { Cell } from "#timeline/tile.js" */
import { TALL } from "#timeline/scene.js";
import { SpanReader, Track } from "#timeline/tile.js";
import { clamp } from "#timeline/viewport.js";

/**
 * Shares in 255ths, for the pixels from `from` up to `to`. Pixel x has `bytes[origin + bins[x]]`.
 * @typedef {{ bytes: Uint8Array, origin: number, bins: Uint8Array, from: number, to: number }} Shares
 */

/**
 * What adds lanes up. Places are in pixels.
 * @typedef {object} Row
 * @property {(from: number, to: number) => void} addLane When its thread is known to have existed.
 * @property {(state: State, from: number, to: number, density: number) => void} addStretch
 * @property {(state: State, shares: Shares) => void} addShares
 */

const TRACKS = [Track.calls, Track.nested, Track.waits, Track.absent];

export class Coverage {
  /**
   * For each piece, each bin's first pixel and each pixel's bin.
   * @type {Map<Piece, { starts: Int32Array, bins: Uint8Array }>}
   */
  #grids = new Map();

  /**
   * @param {Scene} scene
   * @param {Frame} frame
   * @param {boolean} crisp Whether each span gets whole pixels, and at least one.
   */
  constructor(scene, frame, crisp) {
    this.scene = scene;
    this.frame = frame;
    this.crisp = crisp;
    const { view, manifest } = scene;
    // Thin rows have no textures, so their pixels need be no finer than the bins.
    const hasOnlyBins = view.rowHeight < TALL && !frame.isExact(Track.calls);
    this.view = hasOnlyBins
      ? view.inSteps(manifest.from, frame.bin)
      : view.narrowed(Math.floor(frame.binPixels));
  }

  /** @param {number} lane @param {Row} row */
  add(lane, row) {
    const [, , from, to] = this.scene.manifest.lanes[lane];
    row.addLane(this.view.x(from), this.view.x(to));
    for (const track of TRACKS) {
      for (const [cell, piece] of this.frame.cells(lane, track)) {
        if (cell.exact) this.#addSpans(cell, piece, row);
        else this.#addCoverageBuffers(cell, piece, row);
      }
    }
  }

  /** @param {Cell} cell @param {Piece} piece @param {Row} row */
  #addSpans(cell, piece, row) {
    const { view } = this;
    const [first, end] = [Math.round(view.x(piece.from)), Math.round(view.x(piece.to))];
    for (const span = new SpanReader(cell); span.next(); ) {
      let left = view.x(span.from);
      let right = view.x(span.to);
      if (right < Math.max(first, 0) - 1 || left > Math.min(end, view.width)) continue;
      const state = this.scene.shown(cell.track, span.kind);
      if (!state) continue;
      if (this.crisp) {
        left = Math.round(left);
        right = Math.max(Math.round(right), left + 1);
        // A hair between calls that follow each other closely.
        if (right - left > 5) right--;
      }
      // A loop of polls fills as much of the row's height as it spends in MPI.
      const density = span.to > span.from ? Math.max(span.time / (span.to - span.from), 1e-3) : 1;
      row.addStretch(state, Math.max(left, first), Math.min(right, end), density);
    }
  }

  /**
   * Reads the coverage buffers in place, as a frame with many ranks has tens of thousands.
   * @param {Cell} cell
   * @param {Piece} piece
   * @param {Row} row
   */
  #addCoverageBuffers({ body, track }, piece, row) {
    const { starts, bins } = this.#gridOf(piece);
    const shares = { bytes: body.bytes, origin: 0, bins, from: 0, to: 0 };
    while (!body.isEmpty) {
      const state = this.scene.shown(track, body.number());
      const first = body.byte();
      const length = body.byte();
      shares.origin = body.at - first;
      shares.from = starts[first];
      shares.to = starts[first + length];
      body.at += length;
      if (state) row.addShares(state, shares);
    }
  }

  /** @param {Piece} piece */
  #gridOf(piece) {
    let grid = this.#grids.get(piece);
    if (!grid) {
      const [{ view }, { tile }] = [this, piece];
      grid = { starts: new Int32Array(this.scene.manifest.tileBins + 1), bins: new Uint8Array(view.width) };
      for (let bin = 0; bin < grid.starts.length; bin++) {
        const edge = clamp(tile.from + bin * tile.bin, piece.from, piece.to);
        grid.starts[bin] = clamp(Math.round(view.x(edge)), 0, view.width);
        if (bin) for (let x = grid.starts[bin - 1]; x < grid.starts[bin]; x++) grid.bins[x] = bin - 1;
      }
      this.#grids.set(piece, grid);
    }
    return grid;
  }
}

/**
 * Adds to each pixel `density` times the part of it that a stretch covers.
 * @param {Float32Array} coverageBuffer
 * @param {number} from
 * @param {number} to
 * @param {number} density
 */
export function spread(coverageBuffer, from, to, density) {
  const start = Math.max(from, 0);
  const end = Math.min(to, coverageBuffer.length);
  if (!(start < end)) return;
  const first = Math.floor(start);
  const last = Math.ceil(end) - 1;
  coverageBuffer[first] += density * (Math.min(first + 1, end) - start);
  for (let x = first + 1; x < last; x++) coverageBuffer[x] += density;
  if (last > first) coverageBuffer[last] += density * (end - last);
}

/** @param {Float32Array} coverageBuffer @param {Shares} shares */
export function addShares(coverageBuffer, { bytes, origin, bins, from, to }) {
  for (let x = from; x < to; x++) coverageBuffer[x] += bytes[origin + bins[x]] * (1 / 255);
}

/**
 * As `ImageData` holds it on a little-endian machine.
 * @param {number[]} colour
 * @param {number} opacity
 */
export function pixel([red, green, blue], opacity = 1) {
  return red | (green << 8) | (blue << 16) | ((opacity * 255) << 24);
}
