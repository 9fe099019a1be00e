// For each kind of traffic, who sent it to whom and in what sizes.

/** @import { Show } from "#links.js" */
/** @import { HeatMap, Report, TrafficLayers } from "#report.d.ts" */
import { choice } from "#choice.js";
import { element, faint, section } from "#dom.js";
import { atLeast, count, counted, size } from "#format.js";
import { TRAFFIC } from "#names.js";
import { heatMap, keepDrawn } from "#sections/heat_map.js";
import { histogram } from "#sections/histogram.js";
import { unitAxis } from "#sections/map_axes.js";
import { details } from "#tooltip.js";

/** @param {Report} report @param {Show} show */
export function traffic(report, show) {
  const kinds = Object.keys(TRAFFIC).filter((kind) => report.sizes.some((bin) => bin.kind === kind));
  if (!kinds.length)
    return section("traffic", "Traffic", report.outcome ? "None was recorded." : "No data was sent.");
  const measure = choice("traffic.measure", { bytes: "Bytes", messages: "Messages" }, () => update());
  const unit = choice("traffic.unit", { rank: "By rank", host: "By host" }, () => update());
  const scale = choice("traffic.scale", { linear: "Linear", log: "Logarithmic" }, () => update());

  /** @param {HeatMap<TrafficLayers>} map @param {number} room */
  function matrix(map, room) {
    const [rows, columns] = ["origin", "target"].map((end) =>
      unitAxis(report, map, unit.value, `${end} ${unit.value}`),
    );
    /** @param {number} row @param {number} column */
    function describe(row, column) {
      const [messages, bytes] = [map.layers.messages, map.layers.bytes].map(
        (layer) => layer[row * map.side + column],
      );
      return details([`${rows.name(row)} → ${columns.name(column)}`], null, {
        Messages: atLeast(messages, count, rows.isPartial(row)),
        Size: atLeast(bytes, size, rows.isPartial(row)),
        Mean: messages > 1 && size(bytes / messages),
      });
    }
    const content = {
      label: `${measure.value} between ${unit.value}s`,
      rows,
      columns,
      values: map.layers[measure.value],
      format: measure.value === "bytes" ? size : count,
      isPartial: rows.isPartial,
      describe,
      scale: scale.value,
    };
    return heatMap(content, room, show);
  }

  /** @param {string} kind @param {number} room */
  function card(kind, room) {
    const bins = report.sizes.filter((bin) => bin.kind === kind);
    const map = report.traffic.find((maps) => maps.kind === kind)?.[unit.value];
    const sum = (/** @type {"count" | "bytes"} */ key) => bins.reduce((sum, bin) => sum + bin[key], 0);
    const noun = kind === "p2p" ? "message" : "call";
    return element(
      "figure",
      { "data-kind": kind },
      element("h3", {}, TRAFFIC[kind], faint(` ${counted(sum("count"), noun)}, ${size(sum("bytes"))}`)),
      map && matrix(map, room),
      histogram(bins, measure.value, noun),
    );
  }

  const cards = element("div", { class: "cards" });
  const update = keepDrawn(cards, (room) => kinds.map((kind) => card(kind, room)));
  const controls = element("p", { class: "controls" }, measure.element, unit.element, scale.element);
  return section("traffic", "Traffic", null, controls, cards);
}
