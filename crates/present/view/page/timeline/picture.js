// Draws one frame of the timeline.

/** @import { Arrow } from "#timeline/arrows.js" */
/** @import { Frame } from "#timeline/frame.js" */
/** @import { Scene } from "#timeline/scene.js" */
import { element, prepare } from "#dom.js";
import { drawArrows, findArrows } from "#timeline/arrows.js";
import { drawMarks, drawPosition, drawRankAxis, drawTimeAxis } from "#timeline/axes.js";
import { hasBoxes, raster } from "#timeline/raster.js";
import { MARGIN } from "#timeline/scene.js";
import { drawCriticalPath, drawStrips } from "#timeline/strips.js";

/**
 * What was drawn. `arrows` is null if they were too many.
 * @typedef {{ frame: Frame, arrows: Arrow[] | null, boxes: boolean }} Picture
 */

/** Pixels can be scaled to the screen's resolution only from a canvas. */
const stage = element("canvas");

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {Frame} frame
 * @returns {Picture}
 */
export function draw(canvas, scene, frame) {
  const { view } = scene;
  const [boxes, arrows] = [hasBoxes(scene, frame), findArrows(scene, frame)];
  const context = prepare(canvas, canvas.clientWidth, canvas.clientHeight);
  context.translate(MARGIN.left, MARGIN.top);
  drawTimeAxis(context, view);
  drawRankAxis(context, scene);
  drawPosition(context, view);

  context.beginPath();
  context.rect(0, 0, view.width, view.height);
  context.clip();
  const { image, from, to } = raster(scene, frame, boxes);
  if (stage.width !== image.width || stage.height !== image.height)
    Object.assign(stage, { width: image.width, height: image.height });
  stage.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(stage, view.x(from), 0, view.x(to) - view.x(from), view.height);
  drawStrips(context, scene, frame);
  drawCriticalPath(context, scene, frame);
  drawArrows(context, scene, arrows ?? []);
  drawMarks(context, scene);
  return { frame, arrows, boxes };
}
