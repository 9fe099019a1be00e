// On the run of `late_trouble` in crates/cli/tests/it/viewing/runs.rs, whose timelines stop before its long waits.

import assert from "node:assert/strict";
import { onBothForms } from "./suite.js";

onBothForms({
  async "a finding does not pass off a harmless call as its worst instance"({ page }) {
    const finding = page.locator(".findings li", { hasText: "MPI_Recv" });
    assert.match(await finding.innerText(), /The timeline lacks the calls that take this time/);
    assert.equal(await finding.getByRole("button").count(), 0);
  },

  async "the longest call and the waiting are lower bounds"(reader) {
    const receive = (await reader.table("Functions")).find((row) => row.Function === "MPI_Recv");
    assert.equal(receive.Longest, "≥ 2.00 µs");
    assert.equal((await reader.table("Waits"))[0].Longest, "≥ 1.00 µs");
    const [sender, receiver] = await reader.table("Ranks");
    assert.equal(sender.Waiting, "unknown");
    assert.match(receiver.Waiting, /^≥ /);
    assert.match(await reader.legend("Waiting").innerText(), /≥/);
  },
});
