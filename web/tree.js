// The tree, which sorts, folds and searches. Only the lines in sight are in the document.

/** In pixels. */
const LINE_HEIGHT = 24;
/** Lines drawn beyond each edge, so that scrolling shows no gap. */
const MARGIN = 20;
/** A row starts unfolded if it has this share of the weight. */
const HEAVY = 0.01;

/** @type {Grid} */
const { columns, roots, rows, totals } = JSON.parse(
  document.getElementById("data")?.textContent ?? "",
);
const grid = /** @type {HTMLElement} */ (document.getElementById("grid"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const matches = /** @type {HTMLOutputElement} */ (document.getElementById("matches"));
const [head, body, foot] = ["head", "body", "foot"].map((part) => element("div", part, "rowgroup"));
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** The name is the column after the cells. With no column, rows are in first-seen order. */
let order = { column: -1, descending: false };
let isUnfolded = rows.map(() => false);
/** Whether the search leaves a row in the tree. */
let isKept = rows.map(() => true);
let isMatch = rows.map(() => false);
/** @type {{ row: number, depth: number }[]} */
let lines = [];
/** An index into `lines`. */
let cursor = 0;

/** @param {string} tag @param {string} className @param {string | null} role */
function element(tag, className, role = null, text = "") {
  return Object.assign(document.createElement(tag), { className, role, textContent: text });
}

/** For each row, whether any row under it passes. @param {(row: number) => boolean} test */
function hasBelow(test) {
  const found = rows.map(() => false);
  for (let row = rows.length - 1; row >= 0; row--) {
    const { parent } = rows[row];
    if (parent !== null && (found[row] || test(row))) found[parent] = true;
  }
  return found;
}

/** Keeps the rows that match and those above and under them, and unfolds down to them. */
function applySearch() {
  const query = search.value.trim().toLowerCase();
  isMatch = rows.map(({ name }) => query !== "" && name.toLowerCase().includes(query));
  if (query === "") {
    const least = HEAVY * roots.reduce((sum, row) => sum + rows[row].weight, 0);
    const isAboveTone = hasBelow((row) => rows[row].tone !== "");
    isUnfolded = rows.map(({ weight }, row) => weight >= least || isAboveTone[row]);
    isKept.fill(true);
  } else {
    const isInside = [...isMatch];
    rows.forEach(({ parent }, row) => {
      isInside[row] ||= parent !== null && isInside[parent];
    });
    isUnfolded = hasBelow((row) => isMatch[row]);
    isKept = isInside.map((inside, row) => inside || isUnfolded[row]);
  }
  const count = isMatch.filter(Boolean).length;
  matches.value = query && `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}`;
  lines = [];
  grid.scrollTop = 0;
  listLines();
}

/** @param {number} a @param {number} b */
function compare(a, b) {
  const { column, descending } = order;
  if (column < 0) return 0;
  const [first, second] = descending ? [rows[b], rows[a]] : [rows[a], rows[b]];
  if (column === columns.length) return byName(first.name, second.name);
  return first.keys[column] - second.keys[column];
}

/** Lists the unfolded rows depth first, and keeps the cursor on its row if that is among them. */
function listLines() {
  const current = lines[cursor]?.row;
  /** @type {typeof lines} */
  const pending = [];
  /** @param {number[]} siblings @param {number} depth */
  const schedule = (siblings, depth) => {
    const kept = siblings.filter((row) => isKept[row]);
    for (const row of kept.sort(compare).reverse()) pending.push({ row, depth });
  };
  lines = [];
  schedule(roots, 0);
  for (let line = pending.pop(); line; line = pending.pop()) {
    lines.push(line);
    if (isUnfolded[line.row]) schedule(rows[line.row].children, line.depth + 1);
  }
  const place = lines.findIndex(({ row }) => row === current);
  cursor = Math.max(0, place);
  grid.ariaRowCount = String(1 + lines.length + totals.length);
  body.style.height = `${lines.length * LINE_HEIGHT}px`;
  draw();
}

function draw() {
  const first = Math.max(0, Math.floor(grid.scrollTop / LINE_HEIGHT) - MARGIN);
  const inSight = lines.slice(first, first + Math.ceil(innerHeight / LINE_HEIGHT) + 2 * MARGIN);
  body.style.paddingTop = `${first * LINE_HEIGHT}px`;
  body.replaceChildren(...inSight.map((_, offset) => drawLine(first + offset)));
  grid.setAttribute("aria-activedescendant", `line-${cursor}`);
}

/** @param {number} index */
function drawLine(index) {
  const { row, depth } = lines[index];
  const line = drawEntry(rows[row], isMatch[row]);
  line.id = `line-${index}`;
  line.ariaLevel = String(depth + 1);
  line.ariaRowIndex = String(index + 2);
  line.ariaSelected = String(index === cursor);
  if (rows[row].children.length > 0) line.ariaExpanded = String(isUnfolded[row]);
  line.style.setProperty("--depth", String(depth));
  line.addEventListener("click", () => {
    // A drag over a name selects it, and drawing again would lose the selection.
    if (!getSelection()?.isCollapsed) return;
    cursor = index;
    setUnfolded(row, !isUnfolded[row]);
  });
  return line;
}

/** @param {Entry} entry */
function drawEntry({ name, marks, tone, cells }, isMarked = false) {
  const [line, label] = [element("div", tone, "row"), element("div", "name", "gridcell")];
  const text = element("bdi", isMarked ? "match" : "", null, name);
  label.append(text, element("i", "", null, marks));
  line.append(...cells.map((cell) => element("div", "", "gridcell", cell)), label);
  return line;
}

/** @param {number} row @param {boolean} unfolded */
function setUnfolded(row, unfolded) {
  isUnfolded[row] = unfolded;
  listLines();
}

/** How many lines fit between the headings and the totals. */
function pageSize() {
  return Math.floor((grid.clientHeight - head.offsetHeight - foot.offsetHeight) / LINE_HEIGHT);
}

/** @param {number} index */
function moveTo(index) {
  cursor = Math.max(0, Math.min(index, lines.length - 1));
  const top = cursor * LINE_HEIGHT;
  grid.scrollTop = Math.min(top, Math.max(grid.scrollTop, top - (pageSize() - 1) * LINE_HEIGHT));
  draw();
}

/** What a key does at the cursor. @param {string} key */
function action(key) {
  const { row } = lines[cursor];
  const { parent, children } = rows[row];
  const isOpen = children.length > 0 && isUnfolded[row];
  const toParent = () => parent !== null && moveTo(lines.findIndex((line) => line.row === parent));
  const actions = {
    ArrowUp: () => moveTo(cursor - 1),
    ArrowDown: () => moveTo(cursor + 1),
    ArrowLeft: () => (isOpen ? setUnfolded(row, false) : toParent()),
    ArrowRight: () => (isOpen ? moveTo(cursor + 1) : setUnfolded(row, true)),
    PageUp: () => moveTo(cursor - pageSize()),
    PageDown: () => moveTo(cursor + pageSize()),
    Home: () => moveTo(0),
    End: () => moveTo(lines.length - 1),
    Enter: () => setUnfolded(row, !isOpen),
    " ": () => setUnfolded(row, !isOpen),
  };
  return new Map(Object.entries(actions)).get(key);
}

/** Figures start with the largest and names with A. A third click restores first-seen order.
 * @param {number} column */
function sortBy(column) {
  const descendsFirst = column < columns.length;
  if (order.column !== column) order = { column, descending: descendsFirst };
  else if (order.descending === descendsFirst) order.descending = !descendsFirst;
  else order.column = -1;
  headings.forEach((heading, index) => {
    const direction = order.descending ? "descending" : "ascending";
    heading.ariaSort = index === order.column ? direction : null;
  });
  listLines();
}

const headings = [...columns, "Name"].map((title, column) => {
  const heading = element("div", column === columns.length ? "name" : "", "columnheader");
  heading.append(element("button", "", null, title));
  heading.addEventListener("click", () => sortBy(column));
  return heading;
});
const widths = columns.map((title, column) =>
  [...rows, ...totals].reduce(
    (most, { cells }) => Math.max(most, cells[column].length),
    title.length + 2,
  ),
);
grid.style.setProperty("--columns", widths.map((width) => `${width + 2}ch`).join(" "));
grid.style.setProperty("--line", `${LINE_HEIGHT}px`);
head.appendChild(element("div", "", "row")).append(...headings);
foot.append(...totals.map((total) => drawEntry(total)));
grid.append(head, body, foot);

grid.addEventListener("scroll", draw);
addEventListener("resize", draw);
grid.addEventListener("keydown", (event) => {
  const act = event.target === grid && !event.altKey && lines.length > 0 && action(event.key);
  if (!act) return;
  event.preventDefault();
  act();
});
search.addEventListener("input", applySearch);
for (const id of ["fold", "unfold"]) {
  document.getElementById(id)?.addEventListener("click", () => {
    isUnfolded.fill(id === "unfold");
    listLines();
  });
}
applySearch();
