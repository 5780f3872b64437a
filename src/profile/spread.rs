//! How times vary over the processes of a merged profile.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::amount::is_default;

/// The processes that a merged profile stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merged {
    /// Their elapsed times.
    pub elapsed: Spread,
    /// Their Rests.
    pub rest: Spread,
    /// Their ranks, each once.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ranks: BTreeSet<u32>,
    /// How many [runs of a command](crate::Merger::of_one_run) they made up. It is zero if they
    /// were merged without knowing that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: u64,
    /// Whether some processes of such a run were seen to run at the same time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlapped: bool,
}

/// How a wall time varies over the processes that have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    /// How many processes have it.
    pub count: u64,
    /// The shortest of their times.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The sum.
    pub total_ns: u64,
    /// The process with the longest: `rank 3`, or else the name that it was added under.
    pub slowest: String,
    /// Where a row's cores are known, the sums of cores times wall and of wall. They are whole
    /// numbers so that merging in stages rounds nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cores_ns: Option<(u64, u64)>,
}

impl Merged {
    /// Whether the processes ran at the same time. If that was not seen, it is taken to be so when
    /// every process has a rank of its own.
    pub(crate) fn are_side_by_side(&self) -> bool {
        match self.runs {
            0 => self.ranks.len() as u64 == self.elapsed.count,
            _ => self.overlapped,
        }
    }

    /// Whether the processes are different parts of a command, and so need not be alike.
    pub(crate) fn are_unlike(&self) -> bool {
        self.runs > 0 && self.runs != self.elapsed.count && self.ranks.len() < 2
    }

    /// The mean of a time over all the processes. One that lacks it counts as zero.
    pub(crate) fn mean_ns(&self, spread: &Spread) -> u64 {
        spread.total_ns / self.elapsed.count.max(1)
    }

    /// `spread` with a time of zero for each process that lacks one.
    pub(crate) fn counting_all(&self, spread: &Spread) -> Spread {
        let count = self.elapsed.count;
        let min_ns = if spread.count < count { 0 } else { spread.min_ns };
        Spread { count, min_ns, ..spread.clone() }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.elapsed.add(&other.elapsed);
        self.rest.add(&other.rest);
        self.ranks.extend(&other.ranks);
        self.overlapped |= other.overlapped;
    }
}

impl Spread {
    pub(super) fn of(process: &str, nanos: u64, cores: Option<f64>) -> Self {
        Self {
            count: 1,
            min_ns: nanos,
            max_ns: nanos,
            total_ns: nanos,
            slowest: process.to_owned(),
            cores_ns: cores.map(|cores| ((cores * nanos as f64).round() as u64, nanos)),
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        if self.count == 0 {
            return self.clone_from(other);
        }
        // A tie goes to the first name, whatever the order of merging.
        if (Reverse(other.max_ns), &other.slowest) < (Reverse(self.max_ns), &self.slowest) {
            self.max_ns = other.max_ns;
            self.slowest.clone_from(&other.slowest);
        }
        self.count = self.count.saturating_add(other.count);
        self.min_ns = self.min_ns.min(other.min_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        let both = self.cores_ns.into_iter().chain(other.cores_ns);
        self.cores_ns = both.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
    }
}
