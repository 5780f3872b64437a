// The flame graph, which hangs from the top.

import { choose, chosen } from "./address.js";
import { printAmount, printShare } from "./amounts.js";
import { drawLegend, mainPart } from "./bars.js";
import { grid, ownAmounts, rowNumbered, rows } from "./data.js";
import { byId, element, onKeys } from "./dom.js";
import { layOutFrames } from "./flame-layout.js";
import { isFoundIn, query, searchRows, showMatches } from "./search.js";
import { showInTree, whenShown } from "./tabs.js";
import { addTooltip, hideTooltip } from "./tooltip.js";

/** @import { Frame, Part, Zoom } from "./flame-layout.js" */

/** In pixels. */
const NARROWEST = 3;
const NARROWEST_NAMED = 28;

const graph = byId("frames");
const sizeMenu = /** @type {HTMLSelectElement} */ (byId("size"));
const zoomOut = /** @type {HTMLButtonElement} */ (byId("zoom-out"));
/** Each has the child of `graph` with its index. @type {Frame[]} */
let flameFrames = [];

const chosenMeasure = () =>
  grid.measures.find(({ name }) => name === chosen("size")) ?? grid.measures[0];

/** The address has a row's index, and for a function a dot and its place. @returns {Zoom} */
function chosenZoom() {
  const [row, place] = chosen("zoom").split(".");
  return { row: rowNumbered(row), place: place ? Number(place) : undefined };
}

/** @param {Part} part */
function isZoomed({ kind, row, place }) {
  const zoom = chosenZoom();
  return kind !== "more" && row === zoom.row && place === zoom.place;
}

function drawFlame() {
  const measure = chosenMeasure();
  const width = graph.clientWidth;
  const hadFocus = graph.contains(document.activeElement);
  const { isMatch, isAbove } = searchRows();
  /** @param {Part} part @returns {boolean} */
  const isFound = ({ kind, name, row, members }) =>
    members?.some((part) => isFound(part) || (part.kind === "row" && isAbove[part.row ?? -1])) ??
    (kind === "row" ? isMatch[row ?? -1] : isFoundIn([name]));

  flameFrames = layOutFrames(measure, chosenZoom(), NARROWEST / width);
  const entry = flameFrames.find(isZoomed) ?? flameFrames[0];
  const own = ownAmounts(measure);
  const largestOwn = own.reduce((most, amount) => Math.max(most, amount), 1);
  hideTooltip();
  graph.replaceChildren();
  for (const frame of flameFrames) {
    const button = graph.appendChild(drawFrame(frame));
    const amount = frame.kind === "row" ? own[frame.row ?? -1] : frame.amount;
    button.style.setProperty("--weight", String(Math.min(1, Math.sqrt(amount / largestOwn))));
    button.dataset.amount = printAmount(frame.amount, measure.unit);
    button.classList.toggle("narrow", frame.width * width < NARROWEST_NAMED);
    button.classList.toggle("above", frame.depth < entry.depth);
    button.classList.toggle("faded", query() !== "" && !isFound(frame));
    button.tabIndex = frame === entry ? 0 : -1;
  }
  graph.style.setProperty("--levels", String((flameFrames.at(-1)?.depth ?? 0) + 1));
  if (hadFocus) focusFrame(entry);
  sizeMenu.value = measure.name;
  zoomOut.disabled = chosenZoom().row === null;
  showMatches(isMatch);
}

/** @param {Frame} frame */
function drawFrame(frame) {
  const { kind, name, row, depth, left, width } = frame;
  const button = element("button", { className: kind, onclick: () => openFrame(frame) }, name);
  if (kind === "row" && row !== null) button.classList.add(mainPart(rows[row])?.class ?? "own");
  button.style.left = `${100 * left}%`;
  button.style.width = `${100 * width}%`;
  button.style.setProperty("--depth", String(depth));
  addTooltip(button, () => describeFrame(frame));

  const beside = (/** @type {number} */ step) => {
    const next = flameFrames[flameFrames.indexOf(frame) + step];
    if (next?.depth === depth) focusFrame(next);
  };
  onKeys(button, {
    ArrowLeft: () => beside(-1),
    ArrowRight: () => beside(1),
    ArrowUp: () => focusFrame(frame.parent),
    ArrowDown: () => focusFrame(flameFrames.find(({ parent }) => parent === frame)),
  });
  return button;
}

/** @param {Frame} frame */
function describeFrame({ kind, name, amount, row, members = [] }) {
  const { noun, isAddedUp, unit, amounts } = chosenMeasure();
  const whole = grid.roots.reduce((sum, root) => sum + amounts[root], 0);
  const hasChildren = kind === "row" && rows[row ?? -1].children.length > 0;
  const what =
    isAddedUp && (hasChildren || kind === "more") ? `${noun}, with the rows below` : noun;
  const size = `${what}: ${printAmount(amount, unit)}, ${printShare(amount, whole)} of all`;
  if (kind === "function") return [name, size, "A sampled function, with those that it called"];
  if (kind === "more" || row === null) return [name, size, `The largest is ${members[0].name}`];
  const { marks = "", cells, source = "" } = rows[row];
  const figures = grid.columns.flatMap((title, column) =>
    cells[column]
      ? `${title === "%" ? "" : `${title} `}${cells[column]}`.replaceAll(" ", "\u00a0")
      : [],
  );
  return [name + marks, size, figures.join(" · "), source];
}

/** Zooms to the frame, or to the row that several narrow ones are in. If even that leaves them too
 * narrow, it goes to the largest: to a row in the tree, or to a function here.
 * @param {Part} part */
function openFrame({ row, place, members }) {
  if (members && row === chosenZoom().row && place === chosenZoom().place) {
    const [largest] = members;
    if (largest.kind === "row" && largest.row !== null) showInTree(largest.row);
    else openFrame(largest);
  } else {
    choose({ zoom: place === undefined ? row : `${row}.${place}`, row });
  }
}

/** The colours that the rows have, and what they mean. */
function describeColours() {
  const used = new Set(rows.map(mainPart));
  const parts = grid.barParts.filter((part) => used.has(part));
  if (grid.compares) return drawLegend(parts);
  const functions = { class: "function", label: "a sampled function" };
  return [
    "Self time is mostly:",
    ...drawLegend([
      ...parts.filter(({ isOwn }) => isOwn),
      ...(rows.some((row) => row.functions) ? [functions] : []),
    ]),
    "The stronger the colour, the larger a frame's own part.",
  ];
}

/** @param {Frame | undefined} frame */
function focusFrame(frame) {
  const button = frame && graph.children[flameFrames.indexOf(frame)];
  if (button instanceof HTMLElement) button.focus();
}

sizeMenu.append(...grid.measures.map(({ name, noun }) => new Option(noun, name)));
sizeMenu.addEventListener("change", () => choose({ size: sizeMenu.value }));
zoomOut.addEventListener("click", () => choose({ zoom: null, row: null }));
byId("flame").addEventListener("firstmatch", () => {
  const match = graph.querySelector("button:not(.faded)");
  if (match instanceof HTMLElement) match.focus();
});
byId("flame-legend").append(...describeColours());
whenShown(byId("flame"), drawFlame);
