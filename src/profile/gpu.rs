//! Time on a device.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::amount::{is_default, sum};
use super::distribution::Distribution;

/// How many of a row's latest entries are kept one by one.
const RECENT_ENTRIES: usize = 256;
/// How many different causes of lost entries are kept.
const MOST_CAUSES: usize = 4;

/// What was measured on a device for a row's own entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GpuTime {
    /// Device time that no timed entry inside them accounts for. Entries that had a queue at the
    /// same time divide that time between them.
    pub self_ns: u64,
    /// Whether any of them had its queue at the same time as work that was not inside it.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    /// How many of them were seen to be unfinished a millisecond or more after the host had
    /// launched all their work.
    #[serde(skip_serializing_if = "is_default")]
    pub backlogged: u64,
    /// Their device times.
    pub durations: Distribution,
    /// The figures of all of them, summed.
    pub total: GpuEntry,
    /// The last 256 that were measured, oldest first.
    pub recent: VecDeque<GpuEntry>,
    /// Whether another thread's work counted as nested in one of these entries, because its row was
    /// under this one. If that row moves away, the two count as having shared a queue. This is
    /// never set in a finished profile.
    #[serde(skip)]
    pub(crate) has_workers: bool,
    /// Whether this is the nested row of such a pair.
    #[serde(skip)]
    pub(crate) is_worker: bool,
}

/// What was measured on a device for one entry of a span.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GpuEntry {
    /// From the start of its first command to the end of its last, summed over devices.
    pub device_ns: u64,
    /// How many commands it had. OpenCL only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<u64>,
    /// Their own times summed, which exceeds the device time if they overlap. OpenCL only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_ns: Option<u64>,
    /// The device time at the device's nominal frequency. OpenCL only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_cycles: Option<u64>,
}

/// The entries that should have had device time, and have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GpuGaps {
    /// The driver failed, a ticket was dropped, a time was impossible, or too much was pending.
    pub lost: u64,
    /// The first few causes of that, each once, such as a driver's function and its error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost_to: Vec<String>,
    /// There was no stream or no span, a graph was being captured, or a host callback was running.
    pub skipped: u64,
    /// The entry or its work had not ended at the moment of the profile.
    pub unfinished: u64,
    /// Whether any entry was timed on CUDA's per-thread stream, and so has none of the work that
    /// other threads launched for it.
    #[serde(skip_serializing_if = "is_default")]
    pub per_thread_stream: bool,
}

impl GpuTime {
    pub(crate) fn record(&mut self, entry: GpuEntry, was_backlogged: bool) {
        self.backlogged += u64::from(was_backlogged);
        self.durations.record(entry.device_ns);
        self.total.add(&entry);
        self.recent.push_back(entry);
        self.forget_old();
    }

    pub(crate) fn merge(&mut self, later: &Self) {
        self.self_ns = self.self_ns.saturating_add(later.self_ns);
        self.shared |= later.shared;
        self.has_workers |= later.has_workers;
        self.is_worker |= later.is_worker;
        self.backlogged = self.backlogged.saturating_add(later.backlogged);
        self.durations.merge(&later.durations);
        self.total.add(&later.total);
        self.recent.extend(later.recent.iter().cloned());
        self.forget_old();
    }

    /// Adds `later` to `time`, where either may be absent.
    pub(crate) fn merge_into(time: &mut Option<Box<Self>>, later: &Option<Box<Self>>) {
        if let Some(later) = later {
            time.get_or_insert_default().merge(later);
        }
    }

    fn forget_old(&mut self) {
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_ENTRIES));
    }
}

impl GpuEntry {
    pub(crate) fn add(&mut self, other: &Self) {
        self.device_ns = self.device_ns.saturating_add(other.device_ns);
        self.kernels = sum(self.kernels, other.kernels);
        self.kernel_ns = sum(self.kernel_ns, other.kernel_ns);
        self.estimated_cycles = sum(self.estimated_cycles, other.estimated_cycles);
    }
}

impl GpuGaps {
    pub(crate) fn lose(&mut self, cause: &str) {
        self.lost += 1;
        self.add_cause(cause);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.lost = self.lost.saturating_add(other.lost);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.per_thread_stream |= other.per_thread_stream;
        for cause in &other.lost_to {
            self.add_cause(cause);
        }
    }

    /// Appends a later stretch of the same run. Its count of unfinished entries replaces this one's,
    /// since it includes those that are still unfinished.
    pub(crate) fn add_later(&mut self, later: &Self) {
        self.unfinished = 0;
        self.add(later);
    }

    pub(crate) fn is_empty(&self) -> bool {
        is_default(self)
    }

    fn add_cause(&mut self, cause: &str) {
        if self.lost_to.len() < MOST_CAUSES && !self.lost_to.iter().any(|known| known == cause) {
            self.lost_to.push(cause.to_owned());
        }
    }
}
