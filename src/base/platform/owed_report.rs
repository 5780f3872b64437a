//! Counts the reports that are still to be written, for an exit at which no lock may be taken.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

static OWED: AtomicUsize = AtomicUsize::new(0);

/// Is counted until it is settled or dropped.
pub(crate) struct OwedReport(AtomicBool);

impl OwedReport {
    pub(crate) fn new(is_owed: bool) -> Self {
        OWED.fetch_add(is_owed.into(), Relaxed);
        Self(AtomicBool::new(is_owed))
    }

    /// Notes that the report has been written, or is no longer wanted.
    pub(crate) fn settle(&self) {
        OWED.fetch_sub(self.0.swap(false, Relaxed).into(), Relaxed);
    }

    #[cfg(windows)]
    pub(super) fn is_any_left() -> bool {
        OWED.load(Relaxed) > 0
    }
}

impl Drop for OwedReport {
    fn drop(&mut self) {
        self.settle();
    }
}
