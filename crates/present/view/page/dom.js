// All elements are made here, and strings only ever become text. So no name from a run can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | null | undefined | ((event: MouseEvent) => void)>} attributes
 *   A function under `onclick` listens for `click`.
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function")
      made.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (typeof value === "string") made.setAttribute(name, value);
  }
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(
    ...children.filter((child) => child !== null && child !== undefined && child !== false),
  );
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string | null} lead
 * @param {Child[]} children
 */
export function section(id, title, lead, ...children) {
  const head = element("header", {}, element("h2", { tabindex: "-1" }, title), lead && faint(lead));
  return element("section", { id }, head, ...children);
}

/** @param {Child[]} children */
export function faint(...children) {
  return element("span", { class: "faint" }, ...children);
}

/**
 * A bar made of parts.
 * @param {[share: number, colour: string][]} parts
 */
export function bar(...parts) {
  const piece = (/** @type {[number, string]} */ [share, colour]) =>
    element("i", { style: `width:${100 * Math.min(Math.max(share || 0, 0), 1)}%;background:${colour}` });
  return element("span", { class: "bar" }, ...parts.map(piece));
}

/** @param {string} background */
export function swatch(background) {
  return element("i", { class: "swatch", style: `background:${background}` });
}

/**
 * Clears a canvas and gives it the screen's resolution. The context's units are CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepare(canvas, width, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  context.imageSmoothingEnabled = false;
  return context;
}
