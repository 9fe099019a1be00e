// On the run of `ring` in crates/cli/tests/it/viewing/runs.rs, with 70 ranks and 10,000 steps.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertShows, launch, publish, Reader } from "./harness.js";

test("the page shows an estimate, then the analysed run, and single calls when asked", async (context) => {
  const browser = await launch();
  context.after(() => browser.close());
  const { url, close } = await publish("served");
  context.after(close);
  const reader = await Reader.open(browser, url);
  await reader.page.getByRole("heading", { name: "Critical path" }).waitFor({ timeout: 120_000 });
  assert.equal(await reader.page.locator(".preview").count(), 0);

  await reader.go("time=0.3,0.3002&rows=8,12");
  // In step 3,000, rank 10 sends after 80 µs, and rank 9 has done so after 73.
  const call = await reader.hover(300_081_000, 10);
  assert.match(call, /^rank 10 .*MPI_Recv/);
  assertShows(call.split("Lasts")[1], 1e-6);
  await reader.close();
});
