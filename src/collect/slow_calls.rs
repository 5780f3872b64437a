//! Describes the calls that are printed as they end, without making a whole profile.

use super::slowest::{RunStart, describe};
use super::totals::Totals;
use crate::place::TreeLayout;
use crate::profile::{Call, Row};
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

/// Names the calls and their steps. `totals` has the evidence for any parents that were guessed.
pub(super) fn named(
    shared: &Shared,
    totals: &Totals,
    calls: &[RecordedCall],
    run_start: RunStart,
) -> Vec<(String, Call)> {
    let layout = TreeLayout::new(shared.rows(), &totals.moves(shared.rows()), &rows_of(calls));
    let rows = layout.shown.iter().map(|shown| Row {
        name: shared.sites.label(shown.site),
        parent: shown.parent,
        ..Row::default()
    });
    let rows: Vec<_> = rows.collect();
    let are_top_level = shared.detail.calls.as_ref().is_some_and(|calls| calls.are_top_level);
    let index_of = |row| layout.index_of(row);
    let described =
        calls.iter().filter_map(|call| describe(call, are_top_level, &rows, run_start, &index_of));
    described.map(|(index, call)| (rows[index].name.clone(), call)).collect()
}
