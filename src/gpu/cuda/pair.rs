//! The two events around one entry.

use std::sync::Arc;
use std::task::Poll;

use super::driver::{Event, Queue};
use crate::gpu::work::{Gap, Lane, Measured, Work};
use crate::profile::GpuEntry;

pub(super) struct Pair {
    start: Event,
    end: Option<Event>,
    queue: Arc<Queue>,
}

impl Pair {
    pub(super) fn start(queue: Arc<Queue>) -> Result<Self, Gap> {
        if !super::symbols::are_present() {
            return Err(Gap::Lost);
        }
        Ok(Self { start: queue.record()?, end: None, queue })
    }
}

impl Work for Pair {
    fn lane(&self) -> Lane {
        self.queue.handles()
    }

    fn events(&self) -> usize {
        2
    }

    fn end(&mut self) -> Result<(), Gap> {
        self.end = Some(self.queue.record()?);
        Ok(())
    }

    fn poll(&mut self) -> Poll<Result<Measured, Gap>> {
        let end = self.end.as_ref().ok_or(Gap::Lost)?;
        let Some(millis) = end.millis_since(&self.start)? else { return Poll::Pending };
        // Devices have been known to report negative times.
        if !(millis >= 0.0 && millis.is_finite()) {
            return Poll::Ready(Err(Gap::Lost));
        }
        let entry =
            GpuEntry { device_ns: (f64::from(millis) * 1e6).round() as u64, ..GpuEntry::default() };
        Poll::Ready(Ok(Measured { entry, start: None }))
    }
}
