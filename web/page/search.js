// The search box, and which lines of a tree or table a search leaves.

import { amend, choose, chosen, watch } from "./address.js";
import { counted } from "./amounts.js";
import { keywordsOf, rows } from "./data.js";
import { byId } from "./dom.js";

export const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** What is being searched for, which is empty if nothing is. */
export function query() {
  return chosen("q").trim().toLowerCase();
}

/** Whether there is a search, and any of these texts has what it asks for. @param {string[]} texts */
export function isFoundIn(texts) {
  const wanted = query();
  return wanted !== "" && texts.some((text) => text.toLowerCase().includes(wanted));
}

/** For each line, whether it matches, whether one under it does, and whether it is kept. A search
 * keeps its matches, with the lines above and under them.
 * @param {{ texts: string[], parent: number | null }[]} lines A parent comes before its children. */
export function searchIn(lines) {
  const wanted = query();
  const isMatch = lines.map(({ texts }) => isFoundIn(texts));
  const isAbove = lines.map(() => false);
  for (let line = lines.length - 1; line >= 0; line--) {
    const { parent } = lines[line];
    if (parent !== null) isAbove[parent] ||= isMatch[line] || isAbove[line];
  }
  const isWithin = [...isMatch];
  lines.forEach(({ parent }, line) => {
    isWithin[line] ||= parent !== null && isWithin[parent];
  });
  const isKept = isWithin.map((within, line) => wanted === "" || within || isAbove[line]);
  return { isMatch, isAbove, isKept };
}

/** The same for the rows of the profile. */
export function searchRows() {
  return searchIn(
    rows.map(({ name, parent }, row) => ({ texts: [name, ...keywordsOf(row)], parent })),
  );
}

/** Says how many matches the view in sight has. @param {boolean[]} isMatch */
export function showMatches(isMatch) {
  const count = isMatch.filter(Boolean).length;
  byId("matches").textContent = query() && counted(count, "match", "matches");
}

searchBox.addEventListener("input", () => {
  // A search is one step in the history, however many letters it has.
  const isUnderWay = chosen("q") !== "" && searchBox.value !== "";
  (isUnderWay ? amend : choose)({ q: searchBox.value });
});
watch(() => {
  if (searchBox.value !== chosen("q")) searchBox.value = chosen("q");
});
