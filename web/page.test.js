// Clicks through the page in headless Chromium.
//
// The pages come from the `timetree` on PATH, and the browser is the `chromium` there. With
// SCREENSHOTS set to a folder, each test leaves a picture in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** A name, its self time in milliseconds, and its children.
 * @typedef {[string, number, ...Tree[]]} Tree */

/** @type {Tree} */
const PROVER = [
  "prove",
  10,
  ["open", 200],
  ["commit", 30, ["dft", 400], ["merkle", 300, ["hash", 59]]],
  ["tiny", 0.5, ["speck", 0.5]],
];

const folder = mkdtempSync(join(tmpdir(), "timetree-page-"));
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

let files = 0;

/** Writes the profile of one thread that ran `tree`. `functions` are those of its first row.
 * @param {Tree} tree @param {object[]} functions */
function profile(tree, functions = []) {
  /** @type {object[]} */
  const rows = [];
  /** @param {Tree} tree @param {number | null} parent @returns {number} */
  const add = ([name, own, ...children], parent) => {
    const row = { name, parent, calls: 1, enters: 1, self_ns: own * 1e6 };
    const index = rows.push(row) - 1;
    const wall = children.reduce((sum, child) => sum + add(child, index), row.self_ns);
    Object.assign(row, { wall_ns: wall, user_ns: wall });
    return wall;
  };
  const [path, elapsed_ns] = [join(folder, `${files++}.json`), add(tree, null)];
  Object.assign(rows[0], { functions });
  writeFileSync(path, JSON.stringify({ format: "timetree", version: 1, elapsed_ns, rows }));
  return path;
}

/** A test of the page that `timetree` writes, which must log no error and fetch nothing.
 * @param {string} name @param {string[]} args @param {(page: Page) => Promise<void>} check */
function testPage(name, args, check) {
  test(name, async () => {
    const path = join(folder, `${files++}.html`);
    execFileSync("timetree", [...args, "--output", path]);
    const page = await browser.newPage({ viewport: { width: 1100, height: 700 } });
    /** @type {string[]} */
    const events = [];
    page.on("request", (request) => events.push(request.url()));
    page.on("console", (message) => events.push(message.text()));
    page.on("pageerror", (error) => events.push(error.message));
    await page.goto(pathToFileURL(path).href);
    await check(page);
    const pictures = process.env.SCREENSHOTS;
    if (pictures) await page.screenshot({ path: join(pictures, `${name}.png`) });
    assert.deepEqual(events, [pathToFileURL(path).href]);
    await page.close();
  });
}

/** @param {Page} page */
const names = (page) => page.locator("#grid .body bdi").allTextContents();
/** @param {Page} page */
const outline = async (page) => (await names(page)).join(" ");
/** @param {Page} page */
const cursor = (page) => page.locator("#grid [aria-selected=true] bdi").textContent();
/** Each frame's name and percentage of the width. @param {Page} page */
const frames = (page) =>
  page
    .locator("#frames button")
    .evaluateAll((all) =>
      all.map(
        (frame) => `${frame.textContent} ${Math.round(Number.parseFloat(frame.style.width))}`,
      ),
    );
/** @param {Page} page @param {string} keys */
async function press(page, keys) {
  for (const key of keys.split(" ")) await page.keyboard.press(key);
}

const report = ["report", profile(PROVER)];

testPage("the tree folds", report, async (page) => {
  assert.equal(await outline(page), "prove open commit dft merkle hash tiny");
  await page.locator("#grid").getByText("commit").click();
  assert.equal(await outline(page), "prove open commit tiny");
  await page.getByRole("button", { name: "Fold all", exact: true }).click();
  assert.equal(await outline(page), "prove");
  await page.getByRole("button", { name: "Unfold all" }).click();
  assert.equal(await outline(page), "prove open commit dft merkle hash tiny speck");
});

testPage("a heading sorts siblings both ways and then restores them", report, async (page) => {
  const clicks = [
    ["Name", "prove commit dft merkle hash open tiny"],
    ["Wall", "prove commit dft merkle hash open tiny"],
    ["Wall", "prove tiny open commit merkle hash dft"],
    ["Wall", "prove open commit dft merkle hash tiny"],
    ["Self", "prove open commit dft merkle hash tiny"],
    ["Self", "prove tiny commit merkle hash dft open"],
  ];
  for (const [name, expected] of clicks) {
    await page.getByRole("button", { name }).click();
    assert.equal(await outline(page), expected, name);
  }
});

testPage("a search keeps the matches and the rows above them", report, async (page) => {
  await page.getByRole("searchbox").fill("no such row");
  assert.equal(await outline(page), "");
  await page.getByRole("searchbox").fill(" K ");
  assert.equal(await outline(page), "prove commit merkle tiny speck");
  assert.equal(await page.locator("#matches").textContent(), "2 matches");
  await page.locator("#grid").getByText("merkle").click();
  assert.equal(await outline(page), "prove commit merkle hash tiny speck");
});

testPage("the flame graph zooms", report, async (page) => {
  await page.getByRole("tab", { name: "flame graph" }).click();
  const whole = ["prove 100", "open 20", "commit 79", "dft 40", "merkle 36", "hash 6"];
  assert.deepEqual(await frames(page), whole);
  await page.getByRole("button", { name: "merkle" }).click();
  assert.deepEqual(await frames(page), ["prove 100", "commit 100", "merkle 100", "hash 16"]);
  assert.match(await page.locator("#detail").innerText(), /^merkle\s*Wall 359.0 ms/);
  await page.getByRole("button", { name: "Zoom out" }).click();
  assert.deepEqual(await frames(page), whole);
});

const FUNCTIONS = [
  { name: "<i>hash", samples: 75 },
  { name: "sort", samples: 25 },
];

testPage(
  "sampled functions are leaves of the flame graph, and not of the tree",
  ["report", profile(["run", 80, ["load", 20]], FUNCTIONS)],
  async (page) => {
    assert.equal(await outline(page), "run load");
    await page.getByRole("tab", { name: "flame graph" }).click();
    assert.deepEqual(await frames(page), ["run 100", "load 20", "<i>hash 60", "sort 20"]);
    await page.getByRole("tab", { name: "why" }).click();
    assert.match(await page.getByRole("tabpanel").innerText(), /75% <i>hash/);
  },
);

testPage("everything works by keyboard", report, async (page) => {
  await press(page, "/ o Tab Tab Tab Tab ArrowDown ArrowDown ArrowRight");
  assert.deepEqual(
    [await cursor(page), await outline(page)],
    ["commit", "prove open commit dft merkle tiny"],
  );
  await press(page, "ArrowRight ArrowLeft ArrowLeft End");
  assert.deepEqual([await cursor(page), await outline(page)], ["tiny", "prove open commit tiny"]);
  await press(page, "Tab Enter");
  assert.equal(await outline(page), "prove commit open tiny");

  await press(page, "/ Backspace Shift+Tab ArrowRight Tab Tab Tab ArrowDown ArrowRight Enter");
  assert.deepEqual((await frames(page)).slice(0, 3), ["prove 100", "commit 100", "dft 51"]);
  await press(page, "Escape");
  assert.equal((await frames(page))[1], "open 20");
});

testPage("the other views have tabs", report, async (page) => {
  await page.getByRole("tab", { name: "list" }).click();
  assert.match(await page.getByRole("tabpanel").innerText(), /^List: 8 names.*400.0 ms/s);
  assert.ok(await page.getByRole("searchbox").isDisabled());
});

testPage("the theme follows the system until it is switched", report, async (page) => {
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await paper();
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await paper();
  assert.notEqual(dark, light);
  for (const expected of [light, dark]) {
    await page.getByRole("button", { name: "Light or dark" }).click();
    assert.equal(await paper(), expected);
  }
});

const MARKUP = ["</script><img src=x>", "<!--<script>", "&amp; <b>\"'`", "<!-- notes -->"];
/** @type {Tree} */
const MARKED = ["</title><img src=y>", 1, ...MARKUP.map((name) => /** @type {Tree} */ ([name, 9]))];

testPage("names stay text", ["report", profile(MARKED)], async (page) => {
  const all = [MARKED[0], ...MARKUP];
  assert.deepEqual(await names(page), all);
  assert.deepEqual(await page.locator("#frames button").allTextContents(), all);
  assert.deepEqual((await page.locator("#list bdi").allTextContents()).sort(), all.sort());
  assert.equal(await page.locator("img, b").count(), 0);
});

/** @param {number} sort @param {Tree} last @returns {string[]} */
const runs = (sort, last) =>
  [0, 1, 2].map((noise) => profile(["run", 5, ["sort", sort + noise], ["read", 99 + noise], last]));
const diff = ["diff", "--base", ...runs(100, ["old", 20]), "--new", ...runs(300, ["new", 30])];

testPage("a diff leads with its causes and marks its rows", diff, async (page) => {
  assert.match(await page.locator("header").innerText(), /^Diff: wall time from 226.0 ms to 436.0/);
  assert.equal(await page.locator("header bdi").first().textContent(), "sort ‹ run");
  assert.deepEqual(await page.locator("#grid .body .name").allTextContents(), [
    "run (slower)",
    "sort (slower)",
    "read",
    "old (removed)",
    "new (added)",
  ]);
  await page.getByRole("tab", { name: "flame graph" }).click();
  assert.deepEqual(await page.locator("#frames .hot").allTextContents(), ["run", "sort", "new"]);
});

/** @param {(index: number) => Tree} make */
const hundred = (make) => Array.from({ length: 100 }, (_, index) => make(index));
/** @type {Tree} */
const LARGE = ["all", 1, ...hundred((a) => [`pass ${a}`, 1, ...hundred((b) => [`f${a}.${b}`, 1])])];

testPage(
  "of 10,000 rows only those in sight are drawn",
  ["report", profile(LARGE)],
  async (page) => {
    await page.getByRole("button", { name: "Unfold all" }).click();
    assert.ok((await page.locator("*").count()) < 10_000);
    await page.locator("#grid").press("End");
    assert.equal(await cursor(page), "f99.99");
    const line = await page.locator("#grid [aria-selected=true]").boundingBox();
    const totals = await page.locator("#grid .foot").boundingBox();
    assert.equal(Math.round((line?.y ?? 0) + (line?.height ?? 0)), Math.round(totals?.y ?? -1));
    await page.getByRole("searchbox").fill("f42.17");
    assert.equal(await outline(page), "all pass 42 f42.17");
  },
);
