// Tables that sort, filter and grow on demand.

/** @import { Child } from "#dom.js" */
/** @import { Instance, Rows } from "#report.d.ts" */
/** @import { Show } from "#links.js" */
import { addressValues, changeAddress, followAddress } from "#address.js";
import { bar, element, faint, fill } from "#dom.js";
import { atLeast, count, percent, time } from "#format.js";
import { threadName } from "#names.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number | null} value What it sorts by. Null is unknown, and comes last.
 * @property {(row: Row) => Child | Child[]} [cell] The value itself by default.
 * @property {"number" | "wide"} [look]
 * @property {boolean} [rising] Whether numbers sort upwards at first, as text does.
 * @property {string} [help]
 * @property {string} [missing] What stands for null. A dash by default.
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
  const firstRows = rows.length <= FIRST_ROWS + 4 ? rows.length : FIRST_ROWS;
  const [sortKey, filterKey, rowsKey] = ["sort", "filter", "rows"].map(
    (part) => `${name.toLowerCase().replaceAll(" ", "-")}.${part}`,
  );
  /** @type {Column<Row> | undefined} */
  let order;
  let [rising, shown] = [true, firstRows];

  function restore() {
    const [direction, title] = addressValues(sortKey)[0]?.split(",") ?? [];
    const chosen = columns.find((column) => column.title === title);
    order = chosen ?? columns.find((column) => column.title === sortedBy);
    rising = chosen ? direction === "up" : !order || rises(order);
    shown = Math.max(firstRows, Number(addressValues(rowsKey)[0]) || 0);
    filter.value = (rows.length > firstRows && addressValues(filterKey)[0]) || "";
    update();
  }

  const heads = columns.map((column) => {
    const onclick = () => {
      rising = column === order ? !rising : rises(column);
      order = column;
      changeAddress({ [sortKey]: `${rising ? "up" : "down"},${column.title}` });
      update();
    };
    const button = element("button", { onclick, title: column.help }, column.title);
    return element("th", { class: column.look, scope: "col" }, button);
  });
  const body = element("tbody");
  const filter = element("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${name}` });
  filter.addEventListener("input", () => {
    changeAddress({ [filterKey]: filter.value || null }, filterKey);
    update();
  });
  const more = element("span");

  /** @param {Row} row */
  function line(row) {
    const cell = (/** @type {Column<Row>} */ column) => {
      const value = column.value(row);
      const content = value === null ? faint(column.missing ?? "–") : (column.cell?.(row) ?? String(value));
      const made = element("td", { class: column.look }, ...[content].flat());
      // A cell may leave out a part of its value, such as a file's folder.
      if (column.look === "wide" && typeof value === "string" && !made.textContent?.includes(value))
        Object.assign(made, { title: value, tabIndex: 0 });
      return made;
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
      const firstNew = shown;
      shown *= 10;
      changeAddress({ [rowsKey]: `${shown}` });
      update();
      // The button is gone, and the focus would go with it.
      Object.assign(body.rows[firstNew], { tabIndex: -1 }).focus({ preventScroll: true });
    };
    fill(
      more,
      faint(`${count(Math.min(shown, found.length))} of ${count(found.length)} rows`),
      all > rows.length && faint(`, from the costliest ${count(rows.length)} of ${count(all)}`),
      found.length > shown && element("button", { class: "link", onclick }, "Show more"),
    );
  }

  followAddress(sortKey, restore);
  const grid = element(
    "table",
    { "aria-label": name },
    element("thead", {}, element("tr", {}, ...heads)),
    body,
  );
  const footer = rows.length > firstRows && element("footer", {}, filter, more);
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
      title: `Show it, on ${threadName(longest.rank, longest.thread)}`,
      onclick: () => show?.(longest),
    };
    return element("button", attributes, atLeast(longest.to - longest.from, time, longest.partial ?? false));
  };
  return rows.some((row) => row.longest) ? [{ title: "Longest", value, cell, look: "number" }] : [];
}
