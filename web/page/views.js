// The views other than the tree and the flame graph. They consist of tables, items, and groups of those.

import { drawOwnBar } from "./bars.js";
import { keywordsOf, rows } from "./data.js";
import { byId, numberIn } from "./dom.js";
import { aroundPrinting } from "./printing.js";
import { isFoundIn, query, showMatches } from "./search.js";
import { prepareTable } from "./tables.js";
import { whenShown } from "./tabs.js";

/** Draws a part of a view, and says of each of its lines whether it matches the search.
 * `keepsAll` is set if the search has found a group that the part is in.
 * @typedef {(keepsAll: boolean) => boolean[]} Draw */

/** @param {HTMLElement} item @returns {Draw} */
function prepareItem(item) {
  const row = numberIn(item, "row");
  const texts = [item.textContent ?? "", ...keywordsOf(row)];
  if (row !== null) item.querySelector("dt")?.append(drawOwnBar(rows[row]));
  return (keepsAll) => {
    const isMatch = isFoundIn(texts);
    item.hidden = query() !== "" && !isMatch && !keepsAll;
    item.classList.toggle("match", isMatch);
    return [isMatch];
  };
}

/** A group is kept whole if its own sentences match, as the fields of a slow call may. It is
 * hidden if nothing in it matches.
 * @param {HTMLElement} group @param {Draw} drawParts @returns {Draw} */
function prepareGroup(group, drawParts) {
  const sentences = [...group.querySelectorAll(":scope > :is(h2, p)")];
  const texts = sentences.map((sentence) => sentence.textContent ?? "");
  return (keepsAll) => {
    const isMatch = isFoundIn(texts);
    // Its tables can only be measured while it is shown.
    group.hidden = false;
    const matches = drawParts(keepsAll || isMatch);
    const hasMatch = matches.includes(true);
    group.hidden = query() !== "" && !isMatch && !hasMatch && !keepsAll;
    group.classList.toggle("match-within", isMatch);
    return hasMatch ? matches : [isMatch];
  };
}

/** @param {HTMLElement} parent @param {() => string} nextName Names a table in the address.
 * @returns {Draw} */
function prepareParts(parent, nextName) {
  const draws = [...parent.children].flatMap((child) => {
    const part = /** @type {HTMLElement} */ (child);
    if (part.matches(".group")) return prepareGroup(part, prepareParts(part, nextName));
    if (part.matches(".side-by-side")) return prepareParts(part, nextName);
    if (part.matches("dl")) return prepareItem(part);
    const table = part.querySelector("table");
    return table ? prepareTable(table, nextName()) : [];
  });
  return (keepsAll) => draws.flatMap((draw) => draw(keepsAll));
}

/** Keeps the parts of `panel` up to date. They are prepared when it is first shown.
 * @param {HTMLElement} panel @param {(draw: Draw) => void} show */
function manageParts(panel, show) {
  let tables = 0;
  /** @type {Draw | undefined} */
  let drawParts;
  const draw = () => {
    drawParts ??= prepareParts(panel, () => `${panel.id}${tables++ || ""}`);
    show(drawParts);
  };
  whenShown(panel, draw);
  aroundPrinting(() => panel.hidden || draw());
}

// The tables above the tabs keep their lines, so that the search box stays where it is.
manageParts(byId("summary"), (draw) => draw(true));

for (const view of document.querySelectorAll(".view")) {
  manageParts(/** @type {HTMLElement} */ (view), (draw) => showMatches(draw(false)));
  view.addEventListener("firstmatch", () => {
    const match = view.querySelector(".match, .match-within");
    match?.scrollIntoView({ block: "nearest" });
    match?.querySelector("a")?.focus({ preventScroll: true });
  });
}
