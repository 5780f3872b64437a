// What is around the views: the tabs, the theme and the shortcut to the search box.

const panels = [...document.querySelectorAll("section")];
const list = /** @type {HTMLElement} */ (document.getElementById("tabs"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));

const tabs = panels.map((panel, index) => {
  const tab = document.createElement("button");
  tab.id = `${panel.id}-tab`;
  tab.role = "tab";
  tab.textContent = panel.dataset.title ?? "";
  tab.setAttribute("aria-controls", panel.id);
  tab.addEventListener("click", () => show(index));
  panel.role = "tabpanel";
  panel.setAttribute("aria-labelledby", tab.id);
  return tab;
});

/** @param {number} chosen */
function show(chosen) {
  tabs.forEach((tab, index) => {
    tab.ariaSelected = String(index === chosen);
    tab.tabIndex = index === chosen ? 0 : -1;
    panels[index].hidden = index !== chosen;
  });
  search.disabled = !("searchable" in panels[chosen].dataset);
}

list.addEventListener("keydown", (event) => {
  const current = panels.findIndex((panel) => !panel.hidden);
  const moves = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: -1 };
  const target = new Map(Object.entries(moves)).get(event.key);
  if (target === undefined || event.altKey) return;
  event.preventDefault();
  const index = (target + tabs.length) % tabs.length;
  show(index);
  tabs[index].focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || search.disabled) return;
  event.preventDefault();
  search.focus();
  search.select();
});

document.getElementById("theme")?.addEventListener("click", () => {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

list.append(...tabs);
show(0);
