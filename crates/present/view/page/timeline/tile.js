// Reads the tiles of src/cut.rs. src/span.rs says what the details of each track's spans are.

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
 * @typedef {{ kind: number, first: number, shares: Uint8Array }} CoverageBuffer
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
  /** @param {Uint8Array} bytes */
  constructor(bytes, at = 0, end = bytes.length) {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
  }

  get isEmpty() {
    return this.at >= this.end;
  }

  byte() {
    return this.bytes[this.at++];
  }

  /** Multiplies, as shifts stop at 32 bits. */
  number() {
    const first = this.byte();
    if (!(first > 127)) return first;
    let value = first & 127;
    for (let scale = 128; ; scale *= 128) {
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

/**
 * One track of one lane in one tile. It has spans if it is exact, and coverage buffers otherwise. A frame has tens of
 * thousands, so nothing is decoded until it is wanted.
 */
export class Cell {
  /** @type {Span[] | undefined} */
  #spans;

  /** @param {Cursor} input @param {Tile} tile */
  constructor(input, tile) {
    this.tile = tile;
    this.lane = input.number();
    this.track = input.byte();
    /** How many spans touch the tile. */
    this.size = input.number();
    this.exact = input.byte() !== 0;
    const bodySize = input.number();
    const sumsSize = input.number();
    this.bodyAt = input.at;
    this.sumsAt = this.bodyAt + bodySize;
    this.end = input.at = this.sumsAt + sumsSize;
  }

  /** Its spans or its coverage buffers. */
  get body() {
    return new Cursor(this.tile.bytes, this.bodyAt, this.sumsAt);
  }

  get spans() {
    this.#spans ??= this.exact ? readSpans(this) : [];
    return this.#spans;
  }

  get coverageBuffers() {
    /** @type {CoverageBuffer[]} */
    const coverageBuffers = [];
    for (const input = this.body; !this.exact && !input.isEmpty; )
      coverageBuffers.push({ kind: input.number(), first: input.byte(), shares: input.take(input.byte()) });
    return coverageBuffers;
  }

  get sums() {
    /** @type {Sum[]} */
    const sums = [];
    for (const input = new Cursor(this.tile.bytes, this.sumsAt, this.end); !input.isEmpty; ) {
      const [kind, time, count, bytes] = [input.number(), input.number(), input.number(), input.number()];
      sums.push({ track: this.track, kind, time, count, bytes });
    }
    return sums;
  }
}

/** Goes through the spans of an exact cell, and is each in turn. */
export class SpanReader {
  to = 0;
  kind = 0;
  time = 0;
  count = 0;
  bytes = 0;
  details = [0, 0, 0, 0];

  /** @param {Cell} cell */
  constructor({ body, tile }) {
    this.input = body;
    this.from = tile.from;
  }

  next() {
    const { input, details } = this;
    if (input.isEmpty) return false;
    this.from += input.signed();
    const length = input.number();
    this.to = this.from + length;
    this.kind = input.number();
    const mask = input.byte();
    this.time = mask & 1 ? input.number() : length;
    this.count = mask & 2 ? input.number() : 1;
    this.bytes = mask & 4 ? input.number() : 0;
    for (let index = 0; index < 4; index++) details[index] = mask & (8 << index) ? input.number() : 0;
    return true;
  }
}

/** @param {Cell} cell */
function readSpans(cell) {
  /** @type {Span[]} */
  const spans = [];
  for (const reader = new SpanReader(cell); reader.next(); ) {
    const { from, to, kind, time, count, bytes, details } = reader;
    spans.push({ from, to, kind, time, count, bytes, details: details.slice() });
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
    this.bytes = bytes;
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
