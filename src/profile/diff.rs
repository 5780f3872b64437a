//! Compares two sets of runs, row by row.

use std::borrow::Cow;

use super::change::{Change, Test};
use super::levels;
use super::metric::Metric;
use super::per_call::{PerCall, Reason, per_call};
use super::row::Row;
use super::run::Profile;
use super::runs::{Runs, repeats};
use super::tree::path_of;
use super::whole_process::{self, ProcessChange, with_outside_rows};
use super::workload::{Workload, workloads};
use crate::base::error::Error;

/// The accepted chance that noise alone makes a figure grow by more than its margin.
pub(super) const DOUBT: f64 = 0.01;

/// How some runs differ from others, and whether that is a regression.
///
/// Rows match by their path of names, so source lines may move and the number of threads may
/// change. Each side's figure is the mean of its runs, leaving out outliers, and their spread tells a
/// change from noise. A profile that was merged from repeated runs counts as one run, their mean.
/// A diff of CPU time also has a row for each thread's time in no span, and one for child processes.
/// Printing a diff gives its report.
///
/// ```
/// use tracing_subscriber::prelude::*;
/// use tracing_timetree::{Diff, Metric};
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// let [base, new] = [2, 3].map(|steps| {
///     (0..steps).for_each(|_| tracing::info_span!("step").in_scope(|| ()));
///     guard.handle().take()
/// });
///
/// let diff = Diff::new(&[base], &[new], Metric::Calls)?.with_limit(10.0).with_min_share(0.0);
/// assert!(diff.regressions().any(|(path, _)| path == "step"));
/// println!("{diff}");
/// # Ok::<(), tracing_timetree::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a diff does nothing until it is read or written"]
pub struct Diff {
    pub(crate) metric: Metric,
    /// How many runs each side has.
    pub(crate) runs: [usize; 2],
    /// Whether any of them is the mean of merged runs.
    pub(crate) has_means: bool,
    /// Whether a new run ended inside a span, where no base run did.
    pub(crate) may_be_cut_short: bool,
    /// Whether any run lacks the numbers of a thread that could not be read.
    pub(crate) is_incomplete: bool,
    /// Whether a diff of CPU time leaves out the time outside spans, because some runs lack it.
    pub(crate) ignores_outside: bool,
    /// The index of the first new run that has no rows, unless such runs are allowed.
    empty_run: Option<usize>,
    /// The rows of both sides, with no numbers.
    pub(crate) rows: Vec<Row>,
    pub(crate) compared: Vec<Compared>,
    /// The comparisons of single calls, in the order of their rows.
    pub(crate) per_call: Vec<PerCall>,
    pub(crate) rest: Change,
    pub(crate) total: Change,
    /// How many times as much work the new runs did, all in all.
    pub(super) scale: f64,
    pub(crate) process: Option<ProcessChange>,
    pub(crate) limit: Option<f64>,
    pub(crate) min_share: f64,
    /// Whether the runs were compared after each round, until the verdict was clear.
    pub(crate) is_in_rounds: bool,
}

/// What became of one row.
#[derive(Clone, Debug)]
pub(crate) struct Compared {
    pub change: Change,
    /// The change in the part of the figure that is not the children's.
    pub own: Change,
    /// What the limit applies to. It is absent for a row that was removed, and for one that counts
    /// through an added row above it.
    judged: Option<Change>,
    pub workload: Workload,
    /// Its percentage of the run, on the side where that is larger.
    pub share: f64,
    /// Its percentage of the time in spans, on the side where that is larger.
    pub share_of_spans: f64,
}

impl Diff {
    /// Compares the `new` runs with the `base` runs. There is no limit yet.
    ///
    /// # Errors
    ///
    /// If a side has no runs, or a run did not measure `metric`.
    pub fn new(base: &[Profile], new: &[Profile], metric: Metric) -> Result<Self, Error> {
        Self::by_test(base, new, metric, Test { doubt: DOUBT, is_paired: false })
    }

    pub(super) fn by_test(
        base: &[Profile],
        new: &[Profile],
        metric: Metric,
        test: Test,
    ) -> Result<Self, Error> {
        // A run with no rows shows nothing of what was measured, so the others decide.
        let has_rows = |run: &Profile| !run.rows.is_empty();
        let all_are_empty = !base.iter().chain(new).any(has_rows);
        let lacks_metric =
            |run: &Profile| metric.of_run(run).is_none() && (has_rows(run) || all_are_empty);
        for (side, runs) in [("base", base), ("new", new)] {
            if runs.is_empty() {
                return Err(Error(format!("there are no {side} runs")));
            }
            if let Some(run) = runs.iter().position(lacks_metric) {
                return Err(Error(format!(
                    "{side} run {} has no {}",
                    run + 1,
                    metric.about().noun
                )));
            }
        }
        let measured = base.iter().chain(new).filter(|run| run.process.is_some()).count();
        let has_outside = metric == Metric::Cpu && measured == base.len() + new.len();
        let is_merged = base.iter().chain(new).any(|run| run.merged.is_some());
        let sides = match metric {
            Metric::Cpu if has_outside => with_outside_rows([base, new]),
            _ if metric.is_level() => levels::comparable([base, new]),
            _ => [base, new].map(Cow::from),
        };
        let runs = Runs::new(&sides[0], &sides[1], metric, test);
        let (workloads, scale) = workloads(&runs, metric);
        let rest = runs.overall(|run| Some(metric.of_rest(run)));
        let shares = shares_with_waits(&runs);
        let total = if metric.figure().is_of_one_call() {
            runs.overall_per_call(|run| metric.of_run(run))
        } else {
            runs.overall(|run| metric.of_run(run))
        };
        Ok(Self {
            metric,
            runs: [base.len(), new.len()],
            has_means: base.iter().chain(new).any(|run| repeats(run) > 1),
            may_be_cut_short: new.iter().any(is_open) && !base.iter().any(is_open),
            is_incomplete: base.iter().chain(new).any(|run| run.unread_threads > 0),
            ignores_outside: metric == Metric::Cpu && !has_outside && (measured > 0 || is_merged),
            empty_run: new.iter().position(|run| !has_rows(run)),
            compared: compare(&runs, metric, rest, &shares, workloads),
            per_call: per_call(&runs, metric, &shares),
            process: ProcessChange::of(&runs),
            rows: runs.rows,
            rest,
            total,
            scale,
            limit: None,
            min_share: 1.0,
            is_in_rounds: test.is_paired,
        })
    }

    /// Makes it a regression if a row or the total grows by over this percentage, even with its
    /// noise taken off.
    ///
    /// Rows that were added are set against the time that they may have taken over: that of the
    /// siblings that were removed, and what their parent's own time lost. So a renamed span
    /// passes, and new work does not.
    ///
    /// The limit also applies per call: to the mean, p50 and p99 latency of a service's requests,
    /// and to the mean of a row whose number of calls has changed, unless its sum fell by more than
    /// the limit. So a loop of fixed length cannot hide slower calls by making fewer.
    ///
    /// If the new runs did another amount of work, it applies to the cost of each unit. The amount is
    /// that of a row's `timing.count` fields, or the number of top-level calls in a run that took
    /// no longer for them.
    ///
    /// A new run that timed no spans never passes, since nothing was measured in it. It is one of
    /// the [regressions](Self::regressions), and the report names it.
    pub fn with_limit(self, percent: f64) -> Self {
        Self { limit: Some(percent), ..self }
    }

    /// Accepts a new run that has no rows. This suits runs that were cut down to one
    /// subtree, which the new side may rightly lack.
    pub fn with_empty_runs_allowed(self) -> Self {
        Self { empty_run: None, ..self }
    }

    /// Spares from the limit the rows that are under this percentage of the run on both sides.
    /// The default is 1.
    pub fn with_min_share(self, percent: f64) -> Self {
        Self { min_share: percent, ..self }
    }

    /// The change in the whole run.
    pub fn total(&self) -> Change {
        self.total
    }

    /// Each row's path, which is names joined by `/`, and its change. Parents come first.
    pub fn changes(&self) -> impl Iterator<Item = (String, Change)> {
        (0..self.rows.len()).map(|row| self.entry(row))
    }

    /// The [changes](Self::changes) that exceed the limit, followed by `Total` if that does too.
    ///
    /// - If a row exceeds the limit only per call, its change is that of one call.
    /// - If a row's amount of work has changed, its new figure is scaled to the base's amount.
    /// - If a new run is empty, a last entry such as `(no spans in new run 2)` has the total's change.
    pub fn regressions(&self) -> impl Iterator<Item = (String, Change)> {
        let rows = (0..self.rows.len()).filter_map(|row| {
            let whole = self.regressed(row).then(|| self.change_for_same_work(row));
            let change = whole.or_else(|| Some(self.regression_per_call(row)?.change))?;
            Some((path_of(&self.rows, row), change))
        });
        let total = self.total_regressed().then(|| ("Total".to_owned(), self.total));
        let refused =
            self.refused_run().map(|run| (format!("(no spans in new run {run})"), self.total));
        rows.chain(total).chain(refused)
    }

    /// The number, from 1, of a new run that the gate refuses because it is empty.
    pub(crate) fn refused_run(&self) -> Option<usize> {
        self.limit.and(self.empty_run).map(|run| run + 1)
    }

    pub(crate) fn total_regressed(&self) -> bool {
        self.exceeds_limit(self.total.for_same_work(self.scale))
    }

    pub(crate) fn change_for_same_work(&self, row: usize) -> Change {
        self.compared[row].change.for_same_work(self.scale_of(row))
    }

    /// The work behind the row's figure in the new runs, as a multiple of that in the base runs.
    pub(crate) fn scale_of(&self, row: usize) -> f64 {
        let Workload { scale, per_call, .. } = self.compared[row].workload;
        if self.metric.figure().is_of_one_call() { per_call } else { scale }
    }

    pub(crate) fn is_gated(&self, row: usize) -> bool {
        self.gated_change(row).is_some()
    }

    pub(crate) fn regressed(&self, row: usize) -> bool {
        self.gated_change(row).is_some_and(|change| self.exceeds_limit(change))
    }

    /// The first of the row's figures per call that is a regression.
    pub(crate) fn regression_per_call(&self, row: usize) -> Option<&PerCall> {
        let first = self.per_call.partition_point(|each| each.row < row);
        let mut of_row = self.per_call[first..].iter().take_while(|each| each.row == row);
        of_row.find(|each| self.is_regression(each))
    }

    pub(crate) fn is_regression(&self, per_call: &PerCall) -> bool {
        self.gated_per_call(per_call).is_some_and(|change| self.exceeds_limit(change))
    }

    /// The change in a figure per call, if the limit applies to it.
    pub(super) fn gated_per_call(&self, per_call: &PerCall) -> Option<Change> {
        // Fewer and longer calls that take less time in all are work that is now done in batches.
        let sum = self.compared[per_call.row].change;
        let has_gained = sum.growth() < 0 && sum.differs_by_over(self.limit.unwrap_or(0.0));
        let is_gated = match per_call.reason {
            Reason::Request => true,
            Reason::Calls => !has_gained && self.is_gated(per_call.row),
            Reason::Step | Reason::Pieces => false,
        };
        let change = per_call.change.for_same_work(self.compared[per_call.row].workload.per_call);
        (is_gated && per_call.share >= self.min_share).then_some(change)
    }

    fn exceeds_limit(&self, change: Change) -> bool {
        self.limit.is_some_and(|limit| change.surely_exceeds(limit))
    }

    /// Whether only its noise keeps a row from being a regression.
    pub(crate) fn is_in_doubt(&self, row: usize) -> bool {
        let bare = self.gated_change(row).map(|change| Change { noise: None, ..change });
        bare.is_some_and(|bare| self.exceeds_limit(bare)) && !self.regressed(row)
    }

    pub(super) fn gated_change(&self, row: usize) -> Option<Change> {
        let Compared { judged, share, .. } = self.compared[row];
        Some(judged.filter(|_| share >= self.min_share)?.for_same_work(self.scale_of(row)))
    }

    fn entry(&self, row: usize) -> (String, Change) {
        (path_of(&self.rows, row), self.compared[row].change)
    }
}

/// What became of each row. `shares` are those of [`shares_with_waits`].
fn compare(
    runs: &Runs<'_>,
    metric: Metric,
    rest: Change,
    shares: &[f64],
    workloads: Vec<Workload>,
) -> Vec<Compared> {
    if metric.figure().is_of_one_call() {
        let changes = runs.by_row_per_call(|row| metric.of_row(row)).into_iter();
        let compared = changes.zip(shares).zip(workloads).map(|((change, &share), workload)| {
            let judged = change.base.and(change.new).map(|_| change);
            Compared { change, own: change, judged, workload, share, share_of_spans: share }
        });
        return compared.collect();
    }
    // A few calls can take most of the run, so a row's share of the calls says little.
    let weight = if metric.counts_calls() { Metric::Wall } else { metric };
    let figures = |metric: Metric| {
        runs.by_row(|rows| rows.iter().map(|row| metric.of_row(row).unwrap_or(0)).collect())
    };
    let whole = runs.overall(|run| weight.of_run(run));
    let in_spans =
        runs.overall(|run| Some(weight.of_run(run)?.saturating_sub(weight.of_rest(run))));
    let mut amounts = figures(metric);
    let mut own = runs.by_row(|rows| metric.own_figure().own_parts(rows));
    levels::allow_for_sampling(runs, metric, &mut amounts);
    levels::allow_for_sampling(runs, metric, &mut own);
    let changes: Vec<_> = amounts.into_iter().zip(own).collect();
    let total = runs.overall(|run| metric.of_run(run));
    let judged = whole_process::judged(runs, &changes, (total, rest), metric.about().scope);
    let weights = figures(weight);
    let compared = workloads.into_iter().enumerate().map(|(row, workload)| Compared {
        change: changes[row].0,
        own: changes[row].1,
        judged: judged[row],
        workload,
        share: share(weights[row], whole),
        share_of_spans: share(weights[row], in_spans),
    });
    compared.collect()
}

/// Each row's percentage of the time that the top-level calls lasted, waits included.
fn shares_with_waits(runs: &Runs<'_>) -> Vec<f64> {
    // The lifetime lacks an entry that is still open, but the wall time has it.
    let lifetime = |row: &Row| row.lifetime_ns().max(row.wall_ns);
    let whole = runs.overall(|run| {
        let top_level = run.rows.iter().filter(|row| row.parent.is_none());
        top_level.map(lifetime).reduce(u64::saturating_add)
    });
    let lifetimes = runs.by_row(|rows| rows.iter().map(lifetime).collect());
    lifetimes.into_iter().map(|lifetime| share(lifetime, whole)).collect()
}

fn is_open(profile: &Profile) -> bool {
    profile.rows.iter().any(|row| row.open)
}

fn share(part: Change, whole: Change) -> f64 {
    let on_side = |part: Option<u64>, whole: Option<u64>| {
        100.0 * part.unwrap_or(0) as f64 / whole.unwrap_or(0).max(1) as f64
    };
    on_side(part.base, whole.base).max(on_side(part.new, whole.new))
}
