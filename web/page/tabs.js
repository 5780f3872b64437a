// The tabs, of which there is one for each section, and the links that lead to a row of the tree.

import { choose, chosen, watch } from "./address.js";
import { byId, element, onKeys } from "./dom.js";

const panels = [...document.querySelectorAll("section")];
const tabs = panels.map((panel, index) => {
  const properties = { id: `${panel.id}-tab`, role: "tab", onclick: () => openTab(index) };
  const tab = element("button", properties, panel.dataset.title ?? panel.id);
  tab.setAttribute("aria-controls", panel.id);
  panel.role = "tabpanel";
  panel.setAttribute("aria-labelledby", tab.id);
  return tab;
});

/** The section that is in sight. */
export function currentPanel() {
  return panels.find((panel) => panel.id === chosen("view")) ?? panels[0];
}

/** Has `draw` called whenever the panel is in sight, and a choice or the window's size changes.
 * A hidden panel has no size, so it cannot be drawn sooner.
 * @param {HTMLElement} panel @param {() => void} draw */
export function whenShown(panel, draw) {
  const drawIfShown = () => panel.hidden || draw();
  watch(drawIfShown);
  addEventListener("resize", drawIfShown);
}

/** @param {number} row */
export function showInTree(row) {
  choose({ view: "tree", row, q: null });
  byId("tree").dispatchEvent(new Event("reveal"));
}

/** @param {number} index It wraps around. */
function openTab(index) {
  const tab = (index + tabs.length) % tabs.length;
  choose({ view: panels[tab].id });
  tabs[tab].focus();
}

byId("tabs").append(...tabs);
onKeys(byId("tabs"), {
  ArrowLeft: () => openTab(panels.indexOf(currentPanel()) - 1),
  ArrowRight: () => openTab(panels.indexOf(currentPanel()) + 1),
  Home: () => openTab(0),
  End: () => openTab(-1),
});
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // Unlike following the link, this keeps the reader's other choices.
  event.preventDefault();
  showInTree(Number(new URLSearchParams(link.hash.slice(1)).get("row")));
});
watch(() => {
  // The tree and the flame graph leave room for the selected row. A view has the whole width, and
  // must be given it before its tables are fitted.
  byId("side").hidden = currentPanel().classList.contains("view");
  panels.forEach((panel, index) => {
    panel.hidden = panel !== currentPanel();
    tabs[index].ariaSelected = String(!panel.hidden);
    tabs[index].tabIndex = panel.hidden ? -1 : 0;
  });
});
