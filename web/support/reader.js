// Runs each test of the page in every browser, as a reader who clicks, types and looks.
//
// With SCREENSHOTS set to a folder, each test leaves a picture in it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { BROWSERS, launch } from "./browser.js";
import { pageOf } from "./profiles.js";

/** @import { KeyInput, Page } from "puppeteer-core" */

const browsers = await Promise.all(BROWSERS.map((name) => launch(name)));
after(() => Promise.all(browsers.map((browser) => browser.close())));

/** A test of the page for these arguments of `timetree`. The page must log and fetch nothing.
 * @param {string} name @param {string[]} args @param {(reader: Reader) => Promise<void>} check */
export function testPage(name, args, check) {
  const address = pageOf(args);
  for (const [index, browser] of browsers.entries()) {
    test(`${name}, in ${BROWSERS[index]}`, async (context) => {
      const page = await browser.newPage();
      context.after(() => page.close());
      /** @type {string[]} */
      const events = [];
      // Firefox has a font of its own in a `data:` address.
      const isLocal = (/** @type {string} */ url) =>
        url.startsWith(address) || url.startsWith("data:font");
      page.on("request", (sent) => isLocal(sent.url()) || events.push(sent.url()));
      page.on("console", (message) => events.push(message.text()));
      page.on("pageerror", (error) => events.push(String(error)));
      await page.setViewport({ width: 1200, height: 700 });
      await page.goto(address);
      await check(new Reader(page));
      const pictures = process.env.SCREENSHOTS;
      if (pictures) await page.screenshot({ path: `${join(pictures, context.name)}.png` });
      assert.deepEqual(events, []);
    });
  }
}

export class Reader {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** The text of each match that is not hidden. @param {string} selector */
  texts(selector) {
    return this.page.$$eval(selector, (all) =>
      all.filter((each) => each.checkVisibility()).map((each) => each.textContent ?? ""),
    );
  }

  /** The same, joined by spaces. @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join(" ");
  }

  /** The names in the tree. */
  outline() {
    return this.text("#lines bdi");
  }

  cursor() {
    return this.text("#lines [aria-selected=true] bdi");
  }

  /** Each frame's name and percentage of the width. */
  frames() {
    return this.page.$$eval("#frames button", (all) =>
      all.map((it) => `${it.textContent} ${Math.round(Number.parseFloat(it.style.width))}`),
    );
  }

  /** The first match that is not hidden and whose text starts so.
   * @param {string} selector @param {string} start */
  async find(selector, start = "") {
    const matches = await this.page.evaluateHandle(
      (selector, start) =>
        [...document.querySelectorAll(selector)].filter(
          (each) => each.checkVisibility() && each.textContent?.startsWith(start),
        ),
      selector,
      start,
    );
    assert.ok(await matches.evaluate((all) => all.length), `no ${selector} with "${start}"`);
    return matches.evaluateHandle((all) => all[0]);
  }

  /** @param {string} selector @param {string} start */
  async click(selector, start = "") {
    await (await this.find(selector, start)).click();
  }

  /** Where it is in the window. @param {string} selector */
  box(selector) {
    return this.page.$eval(selector, (found) => {
      const { left, top, right, bottom } = found.getBoundingClientRect();
      return { left, top, right, bottom };
    });
  }

  /** Whether it is inside the window, and nothing covers it. @param {string} selector */
  sees(selector) {
    return this.page.$eval(selector, (found) => {
      const { left, top, bottom } = found.getBoundingClientRect();
      return [top + 1, bottom - 1].every((y) =>
        found.contains(document.elementFromPoint(left + 9, y)),
      );
    });
  }

  /** The text of each match that is not hidden while the page is printed. @param {string} selector */
  async printed(selector) {
    await this.page.evaluate((selector) => {
      const note = () => {
        const shown = [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
        document.title = shown.map((each) => each.textContent).join(" ");
      };
      addEventListener("beforeprint", note, { once: true });
    }, selector);
    await this.page.pdf();
    await this.nextFrame();
    return this.page.title();
  }

  /** @param {string} name */
  openTab(name) {
    return this.click("[role=tab]", name);
  }

  /** Clicks the arrow of a row in the tree. @param {string} name */
  async toggle(name) {
    await (await (await this.find("#lines .name", name)).$(".arrow"))?.click();
  }

  /** @param {string} keys Separated by spaces. */
  async press(keys) {
    for (const key of keys.split(" "))
      await this.page.keyboard.press(/** @type {KeyInput} */ (key));
  }

  /** @param {string} text */
  async search(text) {
    await this.press("/");
    await this.page.keyboard.type(text);
  }

  /** @param {number} width @param {number} height */
  async resize(width, height = 700) {
    await this.page.setViewport({ width, height });
    await this.page.waitForFunction((width) => innerWidth === width, {}, width);
    await this.nextFrame();
  }

  /** Waits until the page has been drawn again. */
  async nextFrame() {
    await this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  }

  /** Goes back or forward. @param {number} steps */
  async travel(steps) {
    await this.page.evaluate(async (steps) => {
      const arrival = new Promise((done) => addEventListener("popstate", done, { once: true }));
      history.go(steps);
      await arrival;
    }, steps);
  }

  /** Waits until the address ends so. @param {string} hash */
  async expectAddress(hash) {
    await this.page.waitForFunction((hash) => location.hash === hash, {}, hash);
  }
}
