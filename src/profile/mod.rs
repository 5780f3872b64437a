//! A finished profile: plain data and its arithmetic, with no clocks and no I/O.

mod change;
mod diff;
mod distribution;
mod flat;
mod gpu;
mod merge;
mod metric;
#[cfg(all(unix, feature = "signals"))]
mod open;
mod part;
mod sums;
mod tree;
mod union;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use change::Change;
pub(crate) use diff::Compared;
pub use diff::Diff;
pub use distribution::Distribution;
pub(crate) use distribution::{BUCKETS_PER_OCTAVE, bucket_of};
pub(crate) use flat::{flatten, stand_in};
pub(crate) use gpu::sum;
pub use gpu::{GpuEntry, GpuGaps, GpuTime};
pub use merge::{Merged, Merger, Spread};
pub use metric::Metric;
#[cfg(all(unix, feature = "signals"))]
pub(crate) use open::OpenSpan;
pub(crate) use sums::Sums;
pub(crate) use tree::{Step, Tree, lineage, own_parts, path_of, with_ancestors_of};

/// The name of a row, or the value of a field, that takes whatever is past a limit.
pub(crate) const OTHER: &str = "(other)";
/// The name of the row that stands for the levels that were cut off.
const DEEPER: &str = "(deeper)";

/// Where the time went: what every view and file is made from.
///
/// The fields are the keys of the profile file. Printing a profile gives its pipeline view.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// tracing::info_span!("compile").in_scope(|| tracing::info_span!("parse").in_scope(|| ()));
///
/// let profile = guard.handle().take();
/// let parse = profile.find(["compile", "parse"]).unwrap();
/// assert_eq!(parse.calls, 1);
/// println!("{profile}");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The name of the executable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The name of the machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The rank that a launcher such as `mpirun` gave the process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// When the layer was built, in UTC, such as `2026-03-01T09:30:00.250Z`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<String>,
    /// How many cores the process could use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_cores: Option<u32>,
    /// The time that the profile covers.
    pub elapsed_ns: u64,
    /// The part of it in which no thread was in any span.
    #[serde(default)]
    pub rest_ns: u64,
    /// What the layer spends on one span, as measured on the machine that made the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span_cost_ns: Option<u64>,
    /// An estimate of all the time that the layer spent on recording, over all threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overhead_ns: Option<u64>,
    /// The limits that sent time to `(other)` or cut a label short, with their values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits_met: BTreeMap<String, u64>,
    /// The entries that should have had device time, and have none.
    #[serde(default, skip_serializing_if = "GpuGaps::is_empty")]
    pub gpu_gaps: GpuGaps,
    /// How many threads were stopped inside the layer, by a debugger perhaps, and could not be
    /// read. Their latest numbers are missing here, and go into the next profile.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unread_threads: u64,
    /// The threads that shared top-level rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ThreadTime>,
    /// The processes that it stands for, if it came from a [`Merger`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
    /// The tree, in first-seen order. A parent comes before its children.
    pub rows: Vec<Row>,
}

/// One call site, with its run-time name and split values, under one parent row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The label without marks, such as `system{name=physics}`.
    pub name: String,
    /// The parent's index in [`Profile::rows`], or nothing at the top level.
    #[serde(deserialize_with = "Option::deserialize")]
    pub parent: Option<usize>,
    /// Spans, each counted at its first entry.
    pub calls: u64,
    /// Entries. Each poll of a future, and each reuse of a span, adds one.
    pub enters: u64,
    /// Elapsed time. Threads that work at the same time count as the longest of them.
    pub wall_ns: u64,
    /// Time summed over threads: self time plus the children's user time.
    pub user_ns: u64,
    /// Time over all threads with no child running, leaving out waits for workers.
    pub self_ns: u64,
    /// Time on a processor, for this row and all under it. Absent with no CPU clock.
    #[serde(default)]
    pub cpu_ns: Option<u64>,
    /// Time on a device, for this row and all under it. Absent if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_ns: Option<u64>,
    /// Time between the entries of one span, up to a future's last poll.
    #[serde(default)]
    pub idle_ns: u64,
    /// The process's CPU time over the row's time on the thread that built the layer. Absent
    /// where the entries there average under 10 ms.
    #[serde(default)]
    pub cores: Option<f64>,
    /// How many of the entries were those that instrumented futures make when they are dropped.
    #[serde(default)]
    pub drops: u64,
    /// Time from futures' last polls until they were dropped, as when they are cancelled.
    #[serde(default)]
    pub unpolled_ns: u64,
    /// The start of its first entry and the end of its last, from the start of the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extent_ns: Option<(u64, u64)>,
    /// Whether it had no parent, and ran on another thread while this one was entered.
    #[serde(default)]
    pub inferred: bool,
    /// Whether it also ran while its parent was not entered, and so may exceed it.
    #[serde(default)]
    pub detached: bool,
    /// Whether it was still entered, and is counted up to the moment of the profile.
    #[serde(default)]
    pub open: bool,
    /// The name at the call site, if the row's differs from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<String>,
    /// The span's target, which is usually its module.
    #[serde(default)]
    pub target: String,
    /// The nearest `timing.category` at or above the row, or else its target.
    #[serde(default)]
    pub category: String,
    /// The source file of the call site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of the call site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The fields that split the row, with their values, in the order of the call site.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<(String, String)>,
    /// What was measured on a device for the row's own entries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Box<GpuTime>>,
    /// The durations of the entries that have ended.
    #[serde(default)]
    pub durations: Distribution,
    /// The time from first entry to last exit, for closed spans that were entered more than once.
    #[serde(default, skip_serializing_if = "Distribution::is_empty")]
    pub latencies: Distribution,
    /// How evenly its workers shared the work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balance: Option<Balance>,
    /// The threads that worked under this row, if any did besides the one that entered it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ThreadTime>,
    /// In a merged profile, how its wall time varies over the processes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<Box<Spread>>,
}

/// How evenly threads shared a row's work, summed over the stretches in which they worked together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Balance {
    /// The busiest thread's time.
    pub longest_ns: u64,
    /// The mean of the threads' times.
    pub even_ns: u64,
}

impl Balance {
    /// Adds `other` to `balance`, where either may be absent.
    pub(crate) fn add_to(balance: &mut Option<Self>, other: Option<&Self>) {
        if let Some(other) = other {
            let balance = balance.get_or_insert_default();
            balance.longest_ns = balance.longest_ns.saturating_add(other.longest_ns);
            balance.even_ns = balance.even_ns.saturating_add(other.even_ns);
        }
    }
}

/// How long one thread, or a pool of ended ones, worked under a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadTime {
    /// The thread's name, or `thread N` if it has none.
    pub name: String,
    /// How many threads this stands for.
    pub count: u64,
    /// Their time, summed.
    pub busy_ns: u64,
    /// The time of the busiest of them.
    pub longest_ns: u64,
}

impl Profile {
    /// The first row with this path of names from the top level.
    pub fn find<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<&Row> {
        let mut found = vec![None];
        for name in path {
            let rows = self.rows.iter().enumerate();
            let matching = rows.filter(|(_, row)| row.name == name && found.contains(&row.parent));
            found = matching.map(|(index, _)| Some(index)).collect();
        }
        self.rows.get((*found.first()?)?)
    }

    /// The device time of all rows, if any has some.
    pub(crate) fn total_gpu_ns(&self) -> Option<u64> {
        self.rows.iter().filter(|row| row.parent.is_none()).map(|row| row.gpu_ns).fold(None, sum)
    }

    /// The user time of the top-level rows, plus the Rest.
    pub(crate) fn total_user_ns(&self) -> u64 {
        let top_level = self.rows.iter().filter(|row| row.parent.is_none());
        top_level.map(|row| row.user_ns).fold(self.rest_user_ns(), u64::saturating_add)
    }

    /// The Rest, summed over processes as user time is.
    pub(crate) fn rest_user_ns(&self) -> u64 {
        self.merged.as_ref().map_or(self.rest_ns, |merged| merged.rest.total_ns)
    }

    /// Its processes, if they are several ranks that ran side by side.
    pub(crate) fn ranks(&self) -> Option<&Merged> {
        self.merged.as_ref().filter(|merged| merged.are_side_by_side() && merged.ranks.len() > 1)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Three decimals say all that is known, and read back from JSON exactly.
pub(crate) fn round_cores(cores: f64) -> f64 {
    (cores * 1e3).round() / 1e3
}

impl Row {
    /// Adds the numbers that simply add up.
    pub(crate) fn add_own(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.enters = self.enters.saturating_add(other.enters);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.drops = self.drops.saturating_add(other.drops);
        self.unpolled_ns = self.unpolled_ns.saturating_add(other.unpolled_ns);
        self.open |= other.open;
    }

    /// Adds the numbers that include everything under `other`.
    pub(crate) fn add_inclusive(&mut self, other: &Self) {
        self.wall_ns = self.wall_ns.saturating_add(other.wall_ns);
        self.user_ns = self.user_ns.saturating_add(other.user_ns);
        self.cpu_ns = sum(self.cpu_ns, other.cpu_ns);
        self.gpu_ns = sum(self.gpu_ns, other.gpu_ns);
    }

    /// Whether most of the row's spans ended as an instrumented future does.
    pub(crate) fn is_future(&self) -> bool {
        self.drops > 0 && self.drops >= self.latencies.count().div_ceil(2)
    }

    /// All the time between its entries.
    pub(crate) fn waited_ns(&self) -> u64 {
        self.idle_ns.saturating_add(self.unpolled_ns)
    }

    /// Whether it only holds the time of rows that were past a limit or cut off.
    pub(crate) fn is_remainder(&self) -> bool {
        [OTHER, DEEPER].contains(&self.name.as_str())
    }

    /// Device time with no timed entry inside.
    pub(crate) fn gpu_self_ns(&self) -> u64 {
        self.gpu.as_ref().map_or(0, |gpu| gpu.self_ns)
    }

    /// Whether the host takes about as long to launch the row's work as the device to run it.
    pub(crate) fn is_launch_bound(&self) -> bool {
        const SHARE: f64 = 0.8;
        let device = self.gpu.as_ref().and_then(|gpu| gpu.durations.quantile_ns(0.5));
        self.durations
            .quantile_ns(0.5)
            .zip(device)
            .is_some_and(|(host, device)| host as f64 > SHARE * device as f64)
    }
}
