// What all parts of the timeline draw from, and how a row divides.

/** @import { Instance, Manifest, Report } from "#report.d.ts" */
/** @import { State } from "#timeline/states.js" */
/** @import { Range } from "#timeline/tile.js" */
import { statesByKind } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";
import { clamp, Viewport } from "#timeline/viewport.js";

/** Around the plot, in CSS pixels: the ranks' labels, the time axis, and the marks of where the view is. */
export const MARGIN = { left: innerWidth < 600 ? 76 : 96, top: 24, right: 8, bottom: 8 };
/** Lower rows have no room for strips, and blend their colours. */
export const TALL = 9;
/** Deeper regions share the last strip. */
const DEEPEST = 6;
/** The parts of a row at its natural height. */
const SIZE = { gap: 10, region: 16, calls: 32, waits: 6, epoch: 7 };

/** @typedef {{ top: number, height: number }} Strip */

export class Scene {
  /** @type {Set<State>} */
  hidden = new Set();
  /** @type {Range | null} */
  selection = null;
  /** @type {Instance | null} */
  highlight = null;
  /**
   * The rank whose rows the reader was led to.
   * @type {number | null}
   */
  markedRank = null;

  /** @param {Report} report @param {Manifest} manifest */
  constructor(report, manifest) {
    this.report = report;
    this.manifest = manifest;
    this.states = statesByKind(report, manifest);
    const kinds = (/** @type {number} */ track) =>
      manifest.sums.filter((sum) => sum.track === track).map((sum) => sum.kind);
    const depths = kinds(Track.regions).map((kind) => manifest.regions[kind].deepest + 1);
    this.regionStrips = Math.min(
      depths.reduce((a, b) => Math.max(a, b), 0),
      DEEPEST,
    );
    // A rank can be in an exposure epoch and another at once.
    const epochs = kinds(Track.epochs).map((kind) => this.epochStrip(kind) + 1);
    this.epochStrips = Math.max(0, ...epochs);
    const strips = this.regionStrips * SIZE.region + this.epochStrips * SIZE.epoch;
    this.naturalRow = SIZE.gap + SIZE.calls + SIZE.waits + strips;
    const tallest = 1.4 * this.naturalRow;
    const height = Math.min(manifest.lanes.length * tallest, clamp(innerHeight - 270, 300, 1024));
    this.view = new Viewport(manifest, Math.round(height), tallest);
  }

  /** @param {number} kind */
  epochStrip(kind) {
    return Number(this.manifest.classes[Track.epochs][kind] === "exposure");
  }

  /**
   * The state of a kind of span, unless the reader has hidden it.
   * @param {number} track
   * @param {number} kind
   */
  shown(track, kind) {
    const state = this.states[track][kind];
    return this.hidden.has(state) ? undefined : state;
  }

  /**
   * Where a lane's parts are, in whole pixels. Regions and epochs give their first strip.
   * @param {number} lane
   */
  row(lane) {
    const { view } = this;
    const scale = view.rowHeight / this.naturalRow;
    const isTall = view.rowHeight >= TALL;
    // Whole heights keep all rows alike.
    const [region, epoch] = [SIZE.region, SIZE.epoch].map((size) =>
      isTall ? Math.max(1, Math.floor(size * scale)) : 0,
    );
    const [gap, waits] = isTall
      ? [Math.round((SIZE.gap * scale) / 2), Math.max(2, Math.round(SIZE.waits * scale))]
      : [0, 0];
    const strips = region * this.regionStrips + epoch * this.epochStrips + waits;
    const height = isTall
      ? Math.max(2, Math.floor(view.rowHeight) - strips - Math.max(1, 2 * gap))
      : view.rowHeight;
    const top = isTall ? Math.round(view.y(lane)) + gap : view.y(lane);
    const calls = { top: top + region * this.regionStrips, height };
    return {
      regions: { top, height: region },
      calls,
      waits: { top: calls.top + height, height: waits },
      epochs: { top: calls.top + height + waits, height: epoch },
    };
  }

  /** @param {number} lane */
  middle(lane) {
    const { top, height } = this.row(lane).calls;
    return top + height / 2;
  }
}
