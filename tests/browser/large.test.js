// On the run of `wide` in crates/cli/tests/it/viewing/runs.rs: rank R makes 400 calls, one every 10 µs,
// of which call I lasts 1 + (I + R) % 5 µs.

import assert from "node:assert/strict";
import { assertShows } from "./harness.js";
import { onBothForms } from "./suite.js";

onBothForms({
  async "the view goes from all ranks down to one call"(reader, json) {
    assert.match(await reader.status(), /ranks 0–1099\. One rank in 4 is drawn.*Calls are dense/);
    assert.match(await reader.hover(2e6, 500), /Shares of these .* MPI_Comm_rank [1-9]\d*% Computation/);
    await reader.go("time=0.002,0.0021&rows=770,786");
    await reader.page.getByText("on ranks 770–785").waitFor();
    const text = await reader.hover(2_051_000, 777);
    assert.match(text, /^rank 777 .*MPI_Comm_rank/);
    assertShows(text.split("Lasts")[1], 3e-6);

    await reader.press("Enter");
    const row = (await reader.table("Selected range")).find((row) => row.Kind === "Call");
    assertShows(row.Count, 16 * 10);
    assertShows(row.Time, 16 * 10 * 3e-6);
    assert.equal((await reader.table("Ranks")).length, json.ranks);
  },

  async "a rank in the chart leads to its row"(reader) {
    const chart = reader.page.locator("canvas.chart");
    await chart.press("End");
    assert.match(await reader.pinned(), /^Rank 1099 /);
    await chart.press("Enter");
    assert.equal((await reader.view()).bottom, 1100);
    assert.match(await reader.status(), /ranks 1084–1099.*Marked: rank 1099/);
    await chart.click({ position: { x: 60.5, y: 100 } });
    assert.equal((await reader.view()).top, 0);
  },
});
