// The flame graph, which hangs from the top. Frames too narrow to see are left out until a zoom.

/** As shares of the graph's width. */
const [NARROWEST, NARROWEST_NAMED] = [0.002, 0.025];

/** @type {Grid} */
const { columns, compares, measure, roots, rows } = JSON.parse(
  document.getElementById("data")?.textContent ?? "",
);
const graph = /** @type {HTMLElement} */ (document.getElementById("frames"));
const detail = /** @type {HTMLOutputElement} */ (document.getElementById("detail"));
const reset = /** @type {HTMLButtonElement} */ (document.getElementById("reset"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));

// This script has its own copy of the rows, so the functions do not appear in the tree.
for (const [parent, { children, functions = [] }] of [...rows.entries()]) {
  for (const leaf of functions) {
    children.push(rows.length);
    rows.push({ ...leaf, tone: "", cells: [], keys: [], parent, children: [] });
  }
}

/** @typedef {{ row: number, depth: number, left: number, width: number }} Frame */

/** The row that fills the width, if any. @type {number | null} */
let zoomed = null;
/** Level by level, and from left to right. Each has the child of `graph` with its index.
 * @type {Frame[]} */
let frames = [];

function layOut() {
  const lineage = [];
  for (let row = zoomed; row !== null; row = rows[row].parent) lineage.push(row);
  frames = lineage.reverse().map((row, depth) => ({ row, depth, left: 0, width: 1 }));

  const top = zoomed === null ? roots : [zoomed];
  const whole = top.reduce((sum, row) => sum + rows[row].weight, 0);
  /** @param {number[]} siblings @param {number} depth @param {number} start */
  const place = (siblings, depth, start) => {
    let left = start;
    for (const row of siblings) {
      const width = rows[row].weight / whole;
      if (width >= NARROWEST) frames.push({ row, depth, left, width });
      left += width;
    }
  };
  if (zoomed === null) place(roots, 0, 0);
  for (let index = Math.max(0, lineage.length - 1); index < frames.length; index++) {
    const { row, depth, left } = frames[index];
    place(rows[row].children, depth + 1, left);
  }
}

function draw() {
  layOut();
  const query = search.value.trim().toLowerCase();
  graph.replaceChildren();
  frames.forEach((frame, index) => {
    const { name, tone } = rows[frame.row];
    const button = graph.appendChild(document.createElement("button"));
    button.className = compares ? tone || "plain" : "";
    button.classList.toggle("narrow", frame.width < NARROWEST_NAMED);
    button.classList.toggle("faded", !name.toLowerCase().includes(query));
    button.textContent = name;
    button.tabIndex = index === 0 ? 0 : -1;
    button.style.left = `${100 * frame.left}%`;
    button.style.width = `${100 * frame.width}%`;
    button.style.setProperty("--depth", String(frame.depth));
    button.style.setProperty("--hue", String(hue(name)));
    button.addEventListener("click", () => zoom(frame.row));
    button.addEventListener("keydown", (event) => move(event, frame));
    button.addEventListener("focus", () => describe(frame.row));
    button.addEventListener("pointerenter", () => describe(frame.row));
  });
  graph.style.setProperty("--levels", String((frames.at(-1)?.depth ?? 0) + 1));
  reset.disabled = zoomed === null;
}

/** A warm hue that is the same wherever the name appears. @param {string} name */
function hue(name) {
  const letters = name.replace(/^~/, "");
  return 35 + [...letters].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 71, 0);
}

/** @param {number} row */
function describe(row) {
  const { name, marks, cells } = rows[row];
  const figures = cells.flatMap((cell, column) => (cell ? `${columns[column]} ${cell}` : []));
  const label = Object.assign(document.createElement("bdi"), { textContent: name + marks });
  detail.replaceChildren(label, figures.join(" · ").replace("· % ", "· "));
}

/** @param {number | null} row */
function zoom(row) {
  zoomed = row;
  draw();
  focus(frames.find((frame) => frame.row === row) ?? frames[0]);
}

/** @param {Frame | undefined} frame */
function focus(frame) {
  const button = frame && graph.children[frames.indexOf(frame)];
  if (button instanceof HTMLElement) button.focus();
}

/** @param {KeyboardEvent} event @param {Frame} from */
function move(event, from) {
  const level = frames.filter(({ depth }) => depth === from.depth);
  const actions = {
    ArrowLeft: () => focus(level[level.indexOf(from) - 1]),
    ArrowRight: () => focus(level[level.indexOf(from) + 1]),
    ArrowUp: () => focus(frames.find(({ row }) => row === rows[from.row].parent)),
    ArrowDown: () => focus(frames.find(({ row }) => rows[row].parent === from.row)),
    Escape: () => zoom(null),
  };
  const act = new Map(Object.entries(actions)).get(event.key);
  if (!act || event.altKey) return;
  event.preventDefault();
  act();
}

document.getElementById("measure")?.append(measure);
reset.addEventListener("click", () => zoom(null));
search.addEventListener("input", draw);
draw();
