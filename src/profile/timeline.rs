//! When each entry ran, as opposed to the sums that a profile has.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::early_exits::EarlyExits;
use crate::base::sorting::Sorting;

/// A slice is cut at most this often. With no limit, the pieces of slices that all overlap would
/// number the square of the slices.
const MOST_CUTS: usize = 4;

/// What a [`Slice`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SliceKind {
    /// An entry on a thread.
    Entry,
    /// An entry that may have ended before some that began inside it.
    EarlyExit,
    /// An async call, from its first entry to its last exit.
    Call,
    /// Work on a device's queue, where it may overlap other work in any way.
    Device,
}

/// One bar of the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub start: u64,
    /// The duration, with the kind in the top two bits. That keeps a slice to 24 bytes, not 32.
    packed: u64,
    pub row: u32,
    /// The number of its thread, or of its [`QueueTrack`].
    pub track: u32,
}

const DURATION_BITS: u32 = 62;
const LONGEST: u64 = (1 << DURATION_BITS) - 1;

impl Slice {
    #[inline]
    pub(crate) fn new(kind: SliceKind, row: u32, track: u32, (start, end): (u64, u64)) -> Self {
        let packed = (kind as u64) << DURATION_BITS | end.saturating_sub(start).min(LONGEST);
        Self { start, packed, row, track }
    }

    pub(crate) fn kind(self) -> SliceKind {
        match self.packed >> DURATION_BITS {
            0 => SliceKind::Entry,
            1 => SliceKind::EarlyExit,
            2 => SliceKind::Call,
            _ => SliceKind::Device,
        }
    }

    #[inline]
    pub(crate) fn duration(self) -> u64 {
        self.packed & LONGEST
    }

    pub(crate) fn end(self) -> u64 {
        self.start.saturating_add(self.duration())
    }

    #[inline]
    pub(crate) fn to_words(self) -> [u64; 3] {
        [self.start, self.packed, u64::from(self.row) << 32 | u64::from(self.track)]
    }

    #[inline]
    pub(crate) fn from_words([start, packed, place]: [u64; 3]) -> Self {
        Self { start, packed, row: (place >> 32) as u32, track: place as u32 }
    }

    /// Its duration, start and row. The only entry of a synchronous call shares these with the call.
    pub(crate) fn identity(self) -> (u64, u64, u32) {
        (self.duration(), self.start, self.row)
    }

    fn as_call(self) -> Self {
        Self::new(SliceKind::Call, self.row, self.track, (self.start, self.end()))
    }

    fn between(self, start: u64, end: u64) -> Self {
        Self::new(self.kind(), self.row, self.track, (start, end))
    }
}

/// Some slices, in the order in which they ended. The recorder and a [`Timeline`] share these, so
/// that writing a file takes no second copy of them all.
pub(crate) type SliceBlock = Arc<Vec<Slice>>;

/// The names and values of a span's fields.
pub(crate) type Fields = Arc<[(&'static str, String)]>;
/// The fields of calls, by the [identity](Slice::identity) of their slices, shortest first.
pub(crate) type FieldsBySlice = BTreeMap<(u64, u64, u32), Fields>;

/// What the slices of one row are called.
#[derive(Clone, Debug, Default)]
pub(crate) struct SliceLabel {
    pub name: String,
    pub target: String,
    /// The call site, as `file:line`.
    pub source: Option<String>,
}

/// The track of a device's queue, whose slices are stored with times on that queue's own clock.
#[derive(Debug)]
pub(crate) struct QueueTrack {
    pub name: String,
    /// What to add to such a time to get one on the layer's clock.
    pub offset: i128,
}

/// The slices of a whole run. Times are readings of the layer's clock.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
    /// The slices that have ended, with the blocks of the shortest first.
    pub blocks: Vec<SliceBlock>,
    /// The slices that had not ended at `end`, outermost first.
    pub open: Vec<Slice>,
    /// When the layer was built.
    pub start: u64,
    /// The same moment, in nanoseconds since 1970.
    pub unix_start_ns: u64,
    /// The moment of the report. Whatever other threads did after it is left out.
    pub end: u64,
    /// The label of each row, by its number.
    pub labels: Vec<SliceLabel>,
    pub fields: FieldsBySlice,
    pub thread_names: FxHashMap<u32, String>,
    pub queues: FxHashMap<u32, QueueTrack>,
    /// The process's rank, or else its id.
    pub process: u32,
    pub process_name: String,
    /// How many slices were too short to keep.
    pub dropped: u64,
    /// Every slice of this duration or more was kept.
    pub shortest_ns: u64,
}

impl Timeline {
    /// Gives `visit` each slice, and whether it is open. The slices of one track nest, and of two
    /// that begin together, the outer one comes first.
    ///
    /// Viewers need slices to nest, but a span may exit before one that was entered inside it. The inner
    /// entry is then cut in two at that moment. So is the later of two that overlap on a queue.
    /// A slice that would be cut too often is given whole, as a call, which needs no place on a track.
    pub(crate) fn try_for_each_nested<E>(
        &self,
        mut visit: impl FnMut(Slice, bool) -> Result<(), E>,
    ) -> Result<(), E> {
        let early_exits = self.early_exits();
        let cuts = |slice: Slice| {
            let exits = early_exits.get(&slice.track).filter(|_| slice.kind() != SliceKind::Call);
            exits.into_iter().flat_map(move |exits| exits.cuts(slice.start, slice.end()))
        };
        let mut to_cut = Vec::new();
        for (slice, is_open) in self.slices() {
            match cuts(slice).take(MOST_CUTS + 1).count() {
                0 => visit(slice, is_open)?,
                1..=MOST_CUTS => to_cut.push((slice, is_open)),
                _ => visit(slice.as_call(), is_open)?,
            }
        }
        // Their pieces can be exactly alike, and then only the order says which is the outer.
        to_cut.order_by_key(|(slice, _)| slice.start);
        for (slice, is_open) in to_cut {
            let mut start = slice.start;
            for cut in cuts(slice) {
                visit(slice.between(start, cut), false)?;
                start = cut;
            }
            visit(slice.between(start, slice.end()), is_open)?;
        }
        Ok(())
    }

    /// Each slice up to the end of the timeline, longest first, and whether it is open there.
    fn slices(&self) -> impl Iterator<Item = (Slice, bool)> {
        // An entry may have ended between the moments at which the two lists were made.
        let identity = |slice: &Slice| (slice.kind() == SliceKind::Call, slice.row, slice.start);
        let open: FxHashSet<_> =
            self.open.iter().map(|slice| (identity(slice), slice.track)).collect();
        let ended = self.blocks.iter().rev().flat_map(|block| block.iter().rev());
        let ended = ended.map(|&slice| self.on_layers_clock(slice)).filter(move |slice| {
            slice.end() <= self.end || !open.contains(&(identity(slice), slice.track))
        });
        let open = self.open.iter().map(|&slice| (slice, true));
        open.chain(ended.map(|slice| (slice, false))).filter_map(|(slice, is_open)| {
            // A device may finish the program's work after the program has ended.
            let end = if slice.kind() == SliceKind::Device { u64::MAX } else { self.end };
            let cut = slice.between(slice.start, slice.end().min(end));
            (slice.start <= end).then_some((cut, is_open || slice.end() > end))
        })
    }

    fn on_layers_clock(&self, slice: Slice) -> Slice {
        let Some(queue) = self.queues.get(&slice.track) else { return slice };
        let start = u64::try_from(i128::from(slice.start) + queue.offset).unwrap_or(u64::MAX);
        Slice { start, ..slice }
    }

    /// The name of a thread's or a queue's track.
    pub(crate) fn track_name(&self, track: u32) -> String {
        let queue = self.queues.get(&track).map(|queue| &queue.name);
        let known = queue.or_else(|| self.thread_names.get(&track));
        known.cloned().unwrap_or_else(|| format!("thread {track}"))
    }

    /// By track, the slices that may cut others.
    fn early_exits(&self) -> FxHashMap<u32, EarlyExits> {
        let mut exits = FxHashMap::<_, Vec<_>>::default();
        let may_cut =
            |slice: &Slice| matches!(slice.kind(), SliceKind::EarlyExit | SliceKind::Device);
        for slice in self.slices().map(|(slice, _)| slice).filter(may_cut) {
            exits.entry(slice.track).or_default().push((slice.start, slice.end()));
        }
        exits.into_iter().map(|(track, exits)| (track, EarlyExits::new(exits))).collect()
    }
}
