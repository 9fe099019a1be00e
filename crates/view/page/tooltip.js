// The box of details that follows the pointer.

/** @import { Child } from "#dom.js" */
import { element, faint, fill } from "#dom.js";

const box = element("div", { class: "tooltip", role: "tooltip" });

/** @param {{ clientX: number, clientY: number }} pointer @param {Child[]} content */
export function showTooltip({ clientX, clientY }, ...content) {
  fill(box, ...content);
  document.body.append(box);
  /** @param {number} at @param {number} size @param {number} room */
  const beside = (at, size, room) => `${Math.max(4, at + size + 24 > room ? at - size - 14 : at + 14)}px`;
  box.style.left = beside(clientX, box.offsetWidth, innerWidth);
  box.style.top = beside(clientY, box.offsetHeight, innerHeight);
}

export function hideTooltip() {
  box.remove();
}
addEventListener("scroll", hideTooltip, { passive: true });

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
