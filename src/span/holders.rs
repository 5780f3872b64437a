//! Reference counts for the spans of our own subscriber, which decide when a slot is free again.
//!
//! A span is open for as long as the program has a handle to it. Its slot stays in use for as long
//! as the span is open or *pinned*. A child pins a parent that has never been entered, because it
//! will need that parent to find its own row, perhaps after the parent has closed.
//!
//! Both counts leave out the first holder. So they are zero in a free slot, and a span that has
//! only one holder never writes to them.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::state::SpanId;
use crate::base::sync::{AtomicU32, AtomicU64};

#[derive(Default)]
#[repr(C)]
pub(crate) struct Holders {
    /// The program's handles to the span, beyond the first.
    clones: AtomicU32,
    /// How many holds there are on the slot, beyond the first. The span has one until it closes,
    /// and so has each child that pins it.
    pins: AtomicU32,
    /// The parent that this span pins, or zero.
    pinned_parent: AtomicU64,
}

/// Says that nobody holds a slot any more.
pub(crate) struct Unheld {
    /// The parent that the slot's span pinned. The caller must let go of that in turn.
    pub parent: Option<SpanId>,
}

impl Holders {
    pub(crate) fn add_handle(&self) {
        self.clones.fetch_add(1, Relaxed);
    }

    /// Counts one handle fewer, and says whether it was the last. If so, the span has closed, and
    /// the caller must [let go](Self::let_go) of its slot.
    #[inline(always)]
    pub(crate) fn drop_handle(&self) -> bool {
        is_last(&self.clones)
    }

    /// Makes this new span pin its parent. The caller must have a handle to the parent.
    pub(crate) fn pin(&self, parent: &Self, parent_id: SpanId) {
        parent.pins.fetch_add(1, Relaxed);
        self.pinned_parent.store(parent_id, Relaxed);
    }

    /// Gives up one hold on the slot, either because its span has closed or because a child no
    /// longer pins it. Returns [`Unheld`] if that was the last.
    #[inline(always)]
    pub(crate) fn let_go(&self) -> Option<Unheld> {
        if !is_last(&self.pins) {
            return None;
        }
        let parent = self.pinned_parent.load(Relaxed);
        self.pinned_parent.store(0, Relaxed);
        Some(Unheld { parent: (parent != 0).then_some(parent) })
    }

    /// Whether the caller has the span's only handle, and the span neither pins nor is pinned.
    #[inline(always)]
    pub(crate) fn is_held_once(&self) -> bool {
        // The handles are read before the pins. Another thread may use its handle to create a child
        // and then drop that handle, and in this order one of the two is seen.
        let others = self.clones.load(Acquire) | self.pins.load(Acquire);
        u64::from(others) | self.pinned_parent.load(Relaxed) == 0
    }
}

/// Counts one holder fewer, and says whether it was the last. `others` is the number of holders
/// less one.
///
/// If it is zero, the caller is the only holder. Nobody else can then add one, so a load is enough.
#[inline(always)]
fn is_last(others: &AtomicU32) -> bool {
    others.load(Acquire) == 0
        || others.fetch_update(AcqRel, Acquire, |others| others.checked_sub(1)).is_err()
}
