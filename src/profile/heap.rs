//! The heap of a program that has our allocator.

use serde::{Deserialize, Serialize};

use super::amount::is_default;
use super::row::Row;

/// Stands in place of a thread's name, for the memory that was allocated before the layer was built.
pub(crate) const BEFORE_THE_LAYER: &str = "(before the layer)";

/// The memory that went through an [`Allocator`](crate::Allocator), estimated from a sample of its
/// blocks. The parts are in the rows and in `outside`, except those that are too small to estimate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Heap {
    /// The most that was live at once, in the time that the profile covers.
    pub peak_bytes: u64,
    /// What was live at the end of that time.
    pub retained_bytes: u64,
    /// By how much the process's peak resident size exceeds the highest that the heap has ever been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen_bytes: Option<u64>,
    /// The parts that were allocated in no span, most at the peak first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<OutsideMemory>,
}

/// The memory that a thread, or a pool of them, allocated in no span.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OutsideMemory {
    /// The name, as in an [`OutsideTime`](crate::profile::OutsideTime), or else `(before the layer)`.
    pub thread: String,
    /// As [`Row::self_peak_bytes`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
    /// As [`Row::self_retained_bytes`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_bytes: Option<u64>,
    /// As [`Row::heap_error_bytes`].
    #[serde(skip_serializing_if = "is_default")]
    pub error_bytes: u64,
    /// As [`Row::growth_bytes`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth_bytes: Option<u64>,
}

/// A row's figures of the heap.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct HeldByRow {
    peak: Option<u64>,
    retained: Option<u64>,
    error: u64,
    growth: Option<u64>,
}

impl Row {
    pub(super) fn heap(&self) -> HeldByRow {
        HeldByRow {
            peak: self.self_peak_bytes,
            retained: self.self_retained_bytes,
            error: self.heap_error_bytes,
            growth: self.growth_bytes,
        }
    }

    pub(super) fn set_heap(&mut self, held: HeldByRow) {
        self.self_peak_bytes = held.peak;
        self.self_retained_bytes = held.retained;
        self.heap_error_bytes = held.error;
        self.growth_bytes = held.growth;
    }
}
