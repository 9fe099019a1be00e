// Which part of the timeline is on the screen, and where.

/** @import { Manifest } from "#report.d.ts" */

/** In nanoseconds. */
const NARROWEST = 100;

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

export class Viewport {
  from = 0;
  to = 1;
  /** In lanes, with fractions. */
  top = 0;
  bottom = 1;
  /** Of the plot, in CSS pixels. */
  width = 1;

  /** @param {Manifest} manifest @param {number} height @param {number} tallestRow */
  constructor(manifest, height, tallestRow) {
    this.manifest = manifest;
    this.height = height;
    this.fewestRows = Math.min(manifest.lanes.length, height / tallestRow);
    this.home();
  }

  get rowHeight() {
    return this.height / (this.bottom - this.top);
  }

  /** The time that a pixel stands for. */
  get pixel() {
    return (this.to - this.from) / this.width;
  }

  /** The first lane that shows, and the one after the last. */
  get lanes() {
    return [Math.floor(this.top + 1e-6), Math.ceil(this.bottom - 1e-6)];
  }

  /** The first rank that shows, and the one after the last. */
  get ranks() {
    const [first, end] = this.lanes;
    return [this.manifest.lanes[first][0], this.manifest.lanes[end - 1][0] + 1];
  }

  /** @param {number} moment */
  x(moment) {
    return ((moment - this.from) / (this.to - this.from)) * this.width;
  }

  /** @param {number} lane */
  y(lane) {
    return (lane - this.top) * this.rowHeight;
  }

  /** @param {number} x */
  moment(x) {
    return this.from + x * this.pixel;
  }

  /** @param {number} y */
  lane(y) {
    return this.top + y / this.rowHeight;
  }

  /**
   * The lane of a thread, or else the nearest before it.
   * @param {number} rank
   * @param {number} thread
   */
  laneOf(rank, thread) {
    const { lanes } = this.manifest;
    let [low, high] = [0, lanes.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((lanes[middle][0] - rank || lanes[middle][1] - thread) <= 0) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** A finished run shows without its start-up; any other shows up to its end, where the trouble is. */
  home() {
    const { home, to, lanes } = this.manifest;
    const end = this.manifest.finished ? home[1] : to;
    const margin = (end - home[0]) / 200;
    this.setTime(home[0] - margin, end + margin);
    this.setRows(0, lanes.length);
  }

  /** @param {number} from @param {number} to */
  setTime(from, to) {
    const margin = Math.max((this.manifest.to - this.manifest.from) / 200, NARROWEST);
    const [first, last] = [this.manifest.from - margin, this.manifest.to + margin];
    const length = clamp(to - from, NARROWEST, last - first);
    this.from = clamp((from + to - length) / 2, first, last - length);
    this.to = this.from + length;
  }

  /** @param {number} top @param {number} bottom */
  setRows(top, bottom) {
    const all = this.manifest.lanes.length;
    const rows = clamp(bottom - top, this.fewestRows, all);
    this.top = clamp((top + bottom - rows) / 2, 0, all - rows);
    this.bottom = this.top + rows;
  }

  /** @param {number} factor above 1 zooms in @param {number} x stays in place */
  zoomTime(factor, x = this.width / 2) {
    const [fixed, by] = [this.moment(x), Math.min(factor, (this.to - this.from) / NARROWEST)];
    this.setTime(fixed - (fixed - this.from) / by, fixed + (this.to - fixed) / by);
  }

  /** @param {number} factor above 1 zooms in @param {number} y stays in place */
  zoomRows(factor, y = this.height / 2) {
    const [fixed, by] = [this.lane(y), Math.min(factor, (this.bottom - this.top) / this.fewestRows)];
    this.setRows(fixed - (fixed - this.top) / by, fixed + (this.bottom - fixed) / by);
  }

  /**
   * In pixels.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.setTime(this.moment(right), this.moment(this.width + right));
    this.setRows(this.lane(down), this.lane(this.height + down));
  }

  /**
   * The same view in fewer, wider pixels.
   * @param {number} factor
   * @returns {Viewport}
   */
  narrowed(factor) {
    return Object.assign(new Viewport(this.manifest, this.height, 1), this, {
      width: Math.ceil(this.width / factor),
    });
  }

  /**
   * A copy that covers this one, with a pixel for each step from `origin` on.
   * @param {number} origin
   * @param {number} step
   */
  inSteps(origin, step) {
    const [first, end] = [Math.floor((this.from - origin) / step), Math.ceil((this.to - origin) / step)];
    return Object.assign(this.narrowed(1), {
      from: origin + first * step,
      to: origin + end * step,
      width: end - first,
    });
  }
}
