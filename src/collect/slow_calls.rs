//! Describes the calls that are printed as they end, without making a whole profile.

use super::assemble::TimedRows;
use super::slowest::{RunStart, describe};
use crate::profile::Call;
use crate::record::{RecordedCall, Shared};
use crate::tree::RowId;

/// The calls that have ended since the last look, each with the name of its row.
#[derive(Default)]
pub(crate) struct SlowCalls {
    pub calls: Vec<(String, Call)>,
    /// How many more there was no room for.
    pub skipped: u64,
}

/// The recorded rows of some calls and of their steps.
pub(super) fn rows_of(calls: &[RecordedCall]) -> Vec<RowId> {
    let steps = calls.iter().flat_map(|call| call.steps.iter()).map(|step| step.row);
    calls.iter().map(|call| call.life.row).chain(steps).collect()
}

/// Whether it takes the figures of their rows to describe these calls. Those are the evidence for a
/// guessed parent, and tell a future that was cancelled from a span that was merely entered again.
pub(super) fn need_figures(shared: &Shared, calls: &[RecordedCall]) -> bool {
    let may_be_cancelled = |call: &RecordedCall| call.life.ending.may_be_cancellation();
    let is_guessed = |row| shared.rows().get(row).rests_on_inference;
    calls.iter().any(may_be_cancelled) || rows_of(calls).into_iter().any(is_guessed)
}

/// Names the calls and their steps. `timed` has been made from [`rows_of`] them.
pub(super) fn named(
    shared: &Shared,
    timed: &TimedRows,
    calls: &[RecordedCall],
    run_start: RunStart,
) -> Vec<(String, Call)> {
    let TimedRows { layout, rows, cancellations } = timed;
    let are_top_level = shared.detail.calls.as_ref().is_some_and(|calls| calls.are_top_level);
    let index_of = |row| layout.index_of(row);
    let described = calls.iter().filter_map(|call| {
        describe(call, are_top_level, rows, cancellations, run_start, &index_of)
    });
    described.map(|(index, call)| (rows[index].name.clone(), call)).collect()
}
