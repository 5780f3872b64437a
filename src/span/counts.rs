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
    /// Sets the span's count at `position`, replacing any value that it had.
    pub(crate) fn set(&self, id: SpanId, span: &Span, position: usize, amount: u64) {
        let stored = amount.saturating_add(1);
        match span.counts.get(position) {
            Some(own) => own.store(stored, Relaxed),
            None => _ = self.further.insert((id, position), stored),
        }
    }

    /// Removes and returns the span's count at `position`, if it has a value.
    pub(crate) fn take(&self, id: SpanId, span: &Span, position: usize) -> Option<u64> {
        let stored = match span.counts.get(position) {
            Some(own) => own.swap(0, Relaxed),
            None => self.further.remove(&(id, position))?.1,
        };
        stored.checked_sub(1)
    }
}
