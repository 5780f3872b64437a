//! One row of the tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::amount::is_default;
use super::call::Call;
use super::distribution::Distribution;
use super::function::Function;
use super::gpu::GpuTime;
use super::remainder::{DEEPER, OTHER};
use super::spread::Spread;
use super::stacks::StackFrame;
use super::table::metric_table;
use super::tail::TailCause;
use super::threads::{Balance, ThreadTime};
use super::wait::Wait;

/// Defines the struct that follows the table of metrics, with one more field for each counter.
/// Because they are ordinary fields, serde reads them as quickly and strictly as the others.
macro_rules! with_counter_fields {
    (
        metrics $metrics:tt
        counters { $($counter:ident ($key:ident, $($rest:tt)*))* }
        $(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $($fields)*
            $(
                #[doc = super::table::line_doc!($key, $($rest)*)]
                /// Absent if it was not measured.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $key: Option<u64>,
            )*
        }
    };
}

metric_table! {
    with_counter_fields

    /// One call site, with its run-time name and split values, under one parent row.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[non_exhaustive]
    pub struct Row {
        /// The label without marks, such as `system{name=physics}`.
        pub name: String,
        /// The parent's index in [`rows`](crate::Profile::rows), or nothing at the top level.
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
        /// How much shorter the run would be if this row, with all under it, were twice as fast.
        /// Under a request, how much shorter its calls would be in all. Absent if it is not known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub gain_ns: Option<u64>,
        /// For a request, the durations of its calls added up. The critical times of this row and
        /// of those under it then add up to this, and not to the elapsed time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub request_ns: Option<u64>,
        /// Time between the entries of one span.
        #[serde(default)]
        pub idle_ns: u64,
        /// The process's CPU time over the row's time. Absent where the entries average under
        /// 10 ms.
        #[serde(default)]
        pub cores: Option<f64>,
        /// How many of the entries were made by instrumented futures when they were dropped.
        #[serde(default)]
        pub drops: u64,
        /// Further time between entries, before futures were dropped. Only the profiles of earlier
        /// versions have any: it is now part of `idle_ns`.
        #[serde(default)]
        pub unpolled_ns: u64,
        /// How many of its futures were dropped while they waited.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cancelled: u64,
        /// How many of its calls had not ended at the moment of the profile, if they may be async.
        #[serde(default, skip_serializing_if = "is_default")]
        pub open_calls: u64,
        /// The time since the oldest of those was first entered.
        #[serde(default, skip_serializing_if = "is_default")]
        pub oldest_open_ns: u64,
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
        /// The durations of the entries that have ended, except those of workers that entered a
        /// span while their caller was in it. For a future these are its polls, so most readers
        /// want [`call_durations`](Self::call_durations).
        #[serde(default)]
        pub durations: Distribution,
        /// The time from first entry to last exit, for closed spans with several entries.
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
        /// The standard error of its memory at the peak and of its retained memory, at most. If one
        /// of those is left out as too small to estimate, this is about as much as it may be.
        #[serde(default, skip_serializing_if = "is_default")]
        pub heap_error_bytes: u64,
        /// How much its retained memory rose in the last half of the run, if that keeps growing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub growth_bytes: Option<u64>,
        /// By name, the sums of the `timing.count.NAME` fields of its spans that have closed.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub counts: BTreeMap<String, u64>,
        /// What it was seen to wait for in its self time, longest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub waits: Vec<Wait>,
        /// For a request with a slow tail, the step behind that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub tail_cause: Option<Box<TailCause>>,
        /// The functions that ran in its self time, most samples first, if the run was sampled.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub functions: Vec<Function>,
        /// The stacks of those samples, from the function that entered the span downwards.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub stacks: Vec<StackFrame>,
        /// Its slowest calls, slowest first, if `TIMETREE_SLOWEST` names its spans.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub slowest: Vec<Call>,
    }
}

/// Where a span is written in the source: its target, file and line.
pub(crate) type CallSite<'a> = (&'a str, Option<&'a str>, Option<u32>);

impl Row {
    pub(crate) fn call_site(&self) -> CallSite<'_> {
        (&self.target, self.file.as_deref(), self.line)
    }

    /// A row with the same name and call site, but no parent and no numbers.
    pub(crate) fn labels(&self) -> Self {
        Self {
            name: self.name.clone(),
            span: self.span.clone(),
            target: self.target.clone(),
            category: self.category.clone(),
            file: self.file.clone(),
            line: self.line,
            fields: self.fields.clone(),
            ..Self::default()
        }
    }

    /// All the time between its entries.
    pub(crate) fn waited_ns(&self) -> u64 {
        self.idle_ns.saturating_add(self.unpolled_ns)
    }

    /// The time that its calls have lasted so far, added up: all of its entries and waits.
    pub(crate) fn lifetime_ns(&self) -> u64 {
        self.busy_ns().saturating_add(self.waited_ns())
    }

    /// The time that threads were in its spans, added up. Recursion counts once.
    pub(crate) fn busy_ns(&self) -> u64 {
        self.durations.total_ns().min(self.user_ns.max(self.wall_ns))
    }

    /// Its self time, less the part in which it is known to have been blocked.
    pub(crate) fn running_ns(&self) -> u64 {
        self.self_ns.saturating_sub(self.self_blocked_ns.unwrap_or(0))
    }

    /// Whether it only holds the time of rows that were past a limit or cut off.
    pub(crate) fn is_remainder(&self) -> bool {
        [OTHER, DEEPER].contains(&self.name.as_str())
    }
}

/// Three decimals say all that is known, and read back from JSON exactly.
pub(crate) fn round_cores(cores: f64) -> f64 {
    (cores * 1e3).round() / 1e3
}
