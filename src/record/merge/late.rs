//! Numbers that reach a row from outside any thread's sheet, perhaps long after its entry.

use std::sync::Mutex;

use super::totals::Totals;
use crate::profile::GpuEntry;
use crate::record::lock;
use crate::record::rows::RowId;

#[derive(Default)]
pub(crate) struct Late(Mutex<Totals>);

impl Late {
    /// Adds one entry's device time, of which `self_ns` is not that of any entry inside it.
    pub(crate) fn add_gpu(&self, row: RowId, entry: GpuEntry, self_ns: u64) {
        lock(&self.0).row(row).gpu.get_or_insert_default().record(entry, self_ns);
    }

    /// Counts an entry whose device time was lost, or else skipped.
    pub(crate) fn add_gap(&self, lost: bool) {
        let gaps = &mut lock(&self.0).gpu_gaps;
        *(if lost { &mut gaps.lost } else { &mut gaps.skipped }) += 1;
    }

    /// Has the row shown, with so many more calls that took no time.
    pub(crate) fn list(&self, row: RowId, calls: u64) {
        let mut totals = lock(&self.0);
        let totals = totals.row(row);
        totals.listed = true;
        totals.counts.calls += calls;
        totals.counts.enters += calls;
    }

    pub(crate) fn take(&self) -> Totals {
        std::mem::take(&mut lock(&self.0))
    }
}
