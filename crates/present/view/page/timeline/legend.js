// The legend: each state with its total over the whole timeline. Its entries are filters.

/** @import { Manifest, Sum } from "#report.d.ts" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { State } from "#timeline/states.js" */
/** @import { Range } from "#timeline/tile.js" */
import { element, faint, swatch } from "#dom.js";
import { atLeast, count, counted, size, time } from "#format.js";
import { background, CALL_STATES, COMPUTATION, CRITICAL_PATH } from "#timeline/states.js";
import { Track } from "#timeline/tile.js";

/**
 * The time of a range's lanes, and how much of it is outside calls and gaps.
 * @param {Manifest} manifest
 * @param {Range} range
 * @param {Sum[]} sums
 */
export function laneTime({ lanes }, { first, end, from, to }, sums) {
  const chosen = lanes.filter(([rank]) => rank >= first && rank < end);
  const whole = chosen.reduce(
    (sum, lane) => sum + Math.max(0, Math.min(lane[3], to) - Math.max(lane[2], from)),
    0,
  );
  const taken = sums.filter(({ track }) => track === Track.calls || track === Track.absent);
  return {
    whole,
    computation: Math.max(
      0,
      taken.reduce((rest, sum) => rest - sum.time, whole),
    ),
  };
}

/**
 * Its lines, and a function that makes them follow what the scene hides.
 * @param {Scene} scene
 * @param {() => void} changed
 */
export function legend(scene, changed) {
  const { manifest, hidden } = scene;
  /** @type {Map<State, Sum>} */
  const totals = new Map();
  for (const sum of manifest.sums) {
    const state = scene.states[sum.track][sum.kind];
    const { time, count, bytes } = totals.get(state) ?? { time: 0, count: 0, bytes: 0 };
    totals.set(state, { ...sum, time: time + sum.time, count: count + sum.count, bytes: bytes + sum.bytes });
  }
  const everything = { first: 0, end: Infinity, from: -Infinity, to: Infinity };
  const { computation } = laneTime(manifest, everything, manifest.sums);
  totals.set(COMPUTATION, { track: Track.calls, kind: 0, time: computation, count: 0, bytes: 0 });

  const calls = [COMPUTATION, ...CALL_STATES].filter((state) => totals.has(state));
  const of = (/** @type {number[]} */ ...tracks) =>
    tracks.flatMap((track) => [...totals].filter(([, sum]) => sum.track === track).map(([state]) => state));
  const groups = [
    [...calls, ...of(Track.absent)],
    of(Track.waits, Track.path, Track.arrows, Track.epochs),
    of(Track.regions),
  ];

  /** @type {Map<State, HTMLElement>} */
  const buttons = new Map();
  function update() {
    for (const [state, button] of buttons) button.ariaPressed = String(!hidden.has(state));
  }
  /** @param {State} state @param {State[]} group */
  function entry(state, group) {
    const sum = /** @type {Sum} */ (totals.get(state));
    const isCounted =
      sum.track === Track.arrows || (sum.track === Track.regions && manifest.regions[sum.kind].instant);
    const isPartial = sum.track === Track.waits && (scene.report.waiting?.partial ?? false);
    const onclick = (/** @type {MouseEvent} */ { shiftKey }) => {
      const others = group.filter((other) => other !== state && other !== COMPUTATION);
      const isAlone = !hidden.has(state) && others.every((other) => hidden.has(other));
      const set = (/** @type {State} */ each, /** @type {boolean} */ hide) =>
        hide ? hidden.add(each) : hidden.delete(each);
      for (const other of shiftKey ? others : []) set(other, !isAlone);
      set(state, !shiftKey && !hidden.has(state));
      update();
      changed();
    };
    const facts = [
      state.name,
      sum.count && counted(sum.count, sum.track <= Track.nested ? "call" : "time"),
      sum.bytes && size(sum.bytes),
    ];
    const title = `${facts.filter(Boolean).join(", ")}\nClick to hide or show; Shift-click to show it alone`;
    const text = [
      element("span", { class: "name" }, state.name),
      faint(` ${isCounted ? count(sum.count) : atLeast(sum.time, time, isPartial)}`),
    ];
    const button = element(
      "button",
      { onclick, title, "aria-pressed": "true" },
      symbol(state, sum.track),
      ...text,
    );
    buttons.set(state, button);
    return button;
  }
  const lines = groups.filter((group) => group.length);
  const line = (/** @type {State[]} */ group) =>
    element("div", { class: "legend" }, ...group.map((state) => entry(state, group)));
  return { lines: lines.map(line), update };
}

/**
 * A likeness of how a state is drawn.
 * @param {State} state
 * @param {number} track
 */
function symbol(state, track) {
  const mark = swatch(background(state));
  if (track === Track.arrows) mark.classList.add("arrow");
  if (track === Track.waits) mark.classList.add("below");
  if (track === Track.epochs) mark.classList.add("bracket");
  if (state === CRITICAL_PATH) mark.classList.add("above");
  return mark;
}
