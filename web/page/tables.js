// Sorts and searches one table, which `src/report/render/html.rs` has written.

import { chosen } from "./address.js";
import { counted } from "./amounts.js";
import { keywordsOf } from "./data.js";
import { element, numberIn } from "./dom.js";
import { isPrinting } from "./printing.js";
import { query, searchIn } from "./search.js";
import { depthFirst, Sorter } from "./sorting.js";
import { prepareColumns } from "./table-columns.js";

/** A browser is slow to lay out more, so a table stops here until the reader asks for the rest. */
const MOST_LINES = 500;

/** @param {HTMLTableRowElement} node */
function readLine(node) {
  const words = [...node.cells].filter((cell) => numberIn(cell, "value") === null);
  return {
    node,
    parent: numberIn(node, "parent"),
    texts: [...words.map((cell) => cell.textContent ?? ""), ...keywordsOf(numberIn(node, "row"))],
  };
}

/** @param {HTMLTableRowElement} node @param {number} column */
function sortKeyOf(node, column) {
  // A line that stands for several others has no place among them.
  if (node.classList.contains("more")) return null;
  const cell = node.cells[column];
  return numberIn(cell, "value") ?? (cell.textContent || null);
}

/** Returns what draws the table. That is told whether to keep the lines that do not match the
 * search, and says which lines do.
 * @param {HTMLTableElement} table @param {string} name Its name in the address. */
export function prepareTable(table, name) {
  const box = /** @type {HTMLElement} */ (table.parentElement);
  const body = table.tBodies[0];
  const sorter = new Sorter(name, [...table.rows[0].cells], table.dataset.sortedBy ?? null);
  const lines = [...body.rows].map(readLine);
  // They are put back as they are needed. Until then, measuring anything would lay them all out.
  body.replaceChildren();
  const children = Map.groupBy(lines.keys(), (line) => lines[line].parent);
  const showAll = element("button", { type: "button" });
  const fitColumns = prepareColumns(table);
  let most = MOST_LINES;
  let drawnFor = "";
  let keptAll = false;

  /** @param {boolean} keepsAll */
  const draw = (keepsAll) => {
    const { isMatch, isKept } = searchIn(lines);
    const wanted = JSON.stringify([query(), chosen(sorter.key), most, box.clientWidth, isPrinting]);
    if (wanted === drawnFor) return isMatch;
    drawnFor = wanted;
    keptAll = keepsAll;

    const compare = sorter.apply(lines.length, (line, column) =>
      sortKeyOf(lines[line].node, column),
    );
    /** @param {number | null} parent */
    const under = (parent) =>
      (children.get(parent) ?? []).filter((line) => keepsAll || isKept[line]).sort(compare);
    const listed = depthFirst(under(null), under);
    body.replaceChildren();
    for (const { index } of listed.slice(0, most)) {
      body.appendChild(lines[index].node).classList.toggle("match", isMatch[index]);
    }
    table.hidden = listed.length === 0 && query() !== "";
    showAll.hidden = listed.length <= most;
    showAll.textContent = `Show all ${counted(listed.length, "line", "lines")}`;
    fitColumns(sorter.column());
    return isMatch;
  };
  showAll.addEventListener("click", () => {
    most = Number.POSITIVE_INFINITY;
    draw(keptAll);
  });
  box.after(showAll);
  return draw;
}
