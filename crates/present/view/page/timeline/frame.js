// The tiles that one picture is drawn from. Their number follows the pixels.

/** @import { Manifest } from "#report.d.ts" */
/** @import { Cell, Key, Source, Span } from "#timeline/tile.js" */
/** @import { Viewport } from "#timeline/viewport.js" */
import { keyText, lineage, Tile } from "#timeline/tile.js";
import { clamp } from "#timeline/viewport.js";

/**
 * The part of a tile that a frame uses.
 * @typedef {{ tile: Tile, from: number, to: number }} Piece
 */

/** How many tiles stay in memory, besides those of the last load. */
const KEPT = 400;
/** Over all lanes of a frame. */
const MOST_BINS = 450_000;

export class TileCache {
  /**
   * The latest used last.
   * @type {Map<string, Tile>}
   */
  #tiles = new Map();

  /** @param {Manifest} manifest @param {Source} source */
  constructor(manifest, source) {
    this.manifest = manifest;
    this.source = source;
  }

  /**
   * The finest tile in memory that covers this one.
   * @param {Key} key
   */
  best(key) {
    for (const each of lineage(key, this.manifest.top)) {
      const [text, tile] = [keyText(each), this.#tiles.get(keyText(each))];
      if (!tile) continue;
      this.#tiles.delete(text);
      this.#tiles.set(text, tile);
      return tile;
    }
    return null;
  }

  /** @param {Key[]} keys */
  async load(keys) {
    const loaded = await this.source.load(keys);
    for (const text of [...this.#tiles.keys()].slice(0, -KEPT)) this.#tiles.delete(text);
    for (const [index, key] of keys.entries())
      this.#tiles.set(keyText(key), new Tile(this.manifest, key, loaded[index]));
  }
}

export class Frame {
  /**
   * By the row of tiles, in the order of time.
   * @type {Map<number, Piece[]>}
   */
  #rows = new Map();
  /**
   * The answers of `isExact`.
   * @type {Map<number, boolean>}
   */
  #exact = new Map();
  /**
   * Tiles that would show more than those at hand.
   * @type {Map<string, Key>}
   */
  lacking = new Map();
  /** The longest bins that stand in for finer ones that the source does not have, or 0. */
  coarseBin = 0;
  /** Whether some part has no tile at all. */
  hasHoles = false;

  /** @param {Viewport} view @param {TileCache} cache */
  constructor(view, cache) {
    const { manifest, source } = cache;
    const { tileRanks, tileBins, strides, top } = manifest;
    const [first, end] = view.ranks;
    const lastRow = (/** @type {number} */ stride) => Math.floor((end - 1) / stride / tileRanks);
    const fits = (/** @type {number} */ stride) =>
      (end - first) / stride <= manifest.frameRanks &&
      source.nearest({ level: top, stride, row: lastRow(stride), column: 0 });
    this.manifest = manifest;
    this.stride = strides.find(fits) ?? strides[strides.length - 1];

    /**
     * The lanes that are drawn.
     * @type {number[]}
     */
    this.lanes = [];
    for (let [lane, last] = view.lanes; lane < last; lane++) {
      if (manifest.lanes[lane][0] % this.stride === 0) this.lanes.push(lane);
    }
    // Many rows get wider bins, which bounds the work of a frame.
    this.binPixels = clamp((this.lanes.length * view.width) / MOST_BINS, 1, 4);
    const level = clamp(Math.ceil(Math.log2(view.pixel * this.binPixels)), 0, top);
    this.bin = 2 ** level;
    const width = tileBins * this.bin;
    const columnOf = (/** @type {number} */ at) =>
      Math.floor((clamp(at, manifest.from, manifest.to) - manifest.from) / width);

    for (let row = Math.floor(first / this.stride / tileRanks); row <= lastRow(this.stride); row++) {
      /** @type {Piece[]} */
      const pieces = [];
      for (let column = columnOf(view.from); column <= columnOf(view.to); column++) {
        const tile = this.#find({ level, stride: this.stride, row, column }, cache);
        const [from, last] = [manifest.from + column * width, pieces.at(-1)];
        if (last && last.tile === tile) last.to = from + width;
        else if (tile) pieces.push({ tile, from, to: from + width });
      }
      this.#rows.set(row, pieces);
    }
  }

  /** @param {Key} key @param {TileCache} cache */
  #find(key, cache) {
    const tile = cache.best(key);
    this.hasHoles ||= !tile;
    if (tile && !tile.coarse) return tile;
    const offered = cache.source.nearest(key);
    if (offered && (!tile || offered.level < tile.key.level)) this.lacking.set(keyText(offered), offered);
    else if (tile && tile.key.level > key.level) this.coarseBin = Math.max(this.coarseBin, tile.bin);
    return tile;
  }

  /**
   * A lane's cells of one track, each with the piece that limits it.
   * @param {number} lane
   * @param {number} track
   */
  cells(lane, track) {
    /** @type {[Cell, Piece][]} */
    const cells = [];
    const row = Math.floor(this.manifest.lanes[lane][0] / this.stride / this.manifest.tileRanks);
    for (const piece of this.#rows.get(row) ?? []) {
      const cell = piece.tile.cell(lane, track);
      if (cell) cells.push([cell, piece]);
    }
    return cells;
  }

  /**
   * The spans that touch a stretch, each once, from the cells that are exact.
   * @param {number} lane
   * @param {number} track
   * @param {{ from: number, to: number }} stretch
   */
  spans(lane, track, { from, to }) {
    /** @type {Span[]} */
    const found = [];
    let coveredTo = Number.NaN;
    for (const [cell, piece] of this.cells(lane, track)) {
      if (!cell.exact || piece.to <= from || piece.from > to) continue;
      const earliest = coveredTo === piece.from ? piece.from : -Infinity;
      const start = Math.max(from, piece.from);
      for (const span of cell.spans) {
        if (span.from >= earliest && span.to >= start && span.from <= to && span.from < piece.to)
          found.push(span);
      }
      coveredTo = piece.to;
    }
    return found;
  }

  /**
   * Whether all of a track's cells have their spans.
   * @param {number} track
   */
  isExact(track) {
    let isExact = this.#exact.get(track);
    isExact ??= this.lanes.every((lane) => this.cells(lane, track).every(([cell]) => cell.exact));
    this.#exact.set(track, isExact);
    return isExact;
  }
}
