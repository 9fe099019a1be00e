// On a recorded run of tests/programs/epochs.c.

import assert from "node:assert/strict";
import { assertShows, sum } from "./harness.js";
import { onBothForms } from "./suite.js";

const calls = (json, name) => json.calls.filter((row) => row.function === name);
const longestWait = (json) =>
  json.waits
    .filter((wait) => wait.pattern === "wait_at_fence")
    .reduce((a, b) => (b.worst_s > a.worst_s ? b : a));
const middleOf = (wait) => (wait.worst_at_s + wait.worst_s / 2) * 1e9;

function assertTotals(row, rows, [count, bytes] = ["Calls", "Sent"]) {
  assertShows(row[count], sum(rows, "count"));
  // The timeline rounds each call to nanoseconds, and the totals only their sum.
  assertShows(row.Time, sum(rows, "time_s"), 1e-9 * sum(rows, "count"));
  assertShows(row[bytes], sum(rows, "bytes"));
}

onBothForms({
  async "the summary and the tables have the JSON's values"(reader, json) {
    assert.doesNotMatch(await reader.page.locator("body").innerText(), /≥|unknown|Predict|The job/);
    const gauges = await reader.page.locator(".gauges dd").allInnerTexts();
    for (const [index, key] of ["parallel", "load_balance", "communication"].entries())
      assertShows(gauges[index], json.efficiency[key]);

    const functions = await reader.table("Functions");
    assert.equal(functions.length, new Set(json.calls.map((row) => row.function)).size);
    for (const row of functions) assertTotals(row, calls(json, row.Function));

    const sites = await reader.table("Call sites");
    assert.equal(sites.length, json.sites.length);
    for (const site of json.sites) {
      const place = `${site.file.split("/").pop()}:${site.line} ${site.caller}`;
      assertTotals(
        sites.find((row) => row.Function === site.function && row["Called from"] === place),
        [site],
      );
    }
    for (const [rank, row] of (await reader.table("Ranks")).entries()) {
      assertShows(row["In MPI"], json.per_rank[rank].mpi_s);
      assertShows(row.Computation, json.per_rank[rank].computation_s);
    }
    const fences = (await reader.table("Patterns of waiting")).find((row) => row.Pattern === "Wait at fence");
    assertShows(
      fences.Time,
      sum(
        json.waits.filter((wait) => wait.pattern === "wait_at_fence"),
        "time_s",
      ),
    );
    assertShows((await reader.table("Causes of waiting"))[0]["Waiting caused"], json.delays[0].cost_s);
    assertShows((await reader.table("Critical path"))[0].Time, json.critical_path[0].time_s);
  },

  async "tables sort and filter"(reader) {
    const section = reader.page.locator("#functions");
    const counts = async () => (await reader.table("Functions")).map((row) => Number(row.Calls));
    await section.getByRole("button", { name: "Calls" }).click();
    const falling = await counts();
    assert.deepEqual(
      falling,
      falling.toSorted((a, b) => b - a),
    );
    await section.getByRole("button", { name: "Calls" }).click();
    assert.deepEqual(await counts(), falling.toReversed());
    await section.getByRole("searchbox").pressSequentially("LOCK");
    await reader.page.waitForURL(/functions.filter=LOCK/);
    await reader.page.reload();
    assert.deepEqual((await reader.table("Functions")).map((row) => row.Function).sort(), [
      "MPI_Win_lock",
      "MPI_Win_unlock",
    ]);
  },

  async "heat maps and histograms have the JSON's traffic"(reader, json) {
    const card = reader.page.locator('figure[data-kind="rma"]');
    async function assertCell(down, across, title, rows) {
      await card.scrollIntoViewIfNeeded();
      const { x, y } = await card.locator("canvas").boundingBox();
      const text = await reader.tooltip(x + 52 + 320 * across, y + 36 + 320 * down);
      assert.ok(text.startsWith(title), text);
      assertShows(text.split("Messages")[1], sum(rows, "messages"));
      assertShows(text.split("Size")[1], sum(rows, "bytes_out") + sum(rows, "bytes_in"));
    }
    const rma = json.traffic.filter((row) => row.kind === "rma");
    await assertCell(
      0.5,
      0.9,
      "rank 1 → rank 2",
      rma.filter((row) => row.origin === 1 && row.target === 2),
    );
    await reader.page.locator("#traffic").getByRole("button", { name: "By host" }).click();
    await reader.page.locator("#traffic").getByRole("button", { name: "Messages" }).click();
    await assertCell(0.5, 0.5, `${json.hosts[0]} → ${json.hosts[0]}`, rma);
    const counts = await card.locator(".histogram td:nth-child(3)").allInnerTexts();
    assert.deepEqual(
      counts.map(Number),
      json.sizes.filter((bin) => bin.kind === "rma").map((bin) => bin.count),
    );
  },

  async "the legend has totals, and filters"(reader, json) {
    const total = (name) => reader.legend(name).locator(".faint").innerText();
    const states = {
      Fence: "MPI_Win_fence",
      Put: "MPI_Put",
      Get: "MPI_Get",
      "Fetch-and-op": "MPI_Fetch_and_op",
      Unlock: "MPI_Win_unlock",
    };
    for (const [state, name] of Object.entries(states))
      assertShows(await total(state), sum(calls(json, name), "time_s"), 20e-9);
    assertShows(await total("Waiting"), sum(json.waits, "time_s"));
    assertShows(await total("Messages"), json.matched);
    assertShows(
      await total("Puts and gets"),
      sum(
        json.traffic.filter((row) => row.kind === "rma"),
        "messages",
      ),
    );
    assertShows(await total("Critical path"), json.critical_path_s);
    for (const epoch of ["Fence", "Access", "Exposure", "Exclusive lock"])
      assert.equal(await reader.legend(`${epoch} epoch`).count(), 1);

    const wait = longestWait(json);
    const colour = () => reader.pixel(middleOf(wait), wait.rank);
    assert.equal(await colour(), "170,68,153,255");
    await reader.legend("Fence").click();
    assert.equal(await colour(), "233,236,240,255");
    await reader.legend("Fence").click();
    await reader.page.getByRole("button", { name: "Dark theme" }).click();
    assert.equal(await colour(), "203,102,186,255");
    await reader.page.getByRole("button", { name: "Light theme" }).click();
  },

  async "the wheel, a drag and the keys move the view"(reader) {
    const home = await reader.view();
    const length = ({ from, to }) => to - from;
    const assertNear = (a, b) => assert.ok(Math.abs(a - b) < length(home) / 400, `${a} is not ${b}`);
    const fixed = home.from + length(home) / 4;
    const [x, y] = await reader.point(fixed, 1);
    await reader.page.mouse.move(x, y);
    await reader.page.mouse.wheel(0, -200);
    await reader.page.waitForFunction(
      (to) => JSON.parse(document.querySelector("[data-view]").dataset.view).to < to,
      home.to,
    );
    const zoomed = await reader.view();
    assertNear(length(zoomed), length(home) / 2);
    assertNear(zoomed.from + length(zoomed) / 4, fixed);

    await reader.page.mouse.down();
    await reader.page.mouse.move(...(await reader.point(zoomed.from, 1)));
    await reader.page.mouse.up();
    assertNear((await reader.view()).from, fixed);
    assertNear(length(await reader.press("+")), length(home) / 4);
    const before = await reader.view();
    assertNear((await reader.press("ArrowRight")).from, before.from + length(before) / 5);
    assert.deepEqual(await reader.press("0"), home);
  },

  async "hovering tells of a call, its wait and its epoch"(reader, json) {
    const wait = longestWait(json);
    const text = await reader.hover(middleOf(wait), wait.rank);
    assert.match(text, new RegExp(`^rank ${wait.rank} .*MPI_Win_fence epochs.c:${wait.line} \\(main\\)`));
    assert.match(
      text,
      new RegExp(`Wait at fence .* For rank ${wait.cause_rank}, MPI_Win_fence .*Fence epoch`),
    );
    assertShows(text.split("Begins")[1], wait.worst_at_s);
    assertShows(text.split("Waited")[1], wait.worst_s);
  },

  async "a finding leads to its worst instance"(reader, json) {
    const index = json.findings.findIndex((finding) => finding.worst);
    const { text, worst } = json.findings[index];
    const finding = reader.page.locator(".findings li").nth(index);
    assert.ok((await finding.innerText()).replaceAll("µs", "us").startsWith(text));
    await finding.getByRole("button").click();
    const { from, to } = await reader.view();
    assert.ok(Math.abs(to - from - 2e9 * worst.time_s) < 2);
    assertShows((await reader.status()).split(`Marked: rank ${worst.rank} waits`)[1], worst.time_s);
    const told = await reader.hover((worst.at_s + worst.time_s / 2) * 1e9, worst.rank);
    assertShows(told.split("Waited")[1], worst.time_s);
  },

  async "a selection has statistics"(reader, json) {
    const wait = longestWait(json);
    await reader.page.keyboard.down("Shift");
    await reader.page.mouse.move(...(await reader.point(wait.worst_at_s * 1e9, 0)));
    await reader.page.mouse.down();
    await reader.page.mouse.move(...(await reader.point(middleOf(wait), 0)));
    await reader.page.mouse.up();
    await reader.page.keyboard.up("Shift");
    const fence = (await reader.table("Selected range")).find(
      (row) => row["In the range"] === "Wait at fence",
    );
    assert.ok(Number.parseFloat(fence.Share) >= 25, fence.Share);

    await reader.press("Escape", ...Array(12).fill("-"), "Enter");
    const rows = (await reader.table("Selected range")).filter((row) => row.Kind === "Call");
    assert.equal(rows.length, new Set(json.calls.map((row) => row.function)).size);
    for (const row of rows) assertTotals(row, calls(json, row["In the range"]), ["Count", "Size"]);
  },
});
