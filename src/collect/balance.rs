//! How evenly work was shared, stretch by stretch.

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

/// A thread that does less than one part in this many of the busiest one's work only looked in, as
/// a pool's caller does when it runs a single item. It is not one of those who share the work.
const LEAST_PART: Nanos = 50;

/// Sums, over each run of overlapping bursts, the busiest thread's time and the threads' mean.
/// The shares must be in order of their starts.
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
