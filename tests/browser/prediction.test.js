// On a replay of a program that lies in a home folder, as the replay does. EXPECTED has that folder.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { inflateSync } from "node:zlib";
import { onBothForms } from "./suite.js";

[process.env.HOME] = JSON.parse(process.env.EXPECTED);

onBothForms({
  async "the page says what it predicts, wherever it is scrolled to"({ page }, json) {
    const text = await page.locator("main > header .prediction").innerText();
    for (const part of ["by replay", "--latency 7us", json.prediction.machine, ...json.prediction.options])
      assert.ok(text.includes(part), `${part} is not in ${text}`);
    assert.match(await page.title(), /prediction/);
    await page.getByRole("button", { name: "Traffic", exact: true }).click();
    assert.ok((await page.locator("nav").getByText("Prediction").boundingBox()).y >= 0);
  },

  async "it names neither the home folder nor the run's"({ page }) {
    const html = page.url().startsWith("file:")
      ? readFileSync(new URL(page.url()), "utf8")
      : await (await fetch(page.url())).text();
    const { report } = JSON.parse(html.match(/id="data">(.*?)<\/script>/)[1]);
    const text = html + inflateSync(Buffer.from(report, "base64"));
    assert.ok(text.includes("~/ring.c"));
    assert.doesNotMatch(text, /somebody|what-if/);
  },
});
