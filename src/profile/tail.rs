//! The slow tail of a row's calls, and the step behind it.

use serde::{Deserialize, Serialize};

use super::distribution::Distribution;

/// Fewer slow calls than this may be the machine's doing.
pub(crate) const FEWEST_SLOW: u64 = 3;
const FEWEST_CALLS: u64 = 30;
/// A call is never slow by less than this, in nanoseconds.
const LEAST_MARGIN: u64 = 1_000_000;

/// The calls of a row that took far longer than its median.
pub(crate) struct Tail {
    pub median: u64,
    /// A call is slow if it took at least this long.
    pub slow_from: u64,
    pub calls: u64,
    /// What they took beyond the median, added up.
    pub excess: u64,
}

impl Tail {
    /// Looks at the p99, and then further out, for a call of at least twice the median.
    pub(crate) fn of(calls: &Distribution) -> Option<Self> {
        let all = Some(calls.count()).filter(|&all| all >= FEWEST_CALLS)?;
        let median = calls.quantile_ns(0.5)?;
        let ranks = [100, 1_000].map(|one_in| (all / one_in).max(FEWEST_SLOW));
        let slow = ranks.into_iter().filter_map(|rank| calls.nth_longest_ns(rank));
        let mut margins = slow.map(|slow| slow.saturating_sub(median));
        let margin = margins.find(|&margin| margin >= median.max(LEAST_MARGIN))?;
        let slow_from = median.saturating_add(margin / 2);
        let (slow, time) = calls.at_least(slow_from);
        let excess = time.saturating_sub(slow.saturating_mul(median));
        Some(Self { median, slow_from, calls: slow, excess })
    }
}

/// Where the critical paths of a row's slow calls are longer than those of its other calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TailCause {
    /// The names of the rows down to the step with most of the extra time. It is empty if that time
    /// is the row's own.
    pub step: Vec<String>,
    /// The extra time in that step.
    pub step_ns: u64,
    /// All the extra time of the slow calls.
    pub extra_ns: u64,
}

impl TailCause {
    /// Adds the cause in another process. If the two differ, the one with more time is kept.
    pub(super) fn add_to(sum: &mut Option<Box<Self>>, other: Option<&Self>) {
        let Some(other) = other else { return };
        let sum = sum.get_or_insert_default();
        sum.extra_ns = sum.extra_ns.saturating_add(other.extra_ns);
        if sum.step == other.step {
            sum.step_ns = sum.step_ns.saturating_add(other.step_ns);
        } else if other.step_ns > sum.step_ns {
            sum.step.clone_from(&other.step);
            sum.step_ns = other.step_ns;
        }
    }
}
