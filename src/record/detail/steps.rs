//! Sums, by row, of the entries that ran under one call.

use smallvec::SmallVec;

use super::ended::PastEntry;
use crate::base::clock::Nanos;
use crate::span::Span;
use crate::tree::{RowId, SpanFlag};

/// The part of one row that ran under a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepSums {
    pub row: RowId,
    pub calls: u64,
    pub busy: Nanos,
    pub idle: Nanos,
    /// The start of its first entry.
    pub start: Nanos,
    /// The end of its last.
    pub end: Nanos,
}

impl StepSums {
    /// What one entry of `span` adds to its step. Unless it is the span's first, that includes the
    /// idle time before it.
    #[inline]
    pub(super) fn of(entry: &PastEntry, span: &Span) -> Self {
        let PastEntry { row, start, end, busy, .. } = *entry;
        let history = span.history();
        let is_first_period = span.presence().period() == 1;
        // A thread that joins another in the span begins neither a call nor a poll.
        let is_call = is_first_period && history.first_entry == start;
        let is_later_poll = !is_first_period && history.last_entry == start;
        let wait = is_later_poll.then(|| start.saturating_sub(history.exit_before_last_entry));
        Self { row, calls: is_call.into(), busy, idle: wait.unwrap_or(0), start, end }
    }

    /// How much of this step's idle time is that of the call itself. It all is if `span` is the
    /// followed span, and otherwise none is.
    pub(super) fn own_idle(&self, span: &Span) -> Nanos {
        if span.has(SpanFlag::Followed) { self.idle } else { 0 }
    }

    #[inline]
    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.busy = self.busy.saturating_add(other.busy);
        self.idle = self.idle.saturating_add(other.idle);
        self.start = self.start.min(other.start);
        self.end = self.end.max(other.end);
    }
}

/// One step for each row, in the order of the rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps(SmallVec<[StepSums; 4]>);

impl Steps {
    #[inline]
    pub(super) fn add(&mut self, step: &StepSums) {
        match self.0.binary_search_by_key(&step.row, |known| known.row) {
            Ok(index) => self.0[index].add(step),
            Err(index) => self.0.insert(index, *step),
        }
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|step| self.add(step));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &StepSums> {
        self.0.iter()
    }
}
