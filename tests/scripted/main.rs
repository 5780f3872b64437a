//! Programs played on real threads, one step at a time, against an injected clock.

mod clock;
mod devices;
mod file;
mod findings;
mod labels;
mod latency;
mod metric_table;
mod model;
mod numbers;
mod placement;
mod random_programs;
mod stage;
mod tasks;
mod unbalanced;
mod views;
mod windows;
mod worked_examples;
