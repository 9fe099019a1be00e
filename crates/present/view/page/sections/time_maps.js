// The heat maps of time: each rank's by function, and who waited for whom.

/** @import { Show } from "#links.js" */
/** @import { Report, Waiting } from "#report.d.ts" */
import { choice } from "#choice.js";
import { element, faint } from "#dom.js";
import { atLeast, count, time } from "#format.js";
import { heatMap, keepDrawn } from "#sections/heat_map.js";
import { nameAxis, unitAxis } from "#sections/map_axes.js";
import { details } from "#tooltip.js";

/** @param {Report} report @param {Show} show */
export function functionMap(report, show) {
  const { functionMap: map, waiting } = report;
  if (!map.functions.length) return null;
  const [rows, columns] = [nameAxis(map.functions), unitAxis(report, map, "rank", "rank")];
  const holder = element("div", { "data-map": "functions" });
  const measure = choice("by-rank", { time: "Time", waiting: "Waiting" }, () => update());
  /** @param {"time" | "waiting"} layer @param {number} column */
  const isPartial = (layer, column) =>
    columns.isPartial(column) || (layer === "waiting" && (waiting?.partial ?? true));
  /** @param {number} row @param {number} column */
  function describe(row, column) {
    const text = (/** @type {"time" | "waiting"} */ layer) =>
      atLeast(map.layers[layer][row * map.side + column], time, isPartial(layer, column));
    return details([`${rows.name(row)} on ${columns.name(column)}`], null, {
      Time: text("time"),
      Waiting: text("waiting"),
    });
  }
  const update = keepDrawn(holder, (room) => [
    heatMap(
      {
        label: `${measure.value} by function and rank`,
        rows,
        columns,
        values: map.layers[measure.value],
        format: time,
        isPartial: (_, column) => isPartial(measure.value, column),
        describe,
      },
      room,
      show,
    ),
  ]);
  return element(
    "div",
    {},
    element("h3", {}, "By rank", faint(" The costliest functions' calls that have returned.")),
    waiting && element("p", { class: "controls" }, measure.element),
    holder,
  );
}

/** @param {Report} report @param {Waiting} waiting @param {Show} show */
export function waitingMap(report, { maps, partial }, show) {
  const holder = element("div", { "data-map": "waiting" });
  const unit = choice("waiting.unit", { rank: "By rank", host: "By host" }, () => update());
  const scale = choice("waiting.scale", { linear: "Linear", log: "Logarithmic" }, () => update());
  const update = keepDrawn(holder, (room) => {
    const map = maps[unit.value];
    const rows = unitAxis(report, map, unit.value, `${unit.value} that waited`);
    const columns = unitAxis(report, map, unit.value, `${unit.value} that was late`);
    /** @param {number} row @param {number} column */
    const describe = (row, column) =>
      details([`${rows.name(row)} waited for ${columns.name(column)}`], null, {
        Time: atLeast(map.layers.time[row * map.side + column], time, partial),
        Waits: atLeast(map.layers.waits[row * map.side + column], count, partial),
      });
    const [label, values] = [`waiting between ${unit.value}s`, map.layers.time];
    const content = {
      label,
      rows,
      columns,
      values,
      format: time,
      isPartial: () => partial,
      describe,
      scale: scale.value,
    };
    return [heatMap(content, room, show)];
  });
  return element(
    "div",
    {},
    element("h3", {}, "Who waited for whom"),
    element("p", { class: "controls" }, unit.element, scale.element),
    holder,
  );
}
