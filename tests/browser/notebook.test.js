// RUN is what a notebook shows for a run: the page in a sandboxed frame.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./harness.js";

test("the timeline draws and zooms in the frame", async (context) => {
  const browser = await launch();
  context.after(() => browser.close());
  const [page, errors] = [await browser.newPage(), []];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(pathToFileURL(process.env.RUN).href);
  const canvas = page.frameLocator("iframe").locator(".timeline canvas[data-view]");
  const whole = await canvas.getAttribute("data-view");
  await canvas.press("+");
  await canvas.evaluate(() => new Promise((done) => setTimeout(done, 500)));
  assert.notEqual(await canvas.getAttribute("data-view"), whole);
  assert.deepEqual(errors, []);
});
