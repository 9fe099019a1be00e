// For each kind of traffic, who sent it to whom and in what sizes.

/** @import { Report } from "#report.d.ts" */
import { choice, element, faint, section } from "#dom.js";
import { counted, size } from "#format.js";
import { TRAFFIC } from "#names.js";
import { heatMap } from "#sections/heat_map.js";
import { histogram } from "#sections/histogram.js";
import { onThemeChange } from "#theme.js";

/** @typedef {{ measure: "bytes" | "messages", unit: "rank" | "host", scale: "linear" | "log" }} Choices */

/** @param {Report} report */
export function traffic(report) {
  const kinds = Object.keys(TRAFFIC).filter((kind) => report.sizes.some((bin) => bin.kind === kind));
  if (!kinds.length) return section("traffic", "Traffic", "No data was sent.");
  /** @type {Choices} */
  const choices = { measure: "bytes", unit: "rank", scale: "linear" };
  const cards = element("div", { class: "cards" });

  /** @param {string} kind */
  function card(kind) {
    const bins = report.sizes.filter((bin) => bin.kind === kind);
    const map = report.traffic.find((maps) => maps.kind === kind)?.[choices.unit];
    const sum = (/** @type {"count" | "bytes"} */ key) => bins.reduce((sum, bin) => sum + bin[key], 0);
    const noun = kind === "p2p" ? "message" : "call";
    return element(
      "figure",
      { "data-kind": kind },
      element("h3", {}, TRAFFIC[kind], faint(` ${counted(sum("count"), noun)}, ${size(sum("bytes"))}`)),
      map && heatMap(map, choices, report.hosts),
      histogram(bins, choices.measure, noun),
    );
  }

  /** @param {Partial<Choices>} change */
  function update(change = {}) {
    Object.assign(choices, change);
    cards.replaceChildren(...kinds.map(card));
  }

  update();
  onThemeChange(() => update());
  const controls = element(
    "p",
    { class: "controls" },
    choice(
      [
        ["bytes", "Bytes"],
        ["messages", "Messages"],
      ],
      (measure) => update({ measure }),
    ),
    choice(
      [
        ["rank", "By rank"],
        ["host", "By host"],
      ],
      (unit) => update({ unit }),
    ),
    choice(
      [
        ["linear", "Linear"],
        ["log", "Logarithmic"],
      ],
      (scale) => update({ scale }),
    ),
  );
  return section("traffic", "Traffic", null, controls, cards);
}
