// The page as a whole: its address, findings, themes, escaping, and a diff.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BROWSERS, launch } from "./support/browser.js";
import { diffOfRuns, MS, PROVER, pageOf, profile, several } from "./support/profiles.js";
import { testPage } from "./support/reader.js";

/** @import { Tree } from "./support/profiles.js" */

const report = ["report", profile(PROVER)];

testPage("the view is in the address, and Back works", report, async (reader) => {
  const look = async () => [
    await reader.text("[role=tab][aria-selected=true]"),
    await reader.page.$eval("input", (box) => box.value),
    await reader.text("#frames button"),
  ];
  const whole = "prove open commit tiny dft merkle hash";
  const last = ["flame graph", "h&sh", "prove commit merkle hash"];
  await reader.openTab("flame graph");
  await reader.search("h&sh");
  await reader.click("#frames button", "merkle");
  await reader.expectAddress("#view=flame&q=h%26sh&zoom=4&row=4");
  await reader.page.reload();
  assert.deepEqual(await look(), last);

  for (const earlier of [
    ["flame graph", "h&sh", whole],
    ["flame graph", "", whole],
    ["tree", "", ""],
  ]) {
    await reader.travel(-1);
    assert.deepEqual(await look(), earlier);
  }
  await reader.travel(3);
  assert.deepEqual(await look(), last);
});

testPage("an address unfolds to its row, and a wrong one does no harm", report, async (reader) => {
  const open = async (/** @type {string} */ hash) => {
    await reader.page.evaluate((hash) => location.assign(hash), hash);
    await reader.page.reload();
  };
  await open("#row=7&sort.tree=-Wall");
  assert.equal(await reader.outline(), "prove commit dft merkle hash open tiny speck");
  assert.equal(await reader.cursor(), "speck");
  await open("#view=none&row=99&zoom=-1&size=%&sort.tree=Nothing");
  assert.equal(await reader.outline(), "prove open commit dft merkle hash tiny");
  await reader.openTab("flame graph");
  assert.equal((await reader.frames())[0], "prove 100");
});

const sleepers = several(5, (n) => [`wait ${n}`, 100 + n]);
const blocked = sleepers.map(([name, time]) => [name, { cpu_ns: 0, self_blocked_ns: time * MS }]);
const waits = profile(["run", 0, ...sleepers], Object.fromEntries(blocked));

testPage("each finding is a link to its row", ["report", waits], async (reader) => {
  assert.equal(await reader.text("header a > code:first-child"), "wait 4 wait 3 wait 2");
  await reader.click("#fold");
  await reader.openTab("list");
  await reader.search("nothing");
  await reader.click("summary", "2 more");
  await reader.click("header a", "wait 0");
  assert.deepEqual([await reader.cursor(), await reader.text("#detail h2")], ["wait 0", "wait 0"]);
  await reader.press("ArrowDown");
  assert.equal(await reader.cursor(), "wait 1");
});

testPage("a phone shows one finding, and paper shows all", ["report", waits], async (reader) => {
  const findings = "header a > code:first-child";
  await reader.resize(400);
  await reader.page.reload();
  assert.equal(await reader.text(findings), "wait 4");
  assert.ok(await reader.sees("#line-1"));
  assert.equal(await reader.printed(findings), "wait 4 wait 3 wait 2 wait 1 wait 0");
  assert.equal(await reader.text(findings), "wait 4");
});

const dated = profile(PROVER, {}, { started_at: "2026-03-15T12:00:00Z" });

testPage("the date is shown as people write it", ["report", dated], async (reader) => {
  assert.match(await reader.text("header time"), /^March 1[56], 2026/);
});

const MARKUP = ["</script><img src=x>", "<!--<script>", "&amp; <b>\"'`", "<!-- notes -->"];
/** @type {Tree} */
const MARKED = ["</title><img src=y>", 1, ...several(4, (n) => [MARKUP[n], 9])];
const TAG = "<img src=z>";
const marked = profile(MARKED, {
  [MARKUP[0]]: { file: TAG, counts: { [TAG]: 1 }, functions: [{ name: TAG, samples: 9 }] },
});

testPage("names stay text", ["report", marked], async (reader) => {
  const all = [MARKED[0], ...MARKUP];
  assert.deepEqual(await reader.texts("#lines bdi"), all);
  await reader.click("#lines bdi", MARKUP[0]);
  assert.deepEqual(await reader.texts("#detail .source, #detail li bdi"), [TAG, TAG]);
  await reader.openTab("flame graph");
  assert.deepEqual(await reader.texts("#frames button"), [...all, TAG]);
  await (await reader.find("#frames button", TAG)).hover();
  await reader.openTab("list");
  assert.deepEqual((await reader.texts("#list bdi")).sort(), all.sort());
  assert.deepEqual(await reader.page.$$("img, b"), []);
});

testPage("a diff leads with its causes, and explains its marks", diffOfRuns(), async (reader) => {
  assert.match(await reader.text("header h2"), /^Diff: wall time from 226.0 ms to 436.0/);
  assert.equal((await reader.texts("header bdi"))[0], "sort ‹ run");
  assert.equal(
    await reader.text("#lines .name"),
    "run (slower) sort (slower) read old (removed) new (added)",
  );
  assert.equal(await reader.text("#bar-legend span"), "unchanged, or within noise grew shrank");
  await reader.openTab("flame graph");
  assert.equal(await reader.text("#frames .grew"), "run sort new");
  assert.equal(await reader.text("#flame-legend span"), "unchanged, or within noise grew shrank");
  await (await reader.find("#frames button", "run")).hover();
  assert.match(
    await reader.text("#tooltip > *"),
    /self time on the larger side, with the rows below: 456/,
  );
  const mark = (/** @type {Element} */ frame) => getComputedStyle(frame, "::before").content;
  assert.equal(await reader.page.$eval("#frames .shrank", mark), '"▼ "');
  await reader.page.select("#size", "change");
  assert.deepEqual(await reader.frames(), ["run 100", "sort 80", "old 8", "new 12"]);
});

const once = [
  "diff",
  profile(["run", 0, ["up", 9], ["down", 9]]),
  profile(["run", 0, ["up", 12], ["down", 6]]),
];

testPage("a diff's tree and flame graph agree in colour", once, async (reader) => {
  const colours = (/** @type {string} */ selector) =>
    reader.page.$$eval(selector, (all) => all.map((it) => getComputedStyle(it).backgroundColor));
  const inTree = await colours("#lines .bar > :last-child");
  assert.equal(new Set(inTree).size, 3);
  await reader.openTab("flame graph");
  assert.deepEqual(await colours("#frames button"), inTree);
});

for (const name of BROWSERS) {
  test(`the theme follows the system until it is switched, in ${name}`, async (context) => {
    const browser = await launch(name, "dark");
    context.after(() => browser.close());
    const page = await browser.newPage();
    await page.goto(pageOf(report));
    for (const expected of ["rgb(21, 24, 29)", "rgb(255, 255, 255)", "rgb(21, 24, 29)"]) {
      assert.equal(
        await page.$eval("body", (it) => getComputedStyle(it).backgroundColor),
        expected,
      );
      await page.click("#theme");
    }
  });
}

const overlapping = profile(
  ["phase", 0, ['a "long" <b>one', 600], ["short", 400]],
  {
    phase: { critical_ns: 0, gain_ns: 500 * MS },
    'a "long" <b>one': { critical_ns: 700 * MS, gain_ns: 350 * MS },
    short: { critical_ns: 0, gain_ns: 0 },
  },
  { outside: [{ thread: "indexer", cpu_ns: 0, critical_ns: 300 * MS, gain_ns: 150 * MS }] },
);

testPage(
  "the critical path is one bar, whose parts lead to their rows",
  ["report", overlapping],
  async (reader) => {
    assert.equal(await reader.text("#path a"), '70% a "long" <b>one 30% thread indexer');
    const [row, thread] = await reader.page.$$eval("#path a", (parts) =>
      parts.map((part) => part.getBoundingClientRect().width),
    );
    assert.ok(Math.abs(row / thread - 7 / 3) < 0.05, `${row} ${thread}`);
    await reader.click("#path a", "70%");
    await reader.expectAddress("#view=tree&row=1");
    assert.match(await reader.text("#detail"), /twice as fast, it would save 350.0 ms \(35.0%\)/);
  },
);

testPage("where no work overlaps, there is no such bar", report, async (reader) => {
  assert.equal(await reader.text("#path"), "");
});
