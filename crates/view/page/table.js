// Tables that sort, filter and grow on demand.

/** @import { Child } from "#dom.js" */
/** @import { Instance, Rows } from "#report.d.ts" */
import { bar, element, faint, fill } from "#dom.js";
import { count, percent, time } from "#format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number | null} value What it sorts by. Null is unknown, and comes last.
 * @property {(row: Row) => Child | Child[]} [cell] The value itself by default.
 * @property {"number" | "wide"} [look]
 * @property {boolean} [rising] Whether numbers sort upwards at first, as text does.
 * @property {string} [help]
 */

/**
 * Goes to a place in the timeline.
 * @typedef {(instance: Instance) => void} Show
 */

const FIRST_ROWS = 10;

/**
 * @template Row
 * @param {string} name
 * @param {Rows<Row> | Row[]} data
 * @param {Column<Row>[]} columns
 * @param {string} [sortedBy] The title of the column that orders the rows at first.
 */
export function table(name, data, columns, sortedBy) {
  const { rows, count: all } = Array.isArray(data) ? { rows: data, count: data.length } : data;
  const rises = (/** @type {Column<Row>} */ column) => column.rising ?? column.look !== "number";
  let order = columns.find((column) => column.title === sortedBy);
  let rising = order ? rises(order) : true;
  let shown = rows.length <= FIRST_ROWS + 4 ? rows.length : FIRST_ROWS;

  const heads = columns.map((column) => {
    const onclick = () => {
      rising = column === order ? !rising : rises(column);
      order = column;
      update();
    };
    const button = element("button", { onclick, title: column.help }, column.title);
    return element("th", { class: column.look, scope: "col" }, button);
  });
  const body = element("tbody");
  const filter = element("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${name}` });
  filter.addEventListener("input", update);
  const more = element("span");

  /** @param {Row} row */
  function line(row) {
    const cell = (/** @type {Column<Row>} */ column) => {
      const value = column.value(row);
      const content = value === null ? faint("–") : (column.cell?.(row) ?? String(value));
      const title = column.look === "wide" && typeof value === "string" ? value : null;
      return element("td", { class: column.look, title }, ...[content].flat());
    };
    return element("tr", {}, ...columns.map(cell));
  }

  function update() {
    const wanted = filter.value.trim().toLowerCase();
    const texts = columns.filter((column) => column.look !== "number" || column.rising);
    const found = rows.filter((row) => texts.some((it) => `${it.value(row)}`.toLowerCase().includes(wanted)));
    const key = order?.value;
    if (key) found.sort((a, b) => compare(key(a), key(b), rising));
    for (const [index, head] of heads.entries()) {
      head.ariaSort = columns[index] === order ? (rising ? "ascending" : "descending") : null;
    }
    body.replaceChildren(...found.slice(0, shown).map(line));
    const onclick = () => {
      shown *= 10;
      update();
    };
    fill(
      more,
      faint(`${count(Math.min(shown, found.length))} of ${count(found.length)} rows`),
      all > rows.length && faint(`, from the costliest ${count(rows.length)} of ${count(all)}`),
      found.length > shown && element("button", { class: "link", onclick }, "Show more"),
    );
  }

  update();
  const grid = element(
    "table",
    { "aria-label": name },
    element("thead", {}, element("tr", {}, ...heads)),
    body,
  );
  const footer = rows.length > shown && element("footer", {}, filter, more);
  return element("div", { class: "table" }, element("div", {}, grid), footer);
}

const NATURAL = new Intl.Collator("en", { numeric: true });

/** @param {string | number | null} a @param {string | number | null} b @param {boolean} rising */
function compare(a, b, rising) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  const difference = typeof a === "number" && typeof b === "number" ? a - b : NATURAL.compare(`${a}`, `${b}`);
  return rising ? difference : -difference;
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {(value: number) => string} format
 * @param {string} [help]
 * @returns {Column<Row>}
 */
export function numbers(title, value, format, help) {
  return { title, value, cell: (row) => format(value(row) ?? 0), look: "number", help };
}

/**
 * Shares of 1, each with a bar.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {(row: Row) => string} colour
 * @param {string} [help]
 * @returns {Column<Row>}
 */
export function shares(title, value, colour, help) {
  const cell = (/** @type {Row} */ row) => [percent(value(row) ?? 0), bar([value(row) ?? 0, colour(row)])];
  return { title, value, cell, look: "number", help };
}

/**
 * The length of each row's longest instance, which leads to it. There is no such column without any.
 * @template {{ longest: Instance | null }} Row
 * @param {Row[]} rows
 * @param {Show} show
 * @returns {Column<Row>[]}
 */
export function longest(rows, show) {
  const value = (/** @type {Row} */ { longest }) => longest && longest.to - longest.from;
  const cell = (/** @type {Row} */ { longest }) => {
    if (!longest) return null;
    const attributes = {
      class: "link",
      title: `Show it, on rank ${longest.rank}`,
      onclick: () => show(longest),
    };
    return element("button", attributes, time(longest.to - longest.from));
  };
  return rows.some((row) => row.longest) ? [{ title: "Longest", value, cell, look: "number" }] : [];
}
