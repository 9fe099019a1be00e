// A flame graph that hangs from its root. Each box is a function, as wide as its time, beneath its caller.

/** @import { Code } from "#report.d.ts" */
import { element, fill } from "#dom.js";
import { percent, time } from "#format.js";
import { shortCode } from "#names.js";
import { details, hideTooltip, showTooltip } from "#tooltip.js";

const ROW = 20;
/** A box under this share of the width is not drawn. */
const NARROWEST = 0.003;
const DEEPEST = 60;

/**
 * From each node's own time to that with its callees. A caller comes before them.
 * @param {Code} code
 * @param {number[]} own
 */
export function withCallees({ nodes }, own) {
  const totals = Float64Array.from(nodes, (_, node) => own[node] ?? 0);
  for (let node = nodes.length - 1; node > 0; node--) totals[nodes[node][0]] += totals[node];
  return totals;
}

/**
 * A click on a box widens it to the whole graph, and one on its callers goes back.
 * @param {Code} code
 * @param {string} title The root's name.
 * @param {Float64Array} totals By node.
 * @param {Float64Array} [other] Another graph's, which share its scale. Boxes are then coloured by their excess.
 */
export function flameGraph(code, title, totals, other) {
  /** @type {number[][]} */
  const callees = code.nodes.map(() => []);
  for (const [node, [caller]] of code.nodes.entries())
    if (node > 0 && totals[node] > 0) callees[caller].push(node);
  const graph = element("div", { class: "flame", role: "group", "aria-label": `Flame graph of ${title}` });
  const frame = (/** @type {number} */ node) =>
    node ? code.frames[code.nodes[node][1]] : { name: title, place: "", kind: "runtime" };

  /** @param {number} node @param {number} depth @param {number} left @param {number} width */
  function box(node, depth, left, width) {
    const { name, place, kind } = frame(node);
    const excess = other ? Math.max(1 - other[node] / totals[node], 0) : 0;
    const colour = other
      ? `;background:color-mix(in srgb, var(--warning) ${Math.round(100 * excess)}%, var(--computation))`
      : "";
    const values = {
      Time: time(totals[node]),
      Share: percent(totals[node] / totals[0]),
      "On the other rank": other ? time(other[node]) : null,
    };
    const attributes = {
      class: kind,
      style: `top:${depth * ROW}px;left:${100 * left}%;width:${100 * width}%${colour}`,
      "aria-label": `${name}, ${values.Time}`,
      "data-node": String(node),
      onclick: () => {
        draw(node);
        /** @type {HTMLElement | null} */ (graph.querySelector(`[data-node="${node}"]`))?.focus({
          preventScroll: true,
        });
      },
      onmousemove: (/** @type {MouseEvent} */ event) =>
        showTooltip(event, details([name], place || null, values)),
      onmouseleave: hideTooltip,
    };
    return element("button", attributes, shortCode(name));
  }

  /** @param {number} focus */
  function draw(focus) {
    const path = [focus];
    while (path[0] > 0) path.unshift(code.nodes[path[0]][0]);
    const scale = focus ? totals[focus] : Math.max(totals[0], other?.[0] ?? 0);
    const boxes = path.slice(0, -1).map((node, depth) => box(node, depth, 0, 1));
    let rows = 0;
    /** @param {number} node @param {number} depth @param {number} left */
    const add = (node, depth, left) => {
      if (totals[node] / scale < NARROWEST || depth > path.length + DEEPEST) return;
      boxes.push(box(node, depth, left, totals[node] / scale));
      rows = Math.max(rows, depth + 1);
      let next = left;
      for (const callee of callees[node].toSorted((a, b) => (frame(a).name < frame(b).name ? -1 : 1))) {
        add(callee, depth + 1, next);
        next += totals[callee] / scale;
      }
    };
    add(focus, path.length - 1, 0);
    graph.style.height = `${rows * ROW}px`;
    hideTooltip();
    fill(graph, ...boxes);
  }

  if (!totals[0]) return element("p", { class: "note" }, `There are no samples outside MPI for ${title}.`);
  draw(0);
  return graph;
}
