// On the run of `short_threads` in crates/cli/tests/it/viewing/runs.rs: links, the history, and life without a mouse.

import assert from "node:assert/strict";
import { Reader } from "./harness.js";
import { onBothForms } from "./suite.js";

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

/** Runs `body` on the page at another address, or on another device. */
async function inNewTab({ page }, url, options, body) {
  const reader = await Reader.open(page.context().browser(), url, options);
  await body(reader);
  await reader.close();
}

const homeOf = ({ page }) => page.url().split("#")[0];
const focused = ({ page }, selector) => page.evaluate((it) => document.activeElement.matches(it), selector);

async function assertAtRank(reader, rank) {
  await reader.page.locator(".timeline .status").getByText(`Marked: rank ${rank}.`).waitFor();
  const [{ top, bottom }, box] = [await reader.view(), await reader.canvas.boundingBox()];
  assert.ok(top <= rank && bottom - top < 20, `lanes ${top} to ${bottom}`);
  assert.ok(box.y >= 0 && box.y < 300 && (await focused(reader, ".timeline canvas")));
}

onBothForms({
  async "a rank in a table or a heat map leads to its row"(reader) {
    const { page } = reader;
    for (const section of ["#ranks", "#functions", "#waits"]) {
      for (const rank of [0, 1]) {
        await page.locator(section).getByLabel(`Show rank ${rank} in the timeline`).first().click();
        await assertAtRank(reader, rank);
      }
    }
    const traffic = page.locator("figure canvas");
    await traffic.click({ position: { x: 300, y: 100 } });
    await assertAtRank(reader, 0);
    await traffic.click({ position: { x: 300, y: 100 }, modifiers: ["Shift"] });
    await assertAtRank(reader, 1);
    await page.locator("[data-map=waiting] canvas").press("Enter");
    await assertAtRank(reader, 0);
  },

  async "the address holds the state, and Back undoes each step"(outer) {
    const state = async (reader) => ({
      // The address has whole nanoseconds.
      view: Object.values(await reader.view())
        .slice(0, 4)
        .map((number) => number.toPrecision(5)),
      status: await reader.status(),
      selection: await reader.page.locator(".statistics strong").allInnerTexts(),
      off: await reader.page.locator("[aria-pressed=false]").allInnerTexts(),
      functions: await reader.page.locator("#functions td:first-child").allInnerTexts(),
    });
    await inNewTab(outer, homeOf(outer), {}, async (reader) => {
      const { page } = reader;
      const steps = [
        () => reader.press("+"),
        () => page.getByRole("button", { name: "Show the worst instance" }).click(),
        () => reader.press("Enter"),
        () => reader.legend("Receive").click(),
        () => reader.legend("white").click(),
        () => page.locator("#functions").getByRole("button", { name: "Share" }).click(),
        () => page.locator("#traffic").getByRole("button", { name: "By host" }).click(),
      ];
      const states = [await state(reader)];
      for (const step of steps) {
        await step();
        states.push(await state(reader));
        assert.notDeepEqual(states.at(-1), states.at(-2));
      }
      const last = states.pop();
      await inNewTab(reader, page.url(), {}, async (copy) => assert.deepEqual(await state(copy), last));
      for (const earlier of states.toReversed()) {
        await reader.back();
        assert.deepEqual(await state(reader), earlier);
      }
      await reader.go(
        "time=x,1&rows=9e99,1&select=5,2,1,0&mark=7,0,0,1&rank=-3&hide=%&functions.sort=up,none",
      );
      assert.deepEqual(await state(reader), states[0]);
    });
  },

  async "a section's button takes the focus there"(reader) {
    await reader.page.locator("nav").getByRole("button", { name: "Call sites" }).press("Enter");
    await reader.page.keyboard.press("Tab");
    assert.ok(await focused(reader, "#sites th button"));
    await inNewTab(reader, reader.page.url(), {}, async (copy) => {
      assert.ok(await focused(copy, "#sites h2"));
      assert.ok(Math.abs((await copy.page.locator("#sites").boundingBox()).y - 52) < 2);
    });
  },

  async "the keyboard reaches the details"(reader) {
    await reader.go("time=0.0009,0.0012&rows=0,8");
    await reader.press("n", "n");
    assert.match(await reader.pinned(), /^rank 0 .*MPI_Send hierarchy.cpp:7/);
    await reader.press("j", "j", "p");
    assert.match(await reader.pinned(), /^rank 1, thread 1 .*MPI_Recv.*Late sender/);
    await reader.page.locator(".gauges > div").first().press("Tab");
    assert.match(await reader.pinned(), /The mean rank's computation/);
  },

  async "a phone shows the whole width, and a finger reaches the details"(outer) {
    await inNewTab(
      outer,
      `${homeOf(outer)}#time=0.07,0.08&rows=0,4&select=0,2,0.07,0.075`,
      PHONE,
      async (reader) => {
        const { page } = reader;
        const assertFits = async () =>
          assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
        await assertFits();
        await page.touchscreen.tap(...(await reader.point(77e6, 0)));
        assert.match(await reader.pinned(), /^rank 0 .*Computation/);
        await page.locator(".gauges > div").first().tap();
        assert.match(await reader.pinned(), /load balance × communication/);
        await page.locator("figure canvas").tap({ position: { x: 280, y: 60 } });
        assert.match(await reader.pinned(), /^rank 0 → rank 1 Messages 80/);
        await assertFits();
        await page.locator(".tooltip").getByText("Show rank 1").tap();
        await assertAtRank(reader, 1);
      },
    );
  },

  async "long names are not cut"({ page }) {
    const cell = page.locator("#sites td.wide").first();
    assert.match(await cell.innerText(), /exchange_the_halo_of_the_coarsest_level$/);
    assert.ok((await cell.boundingBox()).width > 400);
    const cut = await page
      .locator("h1, td, .legend .name")
      .evaluateAll((all) =>
        all.filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.textContent),
      );
    assert.deepEqual(cut, []);
  },

  async "the page says that it is loading"(reader, _, form) {
    const page = await reader.page
      .context()
      .browser()
      .newPage({ javaScriptEnabled: form === "served" });
    let release;
    const released = new Promise((done) => {
      release = done;
    });
    await page.route(/\/(tiles|sums)\?/, (route) => released.then(() => route.continue()));
    await page.goto(`${homeOf(reader)}#select=0,2,0,0.01`);
    const notices =
      form === "served" ? ["Loading the timeline", "Loading the statistics"] : ["Loading the report"];
    for (const notice of notices) await page.getByText(notice).waitFor();
    release();
    for (const notice of form === "served" ? notices : [])
      await page.getByText(notice).waitFor({ state: "hidden" });
    await page.close();
  },
});
