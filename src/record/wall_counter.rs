//! A running figure for a row's wall time, which takes no memory as the run goes on.
//!
//! A thread that starts a burst reads the counter, and as it works it raises the counter to that
//! value plus its busy time. Threads that start together read the same value, so the longest of
//! them decides the result. A thread that starts after another has finished builds on its work.
//!
//! ```text
//! thread 1   reads 0 [ busy 4 ] raises to 4           reads 6 [ busy 3 ] raises to 9
//! thread 2   reads 0 [ busy 6     ] raises to 6
//! ```
//!
//! The counter never exceeds the time in which some thread was busy. It can fall short of it,
//! because a thread that starts does not see the entries that others have yet to finish.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::base::clock::Nanos;
use crate::base::sync::AtomicU64;

#[derive(Debug, Default)]
pub(crate) struct WallCounter {
    total: AtomicU64,
    /// The end of the latest work that has been counted.
    until: AtomicU64,
}

impl WallCounter {
    /// The value, and a moment by which all the work in it had been done.
    pub(crate) fn read(&self) -> (Nanos, Nanos) {
        // `raise` writes them in the opposite order, so `until` is at least as new as `total`.
        (self.total.load(Acquire), self.until.load(Relaxed))
    }

    /// The least that the value can have been at `moment`. It cannot rise faster than time passes.
    pub(crate) fn at(&self, moment: Nanos) -> Nanos {
        let (total, until) = self.read();
        total.saturating_sub(until.saturating_sub(moment))
    }

    /// Raises the value to `total`, for work that ended at `now`, and returns how much that added.
    pub(crate) fn raise(&self, total: Nanos, now: Nanos) -> Nanos {
        if self.total.load(Relaxed) >= total {
            return 0;
        }
        self.until.fetch_max(now, Relaxed);
        total.saturating_sub(self.total.fetch_max(total, Release))
    }
}
