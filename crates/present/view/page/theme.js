// The light and the dark theme. The page follows the system until the reader chooses.

import { element } from "#dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();
/** @type {Map<string, string>} */
const resolved = new Map();
/** @type {Map<string, number[]>} */
const parsed = new Map();

function announce() {
  resolved.clear();
  changes.dispatchEvent(new Event("change"));
}
system.addEventListener("change", announce);

/**
 * For canvases, which do not follow by themselves.
 * @param {() => void} redraw
 */
export function onThemeChange(redraw) {
  changes.addEventListener("change", redraw);
}

export function themeButton() {
  const style = document.documentElement.style;
  const isDark = () => (style.colorScheme ? style.colorScheme === "dark" : system.matches);
  const label = () => (isDark() ? "Light theme" : "Dark theme");
  const onclick = () => {
    style.colorScheme = isDark() ? "light" : "dark";
    announce();
  };
  const button = element("button", { class: "theme", onclick }, label());
  onThemeChange(() => button.replaceChildren(label()));
  return button;
}

/**
 * What a colour of CSS, such as `var(--text)`, now comes to.
 * @param {string} colour
 */
export function ink(colour) {
  let value = resolved.get(colour);
  if (value === undefined) {
    const probe = document.body.appendChild(element("i", { style: `color:${colour}` }));
    value = getComputedStyle(probe).color;
    probe.remove();
    resolved.set(colour, value);
  }
  return value;
}

/**
 * Red, green and blue, from 0 to 255.
 * @param {string} colour
 */
export function channels(colour) {
  const text = ink(colour);
  const values = parsed.get(text) ?? (text.match(/[\d.]+/g) ?? []).slice(0, 3).map(Number);
  parsed.set(text, values);
  return values;
}

/**
 * A colour for text on this one.
 * @param {string} colour
 */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? "#14181f" : "#fff";
}
