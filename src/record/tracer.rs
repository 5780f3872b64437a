//! Traces a sample of the async calls, and all that `TIMETREE_SLOWEST` names, for their critical
//! paths.
//!
//! Nothing is decided when a span is created or entered, so those cost no more. The tracer hears of
//! a span only at events that take the full way anyway: a long gap, and the close of a span that was
//! entered more than once. It then looks at the spans above. If one of them is a call to be traced,
//! all those in between get a flag, which makes them report their times as they close. So a trace
//! has every span that waited or lasted, and lacks only those that are too short to matter.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use dashmap::{DashMap, Entry};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::delays::REAL_WAIT;
use super::detail::ended::Life;
use super::trace_rate::TraceRate;
use crate::base::clock::Nanos;
use crate::base::deferring::Deferring;
use crate::base::lazy_array::LazyArray;
use crate::path::{CallPath, CallSpan, CallSums, CallTrace};
use crate::place::PlacementState;
use crate::span::{Origin, PlacedBy, Span, SpanId};
use crate::tree::{RowId, SpanFlag};

/// How many spans above an event are looked at.
const MOST_LEVELS: usize = 32;
/// Of the async spans above an event, only this many can be traced, from the outermost inwards. That
/// reaches a request even if it is under a listener's loop and a connection.
const MOST_NESTED: usize = 4;
/// A trace is given up when it has this many events. Its start counts as [`START`] of them.
const MOST_EVENTS: usize = 4_096;
const START: usize = 4;
/// No trace is started while the open ones have this many events, in its row or in all rows. At twice
/// as many, a trace that grows is given up. Idle connections can thus only use up their own row's room.
const ROOM_OF_A_ROW: usize = 32_768;
const ROOM_IN_ALL: usize = 131_072;
/// A call that ends while a profile is being taken waits only if this many are queued already.
const MOST_QUEUED: usize = 16_384;

/// A span and those above it, innermost first, leaving out any that was never entered.
type Lineage<'a> = SmallVec<[(SpanId, &'a Span); 8]>;

pub(crate) struct Tracer {
    /// Whether the program has shown any sign of calls to trace.
    is_active: AtomicBool,
    rows: LazyArray<RowState>,
    /// By the span of the call.
    traces: DashMap<SpanId, OpenTrace, FxBuildHasher>,
    events: AtomicUsize,
    sums: Deferring<CallSums>,
}

#[derive(Default)]
struct RowState {
    /// Whether a span of the row has been entered more than once.
    is_reentered: AtomicBool,
    /// Whether one has had a child worth tracing. Until then, a trace would say nothing.
    has_steps: AtomicBool,
    /// Whether a task has been spawned under one.
    has_tasks: AtomicBool,
    /// How many events its open traces have.
    events: AtomicUsize,
    rate: TraceRate,
}

struct OpenTrace {
    trace: CallTrace,
    row: RowId,
    /// How many calls this one stands for.
    weight: u32,
}

impl Tracer {
    pub(super) fn new(follows_calls: bool) -> Self {
        Self {
            is_active: AtomicBool::new(follows_calls),
            rows: LazyArray::default(),
            traces: DashMap::default(),
            events: AtomicUsize::new(0),
            sums: Deferring::new(CallSums::default(), MOST_QUEUED),
        }
    }

    /// The paths of the calls that have ended since this was last called.
    pub(crate) fn take(&self) -> CallSums {
        self.sums.read(std::mem::take)
    }

    /// Notes that a thread has spent a long gap in the span `id`.
    pub(super) fn lasted(&self, places: &PlacementState, id: SpanId, now: Nanos) {
        let Some(span) = places.spans.get(id).filter(|it| !it.has(SpanFlag::Traced)) else {
            return;
        };
        if self.is_active.load(Relaxed) || may_be_spawned(span) {
            self.flag(places, &lineage(places, id, span), now);
        }
    }

    /// Notes an entry of a span that has the flag, in case a task has just woken it.
    pub(super) fn polled(&self, places: &PlacementState, id: SpanId, span: &Span, now: Nanos) {
        if self.row(span).has_tasks.load(Relaxed) {
            self.add(&lineage(places, id, span), now, |trace| trace.polls.push((id, now)));
        }
    }

    /// Notes the close of a span that has the flag, or was entered more than once. `is_inside` says
    /// whether the calling thread is in a given span.
    ///
    /// If the span is a call that was traced, this returns its path.
    pub(super) fn closed(
        &self,
        places: &PlacementState,
        (id, span): (SpanId, &Span),
        life: Life,
        is_inside: impl Fn(SpanId) -> bool,
    ) -> Option<CallPath> {
        let Life { row, start, end, .. } = life;
        let state = self.row(span);
        if span.presence().period() > 1 {
            set(&self.is_active);
            set(&state.is_reentered);
        }
        if span.parent().span.is_none() && !state.has_steps.load(Relaxed) {
            return None;
        }
        let lineage = lineage(places, id, span);
        self.flag(places, &lineage, end);
        if !span.has(SpanFlag::Traced) {
            return None;
        }
        let above = lineage.get(1..)?;
        let is_spawned = above.first().is_some_and(|&(parent_id, parent)| {
            let is_synchronous = parent.presence().is_entered() && !self.may_be_async(parent);
            let is_apart = span.placed_by() == Some(PlacedBy::Creation) || !is_inside(parent_id);
            may_be_spawned(span) && is_apart && !is_synchronous
        });
        if is_spawned {
            above.iter().for_each(|(_, span)| set(&self.row(span).has_tasks));
        }
        let parent = above.first().map(|&(parent, _)| parent);
        let ended = CallSpan {
            id,
            parent,
            row,
            start,
            end,
            is_spawned,
            has_waited: has_waited(span),
            entries: span.presence().period(),
            last_poll: span.history().exit_before_last_entry,
        };
        self.add(above, end, |trace| trace.spans.push(ended));

        span.note_closing();
        let OpenTrace { trace, weight, .. } = self.remove(id, end)?;
        let path = CallPath::of(ended, trace, &places.rows);
        let kept = path.clone();
        self.sums.change(move |sums| sums.add(&ended, &kept, weight.into()));
        Some(path)
    }

    /// Starts a trace for each span of `lineage` that should have one. Then it flags all the spans
    /// that are under any trace.
    fn flag(&self, places: &PlacementState, lineage: &[(SpanId, &Span)], now: Nanos) {
        let mut async_spans = 0;
        let mut outermost = None;
        for (level, &(id, span)) in lineage.iter().enumerate().rev() {
            let is_async = async_spans < MOST_NESTED && self.may_be_async(span);
            async_spans += usize::from(is_async);
            if (is_async || span.has(SpanFlag::Followed))
                && self.has_trace(places, (id, span), level > 0, now)
            {
                outermost = outermost.or(Some(level));
            }
        }
        let under_a_trace = outermost.map_or(&[][..], |level| &lineage[..level]);
        for (_, span) in under_a_trace.iter().filter(|(_, span)| !span.has(SpanFlag::Traced)) {
            span.set(SpanFlag::Traced, true);
        }
    }

    /// Whether the span has a trace, which is started here if need be.
    fn has_trace(
        &self,
        places: &PlacementState,
        (id, span): (SpanId, &Span),
        has_step: bool,
        now: Nanos,
    ) -> bool {
        if span.has(SpanFlag::Traced) && self.traces.contains_key(&id) {
            return true;
        }
        let is_followed = span.has(SpanFlag::Followed);
        let state = self.row(span);
        if has_step {
            set(&state.has_steps);
        }
        let history = span.history();
        let weight = state.rate.weight_of(history.first_entry, is_followed);
        let Some(weight) = weight.filter(|_| state.has_steps.load(Relaxed)) else { return false };

        let Entry::Vacant(entry) = self.traces.entry(id) else { return true };
        // The entry is locked. So if the span has not begun to close, its close will find the trace.
        if places.spans.get(id).is_none_or(Span::is_closing) {
            return false;
        }
        if self.is_over(state, 1) {
            state.rate.refuse_calls_begun_by(now);
            return false;
        }
        self.count(state, START);
        span.set(SpanFlag::Traced, true);
        entry.insert(OpenTrace { trace: CallTrace::default(), row: history.first_row, weight });
        true
    }

    /// Adds one event to the traces of the spans in `lineage`.
    fn add(&self, lineage: &[(SpanId, &Span)], now: Nanos, event: impl Fn(&mut CallTrace)) {
        for &(id, span) in lineage.iter().filter(|(_, span)| span.has(SpanFlag::Traced)) {
            let Some(mut open) = self.traces.get_mut(&id) else { continue };
            event(&mut open.trace);
            let state = self.rows.get(open.row.0);
            self.count(state, 1);
            let is_too_large = open.events() > MOST_EVENTS || self.is_over(state, 2);
            drop(open);
            if is_too_large {
                state.rate.refuse_calls_begun_by(span.history().first_entry);
                self.remove(id, now);
                // If it is under another trace, its close gives it the flag again.
                span.set(SpanFlag::Traced, false);
            }
        }
    }

    fn remove(&self, id: SpanId, now: Nanos) -> Option<OpenTrace> {
        let (_, open) = self.traces.remove(&id)?;
        let state = self.rows.get(open.row.0);
        for events in [&self.events, &state.events] {
            events.fetch_sub(open.events(), Relaxed);
        }
        state.rate.count(open.events(), now);
        Some(open)
    }

    fn count(&self, row: &RowState, more: usize) {
        for events in [&self.events, &row.events] {
            events.fetch_add(more, Relaxed);
        }
    }

    /// Whether the open traces take so many `times` the room that they have.
    fn is_over(&self, row: &RowState, times: usize) -> bool {
        row.events.load(Relaxed) >= times * ROOM_OF_A_ROW
            || self.events.load(Relaxed) >= times * ROOM_IN_ALL
    }

    /// A span that has been left while work goes on under it may be a future after its first poll.
    fn may_be_async(&self, span: &Span) -> bool {
        let presence = span.presence();
        presence.period() > 1 || !presence.is_entered() || self.row(span).is_reentered.load(Relaxed)
    }

    fn row(&self, span: &Span) -> &RowState {
        self.rows.get(span.history().first_row.0)
    }
}

impl OpenTrace {
    fn events(&self) -> usize {
        START + self.trace.spans.len() + self.trace.polls.len()
    }
}

/// Sets a flag that many threads read, without writing to it again.
fn set(flag: &AtomicBool) {
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

/// A future that is ready at its first poll has two entries, since it is dropped in another.
fn has_waited(span: &Span) -> bool {
    let history = span.history();
    match span.presence().period() {
        0 | 1 => false,
        2 => history.last_entry.saturating_sub(history.exit_before_last_entry) >= REAL_WAIT,
        _ => true,
    }
}

/// Whether the span has a parent, and was not simply entered inside that.
fn may_be_spawned(span: &Span) -> bool {
    span.placed_by() == Some(PlacedBy::Creation) || span.origin() == Origin::Explicit
}

fn lineage<'a>(places: &'a PlacementState, id: SpanId, span: &'a Span) -> Lineage<'a> {
    let parent_of = |&(_, span): &(SpanId, &'a Span)| {
        let id = span.parent().span?;
        Some((id, places.spans.get(id)?))
    };
    let all = std::iter::successors(Some((id, span)), parent_of).take(MOST_LEVELS);
    all.filter(|(_, span)| span.presence().was_ever_entered() && !span.is_closing()).collect()
}
