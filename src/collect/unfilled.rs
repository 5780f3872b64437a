//! Keeps the waits that open entries may turn out to have filled.
//!
//! A wait is *filled* where a worker ran for the waiting row at the same time. An entry counts as
//! such work only once it ends, since until then it may outlast the row. But by then the bursts of
//! earlier windows are gone. So each row keeps the waits that no ended work has filled, as one sum
//! from the start of each open entry to the start of the next.
//!
//! ```text
//! open entries       [ a ...............................
//!                                     [ b ..............
//! unfilled waits   [ 1 | 4 ]    [ 2 ]      [ 5 ]           from a to b: 6, from b on: 5
//! ```
//!
//! If `b` ends as the row's worker, it has filled 5. If `a` does, it has filled 11.

use std::collections::BTreeMap;

use super::coverage::Coverage;
use crate::base::clock::Nanos;
use crate::record::Burst;

/// By the start of an open entry, the unfilled waits from then until the start of the next.
#[derive(Clone, Default)]
pub(super) struct UnfilledWaits(BTreeMap<Nanos, Nanos>);

impl UnfilledWaits {
    /// Adds a wait. Its `busy` time must be only the part that `workers` have left unfilled.
    /// `starts` are the start times of the open entries, in order.
    ///
    /// If `wait` is several waits merged, `doubt` is the time between them. Work may have fallen in
    /// that time, so only what it covers beyond `doubt` is sure to have filled a wait.
    pub(super) fn add(&mut self, wait: Burst, doubt: Nanos, workers: &Coverage, starts: &[Nanos]) {
        let mut added = 0;
        for &start in starts[..starts.partition_point(|&start| start < wait.end)].iter().rev() {
            let from = start.max(wait.start);
            let uncovered = wait.end - from - workers.within(from, wait.end);
            let filled = uncovered.saturating_sub(doubt).min(wait.busy);
            self.add_at(start, filled - added);
            added = filled;
            if from == wait.start || added == wait.busy {
                break;
            }
        }
    }

    /// How much an entry that began at `start`, and is still open, would fill.
    pub(super) fn since(&self, start: Nanos) -> Nanos {
        self.0.range(start..).map(|(_, &time)| time).fold(0, Nanos::saturating_add)
    }

    /// As [`Self::since`], for an entry that has ended. The waits that it has filled are removed.
    pub(super) fn fill_since(&mut self, start: Nanos) -> Nanos {
        Self(self.0.split_off(&start)).since(start)
    }

    pub(super) fn add_later(&mut self, later: &Self) {
        later.0.iter().for_each(|(&start, &time)| self.add_at(start, time));
    }

    /// Sums the waits afresh for the entries that are open now, whose `starts` are in order. Waits
    /// from before the first of them are dropped, since nothing can fill those any more.
    pub(super) fn regroup(&mut self, starts: &[Nanos]) {
        for (since, time) in std::mem::take(&mut self.0) {
            if let Some(&start) = starts[..starts.partition_point(|&start| start <= since)].last() {
                self.add_at(start, time);
            }
        }
    }

    fn add_at(&mut self, start: Nanos, time: Nanos) {
        if time > 0 {
            let sum = self.0.entry(start).or_default();
            *sum = sum.saturating_add(time);
        }
    }
}
