//! One thread's way in to the timeline and the slowest calls.

use std::sync::Arc;

use super::calls::Calls;
use super::ended::{Life, PastEntry};
use super::slice_log::SliceLog;
use super::slices::Slices;
use super::steps::{StepSums, Steps};
pub(crate) use super::visits::NewEntry;
use super::visits::{Visits, call_above};
use crate::base::thread::{Thread, ThreadNumber};
use crate::place::{ForeignExit, Link, PlacementState};
use crate::profile::Slice;
use crate::span::{CallId, Span, SpanId};
use crate::tree::SpanFlag;

/// The parts that all threads share. Each is absent unless it was asked for.
pub(crate) struct SharedDetail {
    pub slices: Option<Slices>,
    pub calls: Option<Calls>,
}

impl SharedDetail {
    /// Notes an entry that `thread` made, and that the calling thread has ended for it.
    pub(crate) fn exited_for(&self, thread: ThreadNumber, entry: &PastEntry, span: &Span) {
        if let Some(slices) = &self.slices {
            slices.add(entry.slice(thread));
        }
        if let Some((calls, call)) = self.calls.as_ref().zip(span.call()) {
            let step = StepSums::of(entry, span);
            let mut steps = Steps::default();
            steps.add(&step);
            calls.add(call, &steps, step.own_idle(span));
        }
    }
}

/// One thread's part of the timeline and the slowest calls.
///
/// Its methods may take a lock. The collector has to wait for a write to the thread's buffer, so
/// they are normally called outside such a write.
pub(crate) struct ThreadDetail {
    /// Whether [`Self::exited`] has anything to do. If not, testing this flag is the only cost of
    /// an exit.
    pub wants_exits: bool,
    /// The call that the thread is working for, which the spans that it creates belong to.
    pub call: Option<CallId>,
    /// A copy of [`Calls::are_top_level`], for the short cuts.
    pub follows_top_level: bool,
    thread: Arc<Thread>,
    log: Option<Arc<SliceLog>>,
    visits: Visits,
}

impl ThreadDetail {
    pub(crate) fn new(shared: &SharedDetail, thread: &Arc<Thread>) -> Self {
        let log = shared.slices.as_ref().map(|slices| slices.start_thread(thread));
        Self {
            wants_exits: log.is_some(),
            call: None,
            follows_top_level: shared.calls.as_ref().is_some_and(|calls| calls.are_top_level),
            thread: Arc::clone(thread),
            log,
            visits: Visits::default(),
        }
    }

    /// Gives a new span a call of its own if it is followed, and otherwise its parent's call.
    /// `current` is the span that the thread is in.
    pub(crate) fn created(
        &self,
        (calls, places): (&Calls, &PlacementState),
        span: &Span,
        current: Option<SpanId>,
    ) {
        if calls.are_top_level && span.parent().span.is_none() {
            span.set(SpanFlag::Followed, true);
        }
        span.set_call(match span.parent().span {
            _ if span.has(SpanFlag::Followed) => Some(calls.create()),
            parent if parent == current => self.call,
            parent => parent.and_then(|parent| places.spans.get(parent)?.call()),
        });
    }

    /// Whether an entry with this link would begin a visit, on a thread that is in no span.
    #[inline(never)]
    pub(crate) fn is_under_call(places: &PlacementState, span: &Span, link: &Link) -> bool {
        call_above(places, span, link).is_some()
    }

    /// Notes an entry. It must be called for every entry that has a link, or whose span is
    /// followed.
    pub(crate) fn entered(&mut self, shared: (&Calls, &PlacementState), entry: NewEntry<'_>) {
        self.visits.entered(shared, &self.thread, entry);
        self.note_visits();
    }

    #[inline(always)]
    pub(crate) fn exited(&mut self, shared: &SharedDetail, entry: &PastEntry, span: &Span) {
        self.log(shared, entry.slice(self.thread.number));
        if let Some(calls) = &shared.calls {
            self.add_to_visit(calls, *entry, span);
        }
    }

    #[inline(never)]
    fn add_to_visit(&mut self, calls: &Calls, entry: PastEntry, span: &Span) {
        self.visits.exited(calls, &entry, span);
        self.note_visits();
    }

    /// Notes that other threads have ended some of this one's entries.
    #[cold]
    pub(crate) fn forget(&mut self, shared: &SharedDetail, exits: &[ForeignExit]) {
        if let Some(calls) = &shared.calls {
            exits.iter().for_each(|exit| self.visits.forget(calls, exit.entry.span));
            self.note_visits();
        }
    }

    /// Notes the close of a span that was entered more than once.
    pub(crate) fn closed(&mut self, shared: &SharedDetail, life: Life) {
        self.log(shared, life.slice());
    }

    pub(crate) fn end(&self, shared: &SharedDetail) {
        if let Some(slices) = &shared.slices {
            slices.end_thread(self.thread.number);
        }
    }

    #[inline(always)]
    fn log(&mut self, shared: &SharedDetail, slice: Slice) {
        if let (Some(slices), Some(log)) = (&shared.slices, &mut self.log) {
            slices.log(log, self.thread.number, slice);
        }
    }

    fn note_visits(&mut self) {
        self.call = self.visits.call();
        self.wants_exits = self.log.is_some() || !self.visits.is_empty();
    }
}
