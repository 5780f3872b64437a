//! Compares what the whole process used, in spans or not.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::added::judged_changes;
use super::amount::sum;
use super::change::Change;
use super::figure::Scope;
use super::process::{ProcessUsage, pool_of};
use super::row::Row;
use super::run::Profile;
use super::runs::Runs;
use super::tree::lineage;
use crate::base::sorting::in_key_order;

/// The changes in a [`ProcessUsage`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProcessChange {
    pub cpu: Change,
    pub children_cpu: Change,
    pub peak_rss: Change,
}

impl ProcessChange {
    /// Gives nothing unless every run has measured its process.
    pub(super) fn of(runs: &Runs<'_>) -> Option<Self> {
        let read =
            |figure: fn(ProcessUsage) -> Option<u64>| move |run: &Profile| figure(run.process?);
        runs.profiles().all(|run| run.process.is_some()).then(|| Self {
            cpu: runs.overall_per_run(read(|process| Some(process.cpu_ns))),
            children_cpu: runs.overall_per_run(read(|process| process.children_cpu_ns)),
            peak_rss: runs.overall_per_call(read(|process| process.peak_rss_bytes)),
        })
    }
}

/// Both sides, with rows for their CPU time outside spans. The layer's own threads are left out,
/// since their time follows the length of the run, and not the program's work.
pub(super) fn with_outside_rows<'a>(sides: [&[Profile]; 2]) -> [Cow<'a, [Profile]>; 2] {
    // A run in which a pool had only one thread lists it under that thread's name. For the rows to
    // match, each pool gets one name in all runs.
    let mut names = FxHashMap::<String, String>::default();
    for each in sides.into_iter().flatten().flat_map(|run| &run.outside) {
        let name = names.entry(pool_of(&each.thread)).or_insert_with(|| each.thread.clone());
        if *name != each.thread {
            *name = pool_of(name);
        }
    }
    let extend = |run: &Profile| {
        let mut run = run.clone();
        run.outside.retain(|each| !each.is_the_layers());
        for each in &mut run.outside {
            each.thread = names[&pool_of(&each.thread)].clone();
        }
        let rows: Vec<_> = run.outside_rows().collect();
        run.rows.extend(rows);
        run
    };
    sides.map(|runs| runs.iter().map(extend).collect())
}

/// Like [`judged_changes`], but also handles the rows for the time outside spans.
pub(super) fn judged(
    runs: &Runs<'_>,
    changes: &[(Change, Change)],
    run: (Change, Change),
    scope: Scope,
) -> Vec<Option<Change>> {
    let rows = &runs.rows;
    if !rows.iter().any(Row::is_outside) {
        return judged_changes(rows, changes, run, scope);
    }
    // For CPU time, what is outside spans is the Rest: a new span may have taken its time from there.
    let outside = runs.overall(|run| {
        let outside = run.rows.iter().filter(|row| row.is_outside());
        outside.filter_map(|row| row.cpu_ns).reduce(u64::saturating_add)
    });
    let unchanged = Change { base: Some(0), new: Some(0), noise: None };
    let of_spans = rows.iter().zip(changes);
    let of_spans =
        of_spans.map(|(row, &it)| if row.is_outside() { (unchanged, unchanged) } else { it });
    let mut judged = judged_changes(rows, &Vec::from_iter(of_spans), (run.0, outside), scope);
    credit_new_spans_of_workers(rows, changes, outside, &mut judged);

    // Likewise, the time of a top-level span that was removed may now be there.
    let mut before = outside.base.unwrap_or(0);
    for (row, (change, _)) in rows.iter().zip(changes) {
        if row.parent.is_none() && !row.is_outside() && change.new.is_none() {
            before = before.saturating_add(change.base.unwrap_or(0));
        }
    }
    for index in (0..rows.len()).filter(|&index| rows[index].is_outside()) {
        let all = Change { base: Some(before), ..outside };
        judged[index] = judged_change(changes[index].0, all);
    }
    judged
}

/// A span that is put around a worker's job takes its CPU time from outside spans, wherever in the tree
/// it goes. So what is left of the fall in that time is added to the base of such a row, and to the
/// bases of the rows above it.
fn credit_new_spans_of_workers(
    rows: &[Row],
    changes: &[(Change, Change)],
    outside: Change,
    judged: &mut [Option<Change>],
) {
    // The added rows under one parent are judged by one change, which is that of them all.
    let mut added = FxHashMap::<Option<usize>, Vec<usize>>::default();
    for (index, row) in rows.iter().enumerate() {
        if !row.is_outside() && changes[index].0.base.is_none() && judged[index].is_some() {
            added.entry(row.parent).or_default().push(index);
        }
    }
    let mut left = u64::try_from(-outside.growth()).unwrap_or(0);
    for (parent, siblings) in in_key_order(added) {
        let growth = judged[siblings[0]].map_or(0, |change| change.growth());
        let Some(parent) = parent else {
            // The top level comes first, and has had all of the fall already.
            left = left.min(u64::try_from(-growth).unwrap_or(0));
            continue;
        };
        let credit = left.min(u64::try_from(growth).unwrap_or(0));
        left -= credit;
        for row in siblings.into_iter().chain(lineage(rows, parent)) {
            if let Some(change) = &mut judged[row] {
                change.base = sum(change.base, Some(credit));
            }
        }
    }
}

/// The change that the gate judges for one row of time outside spans. `all` is the change in the
/// sum of those rows.
///
/// Time moves between these rows by chance, as when a short-lived thread ends before its name is
/// seen. So a row's growth counts only as far as their sum has grown.
fn judged_change(row: Change, all: Change) -> Option<Change> {
    let moved_here = u64::try_from(row.growth() - all.growth().max(0)).unwrap_or(0);
    row.new.map(|_| Change { base: Some(row.base.unwrap_or(0).saturating_add(moved_here)), ..row })
}
