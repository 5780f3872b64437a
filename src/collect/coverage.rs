//! Wall time: the least elapsed time that several threads' bursts can have taken.
//!
//! A burst says how long a thread was busy between two moments, but not exactly when. Laying
//! the bursts over each other as far as their extents allow makes threads that work at the
//! same time count as the longest of them, while work done one after another adds up.
//!
//! ```text
//! thread 1   [ busy 4 of 10       ]         [ 3 of 3 ]
//! thread 2       [ busy 6 of 8    ]
//! coverage           [ 6          ]         [ 3      ]      wall 9
//! ```
//!
//! The true busy time is one way to lay them, so the result is never more than that.

use crate::base::clock::Nanos;
use crate::record::Burst;

/// Disjoint intervals, in order.
#[derive(Debug, Default)]
pub(super) struct Coverage(Vec<Interval>);

#[derive(Clone, Copy, Debug)]
struct Interval {
    start: Nanos,
    end: Nanos,
    /// The length of all earlier intervals.
    before: Nanos,
}

impl Coverage {
    /// The smallest coverage of `bursts`, which must be in order of their ends.
    pub(super) fn of(bursts: impl IntoIterator<Item = Burst>) -> Self {
        let mut coverage = Self::default();
        bursts.into_iter().for_each(|burst| coverage.fit(burst));
        coverage
    }

    pub(super) fn total(&self) -> Nanos {
        self.0.last().map_or(0, |last| last.before + (last.end - last.start))
    }

    /// How much of the time from `start` to `end` is covered.
    pub(super) fn within(&self, start: Nanos, end: Nanos) -> Nanos {
        self.until(end) - self.until(start)
    }

    fn until(&self, time: Nanos) -> Nanos {
        // While bursts are being fitted, it is nearly always the last interval.
        let latest_begun =
            self.0.last().filter(|last| last.start < time).or_else(|| {
                self.0[..self.0.partition_point(|interval| interval.start < time)].last()
            });
        latest_begun.map_or(0, |last| last.before + (last.end.min(time) - last.start))
    }

    /// Adds what the burst still lacks as late as it can go, where later bursts can share it.
    fn fit(&mut self, burst: Burst) {
        let mut lacking = burst.busy.saturating_sub(self.within(burst.start, burst.end));
        if lacking == 0 {
            return;
        }
        let mut start = burst.end;
        while let Some(last) = self.0.pop_if(|last| start - last.end <= lacking) {
            lacking -= start - last.end;
            start = last.start;
        }
        self.0.push(Interval { start: start - lacking, end: burst.end, before: self.total() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wall(bursts: &[(Nanos, Nanos, Nanos)]) -> Nanos {
        Coverage::of(bursts.iter().map(|&(start, end, busy)| Burst { start, end, busy })).total()
    }

    #[test]
    fn bursts_over_one_stretch_count_as_the_longest() {
        assert_eq!(wall(&[(0, 10, 4), (2, 10, 6), (15, 18, 3)]), 9);
    }

    #[test]
    fn solid_bursts_count_as_their_union() {
        assert_eq!(wall(&[(2, 4, 2), (6, 8, 2), (0, 9, 9), (8, 12, 4)]), 12);
    }

    #[test]
    fn it_is_the_least_time_that_fits_every_burst() {
        const SLOTS: u64 = 10;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut bursts: Vec<_> = (0..random.usize(1..6))
                .map(|_| {
                    let start = random.u64(0..SLOTS);
                    let end = random.u64(start + 1..=SLOTS);
                    (start, end, random.u64(1..=end - start))
                })
                .collect();
            bursts.sort_by_key(|burst| burst.1);
            let fits = |slots: &u64| {
                let busy =
                    |start, end| (start..end).filter(|slot| slots >> slot & 1 == 1).count() as u64;
                bursts.iter().all(|&(start, end, needed)| busy(start, end) >= needed)
            };
            let least = (0..1 << SLOTS).filter(fits).map(u64::count_ones).min();
            assert_eq!(Some(wall(&bursts)), least.map(u64::from), "{bursts:?}");
        }
    }
}
