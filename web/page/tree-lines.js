// Draws the lines of the tree. Only those in sight are in the document, except on paper.

import { drawBar } from "./bars.js";
import { grid, pathTo, rows } from "./data.js";
import { selectedRow } from "./detail.js";
import { byId, element } from "./dom.js";
import { folding, unfoldedLines } from "./folding.js";
import { aroundPrinting, isPrinting, PAPER_WIDTH } from "./printing.js";
import { Sorter } from "./sorting.js";
import { layOutTree, widthOfAll } from "./tree-layout.js";

/** In pixels, as is `--line` in the style. */
export const LINE_HEIGHT = 24;
/** Lines are drawn in batches of this many, with one batch beyond each edge of the window. */
const BATCH = 20;

export const treeBody = byId("lines");
/** What is listed, from the top: each line's row and depth.
 * @type {{ index: number, depth: number }[]} */
export let treeLines = [];

const treeHeadings = ["Name", ...grid.columns].map((title, column) =>
  element("div", { role: "columnheader", className: column === 0 ? "name" : "" }, title),
);
const treeSorter = new Sorter("tree", treeHeadings, grid.sortedBy);
byId("headings").append(treeHeadings[0], element("div", {}), ...treeHeadings.slice(1));

/** @type {number[]} */
let shownColumns = [];
let drawnRange = "";

/** Lists and draws the lines anew, after a change to the folding, search, order or width. */
export function listTree() {
  const compare = treeSorter.apply(rows.length, (row, column) => {
    const { name, keys } = rows[row];
    return column === 0 ? name.replace(/^~/, "") : keys[column - 1];
  });
  treeLines = unfoldedLines(compare);
  byId("grid").ariaRowCount = String(1 + treeLines.length + grid.totals.length);
  treeBody.style.setProperty("--count", String(treeLines.length));
  layOutColumns();
  byId("totals").replaceChildren(
    ...grid.totals.map((total) => drawCells(total, element("div", {}))),
  );
  drawnRange = "";
  drawLinesInSight();
}

function layOutColumns() {
  const deepest = treeLines.reduce((most, { depth }) => Math.max(most, depth), 0);
  const character = byId("character").getBoundingClientRect().width;
  // On paper every column is shown, in smaller type if need be.
  const onPaper = Math.max(PAPER_WIDTH, widthOfAll);
  byId("grid").style.setProperty("--on-paper", String(PAPER_WIDTH / onPaper));
  const width = isPrinting ? onPaper : treeBody.clientWidth / character;
  const { shown, template, indent } = layOutTree(width, deepest, treeSorter.column() - 1);
  shownColumns = shown;
  treeHeadings.slice(1).forEach((heading, column) => {
    heading.hidden = !shown.includes(column);
  });
  byId("grid").style.setProperty("--columns", template);
  byId("grid").style.setProperty("--step", `${indent}ch`);
}

/** The line of the selected row, or else of the nearest row above it that is listed, or -1. */
export function cursorLine() {
  const path = new Set(pathTo(selectedRow()));
  return treeLines.findLastIndex(({ index }) => path.has(index));
}

export function drawLinesInSight() {
  const batch = Math.floor(-treeBody.getBoundingClientRect().top / LINE_HEIGHT / BATCH);
  const first = isPrinting ? 0 : Math.max(0, (batch - 1) * BATCH);
  const count = isPrinting ? treeLines.length : Math.ceil(innerHeight / LINE_HEIGHT) + 3 * BATCH;
  const cursor = cursorLine();
  if (drawnRange === `${first} ${count} ${cursor}`) return;
  drawnRange = `${first} ${count} ${cursor}`;

  // The cursor's line is always there, to be scrolled to and read out.
  const isDrawn = (/** @type {number} */ line) =>
    line === cursor || (first <= line && line < first + count);
  treeBody.replaceChildren();
  for (const line of [...treeLines.keys()].filter(isDrawn)) {
    treeBody.appendChild(drawLine(line)).ariaSelected = String(line === cursor);
  }
  treeBody.setAttribute("aria-activedescendant", cursor < 0 ? "" : `line-${cursor}`);
}

/** @param {number} line */
function drawLine(line) {
  const { index, depth } = treeLines[line];
  const { isMatch, isUnfolded } = folding();
  const drawn = drawCells(rows[index], drawBar(rows[index]));
  drawn.id = `line-${line}`;
  drawn.dataset.row = String(index);
  drawn.ariaLevel = String(depth + 1);
  drawn.ariaRowIndex = String(line + 2);
  if (rows[index].children.length > 0) drawn.ariaExpanded = String(isUnfolded[index]);
  drawn.classList.toggle("match", isMatch[index]);
  drawn.style.top = `${line * LINE_HEIGHT}px`;
  drawn.style.setProperty("--depth", String(depth));
  return drawn;
}

/** @param {Line} line @param {HTMLElement} bar */
function drawCells({ name, marks = "", tone, cells }, bar) {
  const label = element(
    "div",
    { role: "gridcell", className: "name", title: name + marks },
    element("span", { className: "arrow" }),
    element("bdi", {}, name),
    element("i", {}, marks),
  );
  const figures = shownColumns.map((column) => element("div", { role: "gridcell" }, cells[column]));
  return element("div", { role: "row", className: tone ?? "" }, label, bar, ...figures);
}

aroundPrinting(() => byId("tree").hidden || listTree());
addEventListener("scroll", () => byId("tree").hidden || drawLinesInSight());
