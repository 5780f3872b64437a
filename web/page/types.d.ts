/** The contents of `#data`, which `src/report/grid` writes. */
interface Grid {
  /** The headings of the cells. */
  columns: string[];
  /** In a narrow window, the column with the highest of these numbers is the first to go. */
  spare: number[];
  /** The heading that the report's own order follows, if any. */
  sortedBy: string | null;
  /** Whether this is a diff. */
  compares: boolean;
  /** What the length of a bar stands for. */
  barLength: string;
  /** The parts of a row's bar, from left to right. Its own are its self time, or its change. */
  barParts: { class: string; label: string; isOwn: boolean }[];
  /** What can size the flame graph. The first is the default. */
  measures: Measure[];
  /** The indexes of the top-level rows, in the report's order. */
  roots: number[];
  /** A parent comes before its children. */
  rows: Row[];
  totals: Line[];
}

interface Line {
  name: string;
  /** What follows the name, such as ` (open)`. */
  marks?: string;
  tone?: "hot" | "good";
  cells: string[];
}

interface Row extends Line, Detail {
  /** What each cell is sorted by, unless it is empty. */
  keys: (number | null)[];
  parent: number | null;
  /** In the report's order. */
  children: number[];
  /** Whether it starts unfolded. */
  unfolded?: boolean;
  /** The length of each of the `barParts`, in a unit that all rows share. */
  bar: number[];
}

/** What the page shows of a selected row, besides its cells. */
interface Detail {
  /** As `file:line`. */
  source?: string;
  /** Each is `name=value`. */
  fields?: string[];
  /** Sentences on its self time, allocations and counts. */
  facts?: string[];
  histograms?: Histogram[];
  /** The samples of each include those of the functions that it called. In some it was `running`. */
  functions?: { name: string; source?: string; samples: number; running: number }[];
  /** The tree of its stacks. A caller comes first, and its samples include those under it. */
  frames?: { name: string; parent: number | null; samples: number }[];
  /** Slowest first. An explanation has names in backticks, and a field is `name=value`. */
  slowest?: { explanation: string; fields: string[] }[];
}

/** Its times are in nanoseconds. */
interface Histogram {
  title: string;
  /** The counts of bins that run from `min` to `max` on a logarithmic scale. */
  bins: number[];
  min: number;
  p50: number;
  p99: number;
  max: number;
}

interface Measure {
  /** What the address calls it. */
  name: string;
  noun: string;
  /** Whether the noun names a row's own part, though the amounts include the rows under it. */
  isAddedUp: boolean;
  unit: Unit;
  /** For each row, its amount with that of the rows under it. */
  amounts: number[];
  /** For each row, the part of its amount that its sampled functions share. */
  sampled?: number[];
}

type Unit = "nanoseconds" | "count" | "bytes";
