// The page's flame graph.

import assert from "node:assert/strict";
import { MS, PROVER, profile, several } from "./support/profiles.js";
import { testPage } from "./support/reader.js";

const report = ["report", profile(PROVER)];
const WHOLE = ["prove 100", "open 20", "commit 79", "tiny 0", "dft 40", "merkle 36", "hash 6"];

testPage("the flame graph zooms", report, async (reader) => {
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.frames(), WHOLE);
  await reader.click("#frames button", "merkle");
  assert.deepEqual(await reader.frames(), ["prove 100", "commit 100", "merkle 100", "hash 16"]);
  assert.equal(await reader.text("#frames .above"), "prove commit");
  assert.equal(await reader.text("#detail h2"), "merkle");
  await reader.click("#zoom-out");
  assert.deepEqual(await reader.frames(), WHOLE);
});

testPage("the flame graph works by keyboard", report, async (reader) => {
  await reader.press("Tab Tab ArrowRight Tab Tab Tab Tab ArrowDown ArrowRight");
  assert.equal(await reader.text("#tooltip > :first-child"), "commit");
  await reader.press("Enter");
  assert.deepEqual((await reader.frames()).slice(0, 3), ["prove 100", "commit 100", "dft 51"]);
  await reader.press("Escape");
  assert.deepEqual(await reader.frames(), WHOLE);
});

testPage("a tooltip is whole in a narrow window", report, async (reader) => {
  await reader.resize(400);
  await reader.openTab("flame graph");
  await (await reader.find("#frames button", "hash")).hover();
  assert.deepEqual((await reader.texts("#tooltip > *")).slice(0, 2), [
    "hash",
    "user time: 59.00 ms, 5.9% of all",
  ]);
  const { left, right } = await reader.box("#tooltip");
  assert.ok(left >= 0 && right <= 400, `from ${left} to ${right}`);
});

const crumbs = profile([
  "all",
  0,
  ["big", 499],
  ...several(500, (n) => [`c${n}`, n === 7 ? 2 : 1]),
]);

testPage("narrow frames become one", ["report", crumbs], async (reader) => {
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.frames(), ["all 100", "big 50", "500 more 50"]);
  await (await reader.find("#frames .more")).hover();
  assert.match(await reader.text("#tooltip > *"), /^500 more user time: 501.0 ms, 50.1% .* c7$/);
  await reader.search("c42");
  assert.deepEqual(await reader.texts("#frames :not(.faded)"), ["500 more"]);
  await reader.click("#frames .more");
  await reader.click("#frames .more");
  assert.equal(await reader.cursor(), "c7");
});

const sampled = profile(["run", 80, ["load", 20]], {
  run: {
    functions: [
      { name: "<i>hash", samples: 75 },
      { name: "sort", samples: 25 },
    ],
  },
});

testPage("sampled functions are leaves of the flame graph", ["report", sampled], async (reader) => {
  assert.equal(await reader.outline(), "run load");
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.frames(), ["run 100", "load 20", "<i>hash 60", "sort 20"]);
  await reader.click("#frames button", "sort");
  assert.deepEqual(await reader.frames(), ["run 100", "sort 100"]);
  await reader.page.reload();
  assert.deepEqual(await reader.frames(), ["run 100", "sort 100"]);
});

const called = profile(["run", 100], {
  run: {
    functions: [
      { name: "copy", samples: 100, total_samples: 100 },
      { name: "read", samples: 0, total_samples: 70 },
      { name: "write", samples: 0, total_samples: 30 },
    ],
    stacks: [
      { name: "read" },
      { name: "copy", parent: 0, samples: 70 },
      { name: "write" },
      { name: "copy", parent: 2, samples: 30 },
    ],
    self_peak_bytes: 5_000_000,
  },
});

testPage("a function is drawn under each of its callers", ["report", called], async (reader) => {
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.frames(), ["run 100", "read 70", "write 30", "copy 70", "copy 30"]);
  await reader.click("#frames button", "write");
  assert.deepEqual(await reader.frames(), ["run 100", "write 100", "copy 100"]);
  await reader.page.select("#size", "peak_bytes");
  await reader.click("#zoom-out");
  assert.deepEqual(await reader.frames(), ["run 100"]);
});

const mixed = profile(["run", 0, ["hash", 80], ["read", 20], ["crc", 5]], {
  run: { cpu_ns: 85 * MS },
  hash: { cpu_ns: 80 * MS },
  read: { cpu_ns: 0, self_blocked_ns: 20 * MS },
  crc: { cpu_ns: 5 * MS },
});

testPage(
  "a frame's colour says what its self time is, and how much",
  ["report", mixed],
  async (reader) => {
    await reader.openTab("flame graph");
    assert.equal(await reader.text("#flame-legend span"), "computing blocked");
    assert.deepEqual(
      [await reader.text("#frames .computing"), await reader.text("#frames .blocked")],
      ["hash crc", "read"],
    );
    const weights = await reader.page.$$eval("#frames button", (all) =>
      all.map((it) => it.style.getPropertyValue("--weight")),
    );
    assert.deepEqual(weights, ["0", "1", "0.5", "0.25"]);
  },
);

const device = profile(["step", 0, ["prepare", 100], ["launch", 0, ["matmul", 0.1]]], {
  step: { gpu_ns: 400 * MS },
  prepare: { self_allocs: 1, counts: { rows: 5 } },
  launch: { gpu_ns: 400 * MS },
  matmul: { gpu_ns: 300 * MS, self_allocs: 3 },
});

testPage(
  "any metric sizes the graph, and device time counts",
  ["report", device],
  async (reader) => {
    assert.equal(await reader.outline(), "step prepare launch matmul");
    await reader.openTab("flame graph");
    assert.deepEqual(await reader.frames(), ["step 100", "launch 100", "matmul 75"]);
    await reader.page.select("#size", "allocs");
    assert.deepEqual(await reader.frames(), ["step 100", "prepare 25", "launch 75", "matmul 75"]);
    await reader.page.select("#size", "count.rows");
    assert.deepEqual(await reader.frames(), ["step 100", "prepare 100"]);
  },
);

const sideBySide = profile(["join", 0, ["a", 300], ["b", 100]], { join: { wall_ns: 300 * MS } });

testPage(
  "rows that ran side by side stay within their parent",
  ["report", sideBySide, "--sort", "wall"],
  async (reader) => {
    await reader.openTab("flame graph");
    assert.equal(await reader.page.$eval("select", (menu) => menu.value), "wall");
    assert.deepEqual(await reader.frames(), ["join 100", "a 75", "b 25"]);
  },
);
