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
            balance.even_ns += total / by_thread.len() as Nanos;
            balance.longest_ns += by_thread.drain().map(|(_, busy)| busy).max().unwrap_or(0);
        }
    }
    balance
}
