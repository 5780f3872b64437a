//! The device side of one layer: the entries that are being timed, and the way in for the rest.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use smallvec::SmallVec;

use super::ledger::{Job, Ledger};
use super::pending::{Launched, Pending};
use super::shutdown::may_call_driver;
use super::work::NoDeviceTime;
use crate::base::platform::{self, Instant};
use crate::base::sync::lock;
use crate::record::{DeviceEntry, Recorder};
use crate::span::SpanId;

pub(crate) struct Devices {
    pub(super) ledger: Arc<Ledger>,
    pending: Arc<Pending>,
    /// The entries that have not ended, in the order in which they began. One that asked to be
    /// timed and has no stream has no work, unless some is attached later. No driver is called
    /// while this is locked.
    open: Mutex<Vec<Open>>,
}

type Open = (DeviceEntry, Option<Launched>);

impl Devices {
    pub(super) fn new(recorder: Recorder) -> Self {
        let ledger = Arc::new(Ledger::new(recorder));
        Self {
            pending: Arc::new(Pending::new(Arc::clone(&ledger))),
            ledger,
            open: Mutex::default(),
        }
    }

    pub(super) fn recorder(&self) -> &Recorder {
        &self.ledger.recorder
    }

    /// Starts timing the entry that this thread has just made.
    pub(crate) fn begin(&self) {
        let Some(entry) = self.recorder().entry_for_device_work() else { return };
        self.with_driver(|| match self.start_on_stream(entry) {
            Ok(launched) => lock(&self.open).push((entry, launched)),
            Err(reason) => self.ledger.note(reason),
        });
    }

    /// Begins an event pair on this thread's stream, if it has one.
    #[cfg(feature = "cuda")]
    fn start_on_stream(&self, entry: DeviceEntry) -> Result<Option<Launched>, NoDeviceTime> {
        use super::cuda::{EventPair, current_stream};

        let Some(stream) = current_stream()? else { return Ok(None) };
        if stream.is_per_thread() {
            self.recorder().shared().late.change_gpu_gaps(|gaps| gaps.per_thread_stream = true);
        }
        self.pending.hold(EventPair::EVENTS)?;
        let pair = stream.start(self.ledger.now());
        let work = Box::new(pair.inspect_err(|_| self.ledger.release(EventPair::EVENTS))?);
        Ok(Some(Launched { job: self.ledger.launch(entry), work }))
    }

    #[cfg(not(feature = "cuda"))]
    fn start_on_stream(&self, _: DeviceEntry) -> Result<Option<Launched>, NoDeviceTime> {
        Ok(None)
    }

    /// Lets `add` put one event into the work of this thread's entry, and tells it if there is room.
    #[cfg(feature = "opencl")]
    pub(super) fn attach<W: super::work::Work + Default>(
        &self,
        add: impl FnOnce(&mut W, Result<(), NoDeviceTime>),
    ) {
        use std::any::Any;

        let Some(entry) = self.recorder().entry_for_device_work() else {
            self.recorder().without_recording(|| self.ledger.note(NoDeviceTime::Skipped));
            return;
        };
        let is_ours = |open: &Open| {
            open.0 == entry && open.1.as_ref().is_none_or(|it| (&*it.work as &dyn Any).is::<W>())
        };
        self.with_driver(|| {
            let new = || Launched { job: self.ledger.launch(entry), work: Box::<W>::default() };
            let mut launched =
                self.take_open(is_ours).into_iter().find_map(|open| open.1).unwrap_or_else(new);
            let room = self.pending.hold(1);
            let held = launched.work.events() + usize::from(room.is_ok());
            add((&mut *launched.work as &mut dyn Any).downcast_mut()?, room);
            self.ledger.release(held - launched.work.events());
            lock(&self.open).push((entry, Some(launched)));
            Some(())
        });
    }

    /// Ends this thread's entry of `span`.
    pub(crate) fn end(&self, span: SpanId) {
        let thread = self.recorder().thread();
        let is_mine = |open: &Open| open.0.span == span && Some(open.0.thread) == thread;
        self.with_driver(|| {
            for (_, launched) in self.take_open(is_mine) {
                let Some(mut launched) = launched else {
                    return self.ledger.note(NoDeviceTime::Skipped);
                };
                self.ledger.end(&mut launched.job);
                match launched.work.end() {
                    Ok(queue) => {
                        self.pending.push(queue, launched);
                        self.pending.poll_if_due();
                    }
                    Err(reason) => launched.finish(Err(reason), &self.ledger),
                }
            }
        });
    }

    /// Gives up on the entries of a span that has closed without their thread having ended them.
    pub(crate) fn close(&self, span: SpanId) {
        const ABANDONED: NoDeviceTime =
            NoDeviceTime::lost("a span that was not exited by the thread that entered it");
        self.with_driver(|| {
            let abandoned = self.take_open(|open| open.0.span == span);
            for launched in abandoned.into_iter().filter_map(|open| open.1) {
                launched.finish(Err(ABANDONED), &self.ledger);
            }
        });
    }

    /// Adds a time measured elsewhere, as a row under the span that this thread is in.
    pub(super) fn record(&self, name: &str, time: Duration) {
        let Some(entry) = self.recorder().call_named(name) else { return };
        self.recorder().without_recording(|| {
            let nanos = self.ledger.finish_with_duration(self.ledger.launch(entry), time);
            let mut open = lock(&self.open);
            let mine = open.iter_mut().rev().filter(|open| open.0.thread == entry.thread);
            if let Some(Launched { job, .. }) = mine.filter_map(|open| open.1.as_mut()).next() {
                job.recorded_inside = job.recorded_inside.saturating_add(nanos);
            }
        });
    }

    /// Polls until every ended entry and every ticket has its result, or `patience` has run out.
    /// Says whether they all have.
    pub(crate) fn wait(&self, patience: Duration) -> bool {
        let start = Instant::now();
        loop {
            let is_done =
                self.with_driver(|| self.pending.poll_all() && !self.ledger.has_tickets());
            if is_done != Some(false) || start.elapsed() >= patience {
                return is_done == Some(true);
            }
            if !platform::sleep(Duration::from_micros(200)) {
                return false;
            }
        }
    }

    /// Gives the recorder what has finished within `patience`, and the count of what has not.
    pub(crate) fn flush(&self, patience: Duration) {
        self.wait(patience);
        self.recorder().without_recording(|| self.ledger.flush());
    }

    /// Launches the job of a ticket, if there is room for one.
    pub(super) fn open_ticket(&self, entry: DeviceEntry) -> Option<Job> {
        if let Err(reason) = self.pending.hold(1) {
            self.ledger.note(reason);
            return None;
        }
        Some(self.ledger.open_ticket(entry))
    }

    fn take_open(&self, is_wanted: impl Fn(&Open) -> bool) -> SmallVec<[Open; 1]> {
        lock(&self.open).extract_if(.., |open| is_wanted(open)).collect()
    }

    /// Runs `work` if a driver may be called here. Spans that the driver makes are not recorded.
    fn with_driver<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        may_call_driver().then(|| self.recorder().without_recording(work))?
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        if !may_call_driver() || !self.recorder().is_live() {
            std::mem::forget(std::mem::take(&mut self.open));
        }
    }
}
