//! Diffs that are made again after each round of runs, until their verdict is clear.

use super::change::{Change, Test};
use super::diff::{DOUBT, Diff};
use super::metric::Metric;
use super::run::Profile;
use crate::base::error::Error;

/// Fewer runs a side say too little about their own spread.
const FEWEST_ROUNDS: usize = 5;
/// With no limit, the Total has not changed if it is the same to within this percentage.
const SAME_TOTAL: f64 = 3.0;

impl Diff {
    /// As [`new`](Self::new), for a caller that adds a run to each side until the verdict
    /// [is clear](Self::is_clear).
    ///
    /// Each look at the result is another chance of a false alarm. So the margins are wider, by
    /// enough that all looks together are less likely to raise one than a single look with `new`.
    ///
    /// The two runs of a round have the same index. What slowed both alike does not count as noise.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn of_rounds(base: &[Profile], new: &[Profile], metric: Metric) -> Result<Self, Error> {
        // From the fifth round on, these chances add up to under a quarter of the usual one. There are
        // two margins to choose from, which makes that a half.
        let rounds = base.len().min(new.len()).max(FEWEST_ROUNDS) as f64;
        Self::by_test(base, new, metric, Test { doubt: DOUBT / rounds.powi(2), is_paired: true })
    }

    /// Whether more runs are unlikely to change the verdict. That takes at least five a side.
    ///
    /// With a limit, it is clear once there is a regression. It is also clear once no gated figure is
    /// over the limit, and even with its noise none could be over twice the limit, or have grown by
    /// the [least share](Self::with_min_share) of the run.
    ///
    /// With no limit, it is clear once the Total has changed by more than its noise, or that noise
    /// is under 3%.
    pub fn is_clear(&self) -> bool {
        if self.runs.iter().any(|&runs| runs < FEWEST_ROUNDS) {
            return false;
        }
        let percent_of =
            |change: Change, percent: f64| change.base.unwrap_or(0) as f64 * percent / 100.0;
        let noise = |change: Change| change.noise.unwrap_or(0) as f64;
        let Some(limit) = self.limit else {
            return self.total.stands_out()
                || noise(self.total) <= percent_of(self.total, SAME_TOTAL);
        };
        let passes = |change: Change, trifle: f64| {
            let growth = change.growth() as f64;
            let allowed = percent_of(change, limit);
            growth <= allowed && growth + noise(change) <= trifle.max(2.0 * allowed)
        };
        let trifle = percent_of(self.total, self.min_share);
        let rows = (0..self.rows.len()).filter_map(|row| self.gated_change(row));
        let mut sums = rows.chain([self.total.for_same_work(self.scale)]);
        let mut per_call = self.per_call.iter().filter_map(|each| self.gated_per_call(each));
        self.regressions().next().is_some()
            || sums.all(|change| passes(change, trifle))
                && per_call.all(|change| passes(change, 0.0))
    }
}
