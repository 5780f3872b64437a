//! How a row's entries are spread over durations.

use serde::{Deserialize, Serialize};

use crate::base::sorting::Sorting;

/// Each doubling of duration has this many buckets, so the middle of a bucket is within 1.6% of
/// anything in it.
pub(crate) const BUCKETS_PER_OCTAVE: usize = 32;
const STEP_BITS: u32 = BUCKETS_PER_OCTAVE.ilog2();

/// The number of the bucket for a duration. Up to 63 ns it is the duration itself.
#[inline]
pub(crate) fn bucket_of(nanos: u64) -> u16 {
    let shift = width_bits(nanos);
    ((u64::from(shift) << STEP_BITS) + (nanos >> shift)) as u16
}

/// The width of the bucket for a duration, as a power of two.
#[inline]
fn width_bits(nanos: u64) -> u32 {
    (nanos | 1 << STEP_BITS).ilog2() - STEP_BITS
}

/// The shortest duration in a bucket.
pub(crate) fn start_of(bucket: u16) -> u64 {
    let shift = (u32::from(bucket) >> STEP_BITS).saturating_sub(1);
    (u64::from(bucket) - (u64::from(shift) << STEP_BITS)) << shift
}

/// The durations of a row's entries. Quantiles are within 2%, and the other figures are exact.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// (0..100).for_each(|_| tracing::info_span!("step").in_scope(|| ()));
///
/// let steps = &guard.handle().take().rows[0].durations;
/// assert_eq!(steps.count(), 100);
/// assert!(steps.quantile_ns(0.99) <= steps.max_ns());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distribution {
    total_ns: u64,
    min_ns: u64,
    max_ns: u64,
    /// The shortest duration of each bucket that is not empty, and its count, in order.
    buckets: Vec<(u64, u64)>,
}

impl Distribution {
    /// The number of entries.
    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.1).fold(0, u64::saturating_add)
    }

    /// The shortest entry, if there is any.
    pub fn min_ns(&self) -> Option<u64> {
        (!self.buckets.is_empty()).then_some(self.min_ns)
    }

    /// The longest entry, if there is any.
    pub fn max_ns(&self) -> Option<u64> {
        (!self.buckets.is_empty()).then_some(self.max_ns)
    }

    /// The mean, if there is any entry.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.count())
    }

    /// The least duration that this share of the entries, from 0 to 1, did not exceed.
    pub fn quantile_ns(&self, share: f64) -> Option<u64> {
        self.nth_shortest_ns((share * self.count() as f64).ceil() as u64)
    }

    /// The duration of the longest entry if `rank` is 1, of the next if it is 2, and so on.
    pub(crate) fn nth_longest_ns(&self, rank: u64) -> Option<u64> {
        self.nth_shortest_ns(self.count().saturating_sub(rank).saturating_add(1))
    }

    fn nth_shortest_ns(&self, rank: u64) -> Option<u64> {
        if rank <= 1 {
            return self.min_ns();
        }
        if rank >= self.count() {
            return self.max_ns();
        }
        let mut seen = 0_u64;
        let &(start, _) = self.buckets.iter().find(|bucket| {
            seen = seen.saturating_add(bucket.1);
            seen >= rank
        })?;
        let middle = start.saturating_add((1 << width_bits(start)) / 2);
        Some(middle.max(self.min_ns).min(self.max_ns))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    pub(crate) fn total_ns(&self) -> u64 {
        self.total_ns
    }

    /// How many entries took about `nanos` or more, and about how long they took in all.
    pub(crate) fn at_least(&self, nanos: u64) -> (u64, u64) {
        let long = self.buckets.iter().filter(|bucket| bucket.0 >= start_of(bucket_of(nanos)));
        long.fold((0, 0), |(entries, time), &(start, count)| {
            (count.saturating_add(entries), start.saturating_mul(count).saturating_add(time))
        })
    }

    /// How many entries took about `nanos` or less.
    pub(crate) fn up_to(&self, nanos: u64) -> u64 {
        let short = self.buckets.iter().filter(|bucket| bucket.0 <= nanos);
        short.map(|bucket| bucket.1).fold(0, u64::saturating_add)
    }

    /// The `count` longest entries. The shortest of them is only known to within its bucket.
    pub(super) fn longest(&self, count: u64) -> Self {
        let mut surplus = self.count().saturating_sub(count);
        let mut longest = self.clone();
        for (start, entries) in &mut longest.buckets {
            let removed = surplus.min(*entries);
            *entries -= removed;
            surplus -= removed;
            longest.total_ns = longest.total_ns.saturating_sub(start.saturating_mul(removed));
        }
        longest.buckets.retain(|bucket| bucket.1 > 0);
        let Some(&(shortest, _)) = longest.buckets.first() else { return Self::default() };
        longest.min_ns = self.min_ns.max(shortest);
        // Each removed entry was subtracted as the shortest duration of its bucket, so the total may
        // still be a little too high.
        longest.total_ns = longest.total_ns.min(self.max_ns.saturating_mul(count));
        longest
    }

    /// Takes `buckets` as bucket numbers with their counts, in any order.
    pub(crate) fn new(total_ns: u64, min_ns: u64, max_ns: u64, buckets: Vec<(u16, u64)>) -> Self {
        if buckets.is_empty() {
            return Self::default();
        }
        let buckets =
            buckets.into_iter().map(|(bucket, count)| (start_of(bucket), count)).collect();
        let mut distribution = Self { total_ns, min_ns, max_ns, buckets };
        distribution.tidy();
        distribution
    }

    pub(crate) fn record(&mut self, nanos: u64) {
        self.merge(&Self::new(nanos, nanos, nanos, vec![(bucket_of(nanos), 1)]));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let Some(other_min) = other.min_ns() else { return };
        self.min_ns = self.min_ns().map_or(other_min, |min| min.min(other_min));
        self.max_ns = self.max_ns.max(other.max_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.buckets.reserve_exact(other.buckets.len());
        self.buckets.extend(&other.buckets);
        self.tidy();
    }

    /// Sorts the buckets, and adds up any that are for the same durations.
    fn tidy(&mut self) {
        self.buckets.order_by_key(|bucket| bucket.0);
        self.buckets.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(next.1);
            }
            same
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_duration_lies_in_its_bucket() {
        let mut random = fastrand::Rng::with_seed(1);
        let large = (0..10_000).map(|_| random.u64(..) >> random.u32(0..64));
        for nanos in (0..200).chain(large).chain([u64::MAX]) {
            let start = start_of(bucket_of(nanos));
            assert!(nanos - start <= nanos / 32, "{nanos} is not near {start}");
            assert_eq!(bucket_of(start), bucket_of(nanos));
        }
    }
}
