// How the width of the tree is shared between names, bars and figures. Widths are in characters.

import { columnsThatFit } from "./columns.js";
import { grid, rows } from "./data.js";

/** Columns are given up until names have this much room, or all that they need. */
const NAME_ROOM = 54;
/** In a narrow window names settle for this share of it, so that some figures remain. */
const NAME_SHARE = 0.45;
/** The bars take at least this share. */
const BAR_SHARE = 0.14;
/** The indent of one level. */
const INDENT = 2;

const treeColumns = grid.columns.map((title, column) => {
  const lengths = [...rows, ...grid.totals].map(({ cells }) => cells[column].length);
  // A title leaves room for the mark of sorting.
  const longest = lengths.reduce((a, b) => Math.max(a, b), title.length + 1);
  return { width: longest + 2, spare: grid.spare[column] };
});

/** With its indent and its arrow. It is of all rows, so that folding moves no column. */
const longestName = (() => {
  /** @type {number[]} */
  const indents = [];
  return rows.reduce((longest, { name, marks = "", parent }, row) => {
    indents[row] = parent === null ? 4 : indents[parent] + INDENT;
    return Math.max(longest, indents[row] + name.length + marks.length);
  }, "Name".length + 4);
})();

/** A width that is enough for every column. */
export const widthOfAll = Math.ceil(
  treeColumns.reduce((sum, { width }) => sum + width, Math.min(longestName, NAME_ROOM) + 1) /
    (1 - BAR_SHARE),
);

/** The columns to show, the grid template for a name, a bar and those, and the indent of a level.
 * @param {number} width
 * @param {number} deepest The depth of the deepest line.
 * @param {number} sorted The column that the rows are sorted by. */
export function layOutTree(width, deepest, sorted) {
  const leastBar = BAR_SHARE * width;
  const leastName = Math.min(longestName, NAME_ROOM, NAME_SHARE * width);
  const shown = columnsThatFit(treeColumns, width - leastBar - leastName, sorted);
  const figures = shown.map((column) => treeColumns[column].width);
  const name = Math.min(
    longestName,
    figures.reduce((left, each) => left - each, width - leastBar),
  );
  return {
    shown,
    template: [`${name}ch`, "minmax(0, 1fr)", ...figures.map((each) => `${each}ch`)].join(" "),
    // A deep tree is indented more tightly, so that its names keep half of their room.
    indent: Math.min(INDENT, name / 2 / Math.max(1, deepest)),
  };
}
