//! Decides where in the tree a span's time belongs. Every rule of `docs/threads.md` is here.
//!
//! Placement has three steps:
//!
//! 1. When a span is created, `origin` notes its parent. When it is entered, `rules` picks a row.
//!    It asks `inference` and `guess` if the span has no parent, and `recursion` says when an entry
//!    goes back to a row above.
//! 2. Unless the entry is simply inside the span that its thread was in, it gets a `link` to its
//!    parent. The link is checked until the entry ends, and the result is added to the row's
//!    `evidence`.
//! 3. When a profile is made, `checks` and `moves` use the evidence to correct the parents that
//!    were guessed, and `layout` merges the rows that end up in the same place.
//!
//! Samples of a thread that is in no span are placed likewise: `sampled` guesses a row, and
//! `sample_checks` judges the guess.
//!
//! Nothing here reads a clock or starts a thread.
//!
//! # Guessed parents
//!
//! A guess is a span that another thread is in. A thread that is running the worker's own call site
//! is preferred, and after that the span that began last.
//!
//! A row that workers run is never repeated under itself. An entry of the same call site goes back
//! to that row. The exception is a guess under a background span that has outlasted that row.
//! The site then starts afresh, once.
//!
//! ## What every guess must pass
//!
//! | The row moves up if | So that |
//! |---|---|
//! | Any entry outlasted the parent | A background thread does not stay under whatever started it |
//! | A top-level row of the same call site has more time | A server's tasks are not claimed by whatever else is running |
//! | One thread runs it under several parents, three times or more for each and for under half of their time | A heartbeat takes no time from the phases |
//! | One thread runs it, and another of that thread's call sites has moved or is at the top level | A consumer's steps stay together, even if one always fits inside the producer's `send` |
//!
//! ## What the parent's thread must have done
//!
//! A thread that hands out work does one of three things. A span must show one of them to keep a
//! guessed row under it.
//!
//! - **It took a share.** It ran the workers' call site itself, inside the span.
//! - **It waited.** It was blocked, and not just queued for a core, and it did not wake for each
//!   item. Workers ran for half of that time. If one thread ran the row, or the row ran only once
//!   for each parent, they must have run for nine tenths of it, and the wait must end when they do.
//!   The span must have ended. The threads that wait must not also be the workers, as they are at a
//!   lock.
//! - **It forked.** It began one child of its own at the same time as the work, as in `join`.
//!
//! The *home thread*, which is the one that built the layer, gets the benefit of the doubt. Its
//! spans lose a row only if one thread runs that row once for each parent, and it looks like a
//! stage of a pipeline or like the other half of a fork. The home thread's span is also the *second
//! guess*, which is tried when a guess on another thread fails.
//!
//! Only Linux says how often a thread has blocked. Elsewhere, waiting counts only for jobs that
//! several threads share.
//!
//! ## Rows that move
//!
//! If the new parent already has a row of the same call site, the two merge. Their wall times add
//! up, less the time in which they overlapped.
//!
//! ## Bounds
//!
//! Workers look at no more than 64 other threads. They skip a thread whose last 16 outermost spans
//! of a call site each took under 5 ms and had no workers, except for one such span in 1,024.
//!
//! A guess has rows of its own until the profile merges them, and they count towards the limit on
//! rows. Once inferred rows have used a twentieth of that limit, or 1,000 rows if that is more, new
//! guesses go only to the home thread's spans.

mod checks;
mod evidence;
mod guess;
mod inference;
mod layout;
mod link;
mod listing;
mod moves;
mod observed;
mod origin;
mod recursion;
mod row_cache;
mod rules;
mod sample_checks;
mod sampled;
mod stack;
mod stacks;
mod state;
mod strays;
#[cfg(test)]
mod tests;

pub(crate) use evidence::Evidence;
pub(crate) use layout::{ShownRow, TreeLayout};
pub(crate) use link::{Link, Relation};
pub(crate) use moves::Moves;
pub(crate) use observed::{Observed, Runners};
pub(crate) use origin::{Ancestry, GivenParent, NothingHidden, note_origin};
pub(crate) use recursion::is_parallel_work;
pub(crate) use rules::{Placer, task_enclosing_row};
pub(crate) use sample_checks::{FunctionCounts, GuessedSamples, RowWaits};
pub(crate) use sampled::SampledRow;
pub(crate) use stack::{ForeignExit, LevelAndMove, OpenEntry, PublicStack, SHALLOW, StackMove};
pub(crate) use state::{EndedEntry, PlacementState};
