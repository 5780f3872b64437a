// Fits a table into the window, with a button that brings back the columns that gave way.

import { counted } from "./amounts.js";
import { columnsThatFit } from "./columns.js";
import { element } from "./dom.js";
import { isPrinting, PAPER_WIDTH } from "./printing.js";

/** In pixels, the width on the screen of a table that just fits across a sheet of paper. */
const PAPER_ON_SCREEN = 7.8 * PAPER_WIDTH;

/** Returns what fits the table, given the column that it is sorted by.
 * @param {HTMLTableElement} table Its first column has the names. */
export function prepareColumns(table) {
  const box = /** @type {HTMLElement} */ (table.parentElement);
  const showAll = element("button", { type: "button", hidden: true });
  let wantsAll = false;

  /** @param {(column: number) => boolean} isHidden */
  const hide = (isHidden) => {
    for (const { cells } of table.rows) {
      for (const [column, cell] of [...cells].entries()) {
        if (cell.hidden !== isHidden(column)) cell.hidden = isHidden(column);
      }
    }
  };
  /** @param {number} sorted */
  const fit = (sorted) => {
    hide(() => false);
    const [names, ...figures] = [...table.rows[0].cells].map((heading) => ({
      width: heading.getBoundingClientRect().width,
      spare: Number(heading.dataset.spare),
    }));
    table.style.setProperty("--on-paper", String(Math.min(1, PAPER_ON_SCREEN / table.offsetWidth)));
    const room = wantsAll || isPrinting ? Number.POSITIVE_INFINITY : box.clientWidth - names.width;
    const shown = columnsThatFit(figures, room, sorted - 1);
    hide((column) => column > 0 && !shown.includes(column - 1));
    showAll.hidden = shown.length === figures.length;
    showAll.textContent = `Show ${counted(figures.length - shown.length, "more column", "more columns")}`;
    box.classList.toggle("too-wide", table.offsetWidth > box.clientWidth);
  };
  showAll.addEventListener("click", () => {
    wantsAll = true;
    fit(-1);
  });
  box.before(showAll);
  return fit;
}
