//! Counters that only rise, and are charged to the row that the thread is in when they do.
//!
//! To add one, give it a line in the table of metrics, and a line in [`COUNTERS`] that says how
//! to read it. The reports and formats need no change.

use crate::profile::{Metric, Row};

/// The calling thread's count so far, or nothing if it cannot be had. This is called at every
/// entry and exit, so it must be cheap, and must not block or allocate.
type Read = fn() -> Option<u64>;

const COUNTERS: &[(Metric, Read)] = &[
    #[cfg(test)]
    (Metric::Ticks, || Some(TICKS.get())),
];

/// A number for each counter, where it is known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts([Option<u64>; COUNTERS.len()]);

impl Default for Counts {
    fn default() -> Self {
        Self([None; COUNTERS.len()])
    }
}

impl Counts {
    /// Whether no counter is known. While [`COUNTERS`] is empty, the compiler can tell.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count = crate::profile::sum(*count, more);
        }
    }

    pub(crate) fn add_to(&self, row: &mut Row) {
        for (&(metric, _), count) in COUNTERS.iter().zip(self.0) {
            count.inspect(|&count| metric.add_count(row, count));
        }
    }
}

/// Follows the counters of the thread that made it.
#[derive(Debug, Default)]
pub(crate) struct CounterReader {
    latest: Counts,
}

impl CounterReader {
    /// How far each counter has risen since the last call.
    #[inline(always)]
    pub(crate) fn rise(&mut self) -> Counts {
        Counts(std::array::from_fn(|index| {
            let count = COUNTERS[index].1();
            let before = std::mem::replace(&mut self.latest.0[index], count);
            Some(count?.saturating_sub(before?))
        }))
    }
}

#[cfg(test)]
thread_local! {
    /// A counter for the crate's own tests.
    pub(crate) static TICKS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}
