//! What the timeline and the slowest calls are told when something ends.

use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::profile::{Slice, SliceKind};
use crate::record::endings::Ending;
use crate::span::{Span, SpanId};
use crate::tree::RowId;

/// An entry that has just ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PastEntry {
    pub span: SpanId,
    pub row: RowId,
    pub start: Nanos,
    pub end: Nanos,
    /// The time that the entry adds to its row, less any time in which it was suspended. It is zero
    /// for a recursive entry, whose time is part of the outer entry's.
    pub busy: Nanos,
    /// Whether entries that began inside it may still be open.
    pub is_early: bool,
}

impl PastEntry {
    #[inline]
    pub(super) fn slice(&self, thread: ThreadNumber) -> Slice {
        let kind = if self.is_early { SliceKind::EarlyExit } else { SliceKind::Entry };
        Slice::new(kind, self.row.0, thread, (self.start, self.end))
    }
}

/// The life of a span: from its first entry to its last exit, or to the moment at which it was cut
/// off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Life {
    /// The row of its first entry.
    pub row: RowId,
    pub start: Nanos,
    pub end: Nanos,
    pub ending: Ending,
    /// For a call that was cut off, the time from its last exit to `end`.
    pub last_wait: Nanos,
}

impl Life {
    /// The span's life up to its last exit. There is none if it has never been entered.
    pub(crate) fn of(span: &Span) -> Option<Self> {
        let history = span.presence().was_ever_entered().then(|| span.history())?;
        Some(Self {
            row: history.first_row,
            start: history.first_entry,
            end: history.last_exit,
            ..Self::default()
        })
    }

    /// The call's bar on the timeline, which belongs to no thread.
    pub(crate) fn slice(self) -> Slice {
        Slice::new(SliceKind::Call, self.row.0, 0, (self.start, self.end))
    }

    pub(crate) fn duration(self) -> Nanos {
        self.end.saturating_sub(self.start)
    }
}
