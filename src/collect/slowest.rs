//! Gives each row of a profile its slowest calls.

use std::cmp::Reverse;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::base::identity::timestamp;
use crate::base::sorting::{Sorting, in_key_order};
use crate::path::CallPath;
use crate::profile::{Call, CallStep, Row, lineage};
use crate::record::{Ending, RecordedCall, StepSums};
use crate::tree::RowId;

/// The slowest calls of each row over some stretch of time.
#[derive(Clone, Default)]
pub(super) struct Slowest {
    /// How many are kept for each row, if any spans are named.
    pub most: Option<usize>,
    /// Whether only the rows at the top level keep any.
    pub are_top_level: bool,
    pub calls: Vec<RecordedCall>,
}

/// The moment at which the layer was built, on its own clock and as a date.
#[derive(Clone, Copy)]
pub(super) struct RunStart {
    pub clock: Nanos,
    pub date: SystemTime,
}

impl Slowest {
    /// Adds the slowest calls of another stretch of time.
    pub(super) fn add(&mut self, other: Self) {
        self.most = self.most.or(other.most);
        self.are_top_level |= other.are_top_level;
        self.calls.extend(other.calls);
        self.calls.order_by_key(|call| (call.life.row, Reverse(call.life.duration())));
        // Keep the first `most` calls of each row.
        let mut row = RowId::ROOT;
        let mut rank = 0;
        self.calls.retain(|call| {
            rank = if call.life.row == row { rank + 1 } else { 1 };
            row = call.life.row;
            self.most.is_some_and(|most| rank <= most)
        });
    }

    /// Gives each of `rows` its slowest calls.
    ///
    /// `index_of` says which of `rows` a recorded row has become. `cancellations` has, for each of
    /// `rows`, the endings that mean that a call was cancelled.
    pub(super) fn give_to(
        &self,
        rows: &mut [Row],
        run_start: RunStart,
        cancellations: &[&[Ending]],
        index_of: impl Fn(RowId) -> Option<usize>,
    ) {
        for recorded in &self.calls {
            let described =
                describe(recorded, self.are_top_level, rows, cancellations, run_start, &index_of);
            let Some((index, call)) = described else { continue };
            let slowest = &mut rows[index].slowest;
            slowest.push(call);
            Call::keep_slowest(slowest, self.most.unwrap_or(0));
        }
    }
}

/// A recorded call with its steps, and the index of its row among `rows`. There is none if it
/// `must_be_top_level`, and has turned out to be another span's work.
pub(super) fn describe(
    recorded: &RecordedCall,
    must_be_top_level: bool,
    rows: &[Row],
    cancellations: &[&[Ending]],
    run_start: RunStart,
    index_of: &dyn Fn(RowId) -> Option<usize>,
) -> Option<(usize, Call)> {
    let index = index_of(recorded.life.row)?;
    (!must_be_top_level || rows[index].parent.is_none()).then(|| {
        let cancelled = cancellations[index].contains(&recorded.life.ending);
        let steps = steps(recorded, rows, index, index_of);
        (index, Call { cancelled, steps, ..call(recorded, run_start) })
    })
}

fn call(recorded: &RecordedCall, run_start: RunStart) -> Call {
    let RecordedCall { life, thread, .. } = recorded;
    let idle_ns = recorded.idle.saturating_add(life.last_wait).min(life.duration());
    let start_ns = life.start.saturating_sub(run_start.clock);
    Call {
        duration_ns: life.duration(),
        fields: recorded.named_fields().map(|(name, value)| (name.to_owned(), value)).collect(),
        busy_ns: life.duration() - idle_ns,
        idle_ns,
        start_ns,
        started_at: timestamp(run_start.date, start_ns),
        thread: thread.as_ref().map(|thread| thread.label()).unwrap_or_default(),
        ..Call::default()
    }
}

/// The steps of a call whose own row is `top`. Only the rows under `top` count. A step elsewhere
/// has either moved away, or is recursion back to `top` or a row above it.
fn steps(
    call: &RecordedCall,
    rows: &[Row],
    top: usize,
    index_of: impl Fn(RowId) -> Option<usize>,
) -> Vec<CallStep> {
    let mut by_row = FxHashMap::<usize, StepSums>::default();
    for step in call.steps.iter() {
        let Some(index) = index_of(step.row) else { continue };
        if !lineage(rows, index).skip(1).any(|above| above == top) {
            continue;
        }
        // Each row between the step and `top` needs a step too, so that the steps form a tree. It
        // may have none of its own, as a grouping has not.
        let nothing = StepSums { calls: 0, busy: 0, idle: 0, ..*step };
        for row in lineage(rows, index).take_while(|&row| row != top) {
            by_row.entry(row).or_insert(nothing).add(if row == index { step } else { &nothing });
        }
    }
    let by_row = in_key_order(by_row);
    let place_of = |index| by_row.binary_search_by_key(&index, |&(index, _)| index).ok();
    let since_start = |moment: Nanos| moment.saturating_sub(call.life.start);
    let mut traced = FxHashMap::<usize, (f64, f64)>::default();
    for (row, share) in call.path.iter().flat_map(CallPath::iter) {
        let (lasted, critical) = traced.entry(index_of(row).unwrap_or(top)).or_default();
        *lasted += share.lasted;
        *critical += share.critical;
    }
    let critical = |index: usize, step: &StepSums| {
        let &(lasted, critical) = traced.get(&index)?;
        (lasted > (step.busy as f64 + step.idle as f64) / 2.0).then_some(critical as Nanos)
    };
    let steps = by_row.iter().map(|&(index, ref step)| CallStep {
        name: rows[index].name.clone(),
        line: rows[index].line,
        parent: rows[index].parent.and_then(place_of),
        calls: step.calls,
        busy_ns: step.busy,
        idle_ns: step.idle,
        critical_ns: critical(index, step),
        extent_ns: (since_start(step.start), since_start(step.end)),
    });
    steps.collect()
}
