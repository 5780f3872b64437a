//! What is known of each live span, in a table that needs no lock.
//!
//! The registry's span extensions would cost a lock and an allocation per span, and panic once
//! another layer has poisoned them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::span::{Span, SpanId};

/// How many slots in a row a span may be in, at each level.
const WINDOW: usize = 8;
/// Slots in the first level, as a power of two. Each further level is twice the one before.
const FIRST_LEVEL_BITS: u32 = 10;
const LEVELS: usize = 22;
const FREE: SpanId = 0;

/// An open-addressing table that grows by adding levels, so that no slot ever moves.
pub(crate) struct Spans {
    first: Level,
    further: [OnceLock<Level>; LEVELS],
}

/// On its own cache line, so that threads do not disturb each other.
#[derive(Default)]
#[repr(align(64))]
struct Slot {
    id: AtomicU64,
    span: Span,
}

struct Level {
    slots: Box<[Slot]>,
    shift: u32,
}

impl Level {
    fn new(bits: u32) -> Self {
        let slots = (0..(1 << bits) + WINDOW).map(|_| Slot::default()).collect();
        Self { slots, shift: u64::BITS - bits }
    }

    /// The registry counts the reuses of an id in its top 13 bits. Leaving them out keeps a
    /// thread's short spans in slots that are already in its cache. Any id works regardless.
    #[inline]
    fn window(&self, id: SpanId) -> &[Slot] {
        let mixed = ((id << 13) >> 13).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.slots[(mixed >> self.shift) as usize..][..WINDOW]
    }

    #[inline]
    fn find(&self, id: SpanId) -> Option<&Slot> {
        self.window(id).iter().find(|slot| slot.id.load(Relaxed) == id)
    }

    /// A slot that already has the id is one whose close the layer was not there to see.
    #[inline]
    fn claim(&self, id: SpanId) -> Option<&Slot> {
        self.window(id).iter().find(|slot| match slot.id.load(Relaxed) {
            FREE => slot.id.compare_exchange(FREE, id, Acquire, Relaxed).is_ok(),
            taken => taken == id,
        })
    }
}

impl Spans {
    pub(crate) fn new() -> Self {
        Self { first: Level::new(FIRST_LEVEL_BITS), further: Default::default() }
    }

    /// Finds room for a new span. The caller must initialise it.
    #[inline]
    pub(crate) fn claim(&self, id: SpanId) -> Option<&Span> {
        Some(&self.first.claim(id).or_else(|| self.claim_further(id))?.span)
    }

    #[inline]
    pub(crate) fn get(&self, id: SpanId) -> Option<&Span> {
        Some(&self.find(id)?.span)
    }

    /// Frees the span's slot, after a last look at it.
    #[inline]
    pub(crate) fn release(&self, id: SpanId, last_look: impl FnOnce(&Span)) {
        if let Some(slot) = self.find(id) {
            last_look(&slot.span);
            slot.id.store(FREE, Release);
        }
    }

    /// An upper bound on the number of live spans.
    pub(crate) fn capacity(&self) -> usize {
        self.further().chain([&self.first]).map(|level| level.slots.len()).sum()
    }

    #[inline]
    fn find(&self, id: SpanId) -> Option<&Slot> {
        self.first.find(id).or_else(|| self.find_further(id))
    }

    #[cold]
    fn find_further(&self, id: SpanId) -> Option<&Slot> {
        self.further().find_map(|level| level.find(id))
    }

    #[cold]
    fn claim_further(&self, id: SpanId) -> Option<&Slot> {
        let mut levels = self.further.iter().zip(FIRST_LEVEL_BITS + 1..);
        levels.find_map(|(level, bits)| level.get_or_init(|| Level::new(bits)).claim(id))
    }

    fn further(&self) -> impl Iterator<Item = &Level> {
        self.further.iter().map_while(OnceLock::get)
    }
}
