// Made-up profiles, and their pages as the `timetree` on PATH writes them.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** A name, its self time in milliseconds, and its children.
 * @typedef {[string, number, ...Tree[]]} Tree */

export const MS = 1e6;

/** @type {Tree} */
export const PROVER = [
  "prove",
  10,
  ["open", 200],
  ["commit", 30, ["dft", 400], ["merkle", 300, ["hash", 59]]],
  ["tiny", 0.5, ["speck", 0.5]],
];

const folder = mkdtempSync(join(tmpdir(), "timetree-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
let files = 0;

/** A new path, whose file is removed when the tests end. @param {string} extension */
export const temporary = (extension) => join(folder, `${files++}.${extension}`);

/** @param {number} length @param {(index: number) => Tree} make */
export const several = (length, make) => Array.from({ length }, (_, index) => make(index));

/** 100 passes of 100 functions each. @type {Tree} */
export const LARGE = [
  "all",
  1,
  ...several(100, (a) => [`pass ${a}`, 1, ...several(100, (b) => [`f${a}.${b}`, 1])]),
];

/** Writes the profile of one thread that ran `tree`, and returns its path.
 * @param {Tree} tree @param {Record<string, object>} further Keys for the rows of these names.
 * @param {object} header Keys for the profile itself. */
export function profile(tree, further = {}, header = {}) {
  /** @type {object[]} */
  const rows = [];
  /** @param {Tree} tree @param {number | null} parent @returns {number} */
  const add = ([name, own, ...children], parent) => {
    const row = { name, parent, calls: 1, enters: 1, self_ns: Math.round(own * MS) };
    const index = rows.push(row) - 1;
    const wall = children.reduce((sum, child) => sum + add(child, index), row.self_ns);
    Object.assign(row, { wall_ns: wall, user_ns: wall }, further[name]);
    return wall;
  };
  const [path, elapsed_ns] = [temporary("json"), add(tree, null)];
  writeFileSync(
    path,
    JSON.stringify({ format: "timetree", version: 1, elapsed_ns, rows, ...header }),
  );
  return path;
}

/** @param {[number, number][]} groups Each is a duration in milliseconds, and how many took it. */
export function distribution(...groups) {
  const buckets = groups.map(([duration, count]) => [duration * MS, count]);
  const total_ns = buckets.reduce((sum, [duration, count]) => sum + duration * count, 0);
  return { total_ns, min_ns: buckets[0][0], max_ns: buckets.at(-1)?.[0], buckets };
}

/** The keys of a route whose 100 requests are each busy for 1 ms. @param {number} latency */
export const route = (latency) => ({
  calls: 100,
  enters: 300,
  drops: 100,
  idle_ns: 100 * (latency - 1) * MS,
  fields: [["route", `/${latency}`]],
  durations: distribution([0.5, 200]),
  latencies: distribution([latency, 100]),
});

/** The arguments for a diff in which `sort` grows, and `old` gives way to `new`. */
export function diffOfRuns() {
  /** @param {number} sort @param {Tree} last */
  const runs = (sort, last) =>
    [0, 1, 2].map((noise) =>
      profile(["run", 5, ["sort", sort + noise], ["read", 99 + noise], last]),
    );
  return ["diff", "--base", ...runs(100, ["old", 20]), "--new", ...runs(300, ["new", 30])];
}

/** Merges profiles, and returns the path of the result. @param {string[]} paths */
export function merged(...paths) {
  const path = temporary("json");
  execFileSync("timetree", ["merge", ...paths, "--output", path]);
  return path;
}

/** The address of the page that `timetree` writes with these arguments. @param {string[]} args */
export function pageOf(args) {
  const path = temporary("html");
  execFileSync("timetree", [...args, "--output", path]);
  return pathToFileURL(path).href;
}
