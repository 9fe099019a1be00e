// Reads the tiles of src/tile.rs. src/span.rs says what the details of each track's spans are.

/** @import { Manifest, Sum } from "#report.d.ts" */

export const Track = {
  calls: 0,
  nested: 1,
  waits: 2,
  arrows: 3,
  copies: 4,
  epochs: 5,
  path: 6,
  absent: 7,
  regions: 8,
};
export const Note = { none: 0, failedPolls: 1, neverReturned: 2 };
const TRACKS = Object.keys(Track).length;

/** @typedef {{ level: number, stride: number, row: number, column: number }} Key */
/**
 * @typedef {{ from: number, to: number, kind: number, time: number, count: number, bytes: number, details:
 * number[] }} Span
 */
/**
 * One kind's share of each bin from `first` on, in 255ths.
 * @typedef {{ kind: number, first: number, shares: Uint8Array }} Plane
 */
/**
 * Some ranks over some time; neither end is included.
 * @typedef {{ first: number, end: number, from: number, to: number }} Range
 */

/**
 * Where tiles come from: all that differs between the one-file page and a served one.
 * @typedef {object} Source
 * @property {number | null} coarsest The length of its bins, if it lacks detail.
 * @property {(key: Key) => Key | null} nearest The finest tile that it has of those that cover this one.
 * @property {(keys: Key[]) => Promise<Uint8Array[]>} load
 * @property {(range: Range) => Promise<{ sums: Sum[], exact: boolean }>} sums
 */

/** @param {Key} key */
export function keyText({ level, stride, row, column }) {
  return `${level}.${stride}.${row}.${column}`;
}

/**
 * A tile and those that cover it, the finest first.
 * @param {Key} key
 * @param {number} top
 */
export function* lineage(key, top) {
  for (let level = key.level; level <= top; level++) {
    yield { ...key, level, column: Math.floor(key.column / 2 ** (level - key.level)) };
  }
}

export class Cursor {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get isEmpty() {
    return this.at >= this.bytes.length;
  }

  byte() {
    return this.bytes[this.at++];
  }

  /** Multiplies, as shifts stop at 32 bits. */
  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (!(byte > 127)) return value;
    }
  }

  signed() {
    const value = this.number();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  /** @param {number} length */
  take(length) {
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}

/** One track of one lane in one tile. It has spans if it is exact, and planes otherwise. */
export class Cell {
  /** @type {Span[] | undefined} */
  #spans;

  /** @param {Cursor} input @param {Tile} tile */
  constructor(input, tile) {
    this.tile = tile;
    this.lane = input.number();
    this.track = input.byte();
    /** @type {Sum[]} */
    this.sums = [];
    for (let left = input.number(); left > 0; left--) {
      const kind = input.number();
      this.sums.push({
        track: this.track,
        kind,
        time: input.number(),
        count: input.number(),
        bytes: input.number(),
      });
    }
    this.size = input.number();
    this.exact = input.byte() !== 0;
    this.body = input.take(input.number());
  }

  get spans() {
    this.#spans ??= this.exact ? readSpans(new Cursor(this.body), this.tile.from) : [];
    return this.#spans;
  }

  /** @returns {Plane[]} */
  get planes() {
    if (this.exact || !this.body.length) return [];
    const input = new Cursor(this.body);
    return this.sums.map(({ kind }) => ({ kind, first: input.byte(), shares: input.take(input.byte()) }));
  }
}

/** @param {Cursor} input @param {number} from */
function readSpans(input, from) {
  /** @type {Span[]} */
  const spans = [];
  while (!input.isEmpty) {
    from += input.signed();
    const length = input.number();
    const kind = input.number();
    const mask = input.byte();
    const time = mask & 1 ? input.number() : length;
    const count = mask & 2 ? input.number() : 1;
    const bytes = mask & 4 ? input.number() : 0;
    const details = [0, 0, 0, 0];
    for (let index = 0; index < 4; index++) if (mask & (8 << index)) details[index] = input.number();
    spans.push({ from, to: from + length, kind, time, count, bytes, details });
  }
  return spans;
}

export class Tile {
  /** @type {Map<number, Cell>} */
  cells = new Map();
  /** Whether finer tiles would show more. */
  coarse = false;

  /** @param {Manifest} manifest @param {Key} key @param {Uint8Array} bytes */
  constructor(manifest, key, bytes) {
    this.key = key;
    this.bin = 2 ** key.level;
    this.from = manifest.from + key.column * manifest.tileBins * this.bin;
    this.to = this.from + manifest.tileBins * this.bin;
    const input = new Cursor(bytes);
    while (!input.isEmpty) {
      const cell = new Cell(input, this);
      this.cells.set(cell.lane * TRACKS + cell.track, cell);
      this.coarse ||= !cell.exact;
    }
  }

  /** @param {number} lane @param {number} track */
  cell(lane, track) {
    return this.cells.get(lane * TRACKS + track);
  }
}
