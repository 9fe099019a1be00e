// What is under the pointer, in words.

/** @import { Arrow } from "#timeline/arrows.js" */
/** @import { Frame } from "#timeline/frame.js" */
/** @import { Picture } from "#timeline/picture.js" */
/** @import { Scene } from "#timeline/scene.js" */
/** @import { Span } from "#timeline/tile.js" */
import { faint, swatch } from "#dom.js";
import { count, moment, percent, size, time } from "#format.js";
import { pathText, pattern, placeText, threadName } from "#names.js";
import { arrowNear } from "#timeline/arrows.js";
import { background, COMPUTATION } from "#timeline/states.js";
import { Note, Track } from "#timeline/tile.js";
import { details } from "#tooltip.js";

/** How far the pointer may miss, in pixels. */
const REACH = 3;
const MOST_LINES = 6;

/** @type {Record<string, string>} */
const ARROW_NAMES = { message: "Message", put: "Put or accumulate", get: "Get", exchange: "Atomic exchange" };

/**
 * The parts of a tooltip for a point of the plot.
 * @param {Scene} scene
 * @param {Picture} picture
 * @param {number} x
 * @param {number} y
 */
export function describe(scene, { frame, arrows, boxes }, x, y) {
  const lane = frame.lanes.findLast((lane) => lane <= scene.view.lane(y));
  if (lane === undefined) return [];
  const probe = new Probe(scene, frame, lane, scene.view.moment(x));
  const arrow = arrowNear(arrows ?? [], x, y, REACH);
  return [
    faint(`${laneName(scene, lane)}${probe.host} at ${moment(probe.at, scene.view.pixel)}`),
    ...probe.calls(boxes),
    ...probe.waits(boxes),
    ...[Track.regions, Track.epochs, Track.path].flatMap((track) => probe.surroundings(track)),
    ...(arrow ? [describeArrow(scene, arrow)] : []),
  ];
}

/** @param {Scene} scene @param {number} lane */
function laneName({ manifest }, lane) {
  const [rank, thread] = manifest.lanes[lane];
  return threadName(rank, thread);
}

/** @param {Scene} scene @param {Arrow} arrow */
function describeArrow(scene, { kind, lanes, span }) {
  const [from, to] = lanes.map((lane) => laneName(scene, lane));
  return details([ARROW_NAMES[kind]], `${from} → ${to}`, {
    Size: size(span.bytes),
    Tag: kind === "message" && `${span.details[2]}`,
    "Send to receipt": kind === "message" && time(span.to - span.from),
  });
}

/** One lane at one moment. */
class Probe {
  /**
   * @param {Scene} scene
   * @param {Frame} frame
   * @param {number} lane
   * @param {number} at
   */
  constructor(scene, frame, lane, at) {
    this.scene = scene;
    this.frame = frame;
    this.lane = lane;
    this.at = at;
    this.rank = scene.report.ranks.find((row) => row.rank === scene.manifest.lanes[lane][0]);
    this.host = this.rank ? ` on ${scene.report.hosts[this.rank.host]}` : "";
  }

  /**
   * The spans that hold the moment, or else the nearest within reach.
   * @param {number} track
   */
  #spans(track) {
    const { at, scene } = this;
    const reach = REACH * scene.view.pixel;
    const distance = (/** @type {Span} */ span) => Math.max(span.from - at, at - span.to, 0);
    const near = this.frame.spans(this.lane, track, { from: at - reach, to: at + reach });
    const shown = near
      .filter((span) => scene.shown(track, span.kind))
      .sort((a, b) => distance(a) - distance(b));
    const isMet = (/** @type {Span} */ span, /** @type {number} */ index) =>
      !index || !distance(span) || span.to === span.from;
    return shown.filter(isMet).slice(0, MOST_LINES);
  }

  /**
   * Each kind's share of the bin or the pixel, the largest first. Null if there is one span to speak of
   * instead.
   * @param {number} track
   * @param {boolean} boxes
   */
  #shares(track, boxes) {
    const { at, frame, lane, scene } = this;
    const [cell] = frame.cells(lane, track).find(([, piece]) => piece.from <= at && at < piece.to) ?? [];
    /** @type {Map<number, number>} */
    const shares = new Map();
    let length = scene.view.pixel;
    if (cell && !cell.exact) {
      length = cell.tile.bin;
      const bin = Math.floor((at - cell.tile.from) / length);
      for (const coverageBuffer of cell.coverageBuffers)
        shares.set(coverageBuffer.kind, (coverageBuffer.shares[bin - coverageBuffer.first] ?? 0) / 255);
    } else {
      const [from, to] = [at - length / 2, at + length / 2];
      const spans = frame.spans(lane, track, { from, to });
      if (boxes || spans.length < 2) return null;
      for (const span of spans) {
        const inside =
          (span.time * (Math.min(span.to, to) - Math.max(span.from, from))) / (span.to - span.from) || 0;
        shares.set(span.kind, (shares.get(span.kind) ?? 0) + inside / length);
      }
    }
    return { length, shares: [...shares].filter(([, share]) => share).sort(([, a], [, b]) => b - a) };
  }

  /** @param {number} track @param {number} kind @param {string} [name] */
  #title(track, kind, name) {
    const state = this.scene.states[track][kind];
    return [swatch(background(state)), name ?? state.name];
  }

  /** @param {boolean} boxes */
  calls(boxes) {
    const { manifest } = this.scene;
    const [, thread, from, to] = manifest.lanes[this.lane];
    if (!this.rank) return [details(["No record"], "This rank left none.")];
    const [absent] = this.#spans(Track.absent);
    if (absent)
      return [
        details(this.#title(Track.absent, absent.kind), "Calls were not recorded here.", extent(absent)),
      ];
    const reach = REACH * this.scene.view.pixel;
    if (thread && (this.at < from - reach || this.at > to + reach))
      return [
        details([this.at < from ? "Before the thread's first call" : "After the thread's last call"], null),
      ];
    const summary = this.#shares(Track.calls, boxes);
    if (summary) {
      const rest = summary.shares.reduce((rest, [, share]) => Math.max(0, rest - share), 1);
      const lines = summary.shares
        .slice(0, MOST_LINES)
        .map(([kind, share]) => [manifest.classes[Track.calls][kind], percent(share)]);
      return [
        details([`Shares of these ${time(summary.length)}`], null, {
          ...Object.fromEntries(lines),
          Computation: percent(rest),
        }),
      ];
    }
    const calls = [Track.calls, Track.nested].flatMap((track) =>
      this.#spans(track).map((span) => this.#call(span)),
    );
    return calls.length || this.at < from || this.at > to ? calls : [this.#computation()];
  }

  /** @param {Span} span */
  #call(span) {
    const [site, peer, tag, note] = span.details;
    const { function: name, place, callers } = this.scene.report.paths[site - 1];
    const polls = note === Note.failedPolls;
    return details(this.#title(Track.calls, span.kind, name), [placeText(place), ...callers].join(" ← "), {
      ...extent(span),
      State: note === Note.neverReturned && "has not returned",
      "Failed polls": polls && count(span.count),
      "Time in MPI": polls && time(span.time),
      [this.scene.report.categories[name] === "collective" ? "Root" : "Peer"]: peer > 0 && `rank ${peer - 1}`,
      Tag: tag > 0 && `${tag - 1}`,
      Sent: span.bytes > 0 && size(span.bytes),
    });
  }

  /** Its length is known only if both its neighbours are at hand. */
  #computation() {
    const { at, frame, lane, scene } = this;
    const isExact =
      frame.cells(lane, Track.calls).every(([cell]) => cell.exact) && !frame.cells(lane, Track.absent).length;
    const calls = isExact ? frame.spans(lane, Track.calls, { from: -Infinity, to: Infinity }) : [];
    const hidden = calls.find((span) => span.from <= at && at <= span.to);
    if (hidden) return details(["A call that is filtered out"], null);
    const [before, after] = [calls.findLast((span) => span.to < at), calls.find((span) => span.from > at)];
    return details([swatch(COMPUTATION.colour), COMPUTATION.name], null, {
      ...(before && after && extent({ from: before.to, to: after.from })),
      After: before ? pathText(scene.report, before.details[0] - 1) : null,
      Before: after ? pathText(scene.report, after.details[0] - 1) : null,
    });
  }

  /** @param {boolean} boxes */
  waits(boxes) {
    const { manifest, report } = this.scene;
    const name = (/** @type {number} */ kind) => pattern(manifest.classes[Track.waits][kind]).name;
    const summary = this.#shares(Track.waits, boxes);
    if (summary?.shares.length) {
      const lines = summary.shares.map(([kind, share]) => [name(kind), percent(share)]);
      return [details(this.#title(Track.waits, summary.shares[0][0]), null, Object.fromEntries(lines))];
    }
    return this.#spans(Track.waits).map(({ kind, from, to, details: [, rank, site, thread] }) =>
      details(this.#title(Track.waits, kind, name(kind)), null, {
        Waited: time(to - from),
        For: `${threadName(rank, thread)}, ${pathText(report, site)}`,
      }),
    );
  }

  /**
   * The regions, the epochs or the critical path that the moment is in.
   * @param {number} track
   */
  surroundings(track) {
    const coarse = this.#shares(track, true)?.shares.filter(([kind]) => this.scene.shown(track, kind)) ?? [];
    const shares = coarse
      .slice(0, MOST_LINES)
      .map(([kind, share]) => details([...this.#title(track, kind), faint(` ${percent(share)}`)], null));
    const spans = this.#spans(track).map((span) => {
      const [first, second, third] = span.details;
      const isInstant = track === Track.regions && this.scene.manifest.regions[span.kind].instant;
      const title = [
        ...this.#title(track, span.kind),
        faint(isInstant ? ` value ${second | 0}` : ` ${time(span.to - span.from)}`),
      ];
      const epoch = {
        Window: `${second}`,
        Peer: first > 0 && `rank ${first - 1}`,
        Operations: third > 0 && count(third),
      };
      return details(title, null, track === Track.epochs ? epoch : {});
    });
    return [...shares, ...spans];
  }
}

/** @param {{ from: number, to: number }} span */
function extent({ from, to }) {
  return { Begins: moment(from, (to - from) / 100), Lasts: time(to - from) };
}
