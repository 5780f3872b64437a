//! One thread's latest slices, which the collector can read while the thread adds more.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::profile::Slice;

/// The thread hands over its log, and starts another, once it has this many slices.
const CAPACITY: usize = 256;

/// Only its own thread writes to it.
pub(super) struct SliceLog {
    length: AtomicUsize,
    /// How many slices the thread has left out because they were too short.
    dropped: AtomicU64,
    slices: [[AtomicU64; 3]; CAPACITY],
}

impl SliceLog {
    pub(super) fn new() -> Self {
        Self {
            length: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
            slices: std::array::from_fn(|_| Default::default()),
        }
    }

    /// Adds a slice, and says whether the log is now full.
    #[inline]
    pub(super) fn push(&self, slice: Slice) -> bool {
        let length = self.length.load(Relaxed);
        for (place, word) in self.slices[length % CAPACITY].iter().zip(slice.to_words()) {
            place.store(word, Relaxed);
        }
        self.length.store(length + 1, Release);
        length + 1 == CAPACITY
    }

    #[inline]
    pub(super) fn note_dropped(&self) {
        self.dropped.store(self.dropped.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// The slices after the first `skipped`.
    pub(super) fn after(&self, skipped: usize) -> impl ExactSizeIterator<Item = Slice> {
        let slices = self.slices[skipped..self.length.load(Acquire)].iter();
        slices.map(|words| Slice::from_words(words.each_ref().map(|word| word.load(Relaxed))))
    }
}
