//! Works out how much more work the new runs did, so that the gate can judge the cost of each unit.
//!
//! Two things show that a row had more to do, and was not just slower. One is its counts. The other is
//! that it was called more often from outside, and yet the run took no longer, as in a service under
//! more load. More calls alone show nothing, since calling a step twice is a common regression.

use std::collections::BTreeSet;

use super::change::Change;
use super::figure::Scope;
use super::metric::Metric;
use super::remainder::DEEPER;
use super::runs::Runs;
use super::service::is_entry_point;

/// Amounts that are closer than this percentage are the same, give or take chance.
pub(super) const SAME_AMOUNT: f64 = 5.0;

/// The work of one row, as a multiple of what it was in the base.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    /// For all of its calls together.
    pub scale: f64,
    /// For one call.
    pub per_call: f64,
    /// The row's own count that shows the change, with its name.
    pub count: Option<(String, Change)>,
}

/// The workload of each row, and the scale of the whole run's.
pub(super) fn workloads(runs: &Runs<'_>, metric: Metric) -> (Vec<Workload>, f64) {
    // A program that streams its input holds as much memory however much it is given.
    if metric.is_level() {
        return (vec![Workload { scale: 1.0, per_call: 1.0, count: None }; runs.rows.len()], 1.0);
    }
    let calls = runs.by_row(|rows| rows.iter().map(|row| row.calls).collect());
    let calls: Vec<_> = calls.into_iter().map(ratio).collect();
    let mut all = from_above(runs, &calls, &loads(runs, metric, &calls));

    let weight = if metric.figure().is_of_one_call() { Metric::Wall } else { metric };
    let bases =
        runs.by_row(|rows| rows.iter().map(|row| weight.of_row(row).unwrap_or(0)).collect());
    let bases: Vec<_> = bases.iter().map(|change| change.base.unwrap_or(0) as f64).collect();
    let is_inclusive = weight.about().scope == Scope::Inclusive;
    if is_inclusive {
        raise_parents(runs, &mut all, &bases, &calls);
    }

    let rows = runs.rows.iter().enumerate();
    let parts =
        rows.filter(|(_, row)| !row.is_outside() && (row.parent.is_none() || !is_inclusive));
    let parts: Vec<_> = parts.map(|(index, _)| index).collect();
    let whole = if metric.figure().is_of_one_call() {
        parts.iter().map(|&row| all[row].per_call).fold(1.0, f64::max)
    } else {
        let more: f64 = parts.iter().map(|&row| bases[row] * (all[row].scale - 1.0).max(0.0)).sum();
        1.0 + more / parts.iter().map(|&row| bases[row]).sum::<f64>().max(1.0)
    };
    // Nothing says how much a thread in no span had to do, but the spans are the best sign of it.
    for (workload, _) in all.iter_mut().zip(&runs.rows).filter(|(_, row)| row.is_outside()) {
        workload.scale = whole;
    }
    (all, whole)
}

/// The new amount divided by the base amount. It is 1 if a side has none, or they are about equal.
fn ratio(amount: Change) -> f64 {
    match (amount.base, amount.new) {
        (Some(base @ 1..), Some(new @ 1..)) if amount.differs_by_over(SAME_AMOUNT) => {
            new as f64 / base as f64
        }
        _ => 1.0,
    }
}

/// For each row, the factor by which its load grew. More calls count as load only if they came from
/// outside, and the run took little or no longer for them. Otherwise the factor is 1.
fn loads(runs: &Runs<'_>, metric: Metric, calls: &[f64]) -> Vec<f64> {
    let is_outermost =
        runs.in_any(|rows, row| rows[row].parent.is_none() || is_entry_point(rows, row));
    let longer = runs.overall(|run| Some(run.elapsed_ns)).growth() as f64;
    let walls = runs.by_row(|rows| rows.iter().map(|row| row.wall_ns).collect());
    let load = |row: usize| {
        let of_further_calls = walls[row].new.unwrap_or(0) as f64 * (1.0 - 1.0 / calls[row]);
        let is_load = is_outermost[row] && longer < of_further_calls / 2.0;
        if is_load && !metric.counts_calls() { calls[row].max(1.0) } else { 1.0 }
    };
    (0..runs.rows.len()).map(load).collect()
}

/// Works out each row's workload from its own counts. A row with no counts takes its parent's.
fn from_above(runs: &Runs<'_>, calls: &[f64], loads: &[f64]) -> Vec<Workload> {
    let mut all: Vec<Workload> = Vec::with_capacity(runs.rows.len());
    // Whether the row has counts, or one above it has.
    let mut is_counted: Vec<bool> = Vec::with_capacity(runs.rows.len());
    for (index, (row, count)) in runs.rows.iter().zip(counts(runs)).enumerate() {
        let of_parent = row.parent.map_or(1.0, |parent| {
            all[parent].scale.min(calls[index] * all[parent].per_call).max(1.0)
        });
        let given = of_parent.max(loads[index]);
        // A count that grew only because the row was called more often is no more work for the run.
        let counted = count.as_ref().map(|(_, count)| ratio(*count));
        let scale = counted.map_or(given, |it| it.min(given * (it / calls[index]).max(1.0)));
        is_counted.push(count.is_some() || row.parent.is_some_and(|parent| is_counted[parent]));
        let per_call = if is_counted[index] { (scale / calls[index]).max(1.0) } else { 1.0 };
        all.push(Workload { scale, per_call, count: count.filter(|_| scale != 1.0) });
    }
    all
}

/// For each row, the count that grew most. Only counts that both sides have are considered.
fn counts(runs: &Runs<'_>) -> Vec<Option<(String, Change)>> {
    let mut most: Vec<Option<(String, Change)>> = vec![None; runs.rows.len()];
    let names: BTreeSet<_> = runs.profiles().flat_map(|run| run.count_names()).collect();
    for name in names {
        let amounts = runs
            .by_row(|rows| rows.iter().map(|row| *row.counts.get(name).unwrap_or(&0)).collect());
        for (most, amount) in most.iter_mut().zip(amounts) {
            let is_on_both_sides = amount.base.min(amount.new) > Some(0);
            if is_on_both_sides && most.as_ref().is_none_or(|most| ratio(amount) > ratio(most.1)) {
                *most = Some((name.to_owned(), amount));
            }
        }
    }
    // Such a row has no calls, which would show whether its counts grew only by being called more often.
    for (most, _) in most.iter_mut().zip(&runs.rows).filter(|(_, row)| row.name == DEEPER) {
        most.take_if(|(_, count)| ratio(*count) > 1.0);
    }
    most
}

/// Raises each parent's workload by the cost of its children's further work. This is for figures
/// that include the children.
fn raise_parents(runs: &Runs<'_>, all: &mut [Workload], bases: &[f64], calls: &[f64]) {
    // For each row, the cost of its children's further work, and the largest scale among them.
    let mut below = vec![(0.0, 1.0_f64); all.len()];
    for (index, row) in runs.rows.iter().enumerate().rev() {
        let (more, largest) = below[index];
        let own = &mut all[index];
        if more > 0.0 && own.count.is_none() {
            // Children that ran side by side add up to more than their parent.
            own.scale = (own.scale + more / bases[index].max(1.0)).min(largest);
            own.per_call = (own.scale / calls[index]).max(own.per_call);
        }
        let scale = own.scale;
        if let Some(parent) = row.parent.filter(|&parent| scale > all[parent].scale.max(1.0)) {
            below[parent].0 += bases[index] * (scale - all[parent].scale);
            below[parent].1 = below[parent].1.max(scale);
        }
    }
}
