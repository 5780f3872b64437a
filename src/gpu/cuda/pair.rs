//! The two events around one entry.

use std::any::Any;
use std::sync::Arc;
use std::task::Poll;

use super::context::StreamClock;
use super::errors::OLD_DRIVER;
use super::queue::{Queue, RecordedEvent};
use crate::base::clock::Nanos;
use crate::gpu::work::{Extent, Measured, NoDeviceTime, QueueId, Work};

/// A stream's clock begins this far ahead of the layer's, since the first entry to be placed on it
/// may lie inside others that began long before.
const HEADROOM: Nanos = 1 << 56;

pub(in crate::gpu) struct EventPair {
    start: RecordedEvent,
    end: Option<RecordedEvent>,
    launched: Nanos,
    clock: Arc<StreamClock>,
    queue: Arc<Queue>,
}

impl EventPair {
    pub(in crate::gpu) const EVENTS: usize = 2;

    pub(super) fn start(queue: Arc<Queue>, now: Nanos) -> Result<Self, NoDeviceTime> {
        if !super::symbols::are_present() {
            return Err(OLD_DRIVER);
        }
        let clock = queue.clock()?;
        Ok(Self { start: queue.record()?, end: None, launched: now, clock, queue })
    }
}

impl Work for EventPair {
    fn is_in_order(&self) -> bool {
        true
    }

    fn events(&self) -> usize {
        Self::EVENTS
    }

    fn end(&mut self) -> Result<QueueId, NoDeviceTime> {
        self.end = Some(self.queue.record()?);
        Ok(self.clock.id.clone())
    }

    fn prepare_to_poll(&self) -> Result<Box<dyn Any>, NoDeviceTime> {
        Ok(Box::new(self.queue.context.enter_relaxed()?))
    }

    fn poll(&mut self) -> Poll<Result<Measured, NoDeviceTime>> {
        let is_complete = self.end.as_ref().map_or(Ok(false), RecordedEvent::is_complete)?;
        let Some(last) = self.end.take_if(|_| is_complete) else { return Poll::Pending };
        // Devices have been known to report negative times.
        let length =
            Nanos::try_from(last.since(&self.start)?).map_err(|_| NoDeviceTime::BACKWARDS)?;
        let if_first = self.launched.saturating_add(HEADROOM).saturating_add(length);
        let end = last.place_on(&self.clock, if_first)?;
        let start = end.checked_sub(length).ok_or(NoDeviceTime::TOO_LONG)?;
        Poll::Ready(Ok(Extent { queue: self.clock.id.clone(), start, end }.into()))
    }
}
