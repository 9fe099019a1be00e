// The page's state in the fragment of its address, so that a copy of it leads to the same place and Back undoes a step.

/**
 * In milliseconds: how long a gesture rests before the address follows, as browsers ration its changes, and how
 * long before the next move is a step of its own.
 */
const [REST, STEP] = [300, 1500];

let state = new URLSearchParams(location.hash.slice(1));
/** @type {Map<string, () => void>} */
const followers = new Map();
/** @type {{ name: string, at: number } | null} */
let lastGesture = null;
let resting = 0;

/** The whole address, as in a notebook's frame a bare fragment would be relative to the notebook. */
function address() {
  return `${location.href.split("#")[0]}#${state.toString().replaceAll("%2C", ",")}`;
}

function settle() {
  if (resting) history.replaceState(history.state, "", address());
  clearTimeout(resting);
  resting = 0;
}

addEventListener("popstate", () => {
  clearTimeout(resting);
  [state, lastGesture, resting] = [new URLSearchParams(location.hash.slice(1)), null, 0];
  for (const restore of followers.values()) restore();
});

/**
 * Calls `restore` now, and whenever the reader goes back, forward or to another fragment.
 * @param {string} owner A later follower of this name takes the place of the earlier.
 * @param {() => void} restore
 */
export function followAddress(owner, restore) {
  followers.set(owner, restore);
  restore();
}

/** @param {string} name */
export function addressValues(name) {
  return state.getAll(name);
}

/**
 * A value that is so many numbers with commas between them, or else null.
 * @param {string} name
 * @param {number} length
 */
export function addressNumbers(name, length) {
  const numbers = state.get(name)?.split(",").map(Number);
  return numbers?.length === length && numbers.every((it) => Math.abs(it) < 1e12) ? numbers : null;
}

/** Whether the reader came to this entry of the history by a step in the page, rather than by its address. */
export function isOwnStep() {
  return history.state === "step";
}

/**
 * Adds a step to the browser's history, unless nothing changes.
 * @param {Record<string, string | string[] | null>} changes Null stands for the default.
 * @param {string} [gesture] Changes that have the same gesture and follow each other closely are one step.
 */
export function changeAddress(changes, gesture) {
  const next = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) {
    const values = [value ?? []].flat();
    if (JSON.stringify(values) === JSON.stringify(next.getAll(name))) continue;
    next.delete(name);
    for (const each of values) next.append(name, each);
  }
  if (next.toString() === state.toString()) return;
  const goesOn = lastGesture?.name === gesture && performance.now() - (lastGesture?.at ?? -STEP) < STEP;
  if (!goesOn) settle();
  [state, lastGesture] = [next, gesture ? { name: gesture, at: performance.now() } : null];
  if (!goesOn) return history.pushState("step", "", address());
  clearTimeout(resting);
  resting = setTimeout(settle, REST);
}
