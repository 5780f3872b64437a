// The panel that shows all that is known of the selected row.

import { amend, chosen, watch } from "./address.js";
import { counted, printShare } from "./amounts.js";
import { grid, pathTo, rowNumbered, rows } from "./data.js";
import { byId, element } from "./dom.js";
import { drawHistogram } from "./histogram.js";

const MOST_FUNCTIONS = 10;

const detailPanel = byId("detail");
/** @type {number | null} */
let described = null;

export function selectedRow() {
  return rowNumbered(chosen("row"));
}

/** In a narrow window the panel lies over the tree. It takes the room below `line`, or goes to the
 * top of the window if that is too little. With no line, it has its usual place and size.
 * @param {HTMLElement | null} line */
export function keepPanelOff(line) {
  const room = innerHeight - (line?.getBoundingClientRect().bottom ?? 0);
  const isOnTop = room < innerHeight / 4;
  detailPanel.classList.toggle("on-top", isOnTop);
  detailPanel.style.setProperty("--room", isOnTop ? "100vh" : `${room}px`);
}

/** @param {number} index */
function describeRow(index) {
  const { name, marks = "", source, cells, facts = [], histograms = [] } = rows[index];
  const above = pathTo(rows[index].parent).flatMap((row) => [
    element("a", { href: `#view=tree&row=${row}` }, element("bdi", {}, rows[row].name)),
    " › ",
  ]);
  const figures = grid.columns.flatMap((title, column) => {
    const pair = [element("dt", {}, title), element("dd", {}, cells[column])];
    return cells[column] ? element("div", {}, ...pair) : [];
  });
  return [
    element("h2", {}, element("bdi", {}, name), element("i", {}, marks)),
    source ? element("p", {}, element("code", { className: "source" }, source)) : "",
    element("p", { className: "path faint" }, ...above),
    element("dl", { className: "figures" }, ...figures),
    ...facts.map((fact) => element("p", { className: "fact" }, fact)),
    ...histograms.flatMap((each) => [element("h3", {}, each.title), drawHistogram(each)]),
    ...describeSlowest(rows[index]),
    ...describeFunctions(rows[index]),
  ];
}

/** @param {Row} row */
function describeSlowest({ slowest }) {
  if (!slowest) return [];
  const code = (/** @type {string} */ text) => element("code", {}, text);
  const items = slowest.map(({ explanation, fields }) => {
    const pieces = explanation.split("`").map((piece, place) => (place % 2 ? code(piece) : piece));
    return element(
      "li",
      {},
      element("p", {}, ...pieces),
      ...fields.flatMap((it) => [code(it), " "]),
    );
  });
  return [element("h3", {}, "Slowest calls"), element("ol", { className: "calls" }, ...items)];
}

/** @param {Row} row */
function describeFunctions({ functions }) {
  if (!functions) return [];
  const all = functions.reduce((sum, { running }) => sum + running, 0);
  const largest = functions.toSorted((a, b) => b.samples - a.samples).slice(0, MOST_FUNCTIONS);
  const items = largest.map(({ name, source = "", samples, running }) => {
    const share = element("span", { className: "meter" }, printShare(samples, all));
    share.style.setProperty("--share", `${(100 * samples) / all}%`);
    const itself = running < samples ? `${printShare(running, all)} in itself` : "";
    const aside = [source, itself].filter(Boolean).join(", ");
    return element("li", {}, share, element("bdi", {}, name), element("i", {}, aside));
  });
  const title = `Functions, from ${counted(all, "sample", "samples")}`;
  return [element("h3", {}, title), element("ol", { className: "functions" }, ...items)];
}

byId("close").addEventListener("click", () => amend({ row: null }));
watch(() => {
  const row = selectedRow();
  detailPanel.hidden = row === null;
  byId("overview").hidden = row !== null;
  if (row === null || row === described) return;
  described = row;
  byId("about").replaceChildren(...describeRow(row));
  detailPanel.scrollTop = 0;
});
