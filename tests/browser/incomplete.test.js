// On runs that lack something. EXPECTED is a JSON list of what the page must say.

import assert from "node:assert/strict";
import { assertShows, sum } from "./harness.js";
import { onBothForms } from "./suite.js";

onBothForms({
  async "the page shows what there is, and says what is missing"(reader, json) {
    const text = await reader.page.locator("main").innerText();
    for (const expected of JSON.parse(process.env.EXPECTED))
      assert.ok(text.includes(expected), `${expected} is not in ${text}`);
    for (const { text: damage } of json.damage) assert.ok(text.includes(damage), damage);
    for (const row of await reader.table("Functions")) {
      assertShows(
        row.Calls,
        sum(
          json.calls.filter((each) => each.function === row.Function),
          "count",
        ),
      );
    }
    for (const row of await reader.table("Ranks")) assert.match(row.Waiting, /^(≥ |unknown$)/);
    assert.equal(await reader.canvas.count(), Number(json.coverage !== null));
    for (const call of json.open_calls) {
      const { from, to } = await reader.view();
      assert.match(
        await reader.hover(to - (to - from) / 20, call.rank),
        new RegExp(`${call.function}.*has not returned`),
      );
    }
  },
});
