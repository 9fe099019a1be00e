// On the run of `hostile` in crates/cli/tests/it/viewing/runs.rs, where every name is markup or a formula.

import assert from "node:assert/strict";
import { assertShows } from "./harness.js";
import { onBothForms } from "./suite.js";

const MARKUP = "</script><img src=x onerror=alert(1)>";

onBothForms({
  async "names stay text"(reader) {
    const { page } = reader;
    assert.equal(await page.locator("h1").innerText(), MARKUP);
    assert.ok((await page.title()).startsWith(MARKUP));
    assert.equal((await reader.table("Ranks"))[0].Host, MARKUP);
    assert.ok((await reader.table("Call sites")).every((row) => row["Called from"].endsWith(MARKUP)));

    assertShows(await reader.legend(MARKUP).locator(".faint").innerText(), 0.2);
    assertShows(await reader.legend("=1+1").locator(".faint").innerText(), 0.04);
    const text = await reader.hover(20e6, 0, 0.2);
    assert.ok(text.includes(`${MARKUP} 100 ms`) && text.includes("=1+1 20.0 ms"), text);
    await reader.press("Enter");
    const regions = (await reader.table("Selected range")).filter((row) => row.Kind === "Region");
    assert.deepEqual(
      regions.map((row) => row["In the range"]),
      [MARKUP, "=1+1"],
    );
    assert.equal(await page.locator("img").count(), 0);
  },

  async "each thread has a row, and a message an arrow"(reader) {
    assert.equal((await reader.view()).bottom, 3);
    assert.match(
      await reader.hover(85e6, 2),
      /^rank 1, thread 1 .*MPI_Test.*Failed polls 500 Time in MPI 2.00 ms/,
    );
    assert.match(await reader.hover(60e6, 0, 1.16), /Message rank 0 → rank 1 Size 800 B Tag 7/);
  },
});
