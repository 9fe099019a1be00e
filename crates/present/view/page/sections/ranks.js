// How each rank spent its time.

/** @import { Show } from "#links.js" */
/** @import { RankRow, Report } from "#report.d.ts" */
/** @import { Column } from "#table.js" */
import { exploreCells } from "#cells.js";
import { bar, element, prepare, section, swatch } from "#dom.js";
import { atLeast, percent, rankRange, roundStep, time } from "#format.js";
import { rankLink } from "#links.js";
import { table } from "#table.js";
import { ink, onThemeChange } from "#theme.js";
import { details } from "#tooltip.js";

/** @typedef {{ name: string, colour: string, of: (row: RankRow) => number }} TimePart */
/** A rank that left no record has no `row`. @typedef {{ rank: number, row?: RankRow }} RankEntry */

/** Up to this many ranks, the table's bars are the chart. */
const FEW = 14;
const [HEIGHT, LEFT, BELOW] = [190, 60, 22];
const STATES = {
  finalized: "finalized",
  died: "died",
  running: "running",
  lost: "killed; its last second is lost",
  unknown: "its record breaks off",
};

/**
 * Waiting at the end of the run lies outside a rank's own time, so it can exceed the time in MPI.
 * @param {Report} report
 * @returns {TimePart[]}
 */
function timeParts({ waiting, ranks }) {
  /** @type {TimePart[]} */
  const parts = [
    { name: "Computation", colour: "var(--computation-strong)", of: (row) => row.computation },
    {
      name: waiting && !waiting.partial ? "MPI" : "MPI, with any waiting that is not known",
      colour: "var(--mpi)",
      of: (row) => Math.max(row.mpi - (row.waiting ?? 0), 0),
    },
    { name: "Waiting in MPI", colour: "var(--waiting)", of: (row) => row.waiting ?? 0 },
    { name: "Paused", colour: "var(--faint)", of: (row) => row.paused },
  ];
  return parts.filter((part) => ranks.some((row) => part.of(row) > 0));
}

/** @param {TimePart[]} parts @param {RankRow} row */
const whole = (parts, row) => parts.reduce((sum, part) => sum + part.of(row), 0);

/** @param {Report} report @param {RankRow} row */
function timeTexts({ waiting }, row) {
  const isCut = row.state === "lost" || row.state === "unknown";
  return {
    Computation: atLeast(row.computation, time, isCut),
    "In MPI": atLeast(row.mpi, time, isCut),
    Waiting: atLeast(row.waiting ?? 0, time, waiting?.partial ?? true),
  };
}

/** @param {Report} report @param {Show} show */
export function ranks(report, show) {
  /** @type {RankEntry[]} */
  const entries = Array.from({ length: report.worldSize }, (_, rank) => ({ rank }));
  for (const row of report.ranks) entries[row.rank].row = row;
  const parts = timeParts(report);
  const most = report.ranks.reduce((most, row) => Math.max(most, whole(parts, row)), 1);
  /**
   * @param {keyof ReturnType<typeof timeTexts>} title
   * @param {"computation" | "mpi" | "waiting"} key
   * @param {string} [help]
   * @returns {Column<RankEntry>}
   */
  const times = (title, key, help) => ({
    title,
    value: ({ row }) => row?.[key] ?? null,
    cell: ({ row }) => row && timeTexts(report, row)[title],
    look: "number",
    missing: "unknown",
    help,
  });
  const mpiShare = (/** @type {RankEntry} */ { row }) =>
    row?.mpi || row?.computation ? row.mpi / (row.mpi + row.computation) : null;
  /** @type {Column<RankEntry>} */
  const state = { title: "State", value: ({ row }) => (row ? STATES[row.state] : "left no record") };
  /** @type {Column<RankEntry>[]} */
  const columns = [
    {
      title: "Rank",
      value: ({ rank }) => rank,
      cell: ({ rank }) => rankLink(show, rank, `${rank}`),
      look: "number",
      rising: true,
    },
    { title: "Host", value: ({ row }) => (row ? report.hosts[row.host] : null), missing: "unknown" },
    ...(entries.some(({ row }) => row?.state !== "finalized") ? [state] : []),
    times("Computation", "computation"),
    times("In MPI", "mpi", "That of the rank's busiest thread"),
    times("Waiting", "waiting", "The part of the time in MPI that went to waiting for other ranks"),
    { title: "MPI share", value: mpiShare, cell: (entry) => percent(mpiShare(entry) ?? 0), look: "number" },
    {
      title: "Time",
      value: ({ row }) => (row ? whole(parts, row) : null),
      cell: ({ row }) => row && bar(...parts.map((it) => pair(it.of(row) / most, it.colour))),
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
    entries.length > FEW && chart(report, parts, most, show),
    table("Ranks", entries, columns, entries.length > FEW ? "Computation" : "Rank"),
  );
}

/** @param {number} share @param {string} colour @returns {[number, string]} */
function pair(share, colour) {
  return [share, colour];
}

/**
 * A column for each rank. Ranks that share a pixel show the one that computes the longest.
 * @param {Report} report
 * @param {TimePart[]} parts
 * @param {number} most
 * @param {Show} show
 */
function chart(report, parts, most, show) {
  const { ranks: rows, worldSize, hosts } = report;
  const canvas = element("canvas", { class: "chart", style: `height:${HEIGHT}px` });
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
      for (const part of parts) {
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

  /** @param {number} index */
  function describe(index) {
    const row = columns[index];
    const all = rankRange(index * perColumn, Math.min((index + 1) * perColumn, worldSize) - 1);
    if (!row) return details(["No record"], `None was left by ${all}.`);
    const among = perColumn > 1 ? `, computes the longest of ${all}` : "";
    return details([`Rank ${row.rank}`], hosts[row.host] + among, timeTexts(report, row));
  }

  exploreCells(
    canvas,
    "Time by rank",
    {
      area: () => new DOMRect(LEFT, 0, canvas.clientWidth - LEFT, HEIGHT - BELOW),
      size: () => [1, Math.ceil(worldSize / perColumn)],
      describe: (_, index) => describe(index),
      ranks: (_, index) => [columns[index]?.rank ?? index * perColumn],
    },
    show,
  );
  new ResizeObserver(draw).observe(canvas);
  onThemeChange(draw);
  return canvas;
}
