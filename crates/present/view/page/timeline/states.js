// What the timeline tells apart, and how each looks. Related states share a hue and differ in texture.

/** @import { Manifest, Report } from "#report.d.ts" */
import { Track } from "#timeline/tile.js";

/** @typedef {"plain" | "rising" | "falling" | "dots" | "lines"} Texture */
/** @typedef {{ name: string, colour: string, texture: Texture }} State */

/**
 * @param {string} name
 * @param {string} hue
 * @param {Texture} texture
 * @returns {State}
 */
const state = (name, hue, texture = "plain") => ({ name, colour: `var(--${hue})`, texture });

/**
 * A function has the first state that matches its name without `MPI_`, or its category.
 * @type {[RegExp | string, State][]}
 */
const RULES = [
  [/^I?sendrecv/i, state("Send and receive", "send", "rising")],
  [/^(I?[bsr]?send|Start|Startall|Pready.*)$/i, state("Send or start", "send")],
  [/^I?m?recv$/i, state("Receive", "receive")],
  [/^Wait/, state("Complete requests", "complete")],
  [/^(Test(all|any|some)?|I?m?probe|Parrived|Request_get_status.*)$/i, state("Test or probe", "poll")],
  [/^I?barrier$/i, state("Barrier", "collective", "rising")],
  ["collective", state("Collective", "collective")],
  [/^R?put$/i, state("Put", "put")],
  [/^R?get$/i, state("Get", "get")],
  [/^R?accumulate$/i, state("Accumulate", "put", "rising")],
  [/^R?get_accumulate$/i, state("Get-accumulate", "get", "rising")],
  [/^Fetch_and_op$/, state("Fetch-and-op", "get", "dots")],
  [/^Compare_and_swap$/, state("Compare-and-swap", "put", "dots")],
  [/^Win_fence$/, state("Fence", "fence")],
  [/^Win_start$/, state("Window start", "access")],
  [/^Win_complete$/, state("Window complete", "access", "falling")],
  [/^Win_post$/, state("Window post", "exposure")],
  [/^Win_(wait|test)$/, state("Window wait", "exposure", "falling")],
  [/^Win_lock/, state("Lock", "lock")],
  [/^Win_unlock/, state("Unlock", "lock", "falling")],
  [/^Win_flush(_all)?$/, state("Flush", "flush")],
  [/^Win_flush_local/, state("Local flush", "flush", "dots")],
  [/^Win_sync$/, state("Window sync", "flush", "lines")],
  [/^Win_/, state("Window set-up", "management", "dots")],
  ["io", state("File I/O", "io")],
  [/^(Session_)?(init|init_thread|finalize)$/i, state("Init and finalize", "management", "rising")],
  [/./, state("Other MPI", "management")],
];

export const CALL_STATES = RULES.map(([, state]) => state);
export const COMPUTATION = state("Computation", "computation");
export const WAITING = state("Waiting", "waiting");
export const CRITICAL_PATH = state("Critical path", "text");
export const MESSAGES = state("Messages", "text");
export const ACCESSES = state("Puts and gets", "put");

/**
 * By their names in the manifest.
 * @type {Record<string, State>}
 */
const NAMED = {
  fence: state("Fence epoch", "fence"),
  access: state("Access epoch", "access"),
  exposure: state("Exposure epoch", "exposure"),
  shared_lock: state("Shared lock epoch", "flush"),
  exclusive_lock: state("Exclusive lock epoch", "lock"),
  paused: state("Paused by MPI_Pcontrol", "card", "lines"),
  damaged: state("Lost to damage", "card", "falling"),
  stopped: state("Timeline stopped", "card", "rising"),
};

/** For regions that the program gave no colour. */
const REGION_COLOURS = [
  "#77aadd",
  "#ee8866",
  "#eedd88",
  "#44bb99",
  "#ffaabb",
  "#99ddff",
  "#bbcc33",
  "#aaaa00",
];

/** Of 255. A program's colour is kept below the first in the light theme and above the second in the dark. */
const [BRIGHTEST, DARKEST] = [190, 88];

/** @param {Report} report @param {string} name */
export function stateOf(report, name) {
  const short = name.replace(/^MPIX?_/, "");
  const matches = (/** @type {RegExp | string} */ rule) =>
    typeof rule === "string" ? rule === report.categories[name] : rule.test(short);
  return (RULES.find(([rule]) => matches(rule)) ?? RULES[RULES.length - 1])[1];
}

/** @param {string | null} colour @param {number} index */
export function regionColour(colour, index) {
  if (!colour) return REGION_COLOURS[index % REGION_COLOURS.length];
  const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  const brightness = 0.3 * channels[0] + 0.59 * channels[1] + 0.11 * channels[2];
  const dimmed = channels.map((value) => value * Math.min(1, BRIGHTEST / brightness));
  const lifted = channels.map(
    (value) => 255 - (255 - value) * Math.min(1, (255 - DARKEST) / (255 - brightness)),
  );
  const [light, dark] = [dimmed, lifted].map((values) => `rgb(${values.map(Math.round).join()})`);
  return `light-dark(${light}, ${dark})`;
}

/**
 * The state of each kind of span, by track.
 * @param {Report} report
 * @param {Manifest} manifest
 */
export function statesByKind(report, manifest) {
  /**
   * @param {number} track
   * @param {string} name
   * @param {number} kind
   * @returns {State}
   */
  function of(track, name, kind) {
    if (track === Track.calls || track === Track.nested) return stateOf(report, name);
    if (track === Track.waits) return WAITING;
    if (track === Track.path) return CRITICAL_PATH;
    if (track === Track.arrows || track === Track.copies) return name === "message" ? MESSAGES : ACCESSES;
    if (track !== Track.regions) return NAMED[name] ?? COMPUTATION;
    return { name, colour: regionColour(manifest.regions[kind].colour, kind), texture: "plain" };
  }
  return manifest.classes.map((names, track) => names.map((name, kind) => of(track, name, kind)));
}

/**
 * Whether a texture marks a pixel.
 * @type {Record<Texture, (x: number, y: number) => boolean>}
 */
export const MARKS = {
  plain: () => false,
  rising: (x, y) => (x + y) % 7 < 2,
  falling: (x, y) => (x + 6 * y) % 7 < 2,
  dots: (x, y) => x % 5 < 2 && y % 5 < 2,
  lines: (_, y) => y % 4 === 0,
};

/**
 * A state's look in CSS.
 * @param {State} state
 */
export function background({ colour, texture }) {
  const mark = `oklch(from ${colour} calc(l + 0.2 * clamp(-1, (0.68 - l) * 99, 1)) c h)`;
  const stripes = (/** @type {number} */ angle) =>
    `repeating-linear-gradient(${angle}deg, ${mark} 0 1.5px, ${colour} 0 4.5px)`;
  const dots = `radial-gradient(${mark} 35%, ${colour} 40%) 0 0 / 4.33px 4.33px`;
  return { plain: colour, rising: stripes(135), falling: stripes(45), lines: stripes(0), dots }[texture];
}
