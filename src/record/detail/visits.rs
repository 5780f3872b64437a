//! Keeps track of which call one thread is working for.
//!
//! A *visit* begins when the thread enters a followed span, or a span that belongs under a followed
//! span of another thread. It lasts as long as that entry. The thread sums the entries that are
//! nested in it by itself, and adds them to the call's shared record only when the visit ends.

use std::sync::Arc;

use super::calls::Calls;
use super::ended::PastEntry;
use super::steps::{StepSums, Steps};
use crate::base::clock::Nanos;
use crate::base::keyed_list::KeyedList;
use crate::base::thread::Thread;
use crate::place::{Link, PlacementState, Relation};
use crate::span::{CallId, PlacedBy, Span, SpanId};
use crate::tree::{RowFlag, RowId, SpanFlag};

struct Visit {
    /// Absent while the thread has taken up work that belongs to no call.
    call: Option<CallId>,
    steps: Steps,
}

/// One thread's visits, outermost first. The key of each is the span whose entry began it.
#[derive(Default)]
pub(super) struct Visits(KeyedList<Visit>);

/// An entry that has just begun.
pub(crate) struct NewEntry<'a> {
    pub id: SpanId,
    pub span: &'a Span,
    pub row: RowId,
    pub link: Option<&'a Link>,
    pub is_first: bool,
}

impl Visits {
    /// The call that the thread is working for.
    pub(super) fn call(&self) -> Option<CallId> {
        self.0.last()?.call
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Begins a visit if the entry's span is followed, or if it has a link that may lead to another
    /// call. A plain child of the span that the thread is in stays in the present visit.
    pub(super) fn entered(
        &mut self,
        (calls, places): (&Calls, &PlacementState),
        thread: &Arc<Thread>,
        NewEntry { id, span, row, link, is_first }: NewEntry<'_>,
    ) {
        let call = if let Some(own) = span.call().filter(|_| span.has(SpanFlag::Followed)) {
            if is_first {
                places.rows.set(row, RowFlag::HasFollowedCalls);
                let outer = link.map_or(self.call(), |link| call_above(places, span, link));
                calls.begin(own, thread, outer);
            }
            Some(own)
        } else if let Some(link) = link {
            let call = call_above(places, span, link);
            span.set_call(call);
            call
        } else {
            return;
        };
        if call.or(self.call()).is_some() {
            self.0.push(id, Visit { call, steps: Steps::default() });
        }
    }

    /// Adds an entry to its visit, and ends the visit if the entry began it.
    #[inline]
    pub(super) fn exited(&mut self, calls: &Calls, entry: &PastEntry, span: &Span) {
        if self.is_empty() {
            return;
        }
        let step = StepSums::of(entry, span);
        if let Some((_, mut visit)) = self.0.remove(entry.span) {
            visit.steps.add(&step);
            visit.end(calls, step.own_idle(span));
        } else if let Some(visit) = self.0.iter_mut().next_back() {
            visit.steps.add(&step);
        }
    }

    /// Ends the visit, if there is one, of an entry that another thread has ended.
    pub(super) fn forget(&mut self, calls: &Calls, span: SpanId) {
        if let Some((_, visit)) = self.0.remove(span) {
            visit.end(calls, 0);
        }
    }
}

impl Visit {
    /// Adds the visit to its call. `idle` is how long the followed span itself was idle before the
    /// visit.
    #[inline(never)]
    fn end(self, calls: &Calls, idle: Nanos) {
        if let Some(call) = self.call {
            calls.add(call, &self.steps, idle);
        }
    }
}

/// The call that an entry with a link runs under.
///
/// An inferred parent is only a row. If several calls are in that row at once, nothing says which
/// of them the entry works for, so it goes to none.
pub(super) fn call_above(places: &PlacementState, span: &Span, link: &Link) -> Option<CallId> {
    let call_of = |id: SpanId| places.spans.get(id)?.call();
    if span.placed_by() == Some(PlacedBy::Inference) && link.relation != Relation::Joiner {
        let rows = &places.rows;
        if !rows.upwards(link.parent).any(|row| rows.has(row, RowFlag::HasFollowedCalls)) {
            return None;
        }
        let mut calls = places.owners_in(link.parent).map(call_of);
        let first = calls.next()?;
        first.filter(|_| calls.all(|other| other == first))
    } else if span.has(SpanFlag::Followed) {
        call_of(span.parent().span?)
    } else {
        span.call()
    }
}
