//! How one figure differs between two sets of runs, and how much of that noise could explain.

use distrs::StudentsT;

use crate::base::sorting::Sorting;

/// A run is an outlier if it takes over this many times as long as the slowest ordinary run.
const OUTLIER: f64 = 1.5;

/// One figure on both sides of a [`Diff`](crate::Diff), in the unit of its metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The mean of the base runs, unless none of them has the row.
    pub base: Option<u64>,
    /// The mean of the new runs, unless none of them has the row.
    pub new: Option<u64>,
    /// How far the true difference may be from theirs, given the spread of the runs. It is unknown
    /// unless each side has several.
    pub noise: Option<u64>,
}

/// How a change is told from noise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test {
    /// The accepted chance that noise alone makes a figure grow by more than its margin.
    pub doubt: f64,
    /// Whether each base run was made just before or after the new run with the same index.
    pub is_paired: bool,
}

impl Change {
    /// Compares two sides, given the figure of each run. A run that lacks the row counts as zero.
    pub(super) fn between(base: &[Option<u64>], new: &[Option<u64>], test: Test) -> Self {
        let sides = [base, new].map(SideFigures::new);
        let noise = noise(&sides[0], &sides[1], test.doubt);
        let apart = Self { base: sides[0].mean, new: sides[1].mean, noise };
        if !test.is_paired || base.len() != new.len() || base.iter().chain(new).any(Option::is_none)
        {
            return apart;
        }
        let pairs =
            base.iter().flatten().zip(new.iter().flatten()).map(|(&base, &new)| [base, new]);
        let is_usual = |pair: &[u64; 2]| sides[0].keeps(pair[0]) && sides[1].keeps(pair[1]);
        let pairs: Vec<_> = pairs.filter(is_usual).collect();
        Self::of_pairs(&pairs, test.doubt).filter(|it| it.noise < noise).unwrap_or(apart)
    }

    /// The same, but a run that lacks the figure is left out.
    pub(super) fn between_known(base: &[Option<u64>], new: &[Option<u64>], test: Test) -> Self {
        let is_paired = test.is_paired && base.iter().chain(new).all(Option::is_some);
        let [base, new] = [base, new].map(|runs| {
            let known: Vec<_> = runs.iter().copied().filter(Option::is_some).collect();
            if known.is_empty() { vec![None] } else { known }
        });
        Self::between(&base, &new, Test { is_paired, ..test })
    }

    /// A machine's speed drifts from minute to minute, which slows both runs of a pair alike. So here
    /// the noise is only how far each pair is from the ratio of all of them.
    fn of_pairs(pairs: &[[u64; 2]], doubt: f64) -> Option<Self> {
        let count = pairs.len() as f64;
        let mean = |side: usize| pairs.iter().map(|pair| pair[side] as f64).sum::<f64>() / count;
        let (base, new) = (mean(0), mean(1));
        if pairs.len() < 2 || base == 0.0 {
            return None;
        }
        let deviations = pairs.iter().map(|pair| pair[1] as f64 - pair[0] as f64 * new / base);
        let squares: f64 = deviations.map(|deviation| deviation.powi(2)).sum();
        let error = (squares / (count * (count - 1.0))).sqrt();
        let noise = StudentsT::ppf(1.0 - doubt, count - 1.0) * error;
        let [base, new, noise] = [base, new, noise].map(|figure| Some(figure.round() as u64));
        Some(Self { base, new, noise })
    }

    /// Whether it grew or fell by over `percent`, and by more than any known noise.
    pub(crate) fn differs_by_over(&self, percent: f64) -> bool {
        let is_large = 100.0 * self.growth().abs() as f64 > percent * self.base.unwrap_or(0) as f64;
        is_large && self.stands_out()
    }

    /// The change for equal amounts of work, given that the new side did `scale` times as much.
    pub(crate) fn for_same_work(self, scale: f64) -> Self {
        if scale == 1.0 {
            return self;
        }
        let scaled = |amount: u64| (amount as f64 / scale).round() as u64;
        Self { new: self.new.map(scaled), noise: self.noise.map(scaled), ..self }
    }

    /// The new figure minus the base figure.
    pub(crate) fn growth(&self) -> i128 {
        i128::from(self.new.unwrap_or(0)) - i128::from(self.base.unwrap_or(0))
    }

    /// Whether the two sides differ by more than any known noise.
    pub(crate) fn stands_out(&self) -> bool {
        self.growth().unsigned_abs() > self.noise.unwrap_or(0).into()
    }

    /// Whether it grew by over `percent`, even with the noise taken off.
    pub(crate) fn surely_exceeds(&self, percent: f64) -> bool {
        let least = self.growth() - i128::from(self.noise.unwrap_or(0));
        100.0 * least as f64 > percent * self.base.unwrap_or(0) as f64
    }
}

/// One side's figures, without the outliers: a stalled run should not hide a change.
struct SideFigures {
    mean: Option<u64>,
    figures: Vec<u64>,
}

impl SideFigures {
    fn new(runs: &[Option<u64>]) -> Self {
        let mut figures: Vec<_> = runs.iter().map(|run| run.unwrap_or(0)).collect();
        figures.order();
        // Up to about a fifth of the runs may be outliers. Of only two runs, neither can be.
        let usual = figures[runs.len() - 1 - (runs.len() + 2) / 5];
        figures.retain(|&figure| figure as f64 <= OUTLIER * usual as f64);
        let mean = figures.iter().copied().map(u128::from).sum::<u128>() / figures.len() as u128;
        Self { mean: runs.iter().any(Option::is_some).then_some(mean as u64), figures }
    }

    /// Whether one of its runs' figures is no outlier.
    fn keeps(&self, figure: u64) -> bool {
        self.figures.last().is_some_and(|&highest| figure <= highest)
    }

    /// The variance of the mean, and its degrees of freedom.
    fn uncertainty(&self) -> Option<(f64, f64)> {
        if self.figures.len() < 2 {
            return None;
        }
        let count = self.figures.len() as f64;
        let deviations = self.figures.iter().map(|figure| figure.abs_diff(self.mean.unwrap_or(0)));
        let squares: f64 = deviations.map(|deviation| (deviation as f64).powi(2)).sum();
        Some((squares / (count * (count - 1.0)), count - 1.0))
    }
}

/// The margin of Welch's t-test, which does not assume that the two sides are equally noisy.
fn noise(base: &SideFigures, new: &SideFigures, doubt: f64) -> Option<u64> {
    let sides = [base.uncertainty()?, new.uncertainty()?];
    let variance: f64 = sides.iter().map(|side| side.0).sum();
    if variance == 0.0 {
        return Some(0);
    }
    // The Welch-Satterthwaite equation. Only rounding could take its result below 1.
    let weights = sides.iter().map(|(part, freedom)| (part / variance).powi(2) / freedom);
    let freedom = weights.sum::<f64>().recip().max(1.0);
    Some((StudentsT::ppf(1.0 - doubt, freedom) * variance.sqrt()).round() as u64)
}
