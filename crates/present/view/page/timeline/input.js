// The mouse, touch and keyboard on the timeline's canvas.

/** @import { Scene } from "#timeline/scene.js" */
import { MARGIN } from "#timeline/scene.js";
import { clamp } from "#timeline/viewport.js";

/**
 * @typedef {object} Actions
 * @property {() => void} moved The view has changed.
 * @property {(from: number, to: number, isFinal: boolean) => void} select
 * @property {() => void} deselect
 * @property {(event: PointerEvent | null, x: number, y: number) => void} hover Null when it leaves the plot.
 * @property {(x: number, y: number) => void} tap
 * @property {(across: number, down: number) => void} step Shows the details of the next call or row.
 */

export const ZOOM = 2;
/** The share of the view that a key pans. */
const PAN = 0.2;
/** A finger that moves fewer pixels has tapped. */
const TAP = 8;
/** @type {Record<string, [across: number, down: number]>} */
const STEPS = { n: [1, 0], p: [-1, 0], j: [0, 1], k: [0, -1] };

/** @param {HTMLCanvasElement} canvas @param {Scene} scene @param {Actions} actions */
export function listen(canvas, scene, actions) {
  const { view } = scene;
  const point = (/** @type {MouseEvent} */ event) => ({
    x: event.offsetX - MARGIN.left,
    y: event.offsetY - MARGIN.top,
  });
  /** @type {{ selects: boolean, isTap: boolean, from: number, x: number, y: number } | null} */
  let drag = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const { x, y } = point(event);
    drag = {
      selects: event.shiftKey || y < 0,
      isTap: event.pointerType !== "mouse",
      from: view.moment(Math.max(x, 0)),
      x,
      y,
    };
    canvas.setPointerCapture(event.pointerId);
    canvas.focus({ preventScroll: true });
  });
  canvas.addEventListener("pointermove", (event) => {
    const { x, y } = point(event);
    if (drag?.isTap && Math.hypot(x - drag.x, y - drag.y) < TAP) return;
    if (drag) drag.isTap = false;
    actions.hover(!drag && x >= 0 && x < view.width && y >= 0 && y < view.height ? event : null, x, y);
    if (drag?.selects) actions.select(drag.from, view.moment(clamp(x, 0, view.width)), false);
    else if (drag) {
      view.pan(drag.x - x, drag.y - y);
      Object.assign(drag, { x, y });
      canvas.classList.add("dragging");
      actions.moved();
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    const { x, y } = point(event);
    if (drag?.isTap && !drag.selects) actions.tap(x, y);
    else if (drag?.selects && Math.abs(x - drag.x) < 3) actions.deselect();
    else if (drag?.selects) actions.select(drag.from, view.moment(clamp(x, 0, view.width)), true);
  });
  canvas.addEventListener("lostpointercapture", () => {
    drag = null;
    canvas.classList.remove("dragging");
  });
  canvas.addEventListener("pointerleave", () => actions.hover(null, 0, 0));
  canvas.addEventListener("dblclick", (event) => {
    view.zoomTime(ZOOM ** 2, point(event).x);
    actions.moved();
  });

  // Until the timeline is clicked, a plain wheel scrolls the page past it.
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const { x, y } = point(event);
    if (document.activeElement !== canvas && !event.ctrlKey && !event.shiftKey) return;
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 32 : 1));
    const factor = ZOOM ** clamp(-(down || across) / 200, -1, 1);
    if (event.shiftKey || x < 0) view.zoomRows(factor, y);
    else if (Math.abs(across) > Math.abs(down)) view.pan(across, 0);
    else view.zoomTime(factor, x);
    actions.moved();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  /** @type {[keys: string, act: () => void][]} */
  const bindings = [
    ["+ = w", () => view.zoomTime(ZOOM)],
    ["- s", () => view.zoomTime(1 / ZOOM)],
    ["] e", () => view.zoomRows(ZOOM)],
    ["[ q", () => view.zoomRows(1 / ZOOM)],
    ["arrowleft a", () => view.pan(-PAN * view.width, 0)],
    ["arrowright d", () => view.pan(PAN * view.width, 0)],
    ["arrowup", () => view.pan(0, -PAN * view.height)],
    ["arrowdown", () => view.pan(0, PAN * view.height)],
    ["0 home", () => view.home()],
  ];
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const [, move] = bindings.find(([keys]) => keys.split(" ").includes(key)) ?? [];
    if (move) {
      move();
      actions.moved();
    } else if (key in STEPS) actions.step(...STEPS[key]);
    else if (key === "enter") actions.select(view.from, view.to, true);
    else if (key === "escape") actions.deselect();
    else return;
    event.preventDefault();
  });
}
