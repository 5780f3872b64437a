// The profile that the page holds, and walks of its tree.

import { byId } from "./dom.js";

/** @type {Grid} */
export const grid = JSON.parse(byId("data").textContent ?? "");
export const { rows } = grid;

/** The row with the index that `text` gives, if there is one. @param {string} text */
export function rowNumbered(text) {
  return /^\d+$/.test(text) && Number(text) < rows.length ? Number(text) : null;
}

/** The rows from the top level down to this one. @param {number | null} last */
export function pathTo(last) {
  const path = [];
  for (let row = last; row !== null; row = rows[row].parent) path.push(row);
  return path.reverse();
}

/** What a search looks at in a row besides its name: its fields and its sampled functions.
 * @param {number | null} row */
export function keywordsOf(row) {
  if (row === null) return [];
  const { fields = [], functions = [] } = rows[row];
  return [...fields, ...functions.map(({ name }) => name)];
}

/** For each row, the part of its amount that is not its children's. @param {Measure} measure */
export function ownAmounts({ amounts }) {
  return rows.map(({ children }, row) =>
    Math.max(
      0,
      children.reduce((left, child) => left - amounts[child], amounts[row]),
    ),
  );
}
