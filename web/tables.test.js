// The tables of the page's other views.

import assert from "node:assert/strict";
import { test } from "node:test";
import { printAmount } from "./page/amounts.js";
import {
  diffOfRuns,
  distribution,
  LARGE,
  MS,
  merged,
  PROVER,
  profile,
  route,
} from "./support/profiles.js";
import { testPage } from "./support/reader.js";

const report = ["report", profile(PROVER)];

test("an amount is printed as the report prints it", () => {
  const times = [999, 1000, 999_960_000, 1234e9].map((time) => printAmount(time, "nanoseconds"));
  assert.deepEqual(times, ["999 ns", "1.000 µs", "1.000 s", "1234 s"]);
  assert.deepEqual(
    [printAmount(1536, "bytes"), printAmount(1536, "count")],
    ["1.500 KiB", "1,536"],
  );
});

testPage("the list sorts and searches every name", report, async (reader) => {
  await reader.openTab("list");
  assert.equal(await reader.text("#list bdi"), "prove commit dft merkle open hash tiny speck");
  await reader.click("#list th", "Self");
  assert.equal(await reader.text("#list bdi"), "dft merkle open hash commit prove tiny speck");
  await reader.click("#list th", "Name");
  await reader.search("k");
  assert.equal(await reader.text("#list bdi, #matches"), "2 matches merkle speck");
});

testPage("a search of the why view leads to the tree", report, async (reader) => {
  await reader.openTab("why");
  await reader.search("hash");
  assert.equal(await reader.text("#why dt a"), "hash ‹ merkle ‹ commit ‹ prove");
  await reader.click("#why a");
  assert.equal(await reader.cursor(), "hash");
});

const ranks = ["report", merged(profile(PROVER), profile(PROVER)), "--threshold", "0"];

testPage("a table's tree sorts siblings, and its totals stay last", ranks, async (reader) => {
  await reader.openTab("ranks");
  await reader.click("#ranks th", "Name");
  const names = "prove commit dft merkle hash open tiny speck Rest Total";
  assert.equal(await reader.text("#ranks bdi"), names);
  await reader.search("merkle");
  assert.equal(await reader.text("#ranks tbody bdi"), "prove commit merkle hash");
});

const threads = ["a", "b"].map((name) => ({
  name,
  count: 1,
  busy_ns: 80 * MS,
  longest_ns: 80 * MS,
}));
const runs = [0, 1, 2].map(() => profile(["join", 100], { join: { threads } }));

testPage(
  "merged threads have the share of the mean one",
  ["report", merged(...runs)],
  async (reader) => {
    await reader.openTab("threads");
    assert.match(await reader.text("#threads td"), /6 threads, longest 80.00 ms +480.0 ms 80.0%/);
  },
);

testPage("a table's columns give way until they are asked for", report, async (reader) => {
  await reader.openTab("list");
  await reader.resize(320);
  assert.equal(await reader.text("#list th"), "Name Wall % Self");
  await reader.click("#list > button", "Show 1 more column");
  assert.equal(await reader.text("#list th"), "Name Wall % Self Calls");
});

testPage("a long table is cut, but not its search", ["report", profile(LARGE)], async (reader) => {
  await reader.openTab("list");
  assert.equal((await reader.texts("#list bdi")).length, 500);
  await reader.search("f9");
  await reader.click("#list > button", "Show all 1,100 lines");
  assert.equal((await reader.texts("#list bdi")).at(-1), "f99.99");
});

/** @param {number} calls */
const called = (calls) => ({ calls, enters: calls });
const counts = profile(["run", 1, ["five", 30], ["many", 20], ["forty", 10]], {
  five: { ...called(5), counts: { rows: 5 } },
  many: { ...called(1200), counts: { rows: 1200 } },
  forty: { ...called(40), counts: { rows: 40 } },
});

testPage(
  "the last column sorts by value, with empty cells last",
  ["report", counts],
  async (reader) => {
    await reader.openTab("list");
    assert.equal(await reader.text("#list [aria-sort=descending]"), "Wall");
    await reader.click("#list th:last-child");
    assert.equal(await reader.text("#list bdi"), "many forty five run");
    await reader.click("#list th:last-child");
    assert.equal(await reader.text("#list bdi"), "five forty many run");
    assert.equal(await reader.text("#list h2, #list [aria-sort]"), "List: 4 names Rate");
  },
);

/** A route that has kept two calls. @param {number} latency */
const keeping = (latency) => ({
  ...route(latency),
  file: "src/routes.rs",
  line: latency,
  cancelled: 1,
  slowest: ["ann", "bob"].map((user) => ({
    duration_ns: latency * MS,
    busy_ns: MS,
    idle_ns: (latency - 1) * MS,
    fields: { user },
    thread: "main",
  })),
});
const server = [
  "report",
  profile(["serve", 0, ["cart", 100], ["login", 100]], { cart: keeping(2), login: keeping(10) }),
];

testPage("a search of the slowest calls leaves only its matches", server, async (reader) => {
  await reader.openTab("slowest");
  const shown = () => reader.text("#slowest h2 code:first-child, #slowest p code:first-child");
  assert.equal(await shown(), "login user=ann user=bob cart user=ann user=bob");
  await reader.search("cart");
  assert.equal(await shown(), "cart user=ann user=bob");
  await reader.press("Escape");
  await reader.page.keyboard.type("bob");
  assert.equal(await shown(), "login user=bob cart user=bob");
  assert.equal(await reader.text("#slowest td bdi, #matches"), "2 matches login cart");
});

testPage("a name in any view leads to its row and source line", server, async (reader) => {
  for (const view of ["list", "latency", "slowest", "category"]) {
    await reader.openTab(view);
    await reader.click(`#${view} td a`, "login");
    assert.equal(await reader.cursor(), "login", view);
    assert.equal(await reader.text("#detail .source"), "src/routes.rs:10");
    await reader.press("Escape");
  }
});

testPage("a selected row takes no room from a view", server, async (reader) => {
  await reader.resize(1280);
  await reader.openTab("tree");
  await reader.click("#lines bdi", "login");
  await reader.openTab("latency");
  assert.deepEqual(await reader.page.$$("#latency th[hidden]"), []);
});

testPage("p99 is the last to give way, and paper has every column", server, async (reader) => {
  const all = await reader.text("#latency th");
  await reader.resize(400);
  assert.equal(await reader.text("#latency th"), "Name Calls Cancelled p99");
  assert.equal(await reader.printed("#latency th"), all);
});

const uneven = ["report", merged(profile(PROVER), profile(["prove", 900]))];

testPage("the slowest rank is the last to give way", uneven, async (reader) => {
  await reader.openTab("ranks");
  await reader.resize(400);
  assert.equal(await reader.text("#ranks th"), "Name Slowest");
});

testPage("a diff's change is the last to give way", diffOfRuns(), async (reader) => {
  await reader.resize(280);
  assert.equal(await reader.text("header th, #headings button"), "Name Change Name Change");
});

/** @param {string} tile @param {number} time */
const candidate = (tile, time) => ({
  fields: [
    ["timing.tune", "64x64"],
    ["tile", tile],
    ["layout", time < 5 ? "packed" : "strided"],
  ],
  durations: distribution([time, 1]),
});
const tuned = profile(["run", 0, ["mul{a}", 9], ["mul{b}", 3], ["mul{c}", 6]], {
  "mul{a}": candidate("128", 9),
  "mul{b}": candidate("16", 3),
  "mul{c}": candidate("4", 6),
});

testPage(
  "the best candidate looks like a winner, even on a phone",
  ["report", tuned],
  async (reader) => {
    await reader.openTab("tuning");
    await reader.resize(400);
    assert.match(await reader.text("#tuning .best td"), /^\* 16 packed .*3.000 ms/);
    assert.ok(await reader.sees("#tuning .best td"));
    const colour = await reader.page.$eval("#tuning .best i", (it) => getComputedStyle(it).color);
    assert.equal(colour, "rgb(23, 112, 47)");
  },
);

testPage("candidates are sorted and found by their fields", ["report", tuned], async (reader) => {
  const tiles = () => reader.text("#tuning td:nth-child(2)");
  await reader.openTab("tuning");
  await reader.click("#tuning th", "tile");
  assert.equal(await tiles(), "128 16 4");
  await reader.search("tile=4");
  assert.equal(await tiles(), "4");
  await reader.openTab("tree");
  assert.equal(await reader.outline(), "run mul{c}");
});

testPage("Enter goes to a table's first match", report, async (reader) => {
  await reader.openTab("list");
  await reader.search("k");
  await reader.press("Enter Enter");
  assert.equal(await reader.cursor(), "merkle");
});

testPage("a long table's headings stay in view", ["report", profile(LARGE)], async (reader) => {
  await reader.openTab("list");
  await reader.page.evaluate(() => scrollTo(0, 5000));
  assert.ok(await reader.sees("#list th"));
});
