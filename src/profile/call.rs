//! One of a row's slowest calls, and what happened inside it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::amount::is_default;
use crate::base::sorting::Sorting;

/// One span that was kept because it was among the slowest of its row.
///
/// ```
/// let builder = tracing_timetree::builder().with_slowest_directives("compile");
/// let (subscriber, guard) = builder.subscriber();
/// tracing::subscriber::with_default(subscriber, || {
///     let _compile = tracing::info_span!("compile", file = "main.c").entered();
///     tracing::info_span!("parse").in_scope(|| ());
/// });
///
/// let call = &guard.handle().take().rows[0].slowest[0];
/// assert_eq!(call.fields["file"], "main.c");
/// assert_eq!(call.steps[0].name, "parse");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Call {
    /// The time from its first entry to its last exit. For a future, that is its latency.
    pub duration_ns: u64,
    /// The span's fields, as text that is cut at the limit for labels.
    pub fields: BTreeMap<String, String>,
    /// The part of its duration in which a thread was in the span.
    pub busy_ns: u64,
    /// The rest of its duration, in which it waited between two entries.
    pub idle_ns: u64,
    /// Whether it is a future that was dropped while it waited.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// When it was first entered, counting from when the layer was built.
    pub start_ns: u64,
    /// The same moment in UTC, such as `2026-03-01T09:30:00.250Z`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<String>,
    /// The thread that first entered it.
    pub thread: String,
    /// In a merged profile, the process that it ran in, such as `rank 3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// The tree of the spans that ran under it. A parent comes before its children.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<CallStep>,
}

/// The part of one row that ran under a [`Call`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallStep {
    /// The name of the row.
    pub name: String,
    /// The line of its call site, which tells it from a sibling of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The parent's index in [`steps`](Call::steps), or nothing for a child of the call itself.
    pub parent: Option<usize>,
    /// How many of the row's spans ran under the call.
    pub calls: u64,
    /// The time that threads were in those spans, added up.
    pub busy_ns: u64,
    /// The time that those spans waited between two entries, added up.
    pub idle_ns: u64,
    /// Its self time on the call's critical path. Absent if its spans were too short to be traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical_ns: Option<u64>,
    /// The start of the first entry and the end of the last, counting from the start of the call.
    /// A task that the call spawned may end after the call does.
    pub extent_ns: (u64, u64),
}

impl Call {
    /// Leaves the `most` slowest of `calls`, slowest first.
    pub(crate) fn keep_slowest(calls: &mut Vec<Self>, most: usize) {
        calls.order_by_key(|call| (Reverse(call.duration_ns), call.start_ns));
        calls.truncate(most);
    }
}
