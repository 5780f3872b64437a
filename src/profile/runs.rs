//! The runs of both sides of a diff, laid over each other.

use super::change::{Change, Test};
use super::metric::Metric;
use super::row::Row;
use super::run::Profile;
use super::union::Union;

pub(super) struct Runs<'a> {
    /// Each run, with the places of its rows among `rows`.
    runs: Vec<(&'a Profile, Vec<usize>)>,
    /// How many of the runs are the base. Those come first.
    base: usize,
    /// The rows of both sides, with no numbers.
    pub rows: Vec<Row>,
    test: Test,
    /// Whether a profile of merged runs has the sum of their amounts, and not the highest.
    adds_up: bool,
}

impl<'a> Runs<'a> {
    pub(super) fn new(base: &'a [Profile], new: &'a [Profile], metric: Metric, test: Test) -> Self {
        let mut union = Union::default();
        let runs = base.iter().chain(new).map(|run| (run, union.lay(&run.rows))).collect();
        Self { runs, base: base.len(), rows: union.rows, test, adds_up: !metric.is_level() }
    }

    pub(super) fn fewest_on_a_side(&self) -> usize {
        self.base.min(self.runs.len() - self.base)
    }

    /// The runs of both sides.
    pub(super) fn profiles(&self) -> impl Iterator<Item = &'a Profile> {
        self.runs.iter().map(|(run, _)| *run)
    }

    /// The change in an amount of the whole run.
    pub(super) fn overall(&self, amount: impl Fn(&Profile) -> Option<u64>) -> Change {
        let amounts = self.profiles().map(|run| Some(amount(run).unwrap_or(0) / self.parts(run)));
        self.compare(&amounts.collect::<Vec<_>>(), Change::between)
    }

    /// As [`Self::overall`], for an amount that adds up over runs whatever the metric does.
    pub(super) fn overall_per_run(&self, amount: impl Fn(&Profile) -> Option<u64>) -> Change {
        self.overall(|run| Some(amount(run)? / (repeats(run) / self.parts(run))))
    }

    /// As [`Self::overall`], for a figure of one call. Such a figure does not grow with the number
    /// of runs in a merged profile, and a run that has none says nothing about it.
    pub(super) fn overall_per_call(&self, figure: impl Fn(&Profile) -> Option<u64>) -> Change {
        let figures: Vec<_> = self.runs.iter().map(|(run, _)| figure(run)).collect();
        self.compare(&figures, Change::between_known)
    }

    /// For each row, the change in an amount. `amounts` gives those of all the rows of one run.
    pub(super) fn by_row(&self, amounts: impl Fn(&[Row]) -> Vec<u64>) -> Vec<Change> {
        let of_one_run = |run: &Profile| {
            amounts(&run.rows).into_iter().map(|amount| Some(amount / self.parts(run))).collect()
        };
        self.tabulate(of_one_run, Change::between)
    }

    /// As [`Self::by_row`], for a figure of one call.
    pub(super) fn by_row_per_call(&self, figure: impl Fn(&Row) -> Option<u64>) -> Vec<Change> {
        self.tabulate(|run| run.rows.iter().map(&figure).collect(), Change::between_known)
    }

    /// For each row, whether it passes `test` in any run. The test is given that run's rows, and
    /// the row's index among them.
    pub(super) fn in_any(&self, test: impl Fn(&[Row], usize) -> bool) -> Vec<bool> {
        let mut passes = vec![false; self.rows.len()];
        for (run, places) in &self.runs {
            for (index, &place) in places.iter().enumerate() {
                passes[place] |= test(&run.rows, index);
            }
        }
        passes
    }

    /// What to divide an amount by, to get that of one run.
    fn parts(&self, run: &Profile) -> u64 {
        if self.adds_up { repeats(run) } else { 1 }
    }

    fn tabulate(
        &self,
        figures: impl Fn(&Profile) -> Vec<Option<u64>>,
        between: Between,
    ) -> Vec<Change> {
        let mut table = vec![None; self.rows.len() * self.runs.len()];
        for (run, (profile, places)) in self.runs.iter().enumerate() {
            for (place, figure) in places.iter().zip(figures(profile)) {
                table[place * self.runs.len() + run] = figure;
            }
        }
        table.chunks(self.runs.len()).map(|row| self.compare(row, between)).collect()
    }

    fn compare(&self, figures: &[Option<u64>], between: Between) -> Change {
        let (base, new) = figures.split_at(self.base);
        between(base, new, self.test)
    }
}

type Between = fn(&[Option<u64>], &[Option<u64>], Test) -> Change;

/// How many runs a profile is the sum of.
pub(super) fn repeats(profile: &Profile) -> u64 {
    match &profile.merged {
        Some(merged) if merged.runs > 0 => merged.runs,
        Some(merged) if !merged.are_side_by_side() => merged.elapsed.count.max(1),
        _ => 1,
    }
}
