//! The layer's live spans, by the ids that the registry gave them, in a table that needs no lock.
//!
//! The registry's span extensions would cost a lock and an allocation per span, and panic once
//! another layer has poisoned them.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::state::{Span, SpanId};
use crate::base::sync::AtomicU64;

/// How many neighbouring slots are tried for a span, in each level of the table.
const PROBES: usize = 8;
/// Slots in the first level, as a power of two. Each further level is twice the one before.
const FIRST_LEVEL_BITS: u32 = 11;
const LEVELS: usize = 22;
const FREE: SpanId = 0;

/// An open-addressing table that grows by adding levels, so that no slot ever moves.
pub(crate) struct KeyedSpans {
    first: Box<[KeyedSlot; (1 << FIRST_LEVEL_BITS) + PROBES]>,
    further: [OnceLock<Box<[KeyedSlot]>>; LEVELS],
}

/// On cache lines of its own, so that threads do not disturb each other.
#[derive(Default)]
#[repr(C, align(64))]
struct KeyedSlot {
    id: AtomicU64,
    span: Span,
}

impl KeyedSlot {
    #[inline(always)]
    fn holds(&self, id: SpanId) -> bool {
        self.id.load(Relaxed) == id
    }

    /// Takes the slot for `id` if it is free. It may also have that id already, if the layer missed
    /// the close of an earlier span with the same id. It is then reused.
    #[inline(always)]
    fn claim(&self, id: SpanId) -> bool {
        match self.id.load(Relaxed) {
            FREE => self.id.compare_exchange(FREE, id, Acquire, Relaxed).is_ok(),
            taken => taken == id,
        }
    }
}

/// Hashes an id to the first slot that it may be in, in a level of 2^`bits` slots.
///
/// The registry counts the reuses of an id in its top 13 bits. Shifting the factor by 13 leaves
/// those bits out of the hash, so a thread's short spans keep landing in slots that are already in
/// its cache. This matters only to speed: any id works.
#[inline(always)]
fn start(id: SpanId, bits: u32) -> usize {
    (id.wrapping_mul(0x9e37_79b9_7f4a_7c15 << 13) >> (u64::BITS - bits)) as usize
}

impl KeyedSpans {
    pub(crate) fn new() -> Self {
        let first = level(FIRST_LEVEL_BITS)
            .try_into()
            .unwrap_or_else(|_| unreachable!("it has this length"));
        Self { first, further: Default::default() }
    }

    /// Finds room for a new span. The caller must initialise it.
    #[inline(always)]
    pub(crate) fn claim(&self, id: SpanId) -> Option<&Span> {
        let slot = &self.first[start(id, FIRST_LEVEL_BITS)];
        let slot = if slot.claim(id) { slot } else { self.search_and_claim(id)? };
        Some(&slot.span)
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: SpanId) -> Option<&Span> {
        Some(&self.find(id)?.span)
    }

    /// Calls `on_close` with the span, and then frees its slot.
    #[inline(always)]
    pub(crate) fn release(&self, id: SpanId, on_close: impl FnOnce(&Span)) {
        if let Some(slot) = self.find(id) {
            on_close(&slot.span);
            slot.id.store(FREE, Release);
        }
    }

    /// The spans that are live, or were a moment ago.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Span> {
        let slots = self.first.iter().chain(self.further.iter().map_while(OnceLock::get).flatten());
        slots.filter(|slot| !slot.holds(FREE)).map(|slot| &slot.span)
    }

    /// An upper bound on the number of live spans.
    pub(crate) fn capacity(&self) -> usize {
        self.first.len() << (1 + self.further.iter().map_while(OnceLock::get).count())
    }

    #[inline(always)]
    fn find(&self, id: SpanId) -> Option<&KeyedSlot> {
        let slot = &self.first[start(id, FIRST_LEVEL_BITS)];
        if slot.holds(id) { Some(slot) } else { self.search(id) }
    }

    #[cold]
    fn search(&self, id: SpanId) -> Option<&KeyedSlot> {
        let holds_id = |slot: &&KeyedSlot| slot.holds(id);
        if let Some(slot) = candidates(&self.first[..], FIRST_LEVEL_BITS, id).find(holds_id) {
            return Some(slot);
        }
        let mut levels = self.further.iter().map_while(OnceLock::get).zip(FIRST_LEVEL_BITS + 1..);
        levels.find_map(|(slots, bits)| candidates(slots, bits, id).find(holds_id))
    }

    #[inline(never)]
    fn search_and_claim(&self, id: SpanId) -> Option<&KeyedSlot> {
        let claim = |slot: &&KeyedSlot| slot.claim(id);
        if let Some(slot) = candidates(&self.first[..], FIRST_LEVEL_BITS, id).find(claim) {
            return Some(slot);
        }
        let mut levels = self.further.iter().zip(FIRST_LEVEL_BITS + 1..);
        levels.find_map(|(slots, bits)| {
            candidates(slots.get_or_init(|| level(bits)), bits, id).find(claim)
        })
    }
}

/// The slots of one level that a span may be in, in the order in which they are claimed.
#[inline(always)]
fn candidates(slots: &[KeyedSlot], bits: u32, id: SpanId) -> std::slice::Iter<'_, KeyedSlot> {
    slots[start(id, bits)..][..PROBES].iter()
}

fn level(bits: u32) -> Box<[KeyedSlot]> {
    (0..(1 << bits) + PROBES).map(|_| KeyedSlot::default()).collect()
}
