//! The followed blocks that are live, by address.
//!
//! Every free asks whether its block is here, so that answer takes one load. An address selects a
//! bucket of seven places, and the bucket's word has a one-byte tag of the address in each. A block
//! whose bucket is full goes on to the next, and the word's top byte counts the blocks that have.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// A heap that grew from nothing to a terabyte, all in small blocks, would about fill the table.
const BUCKETS: usize = 1 << 14;
const PLACES: usize = 7;
/// A block is in one of this many buckets. Their places together must be fewer than a byte can count.
const REACH: usize = 32;
const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
const EACH_BYTE: u64 = u64::MAX / 255;
/// One block that went past a bucket, in that bucket's word.
const PASSED: u64 = 1 << (8 * PLACES);

/// All zeroes is an empty table.
pub(super) struct Blocks {
    /// A tag of zero means that the place is free.
    tags: [AtomicU64; BUCKETS],
    /// By place and then by bucket, so that a table with few blocks touches few pages.
    entries: [[Entry; BUCKETS]; PLACES],
}

struct Entry {
    address: AtomicUsize,
    value: AtomicU64,
}

/// The first bucket of an address, and its tag, which is never zero.
#[inline(always)]
fn locate(address: usize) -> (usize, u8) {
    // One multiplication alone would crowd blocks of some even spacings into a few buckets.
    let hash = (address as u64).wrapping_mul(FACTOR);
    let hash = (hash ^ hash >> 32).wrapping_mul(FACTOR);
    ((hash >> (u64::BITS - BUCKETS.ilog2())) as usize, (hash >> 40) as u8 | 1)
}

/// The buckets that a block may be in, in the order in which they are tried.
fn buckets_from(first: usize) -> impl Iterator<Item = usize> {
    (first..first + REACH).map(|bucket| bucket % BUCKETS)
}

impl Blocks {
    /// Whether the block may be here. That is seldom wrong, unless the table is over half full.
    #[inline(always)]
    pub(super) fn may_have(&self, address: usize) -> bool {
        let (bucket, tag) = locate(address);
        let tags = self.tags[bucket].load(Relaxed);
        // Where a tag matches, this has a byte of zero. Only such a byte gains a top bit by borrowing.
        let differences = tags ^ (EACH_BYTE * u64::from(tag));
        let matches = differences.wrapping_sub(EACH_BYTE) & !differences & (EACH_BYTE << 7);
        tags != 0 && (matches != 0 || tags >= PASSED)
    }

    /// Adds a block, and says whether there was room.
    pub(super) fn insert(&self, address: usize, value: u64) -> bool {
        let (first, tag) = locate(address);
        let mut place = 0;
        let mut take_a_place = |tags: u64| {
            place = tags.to_le_bytes()[..PLACES].iter().position(|&tag| tag == 0)?;
            Some(tags | u64::from(tag) << (8 * place))
        };
        let has_room = |&bucket: &usize| {
            self.tags[bucket].fetch_update(Acquire, Relaxed, &mut take_a_place).is_ok()
        };
        let Some(bucket) = buckets_from(first).find(has_room) else { return false };
        self.entries[place][bucket].value.store(value, Relaxed);
        self.entries[place][bucket].address.store(address, Relaxed);
        for passed in buckets_from(first).take_while(|&passed| passed != bucket) {
            self.tags[passed].fetch_add(PASSED, Relaxed);
        }
        true
    }

    /// Takes a block out, if it is here. Only the block's owner calls this, after it was inserted.
    pub(super) fn remove(&self, address: usize) -> Option<u64> {
        let (first, tag) = locate(address);
        let (bucket, place) = self.find(address, first, tag)?;
        for passed in buckets_from(first).take_while(|&passed| passed != bucket) {
            self.tags[passed].fetch_sub(PASSED, Relaxed);
        }
        let entry = &self.entries[place][bucket];
        let value = entry.value.load(Relaxed);
        entry.address.store(0, Relaxed);
        self.tags[bucket].fetch_and(!(0xff << (8 * place)), Release);
        Some(value)
    }

    /// The bucket that a block is in, and its place there.
    fn find(&self, address: usize, first: usize, tag: u8) -> Option<(usize, usize)> {
        for bucket in buckets_from(first) {
            let tags = self.tags[bucket].load(Relaxed);
            let is_here = |&place: &usize| {
                tags.to_le_bytes()[place] == tag
                    && self.entries[place][bucket].address.load(Relaxed) == address
            };
            if let Some(place) = (0..PLACES).find(is_here) {
                return Some((bucket, place));
            }
            if tags < PASSED {
                break;
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::mem::MaybeUninit;

    use super::*;

    #[test]
    #[allow(unsafe_code)]
    fn blocks_of_any_even_spacing_all_find_room_and_leave_no_trace() {
        static BLOCKS: MaybeUninit<Blocks> = MaybeUninit::zeroed();
        // SAFETY: the table consists of atomics, for which zero is a valid value.
        let blocks = unsafe { BLOCKS.assume_init_ref() };
        // As many as a heap of 100 GB has. The last spacing is the worst for the hash's factor.
        for spacing in [16, 816, 4_096, 46_368] {
            let addresses = (1..77_000).map(|index| index * spacing);
            assert!(addresses.clone().all(|address| blocks.insert(address, address as u64)));
            assert!(blocks.tags.iter().any(|tags| tags.load(Relaxed) >= PASSED));
            for address in addresses {
                assert!(blocks.may_have(address));
                assert_eq!(blocks.remove(address + 8), None);
                assert_eq!(blocks.remove(address), Some(address as u64));
            }
            assert!(blocks.tags.iter().all(|tags| tags.load(Relaxed) == 0));
        }
    }
}
