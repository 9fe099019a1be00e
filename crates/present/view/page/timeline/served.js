// Tiles from `rankscope view`. Addresses are relative, so they keep the token and pass through a tunnel.

/** @import { Key, Range, Source } from "#timeline/tile.js" */
import { Cursor, keyText } from "#timeline/tile.js";

/** @param {string} path */
async function get(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("rankscope view does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Sentences on the efficiency and the findings between two times from the job's start.
 * @param {number[]} times
 * @returns {Promise<string[]>}
 */
export async function findingsBetween(...times) {
  return (await get(`findings?${times.map(Math.round).join()}`)).json();
}

/** @returns {Promise<import("#report.d.ts").Tolerance>} */
export async function findTolerance() {
  return (await get("tolerance")).json();
}

/** @returns {Promise<{ done: number, ready: boolean, error: string | null }>} */
export async function analysisProgress() {
  return (await get("preview/progress")).json();
}

/** @implements {Source} */
export class ServedSource {
  coarsest = null;

  /** @param {boolean} isPreview */
  constructor(isPreview) {
    this.prefix = isPreview ? "preview/" : "";
  }

  /** @param {Key} key */
  nearest(key) {
    return key;
  }

  /** @param {Key[]} keys */
  async load(keys) {
    const response = await get(`${this.prefix}tiles?${keys.map(keyText).join()}`);
    const input = new Cursor(new Uint8Array(await response.arrayBuffer()));
    return keys.map(() => input.take(input.number()));
  }

  /** @param {Range} range */
  async sums({ first, end, from, to }) {
    const { sums, exact } = await (await get(`${this.prefix}sums?${[first, end, from, to].join()}`)).json();
    return { sums, exact: exact && !this.prefix };
  }
}
