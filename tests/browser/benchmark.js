// Times the page of a large run for bench/viewing.py, and prints the figures as JSON.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { launch, publish, Reader } from "./harness.js";

const rounds = Number(process.env.ROUNDS);
const browser = await launch();

/** From a key press until the picture with all its tiles has been presented, in milliseconds. */
function timeKey(reader, key) {
  return reader.canvas.evaluate(async (canvas, key) => {
    const [began, before] = [performance.now(), canvas.dataset.view];
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
    await new Promise((done) => {
      new MutationObserver(() => canvas.ariaBusy === "false" && done()).observe(canvas, { attributes: true });
    });
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return canvas.dataset.view === before ? null : performance.now() - began;
  }, key);
}

/** `steps` are the keys to press. Starting the server counts towards the first picture. */
async function visit(start, steps) {
  const began = performance.now();
  const published = await start();
  const reader = await Reader.open(browser, published.url, { viewport: { width: 1920, height: 1080 } });
  const paint = performance.now() - began;
  await reader.canvas.scrollIntoViewIfNeeded();
  const zooms = [];
  for (const key of steps) zooms.push(await timeKey(reader, key));
  assert.ok(!zooms.includes(null), "a zoom changed nothing");
  const status = await reader.status();
  await reader.close();
  return { paint, zooms, status, published };
}

if (process.argv[2] === "preview") {
  const began = performance.now();
  const { url, close } = await publish("served");
  await Reader.open(browser, url, { viewport: { width: 1920, height: 1080 } });
  console.log(JSON.stringify({ preview: performance.now() - began }));
  close();
  await browser.close();
  process.exit();
}

const served = [];
for (let round = 0; round < rounds; round++) {
  const { published, ...times } = await visit(() => publish("served"), [..."+".repeat(14), ..."]".repeat(6)]);
  published.close();
  assert.doesNotMatch(times.status, /dense|Zoom in/, "the last view does not show single calls and arrows");
  served.push(times);
}
const page = await publish("file");
const file = await visit(() => page, ["+"]);
console.log(JSON.stringify({ served, filePaint: file.paint, fileBytes: statSync(page.file).size }));
page.close();
await browser.close();
