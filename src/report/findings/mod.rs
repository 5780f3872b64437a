//! The findings view: what to look at first, in words. [`ranking::findings`] lists the thresholds.

mod computing;
mod gains;
mod lost_time;
mod memory;
mod parallelism;
mod ranking;
mod study;
mod tail;
pub(super) mod waits;

pub use ranking::findings;
pub(super) use ranking::{applies, document};
