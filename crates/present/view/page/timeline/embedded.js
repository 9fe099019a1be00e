// Tiles from the page itself, as src/excerpt.rs chose them.

/** @import { Excerpt, Manifest, Sum } from "#report.d.ts" */
/** @import { Cell, Key, Range, Source } from "#timeline/tile.js" */
import { keyText, lineage, Tile, Track } from "#timeline/tile.js";
import { unpack } from "#unpack.js";

/** @implements {Source} */
export class EmbeddedSource {
  /** @param {Manifest} manifest @param {Excerpt} excerpt */
  constructor(manifest, excerpt) {
    this.manifest = manifest;
    this.tiles = excerpt.tiles;
    this.coarsest = excerpt.bin;
  }

  /** @param {Key} key */
  nearest(key) {
    return [...lineage(key, this.manifest.top)].find((each) => keyText(each) in this.tiles) ?? null;
  }

  /** @param {Key[]} keys */
  load(keys) {
    return Promise.all(keys.map((key) => unpack(this.tiles[keyText(key)])));
  }

  /**
   * Tiles have exact sums, so only those at the range's ends are refined, as far as there are finer ones.
   * @param {Range} range
   */
  async sums(range) {
    const { manifest } = this;
    /** @type {Map<string, Sum>} */
    const totals = new Map();
    let exact = true;

    /** @param {Key} key @param {Tile | null} parent Stands in if the page lacks this tile. */
    const visit = async (key, parent) => {
      const width = manifest.tileBins * 2 ** key.level;
      const start = manifest.from + key.column * width;
      const [from, to] = [Math.max(range.from, start), Math.min(range.to, start + width)];
      if (from >= to || from > manifest.to) return;
      const packed = this.tiles[keyText(key)];
      const tile = packed === undefined ? parent : new Tile(manifest, key, await unpack(packed));
      if (!tile) throw new Error("This page has no room for these ranks' timeline; rankscope view shows it.");
      const isWhole = from === tile.from && (to === tile.to || to > manifest.to);
      if (tile !== parent && tile.coarse && !isWhole) {
        for (const half of [0, 1])
          await visit({ ...key, level: key.level - 1, column: 2 * key.column + half }, tile);
        return;
      }
      for (const cell of tile.cells.values()) {
        const [rank] = manifest.lanes[cell.lane];
        if (rank < range.first || rank >= range.end || cell.track === Track.copies) continue;
        exact &&= isWhole || cell.exact;
        for (const sum of isWhole
          ? cell.sums
          : cell.exact
            ? clipped(cell, from, to)
            : estimated(cell, from, to)) {
          add(totals, sum);
        }
      }
    };
    for (
      let row = Math.floor(range.first / manifest.tileRanks);
      row * manifest.tileRanks < range.end;
      row++
    ) {
      await visit({ level: manifest.top, stride: 1, row, column: 0 }, null);
    }
    return { sums: [...totals.values()], exact };
  }
}

/** @param {Map<string, Sum>} totals @param {Sum} more */
function add(totals, more) {
  const key = `${more.track} ${more.kind}`;
  const { time, count, bytes } = totals.get(key) ?? { time: 0, count: 0, bytes: 0 };
  totals.set(key, { ...more, time: time + more.time, count: count + more.count, bytes: bytes + more.bytes });
}

/**
 * A span counts where it begins, and its time is shared out.
 * @param {Cell} cell
 * @param {number} from
 * @param {number} to
 */
function clipped({ spans, track }, from, to) {
  return spans
    .filter((span) => span.to >= from && span.from < to)
    .map((span) => {
      const share =
        span.to > span.from ? (Math.min(span.to, to) - Math.max(span.from, from)) / (span.to - span.from) : 1;
      const begins = Number(span.from >= from);
      return {
        track,
        kind: span.kind,
        time: span.time * share,
        count: span.count * begins,
        bytes: span.bytes * begins,
      };
    });
}

/**
 * Shares out a cell's sums as its coverage buffers do, or evenly.
 * @param {Cell} cell
 * @param {number} from
 * @param {number} to
 */
function estimated({ sums, coverageBuffers, tile }, from, to) {
  return sums.map((sum, index) => {
    let [inside, all] = [to - from, tile.to - tile.from];
    const coverageBuffer = coverageBuffers[index];
    if (coverageBuffer) [inside, all] = [0, 0];
    for (const [offset, share] of coverageBuffer?.shares.entries() ?? []) {
      const start = tile.from + (coverageBuffer.first + offset) * tile.bin;
      inside += share * Math.max(0, Math.min(to, start + tile.bin) - Math.max(from, start));
      all += share * tile.bin;
    }
    const share = inside / all || 0;
    return { ...sum, time: sum.time * share, count: sum.count * share, bytes: sum.bytes * share };
  });
}
