// Amounts as text, in the forms of `src/report/text.rs`.

/** The size of each unit, in the smallest. */
const UNITS = {
  nanoseconds: { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, h: 3600e9 },
  bytes: { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50 },
};

/** @param {number} amount @param {Unit} unit */
export function printAmount(amount, unit) {
  if (unit === "count") return Math.round(amount).toLocaleString("en");
  const units = Object.entries(UNITS[unit]);
  const [name, size] =
    units.findLast(([, size]) => Number((amount / size).toPrecision(4)) >= 1) ?? units[0];
  return `${size === 1 ? Math.round(amount) : (amount / size).toPrecision(4)} ${name}`;
}

/** @param {number} part @param {number} whole */
export function printShare(part, whole) {
  return `${((100 * part) / (whole || 1)).toFixed(1)}%`;
}

/** `1 match`, `2 matches`. @param {number} count @param {string} one @param {string} many */
export function counted(count, one, many) {
  return `${printAmount(count, "count")} ${count === 1 ? one : many}`;
}
