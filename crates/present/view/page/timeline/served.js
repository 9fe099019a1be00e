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

/** @implements {Source} */
export class ServedSource {
  coarsest = null;

  /** @param {Key} key */
  nearest(key) {
    return key;
  }

  /** @param {Key[]} keys */
  async load(keys) {
    const response = await get(`tiles?${keys.map(keyText).join()}`);
    const input = new Cursor(new Uint8Array(await response.arrayBuffer()));
    return keys.map(() => input.take(input.number()));
  }

  /** @param {Range} range */
  async sums({ first, end, from, to }) {
    return { sums: await (await get(`sums?${[first, end, from, to].join()}`)).json(), exact: true };
  }
}
