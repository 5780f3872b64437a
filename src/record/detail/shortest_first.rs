//! Holds slices in bounded memory, by dropping the shortest first.
//!
//! The slices are filed by the bucket of their duration. Making room then takes no search and no
//! copying, which would stall the thread that does it: the lowest bucket's blocks are reused.
//! What is left is always every slice from some duration upwards. A parent outlasts its children,
//! so no slice is left without its parent.

use std::sync::Arc;

use crate::base::clock::Nanos;
use crate::profile::{Slice, SliceBlock, bucket_of, start_of};

const BLOCK_LENGTH: usize = 32;
/// The memory for one block, with its overhead in the allocator and in the lists of blocks.
const BLOCK_BYTES: usize = BLOCK_LENGTH * size_of::<Slice>() + 96;

#[derive(Default)]
struct Bucket {
    full: Vec<SliceBlock>,
    filling: Vec<Slice>,
}

pub(super) struct ShortestFirst {
    buckets: Vec<Bucket>,
    /// The buckets below this one have been dropped.
    lowest: u16,
    /// The blocks of those buckets that have yet to be reused.
    spare: Vec<SliceBlock>,
    /// How many more blocks may be allocated.
    allowance: usize,
    pub dropped: u64,
}

impl ShortestFirst {
    pub(super) fn new(most_bytes: usize) -> Self {
        let buckets = (0..=bucket_of(Nanos::MAX)).map(|_| Bucket::default()).collect();
        let allowance = most_bytes / BLOCK_BYTES;
        Self { buckets, lowest: 0, spare: Vec::new(), allowance, dropped: 0 }
    }

    /// Every slice of this duration or more is kept, and no other.
    pub(super) fn shortest(&self) -> Nanos {
        start_of(self.lowest)
    }

    #[inline]
    pub(super) fn add(&mut self, slice: Slice) {
        let bucket = bucket_of(slice.duration());
        let filling = &mut self.buckets[usize::from(bucket)].filling;
        if filling.len() < filling.capacity() {
            filling.push(slice);
        } else if self.make_room(bucket) {
            self.buckets[usize::from(bucket)].filling.push(slice);
        } else {
            self.dropped += 1;
        }
    }

    /// Gives `bucket` an empty block to fill, dropping the lowest buckets if need be. Returns false
    /// if `bucket` itself has been dropped.
    #[cold]
    fn make_room(&mut self, bucket: u16) -> bool {
        while bucket >= self.lowest {
            let Some(empty) = self.empty_block() else {
                self.drop_lowest();
                continue;
            };
            let Bucket { full, filling } = &mut self.buckets[usize::from(bucket)];
            let filled = std::mem::replace(filling, empty);
            if !filled.is_empty() {
                full.push(Arc::new(filled));
            }
            return true;
        }
        false
    }

    fn empty_block(&mut self) -> Option<Vec<Slice>> {
        let mut block = match self.spare.pop() {
            // A timeline that is being written may still be reading the block. A new one then takes
            // its place.
            Some(spare) => Arc::into_inner(spare).unwrap_or_default(),
            None => {
                self.allowance = self.allowance.checked_sub(1)?;
                Vec::new()
            }
        };
        block.clear();
        block.reserve_exact(BLOCK_LENGTH);
        Some(block)
    }

    /// Drops the bucket of the shortest slices, and makes its blocks the spare ones. There must be
    /// no spare blocks left.
    #[cold]
    fn drop_lowest(&mut self) {
        let Bucket { full, filling } = std::mem::take(&mut self.buckets[usize::from(self.lowest)]);
        self.dropped += (full.len() * BLOCK_LENGTH + filling.len()) as u64;
        self.allowance += usize::from(!filling.is_empty());
        self.spare = full;
        self.lowest += 1;
    }

    /// All the slices, with the blocks of the shortest first.
    pub(super) fn blocks(&self) -> Vec<SliceBlock> {
        let blocks = self.buckets.iter().flat_map(|Bucket { full, filling }| {
            full.iter().cloned().chain((!filling.is_empty()).then(|| Arc::new(filling.clone())))
        });
        blocks.collect()
    }
}
