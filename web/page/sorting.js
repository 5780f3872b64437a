// Headings that sort, and the order of lines that results. The tree and the tables share them.

import { choose, chosen } from "./address.js";
import { element } from "./dom.js";

/** Null is for an empty cell. @typedef {number | string | null} SortKey */

const byText = new Intl.Collator("en", { numeric: true }).compare;

/** The headings of one table. Figures start with the largest and names with A. A second click
 * reverses that, and a third restores the report's own order. */
export class Sorter {
  /** @param {string} table Its name in the address.
   * @param {HTMLElement[]} headings The first is over the names.
   * @param {string | null} sortedBy The heading that the report's own order follows. */
  constructor(table, headings, sortedBy) {
    this.key = `sort.${table}`;
    this.headings = headings;
    this.titles = headings.map((heading) => heading.textContent ?? "");
    const sorted = this.titles.indexOf(sortedBy ?? "");
    this.own = sortedBy && sorted >= 0 ? this.clicks(sorted)[0] : "";
    headings.forEach((heading, column) => {
      if (this.titles[column] === "") return;
      heading.replaceChildren(element("button", { type: "button" }, this.titles[column]));
      heading.addEventListener("click", () => {
        const clicks = this.clicks(column);
        choose({ [this.key]: clicks[clicks.indexOf(this.order()) + 1] ?? null });
      });
    });
  }

  /** The orders that one click and two give. Each is a title, after a `-` if it descends.
   * @param {number} column */
  clicks(column) {
    const orders = [`-${this.titles[column]}`, this.titles[column]];
    return column === 0 ? orders.reverse() : orders;
  }

  order() {
    return chosen(this.key) || this.own;
  }

  /** The column that the lines are in order of, or -1. */
  column() {
    const order = this.order();
    return this.titles.findIndex((title, column) => title && this.clicks(column).includes(order));
  }

  /** Marks the heading, and returns what compares two lines. Empty cells come last either way.
   * @param {number} count How many lines there are.
   * @param {(line: number, column: number) => SortKey} keyOf
   * @returns {(a: number, b: number) => number} */
  apply(count, keyOf) {
    const column = this.column();
    const descends = this.order() !== this.titles[column];
    this.headings.forEach((heading, index) => {
      heading.ariaSort = index !== column ? null : descends ? "descending" : "ascending";
    });
    if (column < 0) return () => 0;
    const keys = Array.from({ length: count }, (_, line) => keyOf(line, column));
    return (a, b) => {
      const [first, second] = [keys[a], keys[b]];
      if (first === null || second === null)
        return Number(first === null) - Number(second === null);
      return descends ? compareKeys(second, first) : compareKeys(first, second);
    };
  }
}

/** @param {SortKey} a @param {SortKey} b */
function compareKeys(a, b) {
  return typeof a === "number" && typeof b === "number" ? a - b : byText(String(a), String(b));
}

/** Lists a tree from the top, each line before those under it.
 * @param {number[]} roots @param {(line: number) => number[]} childrenOf */
export function depthFirst(roots, childrenOf) {
  const listed = [];
  const pending = roots.map((index) => ({ index, depth: 0 })).reverse();
  for (let line = pending.pop(); line; line = pending.pop()) {
    listed.push(line);
    const depth = line.depth + 1;
    for (const index of childrenOf(line.index).toReversed()) pending.push({ index, depth });
  }
  return listed;
}
