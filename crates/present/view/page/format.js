// Numbers as people read them, with the digits of the terminal's report.

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(Math.abs(value) < 9.995 ? 2 : Math.abs(value) < 99.95 ? 1 : 0);
}

/** @param {number} ns */
export function time(ns) {
  const size = Math.abs(ns);
  if (size === 0) return "0 s";
  if (size < 999.5) return `${Math.round(ns)} ns`;
  if (size < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  if (size < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (size < 999.5e9) return `${threeDigits(ns / 1e9)} s`;
  return size < 7200e9 ? `${threeDigits(ns / 60e9)} min` : `${threeDigits(ns / 3600e9)} h`;
}

/**
 * A moment, with the digits that tell it from those that are `step` away.
 * @param {number} ns
 * @param {number} step
 * @param {number} [size] picks the unit
 */
export function moment(ns, step, size = Math.abs(ns)) {
  const power = size >= 1e9 ? 3 : size >= 1e6 ? 2 : size >= 1e3 ? 1 : 0;
  const decimals = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1)) + 1e-9));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @param {number} bytes */
export function size(bytes) {
  const power = bytes < 1024 ? 0 : Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return power === 0
    ? `${Math.round(bytes)} B`
    : `${threeDigits(bytes / 1024 ** power)} ${SIZE_UNITS[power]}`;
}

/**
 * 2 to the power of `bits`, in bytes.
 * @param {number} bits
 */
export function roundSize(bits) {
  return `${2 ** (bits % 10)} ${SIZE_UNITS[Math.floor(bits / 10)]}`;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} number */
export function count(number) {
  return GROUPED.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} share of 1 */
export function percent(share) {
  const value = 100 * share;
  if (!value || !Number.isFinite(value)) return "0%";
  if (value > 0 && value < 0.05) return "<0.1%";
  return `${value.toFixed(Math.abs(value) < 9.95 ? 1 : 0)}%`;
}

/**
 * A quantity of which a part may not have been recorded. Nothing recorded is then no proof of nothing.
 * @param {number} value
 * @param {(value: number) => string} format
 * @param {boolean} isPartial
 */
export function atLeast(value, format, isPartial) {
  if (!isPartial) return format(value);
  return value > 0 ? `≥ ${format(value).replace(/^<0.1%/, "0%")}` : "unknown";
}

/**
 * `rank 3` or `ranks 0–7`.
 * @param {number} first
 * @param {number} last
 */
export function rankRange(first, last) {
  return first === last ? `rank ${first}` : `ranks ${first}–${last}`;
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
