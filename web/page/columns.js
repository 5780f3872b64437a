// Which columns there is room for. Names come first, and the figures give way.

/** The columns that fit into `room`, of which there is at least one. Those that can best be spared
 * go first, and among equals the rightmost.
 * @param {{ width: number, spare: number }[]} columns
 * @param {number} room
 * @param {number} sorted The column that the lines are sorted by, which is the last to go. */
export function columnsThatFit(columns, room, sorted) {
  /** @param {number} column */
  const spare = (column) => (column === sorted ? Number.MIN_SAFE_INTEGER : columns[column].spare);
  const kept = [...columns.keys()].sort((a, b) => spare(a) - spare(b));
  const taken = () => kept.reduce((sum, column) => sum + columns[column].width, 0);
  while (kept.length > 1 && taken() > room) kept.pop();
  return kept.sort((a, b) => a - b);
}
