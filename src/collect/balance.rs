//! Measures how evenly the workers of a row shared their work.
//!
//! A row may hand out work many times, and a different thread may be the slowest each time. The
//! threads' totals would hide that, so each round of work is measured by itself.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::profile::Balance;
use crate::record::Burst;
use crate::tree::RowId;

/// Work that one thread did for `parent`.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub parent: RowId,
    pub thread: ThreadNumber,
    pub burst: Burst,
}

/// A thread is left out of the mean if its time is less than the busiest thread's divided by this.
/// A pool's caller that happens to run a single item is not one of those who share the work.
const LEAST_PART: Nanos = 50;

/// Adds up the busiest thread's time and the threads' mean time, over all rounds. A round is a run
/// of bursts that overlap each other. The shares must be in order of their starts.
pub(super) fn balance(shares: &[Share]) -> Balance {
    let mut balance = Balance::default();
    let mut by_thread = FxHashMap::<ThreadNumber, Nanos>::default();
    let mut end = 0;
    for (index, share) in shares.iter().enumerate() {
        *by_thread.entry(share.thread).or_default() += share.burst.busy;
        end = share.burst.end.max(end);
        if shares.get(index + 1).is_none_or(|next| next.burst.start >= end) {
            let total = by_thread.values().copied().fold(0, Nanos::saturating_add);
            let longest = by_thread.values().copied().max().unwrap_or(0);
            let sharers = by_thread.drain().filter(|&(_, busy)| busy >= longest / LEAST_PART);
            balance.even_ns += total / sharers.count() as Nanos;
            balance.longest_ns += longest;
        }
    }
    balance
}
