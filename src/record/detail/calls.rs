//! The calls of the spans that `TIMETREE_SLOWEST` names: those in flight, and each row's slowest.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::call::RecordedCall;
use super::ended::Life;
use super::slice_fields::SliceFields;
use super::slow_queue::SlowQueue;
use super::steps::Steps;
use crate::base::clock::Nanos;
use crate::base::lazy_array::LazyArray;
use crate::base::sync::lock;
use crate::base::thread::Thread;
use crate::path::CallPath;
use crate::span::CallId;
use crate::tree::{RowId, Rows};

/// Followed calls can be nested, and a step belongs to all those around it. It is added straight
/// away to only this many, from the innermost outwards. It reaches the others as the calls in
/// between close. Otherwise a chain of nested calls would cost the square of its length.
const REACH: usize = 4;

pub(crate) struct Calls {
    /// How many calls of each row are kept.
    pub most: usize,
    /// Whether every span with no parent is followed, since no spans were named.
    pub are_top_level: bool,
    /// Absent unless slow calls are printed as they end.
    pub to_print: Option<SlowQueue>,
    /// Absent unless there is a timeline.
    pub slice_fields: Option<SliceFields>,
    started: AtomicU32,
    /// A call that is kept stays here until it is collected, as tasks that it spawned may run on.
    calls: DashMap<CallId, Box<RecordedCall>, FxBuildHasher>,
    /// By row, the durations of the slowest since the last collection, slowest first.
    kept: Mutex<FxHashMap<RowId, Vec<(Nanos, CallId)>>>,
    /// By row, the least duration that would be kept. Nearly all calls are quicker, and so need not
    /// take the lock.
    least: LazyArray<AtomicU64>,
}

impl Calls {
    pub(crate) fn new(most: usize) -> Self {
        Self {
            most,
            are_top_level: false,
            to_print: None,
            slice_fields: None,
            started: AtomicU32::new(0),
            calls: DashMap::default(),
            kept: Mutex::default(),
            least: LazyArray::default(),
        }
    }

    /// Makes the record for a new span. Ids come round again after four billion calls.
    pub(crate) fn create(&self) -> CallId {
        let id = CallId::MIN.saturating_add(self.started.fetch_add(1, Relaxed));
        self.calls.insert(id, Box::default());
        id
    }

    /// Whether any followed span has been created so far.
    pub(crate) fn has_any(&self) -> bool {
        self.started.load(Relaxed) != 0
    }

    /// Gives a value to one of the call's fields, in place of any that it had.
    pub(crate) fn set_field(&self, id: CallId, name: &'static str, value: String) {
        if let Some(mut call) = self.calls.get_mut(&id) {
            call.fields.retain(|field| field.0 != name);
            call.fields.push((name, value));
        }
    }

    /// Notes the call's first entry.
    pub(super) fn begin(&self, id: CallId, thread: &Arc<Thread>, outer: Option<CallId>) {
        // Only a call that has already begun can be the outer one. That keeps a chain of calls from
        // becoming a circle.
        let has_begun = |id: &CallId| self.calls.get(id).is_some_and(|call| call.thread.is_some());
        let outer = outer.filter(has_begun);
        if let Some(mut call) = self.calls.get_mut(&id) {
            call.thread = Some(Arc::clone(thread));
            call.outer = outer;
        }
    }

    /// Adds `steps` to a call and to those that it runs under, and `idle` to that call alone.
    pub(super) fn add(&self, id: CallId, steps: &Steps, mut idle: Nanos) {
        let mut next = Some(id);
        let mut reached = 0;
        while let Some(mut call) = next.and_then(|id| self.calls.get_mut(&id)) {
            call.idle = call.idle.saturating_add(std::mem::take(&mut idle));
            call.steps.add_all(steps);
            next = call.outer;
            reached += 1;
            if reached >= REACH && !call.is_closed && next.is_some() {
                call.owed.get_or_insert_default().add_all(steps);
                return;
            }
        }
    }

    /// Keeps a call that has closed if it is among the slowest, and else forgets it. It has no
    /// `life` if it was never entered.
    pub(crate) fn close(
        &self,
        rows: &Rows,
        id: CallId,
        life: Option<Life>,
        path: Option<CallPath>,
    ) {
        if let Some(life) = life {
            self.pass_on(rows, id, life);
        }
        let is_slow = |life: &Life| life.duration() >= self.least.get(life.row.0).load(Relaxed);
        let life = life.filter(is_slow);
        let owed = match life {
            Some(life) => self.calls.get_mut(&id).and_then(|mut call| {
                call.life = life;
                call.path = path;
                call.close()
            }),
            None => self.calls.remove(&id).and_then(|(_, mut call)| call.close()),
        };
        if let Some((outer, steps)) = owed {
            self.add(outer, &steps, 0);
        }
        if let Some(fastest) = life.and_then(|life| self.keep(id, life)) {
            self.calls.remove(&fastest);
        }
    }

    /// Gives a call that is closing to the printer and to the timeline, if they want it.
    fn pass_on(&self, rows: &Rows, id: CallId, life: Life) {
        let to_print = self.to_print.as_ref().filter(|queue| life.duration() >= queue.over);
        if (to_print.is_some() || self.slice_fields.is_some())
            && let Some(mut call) = self.calls.get_mut(&id)
        {
            call.life = life;
            if let Some(queue) = to_print {
                queue.add(&call, !self.are_top_level || rows.parent(life.row) == RowId::ROOT);
            }
            if let Some(slice_fields) = &self.slice_fields {
                slice_fields.add(&call);
            }
        }
    }

    /// Adds a call to its row's slowest. If the row then has too many, this returns the quickest of
    /// them, which the caller must forget.
    #[cold]
    fn keep(&self, id: CallId, life: Life) -> Option<CallId> {
        let mut kept = lock(&self.kept);
        let slowest = kept.entry(life.row).or_default();
        let place = slowest.partition_point(|&(duration, _)| duration >= life.duration());
        slowest.insert(place, (life.duration(), id));
        if slowest.len() <= self.most {
            return None;
        }
        let (_, fastest) = slowest.pop()?;
        let least = slowest.last().map_or(Nanos::MAX, |last| last.0.saturating_add(1));
        self.least.get(life.row.0).store(least, Relaxed);
        Some(fastest)
    }

    /// The slowest calls that have closed since this was last called.
    pub(crate) fn take(&self) -> impl Iterator<Item = RecordedCall> {
        let mut kept = lock(&self.kept);
        kept.keys().for_each(|row| self.least.get(row.0).store(0, Relaxed));
        let ids = std::mem::take(&mut *kept).into_values().flatten();
        ids.filter_map(|(_, id)| Some(*self.calls.remove(&id)?.1))
    }
}
