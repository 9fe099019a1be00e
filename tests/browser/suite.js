// Runs the same tests on both forms of a run's page.

import { after, before, describe, test } from "node:test";
import { launch, publish, Reader, rankscope } from "./harness.js";

/**
 * `tests` has, by their names, functions of a reader, the run's JSON and the form. Each starts from the whole
 * run.
 */
export function onBothForms(tests) {
  const json = JSON.parse(rankscope("report", process.env.RUN, "--json"));
  let browser;
  before(async () => {
    browser = await launch();
  });
  after(() => browser.close());
  for (const form of ["file", "served"]) {
    describe(form, () => {
      let published;
      let reader;
      before(async () => {
        published = await publish(form);
        reader = await Reader.open(browser, published.url);
      });
      after(() => reader?.close().finally(published.close) ?? published?.close());
      for (const [name, body] of Object.entries(tests)) {
        test(name, async () => {
          if (await reader.canvas.count()) await reader.press("Escape", "0");
          await body(reader, json, form);
        });
      }
    });
  }
}
