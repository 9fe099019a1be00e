// Drives the page in Chromium, or in the Firefox that FIREFOX names, as a reader would.
// RANKSCOPE names the program, and RUN the run.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const { RANKSCOPE, RUN, CHROMIUM, FIREFOX } = process.env;

export function rankscope(...words) {
  return execFileSync(RANKSCOPE, words, { encoding: "utf8", maxBuffer: 1 << 30, stdio: "pipe" });
}

export function launch() {
  if (FIREFOX) return firefox.launch({ channel: "moz-firefox", executablePath: FIREFOX });
  const executablePath =
    CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** The address of the run's page, in the form `served` or `file`, and how to be rid of it. */
export async function publish(form, run = RUN) {
  if (form === "file") {
    const folder = mkdtempSync(join(tmpdir(), "rankscope-page-"));
    const file = join(folder, "report.html");
    rankscope("report", run, "--html", file);
    return { url: pathToFileURL(file).href, file, close: () => rmSync(folder, { recursive: true }) };
  }
  const server = spawn(RANKSCOPE, ["view", run, "--no-open"], { stdio: ["ignore", "pipe", "ignore"] });
  const lines = createInterface({ input: server.stdout });
  const [url] = await Promise.race([once(lines, "line"), once(lines, "close")]);
  assert.ok(url, "rankscope view printed no address");
  return { url, pid: server.pid, close: () => server.kill() };
}

/** Runs in the page. Playwright's own waiting looks only twice a second, which would spoil the benchmark. */
async function firstPicture() {
  const deadline = performance.now() + 30_000;
  while (!document.querySelector("main") || document.querySelector("[aria-busy=true]")) {
    if (performance.now() > deadline) throw new Error("the page does not draw");
    await new Promise(requestAnimationFrame);
  }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}

/** A tab that notes every error, dialogue and request to another place. */
export class Reader {
  problems = [];

  static async open(browser, url, options = {}) {
    const reader = new Reader();
    const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, ...options });
    const note = (problem) => reader.problems.push(problem);
    page.on("pageerror", (error) => note(error.stack));
    page.on("console", (message) => message.type() === "error" && note(message.text()));
    page.on("dialog", (dialog) => note("a dialogue") && dialog.dismiss());
    const isOwn = (address) => address.startsWith("data:") || address.startsWith(url.split("#")[0]);
    page.on("request", (request) => isOwn(request.url()) || note(request.url()));
    Object.assign(reader, { page, canvas: page.locator(".timeline canvas") });
    await page.goto(url);
    await page
      .evaluate(firstPicture)
      .catch((error) => assert.fail(`${error}\n${reader.problems.join("\n")}`));
    return reader;
  }

  async close() {
    await this.page.close();
    assert.deepEqual(this.problems, []);
  }

  async settled() {
    await this.page.waitForFunction(() => !document.querySelector("[aria-busy=true], .statistics .loading"));
  }

  /** Goes to a fragment of the address. */
  async go(fragment) {
    await this.page.evaluate((fragment) => {
      location.hash = fragment;
    }, fragment);
    await this.settled();
  }

  back() {
    return this.page.evaluate(
      () =>
        new Promise((done) => {
          addEventListener("popstate", () => done(), { once: true });
          history.back();
        }),
    );
  }

  /** The words of the details that a key or a finger has called up. */
  async pinned() {
    return (await this.page.locator(".tooltip").innerText()).replace(/\s+/g, " ");
  }

  /** What the timeline shows once it has drawn: nanoseconds and lanes. */
  async view() {
    await this.settled();
    return JSON.parse(await this.canvas.getAttribute("data-view"));
  }

  async press(...keys) {
    for (const key of keys) await this.canvas.press(key);
    return this.view();
  }

  /** Where a moment of a lane is in the window. `down` is the share of the lane's height. */
  async point(moment, lane, down = 0.4) {
    await this.canvas.scrollIntoViewIfNeeded();
    const [{ from, to, top, bottom, margin }, box] = [await this.view(), await this.canvas.boundingBox()];
    return [
      box.x + margin.left + ((moment - from) / (to - from)) * (box.width - margin.left - margin.right),
      box.y + margin.top + ((lane + down - top) / (bottom - top)) * (box.height - margin.top - margin.bottom),
    ];
  }

  async hover(moment, lane, down) {
    return this.tooltip(...(await this.point(moment, lane, down)));
  }

  /** The tooltip's words. A scroll that is still ending hides it, so the pointer moves until it stays. */
  async tooltip(x, y) {
    for (let attempt = 0; attempt < 100; attempt++) {
      await this.page.mouse.move(x, y + (attempt % 2) / 10);
      const [text] = await this.page.locator(".tooltip").allInnerTexts();
      if (text) return text.replace(/\s+/g, " ");
    }
    assert.fail("no tooltip appears");
  }

  /** The colour at a moment of a lane. */
  async pixel(moment, lane) {
    return this.canvas.evaluate(
      (canvas, [x, y]) => {
        const box = canvas.getBoundingClientRect();
        return canvas
          .getContext("2d")
          .getImageData(x - box.x, y - box.y, 1, 1)
          .data.join();
      },
      await this.point(moment, lane, 0.2),
    );
  }

  /** All rows of a table, each by the titles of the columns. */
  async table(name) {
    const table = this.page.locator(`table[aria-label="${name}"]`);
    const more = this.page.locator(".table", { has: table }).getByText("Show more");
    await table.waitFor();
    while (await more.count()) await more.click();
    return table.evaluate((table) => {
      const [titles, ...rows] = [...table.rows].map((row) =>
        [...row.cells].map((cell) => cell.textContent.trim()),
      );
      return rows.map((row) => Object.fromEntries(row.map((text, index) => [titles[index], text])));
    });
  }

  legend(name) {
    return this.page.locator(".legend button", { has: this.page.getByText(name, { exact: true }) });
  }

  status() {
    return this.page.locator(".timeline .status").innerText();
  }
}

const UNITS = {
  ns: 1e-9,
  µs: 1e-6,
  ms: 1e-3,
  s: 1,
  B: 1,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  "%": 0.01,
};

/**
 * Asserts that the first quantity in `text` is `expected`, in seconds, bytes or parts of 1, to its last
 * digit.
 */
export function assertShows(text, expected, leeway = 0) {
  const [, whole, decimals = "", unit] =
    text.match(/(\d[\d,]*)(?:\.(\d+))? ?(ns|µs|ms|s|[KMG]iB|B|%)?/) ?? [];
  const scale = UNITS[unit] ?? 1;
  const shown = text === "–" ? 0 : Number(`${whole.replaceAll(",", "")}.${decimals}`) * scale;
  const slack = shown === 0 && unit !== "%" ? 0 : 0.5001 * scale * 10 ** -decimals.length;
  assert.ok(Math.abs(shown - expected) <= slack + leeway, `the page shows ${text} for ${expected}`);
}

export function sum(rows, key) {
  return rows.reduce((sum, row) => sum + row[key], 0);
}
