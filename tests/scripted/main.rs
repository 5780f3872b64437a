//! Programs played on real threads, one step at a time, against an injected clock.

mod clock;
mod devices;
mod file;
mod labels;
mod metric_table;
mod model;
mod numbers;
mod placement;
mod random_programs;
mod stage;
mod unbalanced;
mod views;
mod windows;
mod worked_examples;
