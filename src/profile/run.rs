//! The profile of a whole run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::amount::is_default;
use super::figure::Figure;
use super::gpu::GpuGaps;
use super::heap::Heap;
use super::process::{OutsideTime, ProcessUsage};
use super::row::Row;
use super::spread::Merged;
use super::threads::ThreadTime;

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
    /// When the time that it covers began, in UTC, such as `2026-03-01T09:30:00.250Z`. That is when
    /// the layer was built, or when the profile before this one was taken.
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
    /// The CPU time and memory of the whole process, if the system can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessUsage>,
    /// The part of that CPU time that was in no span, by the name of its thread, most first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<OutsideTime>,
    /// The heap, if the program has an [`Allocator`](crate::Allocator).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heap: Option<Heap>,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread_threads: u64,
    /// How many [slowest calls](Row::slowest) a row keeps at most, if any row does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowest_limit: Option<usize>,
    /// How many slices the run's timeline has left out, to stay within its limit on memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline_dropped: u64,
    /// Those slices were all shorter than this, and every other one is in the timeline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline_shortest_ns: u64,
    /// The threads that shared top-level rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ThreadTime>,
    /// The processes that it stands for, if it came from a [`Merger`](crate::Merger).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
    /// The tree, in first-seen order. A parent comes before its children.
    pub rows: Vec<Row>,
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

    /// The names of all the rows' counts.
    pub(crate) fn count_names(&self) -> BTreeSet<&str> {
        self.rows.iter().flat_map(|row| row.counts.keys()).map(String::as_str).collect()
    }

    /// The device time of all rows, if any has some.
    pub(crate) fn total_gpu_ns(&self) -> Option<u64> {
        Figure::Gpu.total(&self.rows)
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

    /// Whether it stands for several processes that ran at the same time, and so shared the cores.
    pub(crate) fn has_neighbours(&self) -> bool {
        self.merged
            .as_ref()
            .is_some_and(|merged| merged.are_side_by_side() && merged.elapsed.count > 1)
    }

    /// Its processes, if they are several ranks that ran side by side.
    pub(crate) fn ranks(&self) -> Option<&Merged> {
        self.merged.as_ref().filter(|merged| merged.are_side_by_side() && merged.ranks.len() > 1)
    }
}
