// The ways from the report's sections into the timeline.

/** @import { Child } from "#dom.js" */
/** @import { Instance } from "#report.d.ts" */
import { element } from "#dom.js";

/**
 * Goes to an instance or to a rank's rows. It is null on a page without a timeline.
 * @typedef {((place: Instance | number) => void) | null} Show
 */

/** @param {Show} show @param {number} rank @param {string} [text] @returns {Child} */
export function rankLink(show, rank, text = `rank ${rank}`) {
  if (!show) return text;
  const name = `Show rank ${rank} in the timeline`;
  return element(
    "button",
    { class: "link", title: name, "aria-label": name, onclick: () => show(rank) },
    text,
  );
}

/**
 * Makes a link of each rank that a list such as `ranks 0-3, 7, tag 5` names.
 * @param {Show} show
 * @param {string} list
 */
export function rankLinks(show, list) {
  const parts = list.split(/(tag -?\d+|own rank . \d+|\d[\d,]* ranks|\d+)/);
  return parts.map((part) => (/^\d+$/.test(part) ? rankLink(show, Number(part), part) : part));
}
