//! Programs played on real threads, one step at a time, against an injected clock.

mod agreement;
mod clock;
mod devices;
mod diffs;
mod file;
mod findings;
mod formats;
mod fuzz;
mod labels;
mod latency;
mod long_runs;
mod merging;
mod metric_table;
mod model;
mod numbers;
mod parts;
mod placement;
mod program;
mod random_programs;
mod stage;
mod tasks;
mod unbalanced;
mod views;
mod windows;
mod worked_examples;
