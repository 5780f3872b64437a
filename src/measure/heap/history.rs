//! Tells memory that keeps growing from memory that is only large.
//!
//! A run is divided into *periods*, eight to each doubling of its length. An account keeps its lowest
//! level in each of the latest. Memory that is freed again after each batch does not raise those.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::base::clock::Nanos;

const PERIODS_PER_DOUBLING: u32 = 8;
/// How many periods are kept, which is enough for the last three quarters of the run.
const KEPT: u32 = 20;
/// The first period lasts this long. Later ones end at multiples of it.
const FIRST_PERIOD: Nanos = 1_000_000;
/// A run that is shorter than this says too little about growth.
pub(super) const SHORTEST_RUN: Nanos = 1_000_000_000;
/// A level must have risen from each of these periods to the next, counting back from the present
/// one. They reach over the last half of the run, and the last two lie in its last sixth.
const STEPS: [u32; 5] = [PERIODS_PER_DOUBLING, 5, 3, 1, 0];

/// The period that a run is in after so long, and when the next begins.
pub(super) fn period_after(time: Nanos) -> (u32, Nanos) {
    let per_doubling = f64::from(PERIODS_PER_DOUBLING);
    let period = ((time as f64 / FIRST_PERIOD as f64).log2() * per_doubling).max(0.0) as u32;
    (period, (FIRST_PERIOD as f64 * (f64::from(period + 1) / per_doubling).exp2()) as Nanos)
}

/// All zeroes is an empty history.
pub(super) struct History {
    /// The period of the latest change.
    period: AtomicU32,
    /// The lowest level of each period, in KiB.
    lows: [AtomicU32; KEPT as usize],
}

fn kibibytes(bytes: u64) -> u32 {
    (bytes >> 10).try_into().unwrap_or(u32::MAX)
}

impl History {
    /// Notes a change of level in `period`.
    pub(super) fn note(&self, period: u32, before: u64, after: u64) {
        if self.period.load(Relaxed) < period {
            let latest = self.period.fetch_max(period, Relaxed);
            for unchanged in (latest + 1..=period).rev().take(KEPT as usize) {
                self.low(unchanged).store(kibibytes(before), Relaxed);
            }
        }
        if kibibytes(after) < self.low(period).load(Relaxed) {
            self.low(period).fetch_min(kibibytes(after), Relaxed);
        }
    }

    /// How much the level has risen over the last half of the run, if it has kept rising. It is at
    /// `level` now, in `period`.
    pub(super) fn growth(&self, period: u32, level: u64) -> Option<u64> {
        let low = |back: u32| match period.checked_sub(back) {
            Some(period) if period > self.period.load(Relaxed) => level,
            Some(period) => u64::from(self.low(period).load(Relaxed)) << 10,
            None => 0,
        };
        let lows = STEPS.map(low);
        let rise = low(0).checked_sub(lows[0]).filter(|&rise| rise > 0)?;
        let is_steady = lows.windows(2).all(|pair| pair[1] > pair[0] + rise / 32);
        // A vector or a map grows in steps, and doubles each time that the run does.
        let doubled = |back| low(back) / 9 * 5 > low(back + PERIODS_PER_DOUBLING);
        let doubles =
            doubled(0) && doubled(PERIODS_PER_DOUBLING) && low(2 * PERIODS_PER_DOUBLING) > 0;
        (is_steady || doubles).then_some(rise)
    }

    fn low(&self, period: u32) -> &AtomicU32 {
        &self.lows[(period % KEPT) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The growth of a level that is so many KiB at each millisecond of a run of about ten seconds.
    fn growths(level: impl Fn(u64) -> u64) -> Vec<bool> {
        let of_run = |length: u64| {
            let history = History { period: 0.into(), lows: Default::default() };
            let period = |millis| period_after(millis * 1_000_000).0;
            let level = |millis| level(millis * 10_000 / length) << 10;
            (1..=length).for_each(|now| history.note(period(now), level(now - 1), level(now)));
            history.growth(period(length), level(length)).is_some()
        };
        (8_000..16_000).step_by(500).map(of_run).collect()
    }

    #[test]
    fn leaks_grow() {
        assert_eq!(growths(|now| now), [true; 16]);
        assert_eq!(growths(|now| 1_000_000 + now), [true; 16]);
        assert_eq!(growths(|now| now + now % 50 * 100), [true; 16]);
        assert_eq!(growths(|now| now.next_power_of_two()), [true; 16]);
    }

    #[test]
    fn caches_and_batches_do_not() {
        assert_eq!(growths(|_| 5_000), [false; 16]);
        assert_eq!(growths(|now| now.min(2_000)), [false; 16]);
        assert_eq!(growths(|now| now.min(8_000)), [false; 16]);
        assert_eq!(growths(|now| now % 300 * 10), [false; 16]);
        assert_eq!(growths(|now| if now > 7_000 { 9_000 } else { 0 }), [false; 16]);
    }
}
