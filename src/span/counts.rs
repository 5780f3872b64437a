//! The latest values of the `timing.count` fields of the live spans.

use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::state::{Span, SpanId};

/// A span has room in itself for its first two counts. The rest are kept here, behind locks.
///
/// Each value is stored plus one, so that zero can mean "none".
#[derive(Default)]
pub(crate) struct SpanCounts {
    further: DashMap<(SpanId, usize), u64, FxBuildHasher>,
}

impl SpanCounts {
    /// Gives a value to the span's count at `position`, in place of any that it had.
    pub(crate) fn set(&self, id: SpanId, span: &Span, position: usize, amount: u64) {
        let stored = amount.saturating_add(1);
        match span.counts.get(position) {
            Some(own) => own.store(stored, Relaxed),
            None => _ = self.further.insert((id, position), stored),
        }
    }

    /// Removes that value, if there is one.
    pub(crate) fn take(&self, id: SpanId, span: &Span, position: usize) -> Option<u64> {
        let own = span.counts.get(position).map(|own| own.swap(0, Relaxed));
        own.or_else(|| Some(self.further.remove(&(id, position))?.1))?.checked_sub(1)
    }
}
