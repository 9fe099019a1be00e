// Puts the page together.

/** @import { Excerpt, Report, Source } from "#report.d.ts" */
import { addressValues, changeAddress, followAddress, isOwnStep } from "#address.js";
import { element, section } from "#dom.js";
import { previewNotice } from "#preview.js";
import { functions, sites } from "#sections/calls.js";
import { code } from "#sections/code.js";
import { network } from "#sections/network.js";
import { heading, summary } from "#sections/overview.js";
import { phases } from "#sections/phases.js";
import { ranks } from "#sections/ranks.js";
import { regions } from "#sections/regions.js";
import { tolerance } from "#sections/tolerance.js";
import { traffic } from "#sections/traffic.js";
import { criticalPath, waits } from "#sections/waiting.js";
import { themeButton } from "#theme.js";
import { EmbeddedSource } from "#timeline/embedded.js";
import { ServedSource } from "#timeline/served.js";
import { Timeline } from "#timeline/timeline.js";
import { unpack } from "#unpack.js";

/** @returns {Promise<{ report: Report, sources: (Source | null)[], excerpt: Excerpt | null }>} */
async function load() {
  const { report, excerpt } = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const [unpacked, sources] = JSON.parse(new TextDecoder().decode(await unpack(report)));
  return { report: unpacked, sources, excerpt };
}

const { report, sources, excerpt } = await load().catch((error) => {
  const text = "The report cannot be read: this file is cut short or damaged.";
  document.body.replaceChildren(element("p", { class: "opening", role: "alert" }, text));
  throw error;
});

const manifest = report.timeline;
const source =
  manifest && (excerpt ? new EmbeddedSource(manifest, excerpt) : new ServedSource(manifest.preview));
const timeline = manifest && source && new Timeline(report, manifest, source);
const show = timeline?.show.bind(timeline) ?? null;
const noTimeline = "This report has the totals only, so there is no timeline and no analysis of waiting.";

const sections = [
  summary(report, sources, show),
  section("timeline", "Timeline", null, timeline?.element ?? element("p", { class: "note" }, noTimeline)),
  phases(report, timeline),
  report.code && code(report, report.code, timeline),
  ranks(report, show),
  regions(report, show),
  functions(report, show),
  sites(report, show),
  waits(report, show),
  criticalPath(report),
  traffic(report, show),
  tolerance(report, !excerpt),
  network(report),
].filter((each) => each !== null);

/**
 * The focus goes along, so that Tab goes on from there.
 * @param {HTMLElement} to
 */
function enter(to) {
  to.scrollIntoView();
  to.querySelector("h2")?.focus({ preventScroll: true });
}

/** @param {HTMLElement} to */
function link(to) {
  const onclick = () => {
    changeAddress({ section: to.id });
    enter(to);
  };
  return element("button", { onclick }, to.querySelector("h2")?.textContent);
}

const titles = [
  report.command || "MPI run",
  report.prediction && "prediction",
  report.outcome?.title,
  "rankscope",
];
document.title = titles.filter(Boolean).join(" · ");
document.body.replaceChildren(
  element(
    "nav",
    {},
    element("strong", {}, "rankscope"),
    report.prediction && element("span", { class: "badge" }, "Prediction"),
    ...sections.map(link),
    themeButton(),
  ),
  element("main", {}, manifest?.preview ? previewNotice() : null, heading(report, show), ...sections),
);

/** Back and Forward scroll by themselves, to where the reader was. */
let isOpening = true;
// The heat maps are drawn first, as they move the sections below them.
queueMicrotask(() =>
  followAddress("section", () => {
    const named = sections.find(({ id }) => addressValues("section").includes(id));
    if (named && (isOpening || !isOwnStep())) enter(named);
    isOpening = false;
  }),
);
