// The controls of the whole page, and its first drawing.

import { amend, announce, choose, chosen } from "./address.js";
import { byId, onKeys } from "./dom.js";
import { searchBox } from "./search.js";
import { currentPanel } from "./tabs.js";

/** Undoes one thing: the search, or else the zoom, or else the selection. */
function stepOut() {
  if (chosen("q")) choose({ q: null });
  else if (chosen("zoom") && currentPanel().id === "flame") choose({ zoom: null, row: null });
  else amend({ row: null });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") stepOut();
  else if (event.key === "/" && event.target !== searchBox) {
    searchBox.focus();
    searchBox.select();
  } else return;
  event.preventDefault();
});

onKeys(searchBox, { Enter: () => currentPanel().dispatchEvent(new Event("firstmatch")) });

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

// A reload scrolls to the selected row, and the browser must not then scroll somewhere else.
if (chosen("row")) history.scrollRestoration = "manual";
announce();
