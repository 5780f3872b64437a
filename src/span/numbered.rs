//! The live spans of our own subscriber, which also gives them their ids.
//!
//! The lower 32 bits of an id are the index of the span's slot. The upper 32 are a tag, which tells
//! the span from others that have used the same slot. Each thread keeps a few free slots to itself,
//! so a short span writes to nothing that is shared.
//!
//! The slots are in segments, which are added as they are needed and never move:
//!
//! ```text
//! indexes   0 .. 2¹⁵      2¹⁵ .. 2¹⁶    2¹⁶ .. 2¹⁷    and so on
//! segment   first         further[0]    further[1]
//! ```

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::free_slots::{BLOCK, FreeSlots};
use super::holders::{Holders, Unheld};
use super::state::{Span, SpanId};
use crate::base::platform::{Pages, ZeroedAtomics};
use crate::base::thread::ThreadNumber;
use crate::tree::SiteId;

/// The id of a span that could not be recorded. No slot has it.
pub(crate) const UNRECORDED: SpanId = SpanId::MAX;

/// The number of slots in the first segment, as a power of two. That segment never gives its memory
/// back. The further ones give back the memory of each block of slots that becomes free.
const FIRST_SEGMENT_BITS: u32 = 15;
const SEGMENTS: usize = (u32::BITS - FIRST_SEGMENT_BITS) as usize;
/// The most free slots that a thread keeps.
const SPARE: usize = 64;
/// How many slots a thread takes from the shared table, or gives back to it, at a time.
const BATCH: usize = 16;

pub(crate) struct NumberedSpans {
    first: Segment,
    further: [OnceLock<Option<Segment>>; SEGMENTS - 1],
}

struct Segment {
    slots: Pages<NumberedSlot>,
    free: FreeSlots,
}

/// On cache lines of its own, so that threads do not disturb each other.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct NumberedSlot {
    /// Zero while the slot is free.
    id: AtomicU64,
    holders: Holders,
    pub span: Span,
}

// A slot must fill exactly two cache lines. One more byte would double its size, given its
// alignment, and so double the memory of every live span.
const _: () = assert!(size_of::<NumberedSlot>() == 128);

// SAFETY: every field is an atomic integer or a struct of those, and all derive their defaults.
#[allow(unsafe_code)]
unsafe impl ZeroedAtomics for NumberedSlot {}

/// One thread's supply of slots and tags.
pub(crate) struct SpareSlots {
    count: usize,
    indexes: [u32; SPARE],
    /// The tag of the thread's latest id. It goes up by two for each span and is always odd, so
    /// that no id is zero.
    tag: u32,
}

impl SpareSlots {
    pub(crate) fn new(thread: ThreadNumber) -> Self {
        Self { count: 0, indexes: [0; SPARE], tag: thread.wrapping_mul(0x9e37_79b9) | 1 }
    }

    #[inline(always)]
    fn last(&self) -> Option<u32> {
        self.indexes.get(self.count.wrapping_sub(1)).copied()
    }

    #[inline(always)]
    fn push(&mut self, index: u32) -> Option<()> {
        *self.indexes.get_mut(self.count)? = index;
        self.count += 1;
        Some(())
    }
}

impl NumberedSpans {
    /// Returns `None` if the system cannot spare the memory.
    pub(crate) fn new() -> Option<Self> {
        Some(Self { first: Segment::new(1 << FIRST_SEGMENT_BITS)?, further: Default::default() })
    }

    /// Finds room for a new span, and gives it an id. The caller must initialise the span.
    #[inline(always)]
    pub(crate) fn claim(
        &self,
        spare: &mut SpareSlots,
        bare_site: SiteId,
    ) -> Option<(SpanId, &NumberedSlot)> {
        if spare.count == 0 {
            self.refill(spare)?;
        }
        let slot = self.at(spare.last()?)?;
        Some((slot.begin(spare, bare_site), slot))
    }

    /// A short cut for [`Self::claim`], if the thread's next spare slot is in the first segment.
    #[inline(always)]
    pub(crate) fn claim_quickly(
        &self,
        spare: &mut SpareSlots,
        bare_site: SiteId,
    ) -> Option<(SpanId, &NumberedSlot)> {
        let slot = self.first.slots.values().get(spare.last()? as usize)?;
        Some((slot.begin(spare, bare_site), slot))
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: SpanId) -> Option<&NumberedSlot> {
        self.at(id as u32).filter(|slot| slot.id.load(Relaxed) == id)
    }

    /// A short cut for [`Self::get`], which looks only in the first segment.
    #[inline(always)]
    pub(crate) fn get_quickly(&self, id: SpanId) -> Option<&NumberedSlot> {
        self.first.slots.values().get(id as u32 as usize).filter(|slot| slot.id.load(Relaxed) == id)
    }

    /// Keeps the slot of `parent` in use for as long as that of `child` is. A parent that has never
    /// been entered has no row yet, and the child will need it to find one.
    #[cold]
    pub(crate) fn pin_parent(&self, child: &NumberedSlot, parent: SpanId) {
        if let Some(slot) = self.get(parent) {
            child.holders.pin(&slot.holders, parent);
        }
    }

    /// Frees the slot of a span that has closed, unless a child pins it.
    #[inline(always)]
    pub(crate) fn release<'a>(
        &'a self,
        mut id: SpanId,
        mut slot: &'a NumberedSlot,
        mut spare: Option<&mut SpareSlots>,
    ) {
        // Freeing a slot unpins its parent, which may free that one too, and so on up a long chain.
        while let Some(Unheld { parent }) = slot.holders.let_go() {
            slot.id.store(0, Release);
            self.free(id as u32, spare.as_deref_mut());
            let Some(parent) = parent else { return };
            let Some(above) = self.get(parent) else { return };
            id = parent;
            slot = above;
        }
    }

    /// Takes back a thread's spare slots, until it has only `keep` of them.
    #[cold]
    pub(crate) fn take_back(&self, spare: &mut SpareSlots, keep: usize) {
        let surplus = spare.count.saturating_sub(keep);
        spare.indexes[..surplus].iter().for_each(|&index| self.give(index));
        spare.indexes.copy_within(surplus.., 0);
        spare.count -= surplus;
    }

    /// The spans that are live, or were a moment ago.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Span> {
        let slots = self.segments().flat_map(|segment| segment.slots.values());
        slots.filter(|slot| slot.id.load(Relaxed) != 0).map(|slot| &slot.span)
    }

    /// An upper bound on the number of live spans.
    pub(crate) fn capacity(&self) -> usize {
        self.segments().map(|segment| segment.slots.values().len()).sum()
    }

    #[inline(always)]
    fn free(&self, index: u32, spare: Option<&mut SpareSlots>) {
        let Some(spare) = spare else { return self.give(index) };
        if spare.count == SPARE {
            self.take_back(spare, SPARE - BATCH);
        }
        spare.push(index);
    }

    #[cold]
    fn give(&self, index: u32) {
        let Some((segment, slot)) = self.segment_of(index) else { return };
        let is_in_first_segment = slot == index as usize;
        let discard = (!is_in_first_segment).then_some(|block| segment.slots.discard(block));
        segment.free.give(slot, discard);
    }

    /// Gives a thread some free slots from the first segment that has any. It adds a segment if all
    /// are full.
    #[cold]
    fn refill(&self, spare: &mut SpareSlots) -> Option<()> {
        let further = self.further.iter().zip(FIRST_SEGMENT_BITS..).map_while(|(segment, bits)| {
            Some((1 << bits, segment.get_or_init(|| Segment::new(1 << bits)).as_ref()?))
        });
        let mut segments = [(0, &self.first)].into_iter().chain(further);
        let (first, slots) =
            segments.find_map(|(first, segment)| Some((first, segment.free.take(BATCH)?)))?;
        slots.into_iter().try_for_each(|slot| spare.push(first + slot as u32))
    }

    #[inline(always)]
    fn at(&self, index: u32) -> Option<&NumberedSlot> {
        self.first.slots.values().get(index as usize).or_else(|| self.at_further(index))
    }

    #[cold]
    fn at_further(&self, index: u32) -> Option<&NumberedSlot> {
        self.segment_of(index).map(|(segment, slot)| &segment.slots.values()[slot])
    }

    /// The segment that has the slot with this index, and the slot's position in it.
    fn segment_of(&self, index: u32) -> Option<(&Segment, usize)> {
        let Some(number) = (index >> FIRST_SEGMENT_BITS).checked_ilog2() else {
            return Some((&self.first, index as usize));
        };
        let segment = self.further.get(number as usize)?.get()?.as_ref()?;
        Some((segment, (index - (1 << index.ilog2())) as usize))
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        [&self.first]
            .into_iter()
            .chain(self.further.iter().map_while(|segment| segment.get()?.as_ref()))
    }
}

impl Segment {
    fn new(slots: usize) -> Option<Self> {
        Some(Self { slots: Pages::new(slots)?, free: FreeSlots::new(slots / BLOCK) })
    }
}

impl NumberedSlot {
    /// Gives this slot to a new span, and returns the span's id. It must be the last of the `spare`
    /// slots.
    #[inline(always)]
    fn begin(&self, spare: &mut SpareSlots, bare_site: SiteId) -> SpanId {
        spare.count -= 1;
        spare.tag = spare.tag.wrapping_add(2);
        let id = u64::from(spare.tag) << 32 | u64::from(spare.indexes[spare.count % SPARE]);
        self.id.store(id, Relaxed);
        self.span.bare_site.store(bare_site.0, Relaxed);
        id
    }

    /// Whether the caller has the span's only handle, and the span neither pins nor is pinned.
    #[inline(always)]
    pub(crate) fn is_held_once(&self) -> bool {
        self.holders.is_held_once()
    }

    /// A short cut for [`NumberedSpans::release`], for a slot that [is held
    /// once](Self::is_held_once). It fails if the thread has no room for another spare slot.
    #[inline(always)]
    pub(crate) fn release_quickly(&self, id: SpanId, spare: &mut SpareSlots) -> Option<()> {
        spare.push(id as u32)?;
        self.id.store(0, Release);
        Some(())
    }

    pub(crate) fn bare_site(&self) -> SiteId {
        SiteId(self.span.bare_site.load(Relaxed))
    }

    pub(crate) fn add_handle(&self) {
        self.holders.add_handle();
    }

    /// Counts one handle fewer, and says whether it was the last.
    #[inline(always)]
    pub(crate) fn drop_handle(&self) -> bool {
        self.holders.drop_handle()
    }
}
