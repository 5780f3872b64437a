// What the mouse and the keys do in the tree.

import { amend, chosen } from "./address.js";
import { drawLegend, visibleBarParts } from "./bars.js";
import { grid, rows } from "./data.js";
import { keepPanelOff, selectedRow } from "./detail.js";
import { byId, onKeys } from "./dom.js";
import { folding, unfoldTo } from "./folding.js";
import { query, showMatches } from "./search.js";
import { whenShown } from "./tabs.js";
import {
  cursorLine,
  drawLinesInSight,
  LINE_HEIGHT,
  listTree,
  treeBody,
  treeLines,
} from "./tree-lines.js";

/** The choices that the tree was last drawn for. */
let drawnFor = { row: "", search: "", order: "" };

/** Scrolls as far as it takes to see the cursor. @param {ScrollLogicalPosition} block */
function scrollToCursor(block) {
  treeBody.querySelector("[aria-selected=true]")?.scrollIntoView({ block });
  drawLinesInSight();
}

/** Unfolds and scrolls as far as it takes to see the selected row.
 * @param {ScrollLogicalPosition} block */
function revealSelection(block) {
  const row = selectedRow();
  if (row !== null) unfoldTo(row);
  keepPanelOff(null);
  listTree();
  scrollToCursor(block);
}

/** Selects a row that the reader has clicked, and leaves it under the pointer.
 * @param {number} row @param {HTMLElement} line */
function selectInPlace(row, line) {
  keepPanelOff(line);
  drawnFor.row = String(row);
  amend({ row });
}

/** @param {number} line */
function moveCursor(line) {
  const target = treeLines[Math.max(0, Math.min(line, treeLines.length - 1))];
  if (target) amend({ row: target.index });
  revealSelection("nearest");
}

/** @param {number} row */
function toggleRow(row) {
  const { isUnfolded } = folding();
  isUnfolded[row] = !isUnfolded[row];
  listTree();
}

/** Makes the action of a key that needs a cursor. With none, the key puts it on the first line.
 * @param {(row: number, isOpen: boolean) => void} act */
function atCursor(act) {
  return () => {
    const row = treeLines[cursorLine()]?.index;
    if (row === undefined) moveCursor(0);
    else act(row, rows[row].children.length > 0 && folding().isUnfolded[row]);
  };
}

const linesPerPage = () => Math.floor(innerHeight / LINE_HEIGHT / 2);

onKeys(treeBody, {
  ArrowUp: () => moveCursor(cursorLine() - 1),
  ArrowDown: () => moveCursor(cursorLine() + 1),
  ArrowLeft: atCursor((row, isOpen) =>
    isOpen ? toggleRow(row) : amend({ row: rows[row].parent ?? row }),
  ),
  ArrowRight: atCursor((row, isOpen) => (isOpen ? moveCursor(cursorLine() + 1) : toggleRow(row))),
  PageUp: () => moveCursor(cursorLine() - linesPerPage()),
  PageDown: () => moveCursor(cursorLine() + linesPerPage()),
  Home: () => moveCursor(0),
  End: () => moveCursor(treeLines.length - 1),
  Enter: atCursor(toggleRow),
  " ": atCursor(toggleRow),
});
treeBody.addEventListener("click", ({ target }) => {
  const line = target instanceof Element && target.closest("[data-row]");
  // A drag over a name selects its text, which drawing the line again would undo.
  if (!(line instanceof HTMLElement) || getSelection()?.type === "Range") return;
  const row = Number(line.dataset.row);
  if (line.ariaExpanded && target === line.querySelector(".arrow")) toggleRow(row);
  else selectInPlace(row, line);
});
for (const id of ["fold", "unfold"]) {
  byId(id).addEventListener("click", () => {
    folding().isUnfolded.fill(id === "unfold");
    listTree();
    scrollToCursor("nearest");
  });
}
byId("tree").addEventListener("reveal", () => {
  revealSelection("center");
  treeBody.focus({ preventScroll: true });
});
byId("tree").addEventListener("firstmatch", () => {
  const first = treeLines.findIndex(({ index }) => folding().isMatch[index]);
  if (first < 0) return;
  moveCursor(first);
  treeBody.focus({ preventScroll: true });
});
byId("bar-legend").append(`Bars are ${grid.barLength}:`, ...drawLegend(visibleBarParts()));

whenShown(byId("tree"), () => {
  const before = drawnFor;
  drawnFor = { row: chosen("row"), search: query(), order: chosen("sort.tree") };
  // While a search is being typed, the window stays with the search box.
  const hasMoved = drawnFor.order !== before.order || (before.search !== "" && query() === "");
  if (drawnFor.row !== before.row) {
    revealSelection("nearest");
  } else {
    listTree();
    if (hasMoved) scrollToCursor("nearest");
  }
  showMatches(folding().isMatch);
});
