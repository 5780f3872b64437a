//! Numbers that reach a row from outside any thread's buffer, perhaps long after its entry.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::base::deferring::Deferring;
use crate::profile::{Distribution, GpuEntry, GpuGaps, GpuTime};
use crate::tree::RowId;

/// How many changes may be queued while another thread has the numbers locked.
const MOST_WAITING: usize = 1 << 16;

pub(crate) struct Late(Deferring<LateNumbers>);

impl Default for Late {
    fn default() -> Self {
        Self(Deferring::new(LateNumbers::default(), MOST_WAITING))
    }
}

/// What has arrived since the last collection.
#[derive(Default)]
pub(crate) struct LateNumbers {
    /// Each of these rows is shown, even if it has no time.
    pub rows: FxHashMap<RowId, LateRow>,
    pub gpu_gaps: GpuGaps,
}

/// Device time that counts for one row and no other. [`GpuTime`] explains the marks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct GpuShare {
    pub nanos: Nanos,
    pub is_shared: bool,
    pub has_workers: bool,
    pub is_worker: bool,
}

#[derive(Default)]
pub(crate) struct LateRow {
    /// Calls that took no time on the host.
    pub calls: u64,
    pub durations: Distribution,
    pub gpu: Option<Box<GpuTime>>,
}

impl Late {
    pub(super) fn add_gpu(&self, row: RowId, entry: GpuEntry, was_backlogged: bool) {
        self.change(row, move |late| {
            late.gpu.get_or_insert_default().record(entry, was_backlogged)
        });
    }

    pub(crate) fn charge_gpu(&self, row: RowId, share: GpuShare) {
        self.change(row, move |late| {
            let gpu = late.gpu.get_or_insert_default();
            gpu.self_ns = gpu.self_ns.saturating_add(share.nanos);
            gpu.shared |= share.is_shared;
            gpu.has_workers |= share.has_workers;
            gpu.is_worker |= share.is_worker;
        });
    }

    /// Changes the counts of the entries that have no device time.
    pub(crate) fn change_gpu_gaps(&self, change: impl FnOnce(&mut GpuGaps) + Send + 'static) {
        self.0.change(|numbers| change(&mut numbers.gpu_gaps));
    }

    pub(super) fn add_calls(&self, row: RowId, calls: u64) {
        self.change(row, move |late| late.calls += calls);
    }

    pub(super) fn add_duration(&self, row: RowId, duration: Nanos) {
        self.change(row, move |late| late.durations.record(duration));
    }

    pub(crate) fn take(&self) -> LateNumbers {
        self.0.read(|numbers| {
            let taken = std::mem::take(numbers);
            // The other counts are of events since the last collection. This one is of work that is
            // unfinished right now, so it is not reset.
            numbers.gpu_gaps.unfinished = taken.gpu_gaps.unfinished;
            taken
        })
    }

    fn change(&self, row: RowId, change: impl FnOnce(&mut LateRow) + Send + 'static) {
        self.0.change(move |numbers| change(numbers.rows.entry(row).or_default()));
    }
}
