// The box of details. It follows the mouse, and stays where a finger or the keyboard puts it.

/** @import { Child } from "#dom.js" */
import { element, faint, fill } from "#dom.js";

const box = element("div", { class: "tooltip", role: "status" });
/** Frames what a pinned box is about. */
const cursor = element("div", { class: "cursor" });

/** @param {{ clientX: number, clientY: number }} pointer @param {Child[]} content */
export function showTooltip({ clientX, clientY }, ...content) {
  fill(box, ...content);
  cursor.remove();
  if (!box.isConnected) document.body.append(box);
  const { clientWidth, clientHeight } = document.documentElement;
  /** @param {number} at @param {number} size @param {number} room */
  const beside = (at, size, room) => Math.max(4, at + size + 24 > room ? at - size - 14 : at + 14);
  box.style.left = `${scrollX + beside(clientX, box.offsetWidth, clientWidth)}px`;
  box.style.top = `${scrollY + beside(clientY, box.offsetHeight, clientHeight)}px`;
}

/**
 * Shows details that stay until the next touch or key.
 * @param {DOMRect} area What they are about, in the window.
 * @param {Child[]} content
 */
export function pinTooltip({ x, y, width, height }, ...content) {
  showTooltip({ clientX: x + width / 2, clientY: y + height / 2 }, ...content);
  const [left, top] = [scrollX + x, scrollY + y];
  cursor.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
  document.body.append(cursor);
}

export function hideTooltip() {
  box.remove();
  cursor.remove();
}

/** Hides details that follow the mouse, and leaves pinned ones. */
export function hideHover() {
  if (!cursor.isConnected) hideTooltip();
}

/**
 * A browser shows an element's `title` to a mouse only. That of a link or a tool says no more than its label.
 * @param {Event} event
 */
function pinTitle({ target }) {
  const titled = target instanceof Element && target.closest("[title]:not(.link, .choice *)");
  if (titled) pinTooltip(titled.getBoundingClientRect(), titled.getAttribute("title"));
}

addEventListener("scroll", hideHover, { passive: true });
addEventListener("resize", hideTooltip);
addEventListener("keydown", ({ key }) => (key === "Escape" || key === "Tab") && hideTooltip());
addEventListener(
  "pointerdown",
  ({ target }) => box.contains(/** @type {Node} */ (target)) || hideTooltip(),
  true,
);
addEventListener("pointerup", (event) => event.pointerType !== "mouse" && pinTitle(event));
addEventListener("keyup", (event) => event.key === "Tab" && pinTitle(event));

/**
 * A title, what it is about, and values by their names. Those that are not strings are left out.
 * @param {Child[]} title
 * @param {string | null} about
 * @param {Record<string, string | false | null>} values
 */
export function details(title, about, values = {}) {
  const rows = Object.entries(values).filter(([, value]) => typeof value === "string");
  const list = rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element(
    "div",
    {},
    element("strong", {}, ...title),
    about ? faint(about) : null,
    element("dl", {}, ...list),
  );
}
