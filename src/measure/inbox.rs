//! The way for samples out of a signal handler.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::census::ThreadKey;
use crate::place::SampledRow;

/// The inbox is emptied 100 times a second, so this is enough for 320 busy cores at the fastest tick.
const SLOTS: usize = 4_096;

/// A sample, as the handler sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RawSample {
    pub row: SampledRow,
    pub thread: ThreadKey,
    pub address: usize,
    /// How many ticks of CPU time it stands for.
    pub ticks: u32,
    /// The number of the copy of its stack, if there was room for one.
    pub stack: Option<u32>,
}

/// Any number of signal handlers put samples in, and one thread at a time takes them out.
pub(super) struct Inbox {
    slots: Box<[InboxSlot]>,
    next: AtomicUsize,
}

#[derive(Default)]
struct InboxSlot {
    /// The sampled address. It is [`EMPTY`] or [`FILLING`] if the slot has no sample, since no code
    /// is ever at those addresses.
    address: AtomicUsize,
    row: AtomicU64,
    thread: AtomicU32,
    ticks: AtomicU32,
    /// One more than the number of the copy, or zero.
    stack: AtomicU32,
}

const EMPTY: usize = 0;
const FILLING: usize = 1;

impl Inbox {
    pub(super) fn new() -> Self {
        Self { slots: (0..SLOTS).map(|_| InboxSlot::default()).collect(), next: 0.into() }
    }

    /// Never waits: if the inbox is full, the sample is not made.
    pub(super) fn put(&self, sample: impl FnOnce() -> RawSample) {
        if let Some(slot) = self.slots.get(self.next.fetch_add(1, Relaxed) % SLOTS)
            && slot.address.compare_exchange(EMPTY, FILLING, Acquire, Relaxed).is_ok()
        {
            let sample = sample();
            slot.stack.store(sample.stack.map_or(0, |number| number + 1), Relaxed);
            slot.row.store(sample.row.packed(), Relaxed);
            slot.thread.store(sample.thread, Relaxed);
            slot.ticks.store(sample.ticks, Relaxed);
            slot.address.store(sample.address, Release);
        }
    }

    /// Takes the samples out, oldest first.
    pub(super) fn drain(&self) -> impl Iterator<Item = RawSample> {
        let (newer, older) = self.slots.split_at(self.next.load(Relaxed) % SLOTS);
        older.iter().chain(newer).filter_map(|slot| {
            let address = Some(slot.address.load(Acquire)).filter(|&address| address > FILLING)?;
            let row = SampledRow::unpack(slot.row.load(Relaxed));
            let thread = slot.thread.load(Relaxed);
            let ticks = slot.ticks.load(Relaxed);
            let stack = slot.stack.load(Relaxed).checked_sub(1);
            slot.address.store(EMPTY, Release);
            Some(RawSample { row, thread, address, ticks, stack })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::RowId;

    #[test]
    fn samples_come_out_whole_and_in_order_when_the_slots_wrap_around() {
        let inbox = Inbox::new();
        let rows = [SampledRow::Nowhere, SampledRow::Guessed([RowId(7), RowId(3)])];
        let sample = |n: u32| RawSample {
            row: rows[n as usize % 2],
            thread: n,
            address: 2,
            ticks: n + 1,
            stack: n.checked_sub(1),
        };
        for _ in 0..3 {
            (0..3_000).for_each(|n| inbox.put(|| sample(n)));
            assert!(inbox.drain().eq((0..3_000).map(sample)));
        }
    }
}
