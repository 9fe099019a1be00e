// The timeline as a whole: its elements, and when it loads and draws.

/** @import { Instance, Manifest, Report } from "#report.d.ts" */
/** @import { Picture } from "#timeline/picture.js" */
/** @import { Source } from "#timeline/tile.js" */
/** @import { LanePoint } from "#timeline/stepping.js" */
import { changeAddress, followAddress } from "#address.js";
import { element, faint, fill } from "#dom.js";
import { time } from "#format.js";
import { onThemeChange } from "#theme.js";
import { bookmark, restoreBookmark, viewBookmark } from "#timeline/bookmark.js";
import { caption } from "#timeline/caption.js";
import { Frame, TileCache } from "#timeline/frame.js";
import { describe } from "#timeline/hover.js";
import { listen, ZOOM } from "#timeline/input.js";
import { legend } from "#timeline/legend.js";
import { draw } from "#timeline/picture.js";
import { MARGIN, Scene } from "#timeline/scene.js";
import { ServedSource } from "#timeline/served.js";
import { rangeFindings, rangeText, statistics } from "#timeline/statistics.js";
import { step } from "#timeline/stepping.js";
import { hideHover, hideTooltip, pinTooltip, showTooltip } from "#tooltip.js";

const HINT =
  "Click, then wheel or + − zooms · Shift-wheel or [ ] zooms rows · drag or arrows pan · Shift-drag selects · N P J K show details";
/** The most rows around an instance that is shown. */
const CONTEXT_ROWS = 16;
/**
 * In milliseconds: how long the old picture stays while tiles load, and the longest drawing that is worth a
 * stand-in at once.
 */
const [PATIENCE, QUICK] = [250, 25];

export class Timeline {
  #canvas = element("canvas", {
    tabindex: "0",
    role: "application",
    "aria-label": `Timeline. ${HINT}`,
    "aria-busy": "true",
  });
  #status = element("p", { class: "status", role: "status" });
  #loading = loading("Loading the timeline…");
  #statistics = element("div", { class: "statistics" });
  /** @type {Picture | null} */
  #picture = null;
  #drawnAt = 0;
  #drawingTook = 0;
  #isScheduled = false;
  #isLoading = false;
  /**
   * Where the keyboard last showed details.
   * @type {LanePoint | null}
   */
  #point = null;
  /** Called when `scene.selection` has changed. */
  onSelection = () => {};

  /** @param {Report} report @param {Manifest} manifest @param {Source} source */
  constructor(report, manifest, source) {
    this.scene = new Scene(report, manifest);
    this.cache = new TileCache(manifest, source);
    const { view } = this.scene;
    const redraw = () => this.#schedule();
    const coarse =
      source.coarsest &&
      `To stay under 20 MB, this file holds the timeline in steps of ${time(source.coarsest)} where calls are dense, with more detail around the findings. “rankscope view” shows every call.`;
    const key = legend(this.scene, () => this.#change(() => {}));
    this.#loading.hidden = true;
    this.element = element(
      "div",
      { class: "timeline" },
      coarse ? element("p", { class: "remark" }, coarse) : null,
      this.#toolbar(),
      element("div", { class: "plot" }, this.#canvas, this.#loading),
      this.#status,
      ...key.lines,
      this.#statistics,
    );
    this.#canvas.style.height = `${MARGIN.top + view.height + MARGIN.bottom}px`;
    followAddress("timeline", () => {
      const before = JSON.stringify(this.scene.selection);
      restoreBookmark(this.scene);
      key.update();
      hideTooltip();
      redraw();
      if (JSON.stringify(this.scene.selection) !== before) this.#showStatistics();
    });
    listen(this.#canvas, this.scene, {
      moved: () => this.#move(() => {}),
      select: (from, to, isFinal) => this.#select(Math.min(from, to), Math.max(from, to), isFinal),
      deselect: () => this.#deselect(),
      hover: (event, x, y) => {
        const content = event && this.#picture ? describe(this.scene, this.#picture, x, y) : [];
        if (event && content.length) showTooltip(event, ...content);
        else hideHover();
      },
      tap: (x, y) => this.#pin(x, y),
      step: (across, down) => {
        if (!this.#picture?.frame.lanes.length) return;
        this.#point = step(this.scene, this.#picture.frame, this.#point, across, down);
        this.#pin(view.x(this.#point.at), view.y(this.#point.lane + 0.5));
      },
    });
    new ResizeObserver(redraw).observe(this.#canvas);
    onThemeChange(redraw);
  }

  /**
   * Goes to an instance or to a rank's rows, and marks that.
   * @param {Instance | number} place
   */
  show(place) {
    const { scene } = this;
    const [instance, rank] = typeof place === "number" ? [null, place] : [place, place.rank];
    const lane = scene.view.laneOf(rank, instance?.thread ?? 0);
    [scene.highlight, scene.markedRank, this.#point] = [instance, instance ? null : rank, null];
    const go = () => {
      scene.view.setRows(lane - CONTEXT_ROWS / 2, lane + CONTEXT_ROWS / 2);
      if (!instance) return;
      const margin = (instance.to - instance.from) / 2;
      scene.view.setTime(instance.from - margin, instance.to + margin);
    };
    this.#change(go, { section: "timeline" });
    this.element.parentElement?.scrollIntoView();
    this.#canvas.focus({ preventScroll: true });
  }

  /** @param {number} from @param {number} to */
  showTime(from, to) {
    this.#change(() => this.scene.view.setTime(from, to), { section: "timeline" });
    this.element.parentElement?.scrollIntoView();
    this.#canvas.focus({ preventScroll: true });
  }

  #toolbar() {
    const { view, manifest } = this.scene;
    /** @param {string} text @param {string} name @param {() => void} act */
    const button = (text, name, act) =>
      element("button", { onclick: act, title: name, "aria-label": name }, text);
    /** @param {string} what @param {(factor: number) => void} zoom */
    const pair = (what, zoom) =>
      element(
        "span",
        { class: "choice" },
        button("−", `Zoom out of ${what}`, () => this.#move(() => zoom(1 / ZOOM))),
        faint(what),
        button("+", `Zoom into ${what}`, () => this.#move(() => zoom(ZOOM))),
      );
    return element(
      "div",
      { class: "controls" },
      pair("time", (factor) => view.zoomTime(factor)),
      manifest.lanes.length > view.fewestRows + 0.1 && pair("rows", (factor) => view.zoomRows(factor)),
      element(
        "span",
        { class: "choice" },
        button("Whole run", "Whole run", () => this.#change(() => view.home())),
      ),
      element(
        "span",
        { class: "choice" },
        button("Statistics of the view", "Statistics of the view", () =>
          this.#select(view.from, view.to, true),
        ),
      ),
      element("span", { class: "hint" }, HINT),
    );
  }

  /**
   * Zooms or pans. Moves that follow each other closely are one step of the history.
   * @param {() => void} act
   */
  #move(act) {
    act();
    changeAddress(viewBookmark(this.scene), "view");
    this.#refresh();
  }

  /**
   * Makes a change that is a step of its own in the history.
   * @param {() => void} act
   * @param {{ section?: string }} more For the address.
   */
  #change(act, more = {}) {
    act();
    changeAddress({ ...bookmark(this.scene), ...more });
    this.#refresh();
  }

  #refresh() {
    hideTooltip();
    this.#ask();
    this.#schedule();
  }

  /**
   * Shows the details of a point of the plot until the next touch or key.
   * @param {number} x
   * @param {number} y
   */
  #pin(x, y) {
    const content = this.#picture && x >= 0 ? describe(this.scene, this.#picture, x, y) : [];
    const origin = this.#canvas.getBoundingClientRect();
    const area = new DOMRect(origin.x + MARGIN.left + x - 4, origin.y + MARGIN.top + y - 4, 8, 8);
    if (content.length) pinTooltip(area, ...content);
  }

  #schedule() {
    this.#canvas.ariaBusy = "true";
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      this.#update();
    });
  }

  /** One load is under way at a time, so a quick hand asks only for where it ends up. */
  #ask() {
    const { view } = this.scene;
    view.width = Math.max(1, this.#canvas.clientWidth - MARGIN.left - MARGIN.right);
    const frame = new Frame(view, this.cache);
    if (frame.lacking.size && !this.#isLoading) this.#load(frame);
    return frame;
  }

  /** Tiles usually come sooner than coarser ones could be drawn in their place, unless that `isDue`. */
  #update(isDue = false) {
    const frame = this.#ask();
    const followsHand = performance.now() - this.#drawnAt < PATIENCE && this.#drawingTook < QUICK;
    if (!frame.lacking.size || (!frame.hasHoles && (isDue || followsHand))) this.#draw(frame);
  }

  /** @param {Frame} frame */
  async #load(frame) {
    this.#isLoading = true;
    this.#loading.hidden = false;
    const standIn = setTimeout(() => this.#update(true), PATIENCE);
    try {
      await this.cache.load([...frame.lacking.values()]).finally(() => {
        clearTimeout(standIn);
        this.#loading.hidden = true;
      });
      this.#isLoading = false;
      this.#update(true);
    } catch (error) {
      this.#isLoading = false;
      this.#draw(new Frame(this.scene.view, this.cache));
      this.#status.classList.add("failed");
      fill(this.#status, `The timeline cannot be loaded: ${/** @type {Error} */ (error).message}`);
      this.#canvas.ariaBusy = "false";
    }
  }

  /** @param {Frame} frame */
  #draw(frame) {
    const [{ view }, began] = [this.scene, performance.now()];
    this.#picture = draw(this.#canvas, this.scene, frame);
    this.#drawnAt = performance.now();
    this.#drawingTook = this.#drawnAt - began;
    this.#status.classList.remove("failed");
    fill(this.#status, ...caption(this.scene, this.#picture, (instance) => this.show(instance)));
    const { from, to, top, bottom } = view;
    // A finger scrolls the page, unless there are rows to pan to.
    this.#canvas.classList.toggle("pans", bottom - top < this.scene.manifest.lanes.length - 0.01);
    this.#canvas.dataset.view = JSON.stringify({ from, to, top, bottom, margin: MARGIN });
    this.#canvas.ariaBusy = String(frame.lacking.size > 0 || this.#isScheduled);
  }

  /**
   * Selects a stretch of the ranks in view.
   * @param {number} from
   * @param {number} to
   * @param {boolean} isFinal
   */
  #select(from, to, isFinal) {
    const { scene } = this;
    const [first, end] = scene.view.ranks;
    const range = { first, end, from: Math.round(from), to: Math.round(to) };
    scene.selection = range;
    this.#schedule();
    if (!isFinal) return;
    changeAddress(bookmark(scene));
    this.#showStatistics();
  }

  async #showStatistics() {
    const { scene } = this;
    const range = scene.selection;
    this.onSelection();
    fill(this.#statistics, range && loading("Loading the statistics…"));
    if (!range) return;
    const result = await this.cache.source.sums(range).catch((/** @type {Error} */ error) => error);
    if (scene.selection !== range) return;
    const zoom = () => this.#change(() => scene.view.setTime(range.from, range.to));
    const title = element(
      "p",
      { class: "controls" },
      element("strong", {}, rangeText(range)),
      element("button", { class: "link", onclick: zoom }, "Zoom to it"),
      element("button", { class: "link", onclick: () => this.#deselect() }, "Clear"),
      "exact" in result && !result.exact && faint("Its ends are estimated, as this file lacks the detail."),
      scene.report.waiting?.partial && faint("Some waiting may not be known."),
    );
    fill(
      this.#statistics,
      title,
      result instanceof Error ? result.message : statistics(scene, range, result.sums),
      this.cache.source instanceof ServedSource && rangeFindings(scene, range),
    );
  }

  #deselect() {
    this.#change(() => {
      this.scene.selection = this.scene.highlight = this.scene.markedRank = null;
    });
    if (this.#statistics.contains(document.activeElement)) this.#canvas.focus({ preventScroll: true });
    fill(this.#statistics);
  }
}

/** @param {string} text */
function loading(text) {
  return element(
    "p",
    { class: "loading", role: "status" },
    element("progress", { "aria-label": text }),
    text,
  );
}
