// Puts the page together.

/** @import { Excerpt, Report } from "#report.d.ts" */
import { element, section } from "#dom.js";
import { functions, sites } from "#sections/calls.js";
import { network } from "#sections/network.js";
import { heading, summary } from "#sections/overview.js";
import { ranks } from "#sections/ranks.js";
import { regions } from "#sections/regions.js";
import { traffic } from "#sections/traffic.js";
import { criticalPath, waits } from "#sections/waiting.js";
import { themeButton } from "#theme.js";
import { EmbeddedSource } from "#timeline/embedded.js";
import { ServedSource } from "#timeline/served.js";
import { Timeline } from "#timeline/timeline.js";
import { unpack } from "#unpack.js";

/** @type {{ report: string, excerpt: Excerpt | null }} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
/** @type {Report} */
const report = JSON.parse(new TextDecoder().decode(await unpack(data.report)));

const manifest = report.timeline;
const source = manifest && (data.excerpt ? new EmbeddedSource(manifest, data.excerpt) : new ServedSource());
const timeline = manifest && source && new Timeline(report, manifest, source);
const show = timeline ? timeline.show.bind(timeline) : () => {};
const noTimeline = "This report has the totals only, so there is no timeline and no analysis of waiting.";

const sections = [
  summary(report, show),
  section("timeline", "Timeline", null, timeline?.element ?? element("p", { class: "note" }, noTimeline)),
  ranks(report),
  regions(report),
  functions(report, show),
  sites(report, show),
  waits(report, show),
  criticalPath(report),
  traffic(report),
  network(report),
].filter((each) => each !== null);

/**
 * The address's fragment belongs to the timeline, so links scroll without it.
 * @param {HTMLElement} to
 */
function link(to) {
  const onclick = () => to.scrollIntoView();
  return element("button", { onclick }, to.querySelector("h2")?.textContent);
}

document.title = `${report.command || "MPI run"} · rankscope`;
document.body.replaceChildren(
  element("nav", {}, element("strong", {}, "rankscope"), ...sections.map(link), themeButton()),
  element("main", {}, heading(report), ...sections),
);
