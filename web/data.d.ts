/** The contents of `#data`, which `src/report/grid.rs` writes. */
interface Grid {
  /** The headings of the cells. The name comes after them. */
  columns: string[];
  /** What the weights are, as a sentence. */
  measure: string;
  /** Whether this is a diff. */
  compares: boolean;
  /** The indexes of the top-level rows. */
  roots: number[];
  /** A parent comes before its children. */
  rows: Entry[];
  totals: Entry[];
}

interface Entry {
  name: string;
  /** What follows the name, such as ` (open)`. */
  marks: string;
  tone: "" | "hot" | "good";
  cells: string[];
  /** What each cell is sorted by. */
  keys: number[];
  parent: number | null;
  children: number[];
  /** Its width in the flame graph, which is at least that of its children. */
  weight: number;
  /** The sampled functions, which are leaves of the flame graph and share the row's own weight. */
  functions?: Pick<Entry, "name" | "marks" | "weight">[];
}
