//! How many cores the process kept busy during a row.

use crate::base::clock::Nanos;
use crate::measure::ProcessUse;
use crate::profile::round_cores;

/// The kernel's accounting is too coarse for a core count over entries shorter than this.
const SHORTEST_ENTRY: Nanos = 10_000_000;

/// What the process used during some entries of a row.
#[derive(Clone, Copy, Default)]
pub(super) struct CoreTime {
    pub starts: u64,
    pub used: ProcessUse,
}

impl CoreTime {
    /// Whether the entries can have been long enough on average. One of them is left out, since it
    /// may have only just begun.
    pub(super) fn may_be_long(self) -> bool {
        self.used.elapsed / SHORTEST_ENTRY >= self.starts.saturating_sub(1)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.starts += other.starts;
        self.used.add(other.used);
    }

    pub(super) fn cores(self) -> Option<f64> {
        let ProcessUse { elapsed, cpu } = self.used;
        (elapsed / self.starts.max(1) >= SHORTEST_ENTRY)
            .then(|| round_cores(cpu as f64 / elapsed as f64))
    }
}
