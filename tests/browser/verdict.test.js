// On runs that did not end well or lack a rank. EXPECTED has the verdict's title.

import assert from "node:assert/strict";
import { onBothForms } from "./suite.js";

const [TITLE] = JSON.parse(process.env.EXPECTED);

onBothForms({
  async "the page leads with the verdict, and calls nothing good"({ page }, json) {
    const banner = page.locator("main > header .outcome.grave");
    assert.equal(await banner.locator("strong").innerText(), TITLE);
    for (const { text } of json.verdicts.slice(0, 1))
      assert.equal(await banner.locator("p").innerText(), text);
    assert.ok((await page.title()).includes(TITLE));
    assert.ok((await page.locator("#findings p").innerText()).startsWith(TITLE));
    assert.doesNotMatch(await page.locator("main").innerText(), /stands out|healthy|No rank waited/);
    assert.equal(await page.locator('.gauges [style*="--good"]').count(), 0);
  },

  async "waiting that is not known does not read as none"(reader, json) {
    const rows = await reader.table("Ranks");
    assert.equal(rows.length, json.ranks);
    for (const [rank, row] of rows.entries()) {
      assert.match(row.Waiting, json.waits.some((wait) => wait.rank === rank) ? /^≥ \d/ : /^unknown$/);
      if (!json.per_rank.some((each) => each.rank === rank))
        assert.deepEqual(
          [row.State, row.Computation, row["In MPI"]],
          ["left no record", "unknown", "unknown"],
        );
    }
    assert.match(await reader.page.locator(".gauges dd").last().innerText(), /^(≥|unknown)/);
    assert.match(await reader.page.locator("#waits header").innerText(), /At least|Unknown/);
    await reader.page.locator("[data-map=functions] canvas").press("End");
    assert.match(await reader.pinned(), /Waiting (≥|unknown)/);
  },
});
