//! What is known of one call: when the spans under it began, ended and were polled.

use crate::base::clock::Nanos;
use crate::span::SpanId;
use crate::tree::RowId;

/// One event has led to another only if that follows within this time.
const WAKE_UP: Nanos = 1_000_000;

/// A span that has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallSpan {
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub row: RowId,
    pub start: Nanos,
    pub end: Nanos,
    /// Whether it ran apart from its parent's polls, so that the parent may not have awaited it.
    pub is_spawned: bool,
    /// Whether it waited between two polls. If not, it kept its thread from start to end.
    pub has_waited: bool,
    /// How often it was entered, which for a future is its polls and its drop.
    pub entries: u64,
    /// If it is a future, when its last poll ended. Its `end` is that of its drop.
    pub last_poll: Nanos,
}

/// What has happened under one call.
#[derive(Debug, Default)]
pub(crate) struct CallTrace {
    pub spans: Vec<CallSpan>,
    /// The starts of the polls of those spans that may be waiting for a spawned task.
    pub polls: Vec<(SpanId, Nanos)>,
}

impl CallSpan {
    pub(crate) fn duration(&self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    /// How close to the span's end an event must be, to have happened with it.
    pub(super) fn moment(&self) -> Nanos {
        WAKE_UP.min(self.duration() / 4)
    }

    /// The latest time at which an event can have followed from the span's end on an idle machine.
    pub(super) fn woken_by(&self) -> Nanos {
        self.end.saturating_add(WAKE_UP)
    }
}
