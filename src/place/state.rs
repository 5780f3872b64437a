//! What the threads share in order to place their entries.

use std::sync::Arc;

use super::inference::Inference;
use super::recursion;
use super::stack::{OpenEntry, PublicStack};
use crate::base::clock::Nanos;
use crate::base::thread::{Thread, ThreadNumber};
use crate::span::{Origin, Span, SpanId, SpanTable};
use crate::tree::{Limits, RowId, RowKey, Rows, SpanFlag};

pub(crate) struct PlacementState {
    pub rows: Rows,
    pub spans: SpanTable,
    pub(super) inference: Inference,
}

/// An entry that was ended from another thread.
pub(crate) struct EndedEntry {
    pub entry: OpenEntry,
    /// The thread that made it.
    pub thread: ThreadNumber,
    /// When that thread ended, if it has. It then cannot record the entry's duration.
    pub stopped_at: Option<Nanos>,
}

impl PlacementState {
    pub(crate) fn new(home: Arc<Thread>, limits: &Limits, guesses: bool, spans: SpanTable) -> Self {
        Self { rows: Rows::new(limits), spans, inference: Inference::new(home, limits, guesses) }
    }

    /// The threads' stacks, in the order in which the threads first recorded.
    pub(crate) fn stacks(&self) -> Vec<Arc<PublicStack>> {
        self.inference.stacks.in_use()
    }

    /// The innermost entry on the stack with this index.
    pub(crate) fn innermost(&self, stack: u32) -> Option<OpenEntry> {
        Some(self.inference.stacks.get(stack).innermost()?.1)
    }

    /// Ends one entry of a span that the calling thread has not entered, if any thread has.
    #[cold]
    pub(crate) fn end_foreign_entry(
        &self,
        id: SpanId,
        span: &Span,
        now: Nanos,
    ) -> Option<EndedEntry> {
        let (entry, thread, stopped_at) =
            self.stacks().iter().find_map(|stack| stack.end_entry(id, now))?;
        self.note_exit(id, span, thread, now);
        if stopped_at.is_some() {
            self.inference.end_thread(&self.rows, thread);
        }
        Some(EndedEntry { entry, thread, stopped_at })
    }

    /// The spans that are entered in `row` on the home thread or on a listed stack. A worker under
    /// `row` may be working for any of them.
    pub(crate) fn owners_in(&self, row: RowId) -> impl Iterator<Item = SpanId> {
        let stacks = &self.inference.stacks;
        let entries = stacks.owners().chain([&*stacks.home]).flat_map(PublicStack::entries);
        entries.filter(move |(_, entry)| entry.row == row).map(|(_, entry)| entry.span)
    }

    /// The row for a span that has to be shown although it was never entered. It goes where it was
    /// created.
    pub(crate) fn row_at_creation(&self, span: &Span) -> RowId {
        let parent = self.parent_row(span).unwrap_or(RowId::ROOT);
        let key = RowKey { parent, site: span.site(), inferred: false };
        recursion::look_up(&self.rows, key).row(&self.rows)
    }

    /// The row above a span that has never been entered. For an explicit parent that is still live,
    /// it is that parent's latest row. Otherwise it is the row that the span was created in.
    pub(super) fn parent_row(&self, span: &Span) -> Option<RowId> {
        let parent = span.parent();
        let latest = parent.span.and_then(|id| self.spans.get(id)?.row());
        if span.origin() == Origin::Explicit {
            latest.or(parent.row)
        } else {
            parent.row.or(latest)
        }
    }

    #[inline(always)]
    pub(super) fn note_exit(&self, id: SpanId, span: &Span, thread: ThreadNumber, now: Nanos) {
        span.leave(now, thread);
        if span.has(SpanFlag::EnteredAsParallel) {
            self.inference.exit_parallel(&self.rows, thread, id);
        }
    }
}
