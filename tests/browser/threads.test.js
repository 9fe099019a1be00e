// On the run of `short_threads` in crates/cli/tests/it/viewing/runs.rs. Rank 0 has lane 0, and thread T of rank 1 has
// lane T + 1. It waits from T ms on for 100 µs, and the 60th for 40 ms longer, which delays the later ones.

import assert from "node:assert/strict";
import { assertShows } from "./harness.js";
import { onBothForms } from "./suite.js";

async function assertMarksTheLongWait(reader) {
  const { top, bottom } = await reader.view();
  assert.ok(top <= 61 && bottom >= 62 && bottom - top < 20, `lanes ${top} to ${bottom}`);
  assert.match(await reader.status(), /Marked: rank 1, thread 60 waits 40.1 ms for rank 0/);
}

onBothForms({
  async "the worst instance is on the thread that waited"(reader) {
    await reader.page.getByRole("button", { name: "Show the worst instance" }).click();
    await assertMarksTheLongWait(reader);
    await reader.press("n");
    assert.match(await reader.pinned(), /^rank 1, thread 60 .*MPI_Recv.*Waited 40.1 ms/);
    await reader.page.getByRole("button", { name: "Go to rank 0" }).click();
    assert.equal((await reader.view()).top, 0);
  },

  async "so are the longest call and the longest wait"(reader) {
    for (const section of ["#functions", "#sites", "#waits"]) {
      await reader.press("Escape", "0");
      await reader.page.locator(section).getByTitle("Show it, on rank 1, thread 60").click();
      await assertMarksTheLongWait(reader);
    }
  },

  async "a thread computes only while it exists"(reader) {
    // Only the two first threads compute: for the whole run, less rank 0's 80 sends.
    assertShows(await reader.legend("Computation").locator(".faint").innerText(), 2 * 0.120101 - 80e-6);
    await reader.go("time=0.01,0.02&rows=54,70");
    assert.match(await reader.hover(15e6, 61), /thread 60 .*Before the thread's first call/);
    assert.equal(await reader.pixel(15e6, 61), "0,0,0,0");
    await reader.press("Enter");
    const computation = (await reader.table("Selected range")).find(
      (row) => row["In the range"] === "Computation",
    );
    assertShows(computation.Time, 0.01);
  },

  async "heat maps show time and waiting"(reader, json) {
    const { page } = reader;
    await page.locator("[data-map=functions] canvas").press("End");
    const calls = await reader.pinned();
    assert.match(calls, /^MPI_Recv on rank 1/);
    assertShows(calls.split("Time")[1], 0.04808);
    assertShows(calls.split("Waiting")[1], 0.048);
    await page.locator("[data-map=waiting] canvas").press("ArrowDown");
    const waits = await reader.pinned();
    assert.match(waits, /^rank 1 waited for rank 0 .*Waits 80/);
    assertShows(waits.split("Time")[1], json.waits[0].time_s);
  },

  async "white and black regions show in both themes"(reader) {
    await reader.go("rows=0,8");
    for (const [colorScheme, ground] of [
      ["dark", 29],
      ["light", 255],
    ]) {
      await reader.page.emulateMedia({ colorScheme });
      await reader.page
        .getByRole("button", { name: colorScheme === "dark" ? "Light theme" : "Dark theme" })
        .waitFor();
      const greens = [];
      for (const moment of [19.5e6, 39.5e6])
        greens.push(Number((await reader.pixel(moment, 0)).split(",")[1]));
      for (const green of greens) assert.ok(Math.abs(green - ground) > 50, `${green} on ${ground}`);
      assert.ok(greens[0] > greens[1] + 100, `white is ${greens[0]}, and black ${greens[1]}`);
    }
  },
});
