//! What a back end gives the core: the device's side of one entry of a span.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::task::Poll;

use smallvec::SmallVec;

use crate::base::clock::Nanos;
use crate::profile::GpuEntry;

/// Only `end` may wait for the device. Dropping this may call the driver.
pub(super) trait Work: Any + Send {
    /// Whether it finishes before any work that ends after it on that queue.
    fn is_in_order(&self) -> bool;

    /// How many of the driver's events it holds.
    fn events(&self) -> usize;

    /// Called once, on the thread that entered, when the entry ends. Returns the queue that the
    /// work was launched on, or the first of several.
    fn end(&mut self) -> Result<QueueId, NoDeviceTime>;

    /// Readies this thread to poll any work of the same queue, until the result is dropped.
    fn prepare_to_poll(&self) -> Result<Box<dyn Any>, NoDeviceTime> {
        Ok(Box::new(()))
    }

    fn poll(&mut self) -> Poll<Result<Measured, NoDeviceTime>>;
}

/// A CUDA stream, an OpenCL queue, or a queue that a ticket names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct QueueId {
    pub name: Arc<str>,
    /// Tells apart queues of one name whose times cannot be compared.
    pub clock: usize,
}

#[derive(Debug, Default)]
pub(super) struct Measured {
    pub extents: SmallVec<[Extent; 1]>,
    /// The figures other than the device time, which follows from the extents.
    pub details: GpuEntry,
}

/// When some work began and ended, on its queue's clock.
#[derive(Debug)]
pub(super) struct Extent {
    pub queue: QueueId,
    pub start: Nanos,
    pub end: Nanos,
}

impl From<Extent> for Measured {
    fn from(extent: Extent) -> Self {
        Self { extents: [extent].into(), ..Self::default() }
    }
}

/// Why an entry has no device time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NoDeviceTime {
    /// The text completes the report's "lost to …".
    Lost(Cow<'static, str>),
    /// There was no stream, it was capturing a graph, or this thread may not call the driver.
    Skipped,
}

impl NoDeviceTime {
    pub(super) const NO_ROOM: Self = Self::lost("too many pending events and tickets");
    pub(super) const BACKWARDS: Self = Self::lost("an end before its start");
    pub(super) const TOO_LONG: Self = Self::lost("an impossibly long time");

    pub(super) const fn lost(cause: &'static str) -> Self {
        Self::Lost(Cow::Borrowed(cause))
    }
}
