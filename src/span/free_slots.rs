//! Which slots of an array are free, for threads that take and return them without a lock.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::base::sync::AtomicU64;

/// Slots come in blocks of this many, with one word of bits for each block.
pub(crate) const BLOCK: usize = u64::BITS as usize;
const ALL: u64 = u64::MAX;

pub(crate) struct FreeSlots {
    /// A bit for each slot that is free.
    blocks: Box<[AtomicU64]>,
    /// A bit for each block that may have a free slot.
    summary: Box<[AtomicU64]>,
}

impl FreeSlots {
    /// Makes room for this many blocks, with all their slots free.
    pub(crate) fn new(blocks: usize) -> Self {
        let bits = |count: usize| {
            let word = |first: usize| AtomicU64::new(ALL >> BLOCK.saturating_sub(count - first));
            (0..count).step_by(BLOCK).map(word).collect()
        };
        Self { blocks: bits(blocks * BLOCK), summary: bits(blocks) }
    }

    /// Takes up to `most` slots from the first block that has any. Always starting from the front
    /// lets the later blocks become empty, so that their memory can be given back.
    pub(crate) fn take(&self, most: usize) -> Option<impl Iterator<Item = usize> + use<>> {
        let mut blocks = self.summary.iter().enumerate().flat_map(|(word, summary)| {
            ones(summary.load(Acquire)).map(move |bit| word * BLOCK + bit)
        });
        blocks.find_map(|block| {
            // `free & (free - 1)` clears the lowest bit, so this is what is left after taking
            // `most`.
            let rest = |free: u64| (0..most).fold(free, |free, _| free & free.wrapping_sub(1));
            let take = |free| (free != 0).then(|| rest(free));
            let Ok(free) = self.blocks[block].fetch_update(AcqRel, Acquire, take) else {
                self.note_full(block);
                return None;
            };
            Some(ones(free ^ rest(free)).map(move |bit| block * BLOCK + bit))
        })
    }

    /// Marks a slot as free. If that frees its whole block, `discard` is called with the block's
    /// slots, and no other thread can take them until it returns.
    pub(crate) fn give(&self, slot: usize, discard: Option<impl FnOnce(Range<usize>)>) {
        let block = slot / BLOCK;
        let bit = 1 << (slot % BLOCK);
        let free = &self.blocks[block];
        let before = free.fetch_or(bit, AcqRel);
        if let Some(discard) = discard.filter(|_| before | bit == ALL)
            && free.compare_exchange(ALL, 0, AcqRel, Acquire).is_ok()
        {
            discard(block * BLOCK..(block + 1) * BLOCK);
            free.store(ALL, Release);
            self.note_free(block);
        } else if before == 0 {
            self.note_free(block);
        }
    }

    fn note_free(&self, block: usize) {
        self.summary[block / BLOCK].fetch_or(1 << (block % BLOCK), AcqRel);
    }

    fn note_full(&self, block: usize) {
        self.summary[block / BLOCK].fetch_and(!(1 << (block % BLOCK)), AcqRel);
        // Another thread may just have freed a slot and set the bit that was cleared above.
        if self.blocks[block].load(Acquire) != 0 {
            self.note_free(block);
        }
    }
}

/// The positions of the bits that are set, from the lowest.
fn ones(bits: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.checked_sub(1)?));
    rest.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
}
