//! Device time that the program measures itself, and learns of after the span has ended.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::current::with_devices;
use super::ledger::{Job, Ledger};
use super::work::{Extent, Measured, NoDeviceTime, QueueId};

/// Counts one call of a row named `name` under the current span, whose device time will follow.
///
/// Take the ticket where the work is launched, and complete it when the time is known: frames
/// later, on any thread, and whether or not the span still exists.
///
/// ```
/// use std::time::Duration;
/// use tracing_subscriber::prelude::*;
/// use tracing_timetree::gpu;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
///
/// let ticket = tracing::info_span!("frame").in_scope(|| gpu::ticket("shadows"));
/// std::thread::spawn(|| ticket.complete(Duration::from_micros(120))).join().unwrap();
///
/// assert_eq!(guard.handle().take().find(["frame", "shadows"]).unwrap().gpu_ns, Some(120_000));
/// ```
pub fn ticket(name: &str) -> Ticket {
    let open = with_devices(|devices| {
        let entry = devices.recorder().call_named(name)?;
        let job = devices.recorder().without_recording(|| devices.open_ticket(entry))??;
        Some((Arc::downgrade(&devices.ledger), job))
    });
    Ticket(open.flatten())
}

/// A row's claim to a device time that is not known yet. It comes from [`ticket`].
///
/// A ticket that is dropped counts as lost, and so does a time of over a year. Completing or
/// dropping one calls no driver, so both are safe in a driver's callback.
#[must_use = "a ticket that is dropped counts as lost"]
pub struct Ticket(Option<(Weak<Ledger>, Job)>);

impl Ticket {
    /// Whether a layer is waiting for the time. If not, the program need not measure it: timing is
    /// off, or too many tickets are pending.
    pub fn is_wanted(&self) -> bool {
        self.0.as_ref().is_some_and(|(ledger, _)| ledger.strong_count() > 0)
    }

    /// Reports how long the work took. This adds to all other device time.
    pub fn complete(mut self, time: Duration) {
        self.close(|ledger, job| _ = ledger.finish_with_duration(job, time));
    }

    /// Reports when the work began and ended on `queue`, so that time in which it overlapped other
    /// work on that queue counts once. An end before the start counts as lost.
    ///
    /// All the times for one name must come from one clock, whose zero may be any fixed moment.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tracing_subscriber::prelude::*;
    /// use tracing_timetree::gpu;
    ///
    /// let (timing, guard) = tracing_timetree::layer();
    /// let _scope = tracing_subscriber::registry().with(timing).set_default();
    ///
    /// let [sky, sea] = tracing::info_span!("frame").in_scope(|| ["sky", "sea"].map(gpu::ticket));
    /// sky.complete_on("graphics", Duration::from_nanos(100), Duration::from_nanos(400));
    /// sea.complete_on("graphics", Duration::from_nanos(300), Duration::from_nanos(600));
    ///
    /// assert_eq!(guard.handle().take().find(["frame"]).unwrap().gpu_ns, Some(500));
    /// ```
    pub fn complete_on(mut self, queue: &str, start: Duration, end: Duration) {
        let nanos =
            |time: Duration| u64::try_from(time.as_nanos()).map_err(|_| NoDeviceTime::TOO_LONG);
        let measured = || {
            let queue = QueueId { name: queue.into(), clock: 0 };
            Ok(Measured::from(Extent { queue, start: nanos(start)?, end: nanos(end)? }))
        };
        self.close(|ledger, job| ledger.finish(job, measured()));
    }

    fn close(&mut self, finish: impl FnOnce(&Ledger, Job)) {
        let Some((ledger, job)) = self.0.take() else { return };
        let Some(ledger) = ledger.upgrade() else { return };
        ledger.recorder.without_recording(|| finish(&ledger, job));
        ledger.close_ticket();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.close(|ledger, job| ledger.finish(job, Err(NoDeviceTime::lost("a dropped ticket"))));
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Ticket").field("is_wanted", &self.is_wanted()).finish()
    }
}
