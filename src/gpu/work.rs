//! What a back end gives the core: the device's side of one entry of a span.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use crate::profile::GpuEntry;

/// None of the methods may block on the device. Dropping it may call the driver.
pub(super) trait Work: Any + Send {
    fn lane(&self) -> Lane;

    /// How many of the driver's events it holds.
    fn events(&self) -> usize;

    /// Called once, on the thread that entered, when the entry ends.
    fn end(&mut self) -> Result<(), Gap>;

    fn poll(&mut self) -> Poll<Result<Measured, Gap>>;
}

/// Work can only lie within other work on the same lane, such as a stream.
pub(super) type Lane = (usize, usize);

#[derive(Clone, Debug)]
pub(super) struct Measured {
    pub entry: GpuEntry,
    /// When it began on the device's clock, if the driver tells.
    pub start: Option<u64>,
}

/// Why an entry has no device time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    /// The driver failed, or too many events were pending.
    Lost,
    /// There was no stream, or it was capturing a graph.
    Skipped,
}

static EXITING: AtomicBool = AtomicBool::new(false);

/// Notes that exit handlers are running, so the driver may already be gone.
pub(crate) fn forbid_driver_calls() {
    EXITING.store(true, Relaxed);
}

/// Drivers can crash when they are called from an exit handler or a thread-local destructor.
pub(super) fn may_call_driver() -> bool {
    !EXITING.load(Relaxed) && !crate::record::is_thread_ending()
}
