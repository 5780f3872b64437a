//! Sets each predicted gain beside the saving that it stands for: `cargo bench --bench advice`.
//!
//! Arguments that are words pick the shapes that contain them. `ROUNDS` is the number of runs
//! behind each measured time. With `SPINNERS=3`, so many busy processes run beside it all.

mod experiment;
mod requests;
mod steps;
mod threads;

fn main() {
    experiment::run(&[threads::SHAPES, requests::SHAPES].concat());
}
