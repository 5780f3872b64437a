//! What a row waits for while it is blocked.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::base::sorting::Sorting;

/// A row lists no more waits than this.
const MOST_WAITS: usize = 4;

/// The time that a row was seen to wait for one thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// What kind of thing it is.
    pub cause: WaitCause,
    /// For another thread: the name of the row that was on the critical path meanwhile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<String>,
    /// If that work was in no span, the name of its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// How long the row waited for it, over all threads.
    pub time_ns: u64,
}

/// The kind of thing that a blocked thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitCause {
    /// Another thread, at a lock, a channel or a join.
    Thread,
    /// The end of a sleep.
    Timer,
    /// A file, a pipe or a socket.
    Io,
    /// A program that it has started.
    ChildProcess,
    /// An event from outside the process, as an async runtime waits for, or a wait that times out.
    Event,
}

impl Wait {
    /// Adds up the waits for one thing, and keeps the longest, in order.
    pub(crate) fn tidy(waits: &mut Vec<Self>) {
        waits.order_by(|a, b| a.what().cmp(&b.what()));
        waits.dedup_by(|next, kept| {
            let is_same = next.what() == kept.what();
            if is_same {
                kept.time_ns = kept.time_ns.saturating_add(next.time_ns);
            }
            is_same
        });
        waits.order_by_key(|wait| Reverse(wait.time_ns));
        waits.truncate(MOST_WAITS);
    }

    fn what(&self) -> (WaitCause, &Option<String>, &Option<String>) {
        (self.cause, &self.row, &self.thread)
    }
}
