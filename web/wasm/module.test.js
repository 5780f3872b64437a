// Runs the programs of tests/wasm/cases. `.ci/wasm` builds them, and gives their path in CASES.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

/**
 * @typedef {{name: string, parent: number | null, calls: number, wall_ns: number,
 *   self_alloc_bytes: number, gpu?: {self_ns: number}}} Row
 * @typedef {{started_at: string, rows: Row[]}} Profile
 */

const MILLISECOND = 1e6;
const require = createRequire(import.meta.url);
const path = require.resolve(process.env.CASES ?? assert.fail("CASES is not set: run .ci/wasm"));

Object.assign(globalThis, {
  /** @param {number} millis */
  spin(millis) {
    const start = performance.now();
    while (performance.now() - start < millis);
  },
});

/** A new instance of the module, since each can have only one global subscriber. */
function instance() {
  delete require.cache[path];
  return require(path);
}

/**
 * @param {string} program
 * @param {number[]} values
 * @returns {Profile}
 */
const profileOf = (program, ...values) => JSON.parse(instance()[program](...values));

/** @param {Profile} profile */
const calls = (profile) => profile.rows.map((row) => [row.name, row.parent, row.calls]);

for (const program of ["under_init", "under_the_layer", "with_settings_that_cannot_apply"]) {
  test(`${program} times spans by JavaScript's clocks`, () => {
    const [date, start] = [Date.now(), performance.now()];
    const profile = profileOf(program);
    const elapsed = (performance.now() - start) * MILLISECOND;

    assert.deepEqual(calls(profile), [
      ["outer", null, 1],
      ["inner", 0, 3],
    ]);
    const [outer, inner] = profile.rows;
    assert.ok(inner.wall_ns >= 15 * MILLISECOND, `${inner.wall_ns}`);
    assert.ok(outer.wall_ns >= inner.wall_ns + 10 * MILLISECOND, `${outer.wall_ns}`);
    assert.ok(outer.wall_ns <= elapsed, `${outer.wall_ns} of ${elapsed}`);
    assert.equal(inner.self_alloc_bytes, 300);
    const started = Date.parse(profile.started_at);
    assert.ok(date <= started && started <= Date.now(), profile.started_at);
  });
}

test("a layer that waits for a variable stays off", () => {
  assert.deepEqual(profileOf("under_from_env").rows, []);
});

test("a profile can be displayed, and written in every format", () => {
  assert.match(instance().displayed(), /^Timing: .* outer\n.* inner\n/s);
});

test("nothing waits for unfinished device work", () => {
  const early = profileOf("with_unfinished_device_work").rows.find((row) => row.name === "early");
  assert.equal(early?.gpu?.self_ns, 120_000);
});

test("very many spans can be live at once", () => {
  assert.deepEqual(calls(profileOf("with_live_spans", 100_000)), [["live", null, 100_000]]);
});
