//! From the threads' sheets to one tree.
//!
//! The collector takes each thread's sheet, a window turns those into totals by row, and
//! assembly decides where inferred rows belong and derives the numbers of a profile.

mod assemble;
mod balance;
mod collector;
mod coverage;
mod late;
mod moves;
mod thread_times;
mod totals;
mod window;

pub(crate) use assemble::assemble;
pub(crate) use collector::{Collector, Source};
pub(crate) use late::Late;
pub(crate) use totals::Totals;
