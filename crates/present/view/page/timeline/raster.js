// Paints the calls, the waiting and the gaps, pixel by pixel.

/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
import { BlendedRow, MOST_LANES } from "#timeline/blended.js";
import { Coverage } from "#timeline/coverage.js";
import { TALL } from "#timeline/scene.js";
import { StackedRow } from "#timeline/stacked.js";
import { Track } from "#timeline/tile.js";

/**
 * Up to one call in so many pixels, each is drawn as a box. Denser ones show as their share of each pixel.
 */
const BOX_PIXELS = 4;

/** @param {Scene} scene @param {Frame} frame */
export function hasBoxes({ view }, frame) {
  const isSparse = (/** @type {number} */ lane) =>
    frame.cells(lane, Track.calls).reduce((sum, [cell]) => sum + cell.size, 0) * BOX_PIXELS <= view.width ||
    frame.spans(lane, Track.calls, view).length * BOX_PIXELS <= view.width;
  return frame.isExact(Track.calls) && frame.lanes.every(isSparse);
}

/**
 * The image, and the moments at its edges.
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {boolean} boxes
 */
export function raster(scene, frame, boxes) {
  const { view } = scene;
  const coverage = new Coverage(scene, frame, boxes);
  const image = new ImageData(coverage.view.width, view.height);
  if (view.rowHeight >= TALL) {
    const row = new StackedRow(scene, image, boxes);
    for (const lane of frame.lanes) {
      coverage.add(lane, row);
      row.paint(scene.row(lane));
    }
  } else {
    const row = new BlendedRow(scene, image);
    let [top, first] = [0, 0];
    for (const index of frame.lanes.keys()) {
      const bottom = Math.round(view.y(frame.lanes[index + 1] ?? view.bottom));
      if (bottom <= top) continue;
      // Too many lanes for one line are sampled evenly.
      const step = Math.ceil((index + 1 - first) / MOST_LANES);
      for (let each = first; each <= index; each += step) coverage.add(frame.lanes[each], row);
      first = index + 1;
      row.paint(top, bottom - Number(view.rowHeight >= 4));
      top = bottom;
    }
  }
  return { image, from: coverage.view.from, to: coverage.view.to };
}
