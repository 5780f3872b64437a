// Where the frames of the flame graph go.

import { printAmount } from "./amounts.js";
import { grid, pathTo, rows } from "./data.js";

/** A row, a sampled function, or several of them that are too narrow to draw.
 * @typedef {object} Part
 * @property {"row" | "function" | "more"} kind
 * @property {string} name
 * @property {number} amount
 * @property {number | null} row Its own row, or else the row that it is under.
 * @property {number} [place] A function's index among the frames of its row.
 * @property {Part[]} [members] Those that a "more" stands for. */

/** `left` and `width` are shares of the graph's width.
 * @typedef {Part & { parent?: Frame, depth: number, left: number, width: number }} Frame */

/** What fills the width: a row, or the function at one `place` in it.
 * @typedef {{ row: number | null, place?: number }} Zoom */

/** The frames, level by level and from left to right.
 * @param {Measure} measure
 * @param {Zoom} zoom
 * @param {number} narrowest The least width of a frame. */
export function layOutFrames(measure, zoom, narrowest) {
  /** @type {Frame[]} */
  const frames = [];
  /** @param {Frame | undefined} parent */
  const placeUnder = (parent) => {
    const parts = partsOf(parent?.row ?? null, parent?.place, measure);
    // Children that ran side by side can add up to more than their parent.
    const whole = Math.max(parent?.amount ?? 0, amountOf(parts));
    const scale = (parent?.width ?? 1) / whole;
    let left = parent?.left ?? 0;
    for (const part of gatherNarrow(parts, narrowest / scale, parent)) {
      const width = part.amount * scale;
      frames.push({ ...part, parent, depth: (parent?.depth ?? -1) + 1, left, width });
      left += width;
    }
  };

  const above = pathTo(zoom.row).map((row) => rowPart(row, measure));
  for (const [depth, part] of [...above, ...callersOf(zoom, measure)].entries()) {
    frames.push({ ...part, parent: frames.at(-1), depth, left: 0, width: 1 });
  }
  const start = frames.length;
  placeUnder(frames.at(-1));
  for (let index = start; index < frames.length; index++) {
    if (frames[index].kind !== "more" && frames[index].width >= narrowest)
      placeUnder(frames[index]);
  }
  return frames;
}

/** @param {number} row @param {Measure} measure @returns {Part} */
function rowPart(row, { amounts }) {
  return { kind: "row", name: rows[row].name, amount: amounts[row], row };
}

/** The functions of a row that `isWanted` picks.
 * @param {number} row @param {Measure} measure
 * @param {(parent: number | null, place: number) => boolean} isWanted @returns {Part[]} */
function functionParts(row, measure, isWanted) {
  const { functions = [], frames = [] } = rows[row];
  const all = functions.reduce((sum, { running }) => sum + running, 0);
  const perSample = (measure.sampled?.[row] ?? 0) / (all || 1);
  return frames.flatMap(({ name, parent, samples }, place) =>
    isWanted(parent, place)
      ? { kind: "function", name, amount: samples * perSample, row, place }
      : [],
  );
}

/** The function that is zoomed to, if any is, after its callers.
 * @param {Zoom} zoom @param {Measure} measure */
function callersOf({ row, place }, measure) {
  if (row === null) return [];
  const { frames = [] } = rows[row];
  const path = new Set();
  for (let at = place ?? -1; frames[at]; at = frames[at].parent ?? -1) path.add(at);
  return functionParts(row, measure, (_, at) => path.has(at));
}

/** What lies under a row, or under the function at one `place` in it.
 * @param {number | null} row @param {number | undefined} place @param {Measure} measure */
function partsOf(row, place, measure) {
  if (row === null) return grid.roots.map((root) => rowPart(root, measure));
  const children = place === undefined ? rows[row].children : [];
  const called = functionParts(row, measure, (parent) => parent === (place ?? null));
  return [...children.map((child) => rowPart(child, measure)), ...called];
}

/** Leaves out the empty parts, and puts those under `least` into one at the end.
 * @param {Part[]} parts @param {number} least @param {Part | undefined} parent @returns {Part[]} */
function gatherNarrow(parts, least, parent) {
  const wide = parts.filter(({ amount }) => amount > 0 && amount >= least);
  const members = parts.filter(({ amount }) => amount > 0 && amount < least);
  if (members.length <= 1) return [...wide, ...members];
  members.sort((a, b) => b.amount - a.amount);
  const name = `${printAmount(members.length, "count")} more`;
  const { row = null, place } = parent ?? {};
  return [...wide, { kind: "more", name, amount: amountOf(members), row, place, members }];
}

/** @param {Part[]} parts */
function amountOf(parts) {
  return parts.reduce((sum, { amount }) => sum + amount, 0);
}
