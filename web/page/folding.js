// Which rows of the tree are unfolded, and so which lines it has.

import { grid, pathTo, rows } from "./data.js";
import { query, searchIn, searchRows } from "./search.js";
import { depthFirst } from "./sorting.js";

const unfoldedWithoutSearch = rows.map(({ unfolded = false }) => unfolded);
let lastSearch = { query: "", ...searchIn([]) };

/** A search has a folding of its own, which starts open down to its matches. So the reader's
 * folding is still there when the search is cleared. */
export function folding() {
  if (lastSearch.query !== query() || lastSearch.isKept.length !== rows.length) {
    lastSearch = { query: query(), ...searchRows() };
  }
  const { isMatch, isAbove, isKept } = lastSearch;
  return { isMatch, isKept, isUnfolded: query() === "" ? unfoldedWithoutSearch : isAbove };
}

/** @param {number} row */
export function unfoldTo(row) {
  for (const above of pathTo(rows[row].parent)) folding().isUnfolded[above] = true;
}

/** @param {(a: number, b: number) => number} compare The order of siblings. */
export function unfoldedLines(compare) {
  const { isKept, isUnfolded } = folding();
  /** @param {number[]} siblings */
  const arrange = (siblings) => siblings.filter((row) => isKept[row]).sort(compare);
  const under = (/** @type {number} */ row) => (isUnfolded[row] ? arrange(rows[row].children) : []);
  return depthFirst(arrange(grid.roots), under);
}
