//! Works out the critical path, and what a faster row would save. It reads no clock.
//!
//! There are two kinds of evidence, and a method for each:
//!
//! | Of | The evidence | The method |
//! |---|---|---|
//! | A run | The watcher's `looks` at what each thread is doing | `run`, with the steps that it lists |
//! | One call, such as a request | The start and end of each span under it | `call`, whose results `call_sums` adds up |

mod background;
mod call;
mod call_sums;
mod chains;
mod events;
mod helpers;
mod looks;
mod run;
mod savings;
mod scene;
#[cfg(test)]
mod tests;
mod trace;
mod turns;
mod wakings;
mod yielding;

pub(crate) use call::{CallPath, Share};
pub(crate) use call_sums::{CallSums, SimilarCalls};
pub(crate) use looks::{Look, Looks, Seen};
pub(crate) use run::RunPath;
pub(crate) use scene::{Doing, Moment, Place, Scene};
pub(crate) use trace::{CallSpan, CallTrace};
pub(crate) use yielding::Yielding;

/// A row's gain is what it would save if it took this part of its time less.
pub(crate) const SAVED_PART: f64 = 0.5;
