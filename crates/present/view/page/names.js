// What things are called.

/** @import { Activity, Place, Report } from "#report.d.ts" */

/** @type {Record<string, [name: string, meaning: string]>} */
const PATTERNS = {
  late_sender: ["Late sender", "a receive waited for its send to begin"],
  late_receiver: ["Late receiver", "a send, or a collective that only sends, waited for its receiver"],
  wait_at_barrier: ["Wait at barrier", "ranks waited for the last to reach a barrier"],
  wait_at_nxn: ["Wait at all-to-all", "ranks waited for the last to reach a collective that needs them all"],
  late_broadcast: ["Late broadcast", "ranks waited for the root"],
  early_reduce: ["Early reduce", "the root waited for the last sender"],
  early_scan: ["Early scan", "a rank waited for those below it"],
  wait_at_fence: ["Wait at fence", "ranks waited for the last to reach a fence"],
  wait_at_create: ["Wait at window creation", "ranks waited for the last to create a window"],
  wait_at_free: ["Wait at window release", "ranks waited for the last to free a window"],
  late_post: ["Late post", "an origin waited for its target to expose the window"],
  early_wait: ["Early wait", "a target waited for its origins to complete"],
  lock_contention: ["Lock contention", "a rank waited for another to release a lock"],
  late_progress: ["Late progress", "an origin waited for its target to enter MPI"],
  wait_at_file: ["Wait at file", "ranks waited for the last to reach a collective call on a file"],
  wait_at_finalize: ["Wait at finalize", "ranks had finished, and waited for the last"],
};

/** @param {string} key */
export function pattern(key) {
  const [name, meaning] = PATTERNS[key] ?? [key, ""];
  return { name, meaning };
}

/** @type {Record<string, string>} */
export const TRAFFIC = { p2p: "Point to point", collective: "Collective", rma: "One-sided", io: "File I/O" };

/** @param {number} rank @param {number} thread */
export function threadName(rank, thread) {
  return thread ? `rank ${rank}, thread ${thread}` : `rank ${rank}`;
}

/**
 * A function's name without its parameters, which in C++ can fill a screen.
 * @param {string} code
 */
export function shortCode(code) {
  return code.replace(/^(.*?[\w>])\(.*\)( const)?$/, "$1");
}

/**
 * `halo.c:88 (exchange)`.
 * @param {Place} place
 */
export function placeText({ source, code }) {
  const caller = code && shortCode(code);
  return source && caller ? `${source} (${caller})` : (source ?? caller ?? "");
}

/**
 * `MPI_Recv at halo.c:88`.
 * @param {Report} report
 * @param {number} site
 */
export function pathText(report, site) {
  const { function: name, place, callers } = report.paths[site];
  const where = place.source ? ` at ${place.source}` : place.code ? ` in ${shortCode(place.code)}` : "";
  return name + where + (callers.length ? ` from ${callers[0]}` : "");
}

/** @param {Report} report @param {Activity} activity */
export function activityText(report, { inside, path }) {
  return `${inside ? "Inside" : "Computing before"} ${pathText(report, path)}`;
}
