//! How one figure differs between two sets of runs, and how much of that noise could explain.

use distrs::StudentsT;

/// The chance that noise alone takes a figure past its margin, upwards.
const DOUBT: f64 = 0.005;

/// One figure on both sides of a [`Diff`](crate::Diff): nanoseconds, or calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The median of the base runs, unless none of them has the row.
    pub base: Option<u64>,
    /// The median of the new runs, unless none of them has the row.
    pub new: Option<u64>,
    /// The largest difference that the spread of the runs could explain. It is unknown unless
    /// each side has several.
    pub noise: Option<u64>,
}

impl Change {
    /// From the figure of each run. A run that lacks the row counts as zero.
    pub(super) fn between(base: &[Option<u64>], new: &[Option<u64>]) -> Self {
        let [base, new] = [base, new].map(Sample::new);
        Self { base: base.median, new: new.median, noise: noise(&base, &new) }
    }

    /// New less base.
    pub(crate) fn growth(&self) -> i128 {
        i128::from(self.new.unwrap_or(0)) - i128::from(self.base.unwrap_or(0))
    }

    /// Whether there is a difference that noise is not known to explain.
    pub(crate) fn stands_out(&self) -> bool {
        self.growth().unsigned_abs() > self.noise.unwrap_or(0).into()
    }
}

struct Sample {
    median: Option<u64>,
    sorted: Vec<u64>,
}

impl Sample {
    fn new(runs: &[Option<u64>]) -> Self {
        let mut sorted: Vec<_> = runs.iter().map(|run| run.unwrap_or(0)).collect();
        sorted.sort_unstable();
        let median = || sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        Self { median: runs.iter().any(Option::is_some).then(median), sorted }
    }

    /// The variance of the centre, and its degrees of freedom. The outer fifths are drawn in to
    /// their neighbours, so that one wild run in five neither hides a change nor makes one.
    fn uncertainty(&self) -> Option<(f64, f64)> {
        let (count, trim) = (self.sorted.len(), self.sorted.len() / 5);
        let kept = Some(count - 2 * trim).filter(|&kept| kept > 1)? as f64;
        let (least, most) = (self.sorted[trim], self.sorted[count - 1 - trim]);
        let values =
            || self.sorted.iter().map(|value| (*value.clamp(&least, &most) - least) as f64);
        let mean = values().sum::<f64>() / count as f64;
        let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
        Some((squares / (kept * (kept - 1.0)), kept - 1.0))
    }
}

/// The margin of Yuen's test.
fn noise(base: &Sample, new: &Sample) -> Option<u64> {
    let sides = [base.uncertainty()?, new.uncertainty()?];
    let variance: f64 = sides.iter().map(|side| side.0).sum();
    let freedom: f64 = sides.iter().map(|side| side.1).sum();
    Some((StudentsT::ppf(1.0 - DOUBT, freedom) * variance.sqrt()).round() as u64)
}
