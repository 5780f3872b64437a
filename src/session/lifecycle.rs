//! One layer's life, from being built to its last report.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use super::background::Background;
use super::destination::Contents;
use super::missing::{Missing, Wanted};
use super::outputs::Outputs;
use super::runner::Runner;
use super::slow_calls::{self, Printer};
use super::ticker::Ticker;
use crate::base::identity::Identity;
use crate::base::platform::locals::lasting_local;
use crate::base::platform::{self, OwedReport};
use crate::base::sync::lock;
use crate::base::warn::warn;
use crate::collect::{Collector, NewAndWhole, Occasion};
use crate::gpu::{self, Devices};
use crate::measure::Uncounted;
use crate::record::Recorder;

/// How long a final report waits for work that is still on a device.
const GPU_PATIENCE: Duration = Duration::from_secs(2);
/// How long the streams get for a live report before the files go on to the next without them.
const STREAM_PATIENCE: Duration = Duration::from_millis(100);

/// How long a final report waits for the slow calls that are being printed.
const PRINTER_PATIENCE: Duration = Duration::from_secs(2);

lasting_local! {
    /// A signal handler may call `exit` in the middle of a report. The thread must not then wait for
    /// the lock that it holds itself.
    static IS_REPORTING: Cell<bool> = Cell::new(false);
}

/// What to report, where and when.
pub(crate) struct Plan {
    pub outputs: Arc<Outputs>,
    pub interval: Option<Duration>,
    /// Whether a live report covers only the time since the one before.
    pub windows: bool,
    pub signals: bool,
    /// What the layer's own filter asks for, if it has one.
    pub wanted: Option<Wanted>,
    /// Whether slow calls are printed as they end.
    pub prints_calls: bool,
    /// Absent unless the `timetree` command has started the program.
    pub runner: Option<Runner>,
}

/// Shared by the layer and its guard. It ends when both are gone, or when the process exits.
pub(crate) struct Session {
    pub recorder: Recorder,
    pub collector: Arc<Collector>,
    pub devices: Arc<Devices>,
    pub missing: Missing,
    pub(super) plan: Plan,
    /// Whether the layer or the guard has been dropped.
    has_lost_an_owner: AtomicBool,
    owed: OwedReport,
    printer: Option<Arc<Mutex<Printer>>>,
    /// Held during a final report, so that the process cannot exit in the middle of one.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    phase: Phase,
    ticker: Option<Ticker>,
    /// The thread that prints slow calls. Unlike `ticker`, it runs on after the guard's report.
    printing: Option<Ticker>,
    streams: Background,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    Reported,
    Ended,
}

impl Session {
    pub(crate) fn new(recorder: Recorder, identity: Identity, plan: Plan) -> Arc<Self> {
        let collector = Arc::new(Collector::new(recorder.clone(), identity));
        let devices = gpu::new_devices(recorder.clone());
        let (missing, has_lost_an_owner, progress) = Default::default();
        let owed = OwedReport::new(!plan.outputs.is_empty());
        Arc::new(Self {
            recorder,
            collector,
            devices,
            missing,
            printer: plan.prints_calls.then(|| Arc::new(Mutex::new(Printer::new()))),
            plan,
            has_lost_an_owner,
            owed,
            progress,
        })
    }

    /// Ends without a word.
    pub(crate) fn cancel(&self) {
        lock(&self.progress).phase = Phase::Ended;
        self.plan.runner.iter().for_each(Runner::leave);
        self.owed.settle();
    }

    /// Whether our own subscriber should let call sites of every level be heard of, though it times none of
    /// them. The `timetree` command can then say which level would show the program's spans.
    ///
    /// A layer must not, since a registry passes its level on to the `log` crate.
    pub(crate) fn listens_to_all_levels(&self) -> bool {
        self.plan.runner.is_some()
    }

    /// Prints slow calls from a thread of its own.
    pub(super) fn print_calls_as_they_end(self: &Arc<Self>) {
        let session = Arc::downgrade(self);
        let tick = move || {
            if let Some(print) = session.upgrade().and_then(|session| session.printing(false)) {
                print();
            }
        };
        match Ticker::start(slow_calls::INTERVAL, tick) {
            Ok(ticker) => lock(&self.progress).printing = Some(ticker),
            Err(error) => warn(format_args!(
                "slow calls will be printed only at the end, since a thread could not be started: {error}"
            )),
        }
    }

    /// A job that prints the calls that are waiting, if calls are printed at all.
    fn printing(&self, is_last: bool) -> Option<impl Fn() + Send + Sync + use<>> {
        let printer = Arc::clone(self.printer.as_ref()?);
        let (collector, outputs) = (Arc::clone(&self.collector), Arc::clone(&self.plan.outputs));
        Some(move || {
            let _uncounted = Uncounted::begin();
            lock(&printer).print(&collector, &outputs.layout.options, is_last);
        })
    }

    /// Prints the last calls. It says no if the printer is stuck at a stream that nobody reads, which
    /// must not keep the program from ending.
    fn print_last_calls(&self) -> bool {
        let Some(print) = self.printing(true) else { return true };
        if !platform::can_wait_for_threads() {
            let is_free = self.printer.as_ref().is_some_and(|printer| printer.try_lock().is_ok());
            return is_free.then(print).is_some();
        }
        let mut background = Background::default();
        background.run(print);
        let start = platform::Instant::now();
        while background.is_busy() && start.elapsed() < PRINTER_PATIENCE {
            platform::sleep(Duration::from_millis(1));
        }
        !background.is_busy()
    }

    /// Reports from a thread of its own, so that no thread of the program waits for a destination.
    pub(super) fn report_every(self: &Arc<Self>, interval: Duration) {
        let session = Arc::downgrade(self);
        let tick = move || {
            let written = session.upgrade().and_then(|session| session.report_live(false));
            written.map(|written| written.recv_timeout(STREAM_PATIENCE));
        };
        match Ticker::start(interval, tick) {
            Ok(ticker) => lock(&self.progress).ticker = Some(ticker),
            Err(error) => warn(format_args!(
                "there will be no live reports, since a thread could not be started: {error}"
            )),
        }
    }

    /// Reports, unless no span has run yet: then the guard was not kept, and the run lies ahead.
    pub(super) fn report(&self) {
        if !self.recorder.shared().rows().is_empty() {
            self.report_and_move_to(Phase::Reported);
        }
    }

    /// The layer and the guard each call this when they are dropped, and the second call ends the
    /// session. Waiting for its own drop could leave the last report to the ticker's thread,
    /// which the process does not wait for.
    pub(crate) fn release(&self) {
        if self.has_lost_an_owner.swap(true, AcqRel) {
            self.end();
        }
    }

    /// Reports whatever has not been reported.
    pub(super) fn end(&self) {
        self.report_and_move_to(Phase::Ended);
    }

    /// Writes the files, and starts writing the streams. Those are left out if they are still
    /// busy with an earlier report, unless this one is `urgent`. The receiver is disconnected
    /// once they have been written.
    pub(super) fn report_live(&self, urgent: bool) -> Option<mpsc::Receiver<()>> {
        self.with_progress(|progress| {
            if progress.phase != Phase::Running {
                return None;
            }
            self.devices.flush(Duration::ZERO);
            let with_streams = urgent || !progress.streams.is_busy();
            let profiles = match self.plan.windows && with_streams {
                true => self.collector.report(Occasion::Always, || ())?,
                false => NewAndWhole { new: self.collector.snapshot()?, whole: None },
            };
            let timeline = urgent.then(|| self.collector.timeline()).flatten();
            let rest = self.plan.outputs.write_files(Contents { profiles, timeline });
            (with_streams && !rest.is_empty()).then(|| progress.streams.run(move || rest.write()))
        })?
    }

    fn report_and_move_to(&self, next: Phase) {
        let tickers = self.with_progress(|progress| {
            let before = progress.phase;
            if before == Phase::Ended {
                return None;
            }
            progress.phase = next;
            // What did not finish for the first report is not waited for again.
            let patience = if before == Phase::Running { GPU_PATIENCE } else { Duration::ZERO };
            let wait_for_devices = || self.devices.flush(patience);
            let occasion = match (before, &self.plan.runner) {
                (Phase::Running, _) => Occasion::Always,
                // In a test binary, the first test's guard is dropped while the others run on.
                (_, Some(_)) => Occasion::AnyCalls,
                (_, None) => Occasion::HomeCalls,
            };
            let profiles = self.collector.report(occasion, wait_for_devices);
            let contents =
                profiles.map(|profiles| Contents { profiles, timeline: self.collector.timeline() });
            let rest = contents.map(|contents| self.plan.outputs.write_files(contents));
            progress.streams.wait();
            if !self.print_last_calls() {
                // Dropping the ticker would wait for its thread.
                std::mem::forget(progress.printing.take());
            }
            if let Some(rest) = rest {
                rest.write();
            }
            if before == Phase::Running && !self.plan.outputs.is_empty() {
                self.missing.explain(&self.recorder, self.plan.wanted.as_ref(), self.plan.runner.as_ref());
                if self.collector.is_program_stripped() {
                    warn("the sampled functions have no names, since the program is stripped: build it with `strip = false`");
                }
            }
            if before == Phase::Running
                && let Some(trouble) = self.recorder.sampling_trouble()
            {
                warn(trouble);
            }
            self.owed.settle();
            Some((progress.ticker.take(), progress.printing.take_if(|_| next == Phase::Ended)))
        });
        // Outside the lock, which the ticker's thread may be waiting for.
        drop(tickers);
    }

    /// This may run during unwinding or in an exit handler, where a panic would abort.
    fn with_progress<R>(&self, work: impl FnOnce(&mut Progress) -> R) -> Option<R> {
        let _uncounted = Uncounted::begin();
        let was_reporting =
            |is_now| IS_REPORTING.try_with(|it| it.replace(is_now)).unwrap_or(false);
        if !self.recorder.is_live() || was_reporting(true) {
            return None;
        }
        let work = AssertUnwindSafe(|| work(&mut lock(&self.progress)));
        let result = platform::without_fatal_signals(|| catch_unwind(work));
        was_reporting(false);
        result.ok()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.recorder.is_live() {
            // A forked child does not have the threads that these would wait for.
            self.progress.get_mut().map(|progress| std::mem::forget(std::mem::take(progress))).ok();
        }
    }
}
