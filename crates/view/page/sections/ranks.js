// How each rank spent its time.

/** @import { RankRow, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
import { bar, element, prepare, section, swatch } from "#dom.js";
import { percent, rankRange, roundStep, time } from "#format.js";
import { numbers, table } from "#table.js";
import { ink, onThemeChange } from "#theme.js";
import { details, hideTooltip, showTooltip } from "#tooltip.js";

/**
 * Waiting at the end of the run lies outside a rank's own time, so it can exceed the time in MPI.
 * @type {{ name: string, colour: string, of: (row: RankRow) => number }[]}
 */
const PARTS = [
  { name: "Computation", colour: "var(--computation-strong)", of: (row) => row.computation },
  { name: "MPI", colour: "var(--mpi)", of: (row) => Math.max(row.mpi - (row.waiting ?? 0), 0) },
  { name: "Waiting in MPI", colour: "var(--waiting)", of: (row) => row.waiting ?? 0 },
  { name: "Paused", colour: "var(--faint)", of: (row) => row.paused },
];
/** Up to this many ranks, the table's bars are the chart. */
const FEW = 14;
const [HEIGHT, LEFT, BELOW] = [190, 60, 22];

/** @param {RankRow} row */
const whole = (row) => PARTS.reduce((sum, part) => sum + part.of(row), 0);
/** @param {RankRow} row */
const mpiShare = (row) => row.mpi / (row.mpi + row.computation) || 0;

/** @param {Report} report */
export function ranks(report) {
  const rows = report.ranks;
  const most = rows.reduce((most, row) => Math.max(most, whole(row)), 1);
  const parts = PARTS.filter((part) => rows.some((row) => part.of(row) > 0));
  /** @type {Column<RankRow>[]} */
  const columns = [
    { title: "Rank", value: (row) => row.rank, look: "number", rising: true },
    { title: "Host", value: (row) => report.hosts[row.host] },
    numbers("Computation", (row) => row.computation, time),
    numbers("In MPI", (row) => row.mpi, time, "That of the rank's busiest thread"),
    numbers(
      "Waiting",
      (row) => row.waiting,
      time,
      "The part of the time in MPI that went to waiting for other ranks",
    ),
    numbers("MPI share", mpiShare, percent),
    {
      title: "Time",
      value: whole,
      cell: (row) => bar(...parts.map((it) => pair(it.of(row) / most, it.colour))),
      look: "wide",
    },
  ];
  const key = element(
    "p",
    { class: "key" },
    ...parts.map((it) => element("span", {}, swatch(it.colour), it.name)),
  );
  return section(
    "ranks",
    "Ranks",
    null,
    key,
    rows.length > FEW && chart(report, most),
    table("Ranks", rows, columns, rows.length > FEW ? "Computation" : "Rank"),
  );
}

/** @param {number} share @param {string} colour @returns {[number, string]} */
function pair(share, colour) {
  return [share, colour];
}

/**
 * A column for each rank. Ranks that share a pixel show the one that computes the longest.
 * @param {Report} report
 * @param {number} most
 */
function chart({ ranks: rows, worldSize, hosts }, most) {
  const canvas = element("canvas", {
    class: "chart",
    style: `height:${HEIGHT}px`,
    role: "img",
    "aria-label": "Time by rank",
  });
  /** @type {(RankRow | undefined)[]} */
  let columns = [];
  let [perColumn, step] = [1, 1];

  function draw() {
    const [context, width] = [
      prepare(canvas, canvas.clientWidth, HEIGHT),
      Math.max(canvas.clientWidth - LEFT, 1),
    ];
    perColumn = Math.ceil(worldSize / width);
    step = width / Math.ceil(worldSize / perColumn);
    columns = [];
    for (const row of rows) {
      const index = Math.floor(row.rank / perColumn);
      if (row.computation >= (columns[index]?.computation ?? 0)) columns[index] = row;
    }
    const scale = (HEIGHT - BELOW - 8) / most;
    for (const [index, row] of columns.entries()) {
      const [left, right] = [index, index + 1].map((edge) => Math.round(LEFT + edge * step));
      let bottom = HEIGHT - BELOW;
      for (const part of PARTS) {
        const height = row ? part.of(row) * scale : 0;
        bottom -= height;
        context.fillStyle = ink(part.colour);
        context.fillRect(left, bottom, right - left - (step > 5 ? 1 : 0), height);
      }
    }
    context.fillStyle = ink("var(--faint)");
    context.textAlign = "right";
    for (let at = 0; at <= most; at += roundStep(most / 5))
      context.fillText(time(at), LEFT - 6, HEIGHT - BELOW - at * scale);
    context.textAlign = "left";
    for (let rank = 0; rank < worldSize * (1 - 40 / width); rank += roundStep((worldSize * 80) / width)) {
      context.fillText(rank ? `${rank}` : "rank 0", LEFT + (rank / perColumn) * step, HEIGHT - 9);
    }
  }

  canvas.addEventListener("pointermove", (event) => {
    const index = Math.floor((event.offsetX - LEFT) / step);
    const row = columns[index];
    if (!row) return hideTooltip();
    const among =
      perColumn > 1
        ? `, computes the longest of ${rankRange(index * perColumn, (index + 1) * perColumn - 1)}`
        : "";
    const values = {
      Computation: time(row.computation),
      "In MPI": time(row.mpi),
      Waiting: row.waiting !== null && time(row.waiting),
    };
    showTooltip(event, details([`Rank ${row.rank}`], hosts[row.host] + among, values));
  });
  canvas.addEventListener("pointerleave", hideTooltip);
  new ResizeObserver(draw).observe(canvas);
  onThemeChange(draw);
  return canvas;
}
