// On the case `steady` of planted_causes.c, in which only rank 1 calls `radiate`.

import assert from "node:assert/strict";
import { assertShows } from "./harness.js";
import { onBothForms } from "./suite.js";

const box = (page, name) => page.locator(`#code .flame button[aria-label^="${name}, "]`);
const width = async (locator) => (await locator.boundingBox()).width;

onBothForms({
  async "the run's flame graph and table have the times of the JSON"(reader, json) {
    const { page } = reader;
    const row = (name) => json.profile.find((each) => each.function === name);
    assertShows(await box(page, "radiate").getAttribute("aria-label"), row("radiate").total_s);
    const share = (await width(box(page, "radiate"))) / (await width(box(page, "advect")));
    assert.ok(Math.abs(share - row("radiate").total_s / row("advect").total_s) < 0.02);
    const [hottest] = await reader.table("Hottest functions");
    assert.equal(hottest.Function, "advect");
    assertShows(hottest["Own time"], row("advect").self_s);
    await box(page, "radiate").click();
    assert.equal(await box(page, "advect").count(), 0);
    assert.equal(await width(box(page, "radiate")), await width(box(page, "main")));
  },

  async "the loop has its efficiency, and a served selection its findings"(reader, json) {
    const { page } = reader;
    const loop = (await reader.table("Phases")).find((row) => row.Phase.endsWith(" loop"));
    assert.equal(Number(loop.Iterations), json.phases.find((phase) => phase.kind === "loop").iterations);
    assert.equal(await page.locator(".over-time .steps i").count(), 100);
    await page.getByRole("button", { name: loop.Phase }).click();
    await reader.press("Enter");
    await reader.table("Selected range");
    const button = page.getByRole("button", { name: "Findings for this time" });
    const isServed = page.url().startsWith("http");
    assert.equal(await button.count(), Number(isServed));
    if (!isServed) return;
    await button.click();
    await page.locator("#timeline").getByText("radiate").waitFor();
  },

  async "one rank, two ranks and a selected range"(reader) {
    const { page } = reader;
    await page.getByRole("button", { name: "One rank", exact: true }).click();
    assert.equal(await box(page, "radiate").count(), 1);
    await page.getByRole("button", { name: "Two ranks" }).click();
    assert.deepEqual([await box(page, "advect").count(), await box(page, "radiate").count()], [2, 1]);
    assert.match(await box(page, "radiate").getAttribute("style"), /--warning\) 100%/);

    await page.getByRole("button", { name: "Selected range" }).click();
    assert.match(await page.locator(".flames").innerText(), /Select a range/);
    await reader.canvas.scrollIntoViewIfNeeded();
    const { from, to } = await reader.view();
    const [start, end] = [
      await reader.point(from + (to - from) / 4, 0),
      await reader.point(to - (to - from) / 4, 1),
    ];
    await page.keyboard.down("Shift");
    await page.mouse.move(...start);
    await page.mouse.down();
    await page.mouse.move(...end, { steps: 3 });
    await page.mouse.up();
    await page.keyboard.up("Shift");
    assertShows(await box(page, "advect").getAttribute("aria-label"), 0.6, 0.2);
  },

  async "only the served page has the source"({ page }, _, form) {
    const marked = await page.locator("#findings .source mark").allInnerTexts();
    assert.deepEqual(
      marked.map((line) => line.includes("site: radiate")),
      form === "served" ? [true] : [],
    );
  },
});
