//! Counts of samples, and their way out of a signal handler.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rustc_hash::FxHashMap;

/// The most distinct samples that are counted apart. Later ones get [`Sample::ELSEWHERE`].
const MOST_DISTINCT: usize = 100_000;
/// The inbox is emptied 50 times a second, so this is enough for 160 busy cores at the fastest tick.
const INBOX_SLOTS: usize = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sample {
    /// Says what the sample is charged to. That means nothing here.
    pub account: u64,
    /// The code that was running.
    pub address: usize,
}

impl Sample {
    /// Stands for the addresses that there was no room for.
    pub(crate) const ELSEWHERE: usize = 0;
}

/// How often each sample has been taken.
#[derive(Clone, Debug, Default)]
pub(crate) struct Samples(FxHashMap<Sample, u64>);

impl Samples {
    pub(crate) fn add(&mut self, sample: Sample, count: u64) {
        let fits = self.0.len() < MOST_DISTINCT || self.0.contains_key(&sample);
        let address = if fits { sample.address } else { Sample::ELSEWHERE };
        *self.0.entry(Sample { address, ..sample }).or_default() += count;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Sample, u64)> {
        self.0.iter().map(|(&sample, &count)| (sample, count))
    }
}

/// Any number of signal handlers put samples in, and one thread at a time takes them out.
pub(super) struct Inbox {
    slots: Box<[Slot]>,
    next: AtomicUsize,
}

#[derive(Default)]
struct Slot {
    /// Or else [`EMPTY`] or [`FILLING`], at which there is never any code.
    address: AtomicUsize,
    account: AtomicU64,
}

const EMPTY: usize = 0;
const FILLING: usize = 1;

impl Inbox {
    pub(super) fn new() -> Self {
        Self { slots: (0..INBOX_SLOTS).map(|_| Slot::default()).collect(), next: 0.into() }
    }

    /// Never waits: the sample is dropped if the inbox is full.
    pub(super) fn put(&self, sample: Sample) {
        if let Some(slot) = self.slots.get(self.next.fetch_add(1, Relaxed) % INBOX_SLOTS)
            && slot.address.compare_exchange(EMPTY, FILLING, Acquire, Relaxed).is_ok()
        {
            slot.account.store(sample.account, Relaxed);
            slot.address.store(sample.address, Release);
        }
    }

    pub(super) fn empty_into(&self, samples: &mut Samples) {
        for slot in &self.slots {
            let address = slot.address.load(Acquire);
            if address > FILLING {
                samples.add(Sample { account: slot.account.load(Relaxed), address }, 1);
                slot.address.store(EMPTY, Release);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_the_total_is_kept() {
        let (inbox, mut samples) = (Inbox::new(), Samples::default());
        for batch in 0..40 {
            let addresses = batch * 4_000..(batch + 1) * 4_000;
            addresses.for_each(|address| inbox.put(Sample { account: 7, address: address + 2 }));
            inbox.empty_into(&mut samples);
        }
        assert_eq!(samples.iter().count(), MOST_DISTINCT + 1);
        assert_eq!(samples.iter().map(|(_, count)| count).sum::<u64>(), 160_000);
    }
}
