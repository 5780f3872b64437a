// The page's tree, and the detail of a row.

import assert from "node:assert/strict";
import { distribution, LARGE, MS, PROVER, profile, route, several } from "./support/profiles.js";
import { testPage } from "./support/reader.js";

/** @import { Tree } from "./support/profiles.js" */
/** @import { Reader } from "./support/reader.js" */

const report = ["report", profile(PROVER)];
const USUAL = "prove open commit dft merkle hash tiny";

testPage("the tree folds", report, async (reader) => {
  assert.equal(await reader.outline(), USUAL);
  await reader.toggle("commit");
  assert.equal(await reader.outline(), "prove open commit tiny");
  await reader.click("#fold");
  assert.equal(await reader.outline(), "prove");
  await reader.click("#unfold");
  assert.equal(await reader.outline(), `${USUAL} speck`);
});

testPage("a heading sorts siblings both ways and then restores them", report, async (reader) => {
  const clicks = [
    ["Name", "prove commit dft merkle hash open tiny"],
    ["Wall", "prove commit dft merkle hash open tiny"],
    ["Wall", "prove tiny open commit merkle hash dft"],
    ["Wall", USUAL],
    ["Self", USUAL],
    ["Self", "prove tiny commit merkle hash dft open"],
  ];
  for (const [title, expected] of clicks) {
    await reader.click("#headings button", title);
    assert.equal(await reader.outline(), expected, title);
  }
});

const withCpu = profile(PROVER, { open: { cpu_ns: MS }, commit: { cpu_ns: 2 * MS } });

testPage("--sort orders the tree", ["report", withCpu, "--sort", "cpu"], async (reader) => {
  assert.equal(await reader.text("#headings [aria-sort=descending]"), "CPU");
  assert.equal(await reader.outline(), "prove commit dft merkle hash open tiny");
  await reader.click("#headings button", "CPU");
  assert.equal(await reader.outline(), USUAL);
});

testPage("a search keeps the matches and the rows above them", report, async (reader) => {
  await reader.search("no such row");
  assert.equal(await reader.outline(), "");
  await reader.press("Escape");
  await reader.page.keyboard.type(" K ");
  assert.equal(await reader.outline(), "prove commit merkle tiny speck");
  assert.equal(await reader.text("#matches"), "2 matches");
  await reader.toggle("merkle");
  assert.equal(await reader.outline(), "prove commit merkle hash tiny speck");
});

testPage(
  "Escape clears a search from anywhere, and the folding is back",
  report,
  async (reader) => {
    await reader.toggle("commit");
    await reader.search("hash");
    await reader.click("#lines bdi", "hash");
    await reader.press("Escape");
    assert.equal(await reader.page.$eval("input", (box) => box.value), "");
    assert.equal(await reader.outline(), "prove open commit tiny");
  },
);

testPage("the keys move and fold", report, async (reader) => {
  await reader.press("/ Tab Tab Tab Tab Tab Tab Tab Tab Tab");
  const steps = [
    ["ArrowDown ArrowDown ArrowDown", "commit", USUAL],
    ["ArrowRight", "dft", USUAL],
    ["ArrowLeft ArrowLeft", "commit", "prove open commit tiny"],
    ["End ArrowRight ArrowRight", "speck", "prove open commit tiny speck"],
    ["Home Enter", "prove", "prove"],
  ];
  for (const [keys, ...expected] of steps) {
    await reader.press(keys);
    assert.deepEqual([await reader.cursor(), await reader.outline()], expected, keys);
  }
});

const long = ["report", profile(["all", 1, ...several(150, (n) => [`step ${n}`, 30])])];

/** @param {Reader} reader */
const seesCursor = (reader) => reader.sees("#lines [aria-selected=true]");

testPage("the cursor stays in view", long, async (reader) => {
  for (const width of [1200, 400]) {
    await reader.resize(width, 500);
    await reader.page.focus("#lines");
    const keys = ["Home", ...Array(20).fill("ArrowDown"), "End", "PageUp", "PageUp", "ArrowUp"];
    for (const key of keys) {
      await reader.press(key);
      assert.ok(await seesCursor(reader), `${await reader.cursor()} at ${width} px`);
    }
    assert.equal(await reader.cursor(), "step 128");
  }
});

testPage("the tree is there after a search and a resize on another tab", long, async (reader) => {
  await reader.page.focus("#lines");
  await reader.press("End");
  await reader.openTab("flame graph");
  await reader.search("step 14");
  await reader.resize(800);
  await reader.openTab("tree");
  assert.match(await reader.outline(), /^all step 14 step 140 .* step 149$/);
});

testPage("paper gets every unfolded row", long, async (reader) => {
  const drawn = async () => (await reader.texts("#lines bdi")).length;
  await reader.page.evaluate(() =>
    addEventListener("beforeprint", () => {
      document.title = String(document.querySelectorAll("#lines bdi").length);
    }),
  );
  assert.ok((await drawn()) < 151);
  await reader.page.pdf();
  assert.equal(await reader.page.title(), "151");
  await reader.nextFrame();
  assert.ok((await drawn()) < 151);
});

testPage(
  "of 10,000 rows only those in sight are drawn",
  ["report", profile(LARGE)],
  async (reader) => {
    await reader.click("#unfold");
    assert.ok((await reader.texts("#lines bdi")).length < 200);
    await reader.page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    await reader.page.waitForSelector("#line-10100");
    await reader.search("f42.17");
    assert.equal(await reader.outline(), "all pass 42 f42.17");
  },
);

/** @type {Tree} */
const DEEP = ["a_longer_name", 1, ["one_below_it", 1, PROVER]];

testPage("in a narrow window the figures give way", ["report", profile(DEEP)], async (reader) => {
  assert.equal(await reader.text("#headings button"), "Name Wall % Self Calls");
  await reader.click("#headings button", "Calls");
  await reader.resize(400);
  assert.equal(await reader.text("#headings button"), "Name Wall Calls");
  const isCut = (/** @type {Element[]} */ all) => all.some((it) => it.scrollWidth > it.clientWidth);
  assert.equal(await reader.page.$$eval("html, #lines .name", isCut), false);
});

const mixed = profile(["run", 0, ["load", 400], ["pool", 100]], {
  run: { cpu_ns: 200 * MS },
  load: {
    file: "src/load.rs",
    line: 12,
    calls: 100,
    enters: 100,
    cpu_ns: 200 * MS,
    self_blocked_ns: 150 * MS,
    self_queued_ns: 50 * MS,
    self_allocs: 300,
    self_alloc_bytes: 2048,
    durations: distribution([2, 99], [202, 1]),
    functions: [
      { name: "inflate", samples: 75, file: "src/zip.rs", line: 7 },
      { name: "crc", samples: 25 },
    ],
  },
  pool: { cpu_ns: 0, self_blocked_ns: 100 * MS, cores: 4 },
});

/** The parts of a row's bar, each with its percentage of the longest bar.
 * @param {Reader} reader @param {number} row */
const bar = (reader, row) =>
  reader.page.$$eval(`[data-row="${row}"] .bar span`, (parts) =>
    parts
      .map((it) => `${it.className} ${Math.round(Number.parseFloat(it.style.width))}`)
      .join(", "),
  );

testPage("a bar splits a row's time", ["report", mixed], async (reader) => {
  assert.equal(await bar(reader, 0), "children 100");
  assert.equal(await bar(reader, 1), "computing 40, blocked 30, queued 10");
  assert.equal(await bar(reader, 2), "pool 20");
  assert.equal(await reader.text("#bar-legend span:has(.queued)"), "queued for a core");
});

testPage("a selected row shows its detail", ["report", mixed], async (reader) => {
  assert.equal(await reader.text("#detail"), "");
  await reader.click("#lines bdi", "load");
  assert.equal(await reader.text("#detail .source"), "src/load.rs:12");
  assert.deepEqual(await reader.texts("#detail .fact"), [
    "self 400.0 ms: 50% computing, 38% blocked, 13% queued for a core",
    "300 allocations of 2.000 KiB in all, 3 a call",
  ]);
  assert.equal(await reader.text("#detail li > *"), "75.0% inflate src/zip.rs:7 25.0% crc ");
  const bins = await reader.page.$$eval(".histogram span:not(.empty)", (all) =>
    all.map((it) => it.title),
  );
  assert.deepEqual(bins, ["99 from 2.000 ms to 2.310 ms", "1 from 174.9 ms to 202.0 ms"]);
  await reader.click("#detail a", "run");
  assert.equal(await reader.cursor(), "run");
  await reader.press("Escape");
  assert.equal(await reader.text("#detail"), "");
});

const server = profile(["serve", 0, ["fast", 100], ["slow", 100]], {
  fast: route(2),
  slow: route(10),
});

testPage("a server's page is about latency", ["report", server], async (reader) => {
  assert.equal(await reader.text("[role=tab]"), "latency tree flame graph why list category");
  await reader.openTab("tree");
  assert.deepEqual(
    [await bar(reader, 1), await bar(reader, 2)],
    ["own 10, idle 10", "own 10, idle 90"],
  );
  await reader.resize(400);
  assert.equal(await reader.text("#headings button"), "Name Wall p50 p99");
  assert.equal(
    await reader.text('[data-row="2"] [role=gridcell]'),
    "slow 100.0 ms 10.00 ms 10.00 ms",
  );
  assert.deepEqual((await reader.texts("#totals [role=gridcell]")).slice(-3), ["200.0 ms", "", ""]);
  await reader.click("#lines bdi", "slow");
  assert.equal(await reader.text("#detail h3"), "Latency of 100 calls Duration of 200 entries");
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.frames(), ["serve 100", "fast 17", "slow 83"]);
});

const kept = profile(["request", 100, ["query", 100]], {
  request: {
    calls: 100,
    enters: 100,
    durations: distribution([1.5, 99], [51.5, 1]),
    slowest: [
      {
        duration_ns: 51.5 * MS,
        busy_ns: 51.5 * MS,
        fields: { user: "<b>7" },
        steps: [
          { name: "query", parent: null, calls: 1, busy_ns: 50.5 * MS, extent_ns: [0, 50.5 * MS] },
        ],
      },
    ],
  },
  query: { calls: 100, enters: 100, durations: distribution([0.5, 99], [50.5, 1]) },
});

testPage("a selected row shows its slowest calls", ["report", kept], async (reader) => {
  await reader.click("#lines bdi", "request");
  assert.match(await reader.text(".calls p"), /^51.50 ms against .*2.000 ms.* 49.50 ms .* query/);
  assert.deepEqual(await reader.texts(".calls code"), ["query", "user=<b>7"]);
  await reader.openTab("slowest");
  await reader.search("user=");
  assert.equal(await reader.text("#slowest td bdi, #matches"), "1 match request query");
  await reader.search("nobody");
  assert.equal(await reader.text("#slowest td bdi"), "");
});

const close = profile(["run", 1, ["fewer", 9], ["more", 9]], {
  fewer: { calls: 20_000_000, enters: 20_000_000 },
  more: { calls: 20_000_001, enters: 20_000_001 },
});

testPage("the tree sorts by exact values", ["report", close], async (reader) => {
  await reader.click("#headings button", "Calls");
  assert.equal(await reader.outline(), "run more fewer");
});

testPage("the selected row stays in view", long, async (reader) => {
  await reader.search("step 140");
  await reader.click("#lines bdi", "step 140");
  const changes = {
    "clearing the search": () => reader.press("Escape"),
    sorting: () => reader.click("#headings button", "Name"),
    "sorting in reverse": () => reader.click("#headings button", "Name"),
    "sorting back": () => reader.click("#headings button", "Name"),
    reloading: async () => {
      await reader.page.evaluate(() => scrollTo(0, 0));
      await reader.page.reload();
    },
  };
  for (const [name, change] of Object.entries(changes)) {
    await change();
    assert.deepEqual([await reader.cursor(), await seesCursor(reader)], ["step 140", true], name);
  }
});

testPage("a selected row that is folded away leaves its cursor above", report, async (reader) => {
  await reader.click("#lines bdi", "hash");
  await reader.toggle("commit");
  assert.equal(await reader.cursor(), "commit");
  await reader.press("ArrowDown");
  assert.equal(await reader.cursor(), "tiny");
});

testPage("selecting a row moves nothing", long, async (reader) => {
  for (const width of [1280, 400]) {
    await reader.resize(width);
    const line = await reader.page.evaluate(
      () => `#${document.elementFromPoint(60, innerHeight - 60)?.closest("[data-row]")?.id}`,
    );
    const look = async () => [await reader.box(line), await reader.box(`${line} > :last-child`)];
    const before = await look();
    await reader.click(`${line} bdi`);
    assert.deepEqual(await look(), before);
    assert.ok((await seesCursor(reader)) && (await reader.sees("#detail h2")), `at ${width} px`);
    await reader.press("Escape");
  }
});

testPage(
  "a search finds functions, and Enter goes to the first",
  ["report", mixed],
  async (reader) => {
    await reader.search("inflate");
    assert.equal(await reader.outline(), "run load");
    await reader.press("Enter");
    assert.equal(await reader.cursor(), "load");
    await reader.press("ArrowUp");
    assert.equal(await reader.cursor(), "run");
  },
);

testPage("with no row selected, the panel lists the largest", report, async (reader) => {
  assert.match(
    await reader.text("#overview li > *"),
    /^400.0 ms dft 300.0 ms merkle 200.0 ms open/,
  );
  await reader.click("#overview a", "speck");
  assert.deepEqual([await reader.cursor(), await reader.text("#overview")], ["speck", ""]);
});

const device = profile(["launch", 9], { launch: { gpu_ns: 5 * MS, self_allocs: 1e9 } });

testPage(
  "device time is the last to give way, and paper has all",
  ["report", device],
  async (reader) => {
    await reader.resize(240);
    assert.equal(await reader.text("#headings button"), "Name GPU");
    assert.equal(await reader.printed("#headings button"), "Name Wall % GPU Calls Allocs");
    assert.equal(await reader.text("#headings button"), "Name GPU");
  },
);
