//! Picks the calls of one row that are traced, so that tracing costs little however many there are.
//!
//! One call in every *stride* is traced, and stands for that many. Whether a call is picked depends
//! only on the moment at which it began. So any thread gets the same answer at any time, and slow
//! calls are as likely to be picked as quick ones.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::base::clock::Nanos;

/// The stride is set so that the row's traces have about this many events in this time. That takes
/// about a thousandth of a core.
const EVENTS: usize = 4_096;
const PERIOD: Nanos = 1_000_000_000;
const MOST_DOUBLINGS: u32 = 16;

#[derive(Default)]
pub(super) struct TraceRate {
    /// The stride is two to this power.
    doublings: AtomicU32,
    /// A call that began before this may have been refused already. It stays refused, since its
    /// trace would lack its first steps.
    earliest_start: AtomicU64,
    /// How many events the traces have had since the moment `counted_from`.
    events: AtomicUsize,
    counted_from: AtomicU64,
}

impl TraceRate {
    /// How many calls the one that began at `start` stands for, if it is picked. A call that
    /// `is_followed` is picked whatever the stride is.
    pub(super) fn weight_of(&self, start: Nanos, is_followed: bool) -> Option<u32> {
        let doublings = if is_followed { 0 } else { self.doublings.load(Relaxed) };
        let is_picked = scramble(start).leading_zeros() >= doublings;
        (is_picked && start >= self.earliest_start.load(Relaxed)).then_some(1 << doublings)
    }

    pub(super) fn refuse_calls_begun_by(&self, moment: Nanos) {
        self.earliest_start.fetch_max(moment.saturating_add(1), Relaxed);
    }

    /// Counts the events of a trace that has ended, and changes the stride if there have been too many or too few.
    pub(super) fn count(&self, events: usize, now: Nanos) {
        let events = self.events.fetch_add(events, Relaxed) + events;
        let time = now.saturating_sub(self.counted_from.load(Relaxed));
        if events < EVENTS && time < 4 * PERIOD {
            return;
        }
        self.events.store(0, Relaxed);
        self.counted_from.store(now, Relaxed);
        let doublings = self.doublings.load(Relaxed);
        if time < PERIOD {
            self.doublings.store(MOST_DOUBLINGS.min(doublings + 1), Relaxed);
        } else if time >= 4 * PERIOD && doublings > 0 {
            let too_few_by = (EVENTS / events.max(1)).max(2);
            self.refuse_calls_begun_by(now);
            self.doublings.store(doublings.saturating_sub(too_few_by.ilog2()), Relaxed);
        }
    }
}

/// Makes the high bits of a moment as good as random, even if calls come at a steady pace.
fn scramble(moment: Nanos) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let once = moment.wrapping_add(ODD).wrapping_mul(ODD);
    (once ^ once >> 32).wrapping_mul(ODD)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers calls of eight events at a steady pace, and returns how many were traced, and how
    /// many those stand for.
    fn offer(rate: &TraceRate, starts: impl Iterator<Item = Nanos>) -> (u32, u32) {
        let weights = starts.filter_map(|start| {
            let weight = rate.weight_of(start, false)?;
            rate.count(8, start);
            Some(weight)
        });
        weights.fold((0, 0), |(traced, calls), weight| (traced + 1, calls + weight))
    }

    #[test]
    fn few_of_many_calls_are_traced_and_they_stand_for_all() {
        let rate = TraceRate::default();
        let (traced, calls) = offer(&rate, (0..10 * PERIOD).step_by(10_000));
        assert!((4_000..12_000).contains(&traced), "{traced}");
        assert!((950_000..1_050_000).contains(&calls), "{calls}");

        // At a hundred calls a second, all are soon traced again.
        offer(&rate, (10 * PERIOD..30 * PERIOD).step_by(10_000_000));
        assert_eq!(offer(&rate, (30 * PERIOD..31 * PERIOD).step_by(10_000_000)), (100, 100));
    }
}
