// On a recorded run of tests/programs/regions.c, with its odd names and unbalanced marks.

import assert from "node:assert/strict";
import { assertShows } from "./harness.js";
import { onBothForms } from "./suite.js";

onBothForms({
  async "the table and the legend have the JSON's regions, as text"(reader, json) {
    const rows = await reader.table("Regions");
    assert.equal(rows.length, json.regions.length);
    assert.ok(rows.some((row) => row.Region === "</script><img src=x onerror=alert(1)>"));
    const legend = await reader.page
      .locator(".legend button")
      .evaluateAll((buttons) =>
        buttons.map((button) => [...button.children].slice(1).map((part) => part.textContent)),
      );
    for (const { name, kind, count, time_s, mpi_s, bytes } of json.regions) {
      const row = rows.find((row) => row.Region === name.trim());
      for (const [title, value] of Object.entries({
        Count: count,
        Time: time_s,
        "In MPI": mpi_s,
        Sent: bytes,
      }))
        assertShows(row[title], value);
      if (kind === "event") assertShows(legend.find(([label]) => label === name)[1], count);
    }
    assert.match(await reader.page.locator("main > header").innerText(), /was begun and not ended/);
    assert.equal(await reader.page.locator("img").count(), 0);
  },
});
