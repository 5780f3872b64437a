// The bar in each line of the tree, and the legend that says what its parts are.

import { grid, rows } from "./data.js";
import { element } from "./dom.js";

const longestBar = rows.reduce((most, { bar }) => Math.max(most, lengthOf(bar)), 1);

/** @param {number[]} bar */
function lengthOf(bar) {
  return bar.reduce((sum, part) => sum + part, 0);
}

/** @param {number[]} bar @param {number} whole The length that would fill the bar's room. */
function drawParts(bar, whole) {
  const parts = grid.barParts.flatMap((part, index) => {
    if (!bar[index]) return [];
    const drawn = element("span", { className: part.class, title: part.label });
    drawn.style.width = `${(100 * bar[index]) / whole}%`;
    return drawn;
  });
  return element("div", { className: "bar", ariaHidden: "true" }, ...parts);
}

/** @param {Row} row */
export function drawBar({ bar }) {
  return drawParts(bar, longestBar);
}

/** The row's bar, with only the parts that are its self time. @param {Row} row */
function ownParts({ bar }) {
  return bar.map((length, part) => (grid.barParts[part].isOwn ? length : 0));
}

/** A bar that the row's self time fills. @param {Row} row */
export function drawOwnBar(row) {
  const own = ownParts(row);
  return drawParts(own, lengthOf(own));
}

/** What says most about the row: what it did with its self time, or in a diff how it changed.
 * @param {Row} row */
export function mainPart(row) {
  const own = ownParts(row);
  const longest = Math.max(...own);
  return longest > 0
    ? grid.barParts[own.indexOf(longest)]
    : grid.barParts.find(({ isOwn }) => !isOwn);
}

/** @param {{ class: string, label: string }[]} parts */
export function drawLegend(parts) {
  return parts.map((part) =>
    element("span", {}, element("i", { className: part.class }), part.label),
  );
}

/** The parts that are large enough to see in some row's bar. */
export function visibleBarParts() {
  return grid.barParts.filter((_, part) => rows.some(({ bar }) => bar[part] > longestBar / 1000));
}
