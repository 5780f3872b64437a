//! Compares what one call costs, where a row's sum would hide a change.
//!
//! A service's sums leave out its waits. And a loop that runs for a fixed time has the same sum
//! however slow its calls become, since it then makes fewer of them.

use super::change::Change;
use super::figure::Figure;
use super::metric::Metric;
use super::row::Row;
use super::runs::Runs;
use super::service::is_entry_point;
use super::workload::SAME_AMOUNT;

/// With fewer calls than this, a p99 is only the longest.
const CALLS_FOR_P99: u64 = 100;

/// One figure of one call of a row that both sides have.
#[derive(Clone, Debug)]
pub(crate) struct PerCall {
    pub row: usize,
    /// The mean, p50 or p99 of its duration. If absent, the figure is the diff's metric divided by
    /// the number of calls.
    pub statistic: Option<Figure>,
    pub change: Change,
    pub reason: Reason,
    /// The row's number of calls, if that has changed.
    pub calls: Option<Change>,
    /// The row's percentage of the run, counting the waits of async calls.
    pub share: f64,
}

/// Why a row is compared per call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It is a service's request.
    Request,
    /// It is an async step of one. The gate leaves it to the request.
    Step,
    /// Its number of calls has changed.
    Calls,
    /// The same, but the calls are the pieces that a job was split into for several threads. Their
    /// size follows the number of threads, so the gate leaves them alone.
    Pieces,
}

/// The comparisons that go with a diff of `metric`. `shares` are by row.
pub(super) fn per_call(runs: &Runs<'_>, metric: Metric, shares: &[f64]) -> Vec<PerCall> {
    if metric.figure().is_of_one_call() || metric.counts_calls() || metric.is_level() {
        return Vec::new();
    }
    let is_wall = metric == Metric::Wall;
    let figures = if is_wall {
        vec![Some(Figure::Mean), Some(Figure::P50), Some(Figure::P99)]
    } else {
        vec![None]
    };
    let of_call = |statistic: Option<Figure>, row: &Row| match statistic {
        Some(Figure::P99) if row.call_durations().count() < CALLS_FOR_P99 => None,
        Some(statistic) => statistic.of_row(row),
        None => metric.of_row(row)?.checked_div(row.calls),
    };
    let changes: Vec<_> =
        figures.iter().map(|&figure| runs.by_row_per_call(|row| of_call(figure, row))).collect();

    let calls = runs.by_row(|rows| rows.iter().map(|row| row.calls).collect());
    let differ: Vec<_> = calls.iter().map(|calls| calls.differs_by_over(SAME_AMOUNT)).collect();

    let mut all = Vec::new();
    for (row, reason) in reasons(runs, is_wall, &differ).enumerate() {
        let Some(reason) = reason else { continue };
        let wanted =
            if matches!(reason, Reason::Request | Reason::Step) { figures.len() } else { 1 };
        for (&statistic, changes) in figures.iter().zip(&changes).take(wanted) {
            let change = changes[row];
            if change.base.is_some() && change.new.is_some() {
                let calls = differ[row].then_some(calls[row]);
                all.push(PerCall { row, statistic, change, reason, calls, share: shares[row] });
            }
        }
    }
    all
}

/// For each row, why it is compared per call, if it is. `differ` says which rows' numbers of calls
/// have changed.
fn reasons(
    runs: &Runs<'_>,
    with_latency: bool,
    differ: &[bool],
) -> impl Iterator<Item = Option<Reason>> {
    let requests = runs.in_any(|rows, row| with_latency && is_entry_point(rows, row));
    let steps = runs.in_any(|rows, row| with_latency && rows[row].is_request());
    let has_workers = runs.in_any(|rows, row| !rows[row].threads.is_empty());
    let mut pieces: Vec<bool> = Vec::with_capacity(runs.rows.len());
    runs.rows.iter().enumerate().map(move |(index, row)| {
        let is_split = |parent: usize| pieces[parent] || (has_workers[parent] && !differ[parent]);
        pieces.push(row.parent.is_some_and(is_split));
        let reasons = [
            (requests[index], Reason::Request),
            (steps[index], Reason::Step),
            (differ[index] && pieces[index], Reason::Pieces),
            (differ[index], Reason::Calls),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    })
}
