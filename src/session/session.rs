//! One layer's life, from being built to its last report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Destination, Identity, exit, live, warn};
use crate::Profile;
use crate::base::platform;
use crate::gpu::Devices;
use crate::record::{Recorder, lock};
use crate::report::Layout;

/// How long a final report waits for work that is still on a device.
const GPU_PATIENCE: Duration = Duration::from_secs(2);

/// What to report, where and when.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub layout: Layout,
    pub destinations: Vec<Destination>,
    pub interval: Option<Duration>,
    /// Whether a live report covers only the time since the one before.
    pub windows: bool,
    pub signals: bool,
}

/// Shared by the layer and its guard. It ends when both are gone, or when the process exits.
pub(crate) struct Session {
    recorder: Arc<Recorder>,
    devices: Arc<Devices>,
    identity: Arc<Identity>,
    plan: Plan,
    /// The directives of the layer's own filter, if it has one.
    directives: Option<String>,
    attached: AtomicBool,
    /// Held while reporting, so that the process cannot exit under a report.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    stage: Stage,
    /// The destinations whose failure has been mentioned.
    failed: Vec<Destination>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Running,
    Reported,
    Ended,
}

impl Session {
    pub(crate) fn new(
        recorder: Arc<Recorder>,
        identity: Identity,
        plan: Plan,
        directives: Option<String>,
    ) -> Arc<Self> {
        let devices = Arc::new(Devices::new(Arc::clone(&recorder)));
        let (identity, (attached, progress)) = (Arc::new(identity), Default::default());
        let session =
            Arc::new(Self { recorder, devices, identity, plan, directives, attached, progress });
        exit::end_at_exit(&session);
        session
    }

    /// Starts whatever reports before the end.
    pub(crate) fn go_live(self: &Arc<Self>) {
        if let Some(interval) = self.plan.interval {
            live::report_every(interval, self);
        }
        if self.plan.signals {
            #[cfg(all(unix, feature = "signals"))]
            super::signals::listen();
            #[cfg(not(all(unix, feature = "signals")))]
            warn("signals will not report: that needs Unix, and the crate's `signals` feature");
        }
    }

    pub(crate) fn devices(&self) -> &Arc<Devices> {
        &self.devices
    }

    pub(super) fn identity(&self) -> &Arc<Identity> {
        &self.identity
    }

    /// Notes that the layer has been added to a subscriber.
    pub(crate) fn note_attached(&self) {
        self.attached.store(true, Relaxed);
    }

    /// Ends without a word.
    pub(crate) fn cancel(&self) {
        lock(&self.progress).stage = Stage::Ended;
    }

    /// Reports, unless no span has run yet: then the guard was not kept, and the run lies ahead.
    pub(super) fn report(&self) {
        if self.recorder.has_rows() {
            self.advance(Stage::Reported);
        }
    }

    /// Reports whatever has not been reported.
    pub(super) fn end(&self) {
        self.advance(Stage::Ended);
    }

    /// Reports the run so far or the latest window, and says whether there may be more.
    pub(super) fn report_live(&self) -> bool {
        let is_running = self.with_progress(|progress| {
            if progress.stage == Stage::Running {
                self.devices.wait(Duration::ZERO);
                let report = match self.plan.windows {
                    true => self.recorder.report(false),
                    false => self.recorder.snapshot().map(|whole| (whole, None)),
                };
                self.write(progress, report);
            }
            progress.stage == Stage::Running
        });
        is_running.unwrap_or(false)
    }

    fn advance(&self, next: Stage) {
        self.with_progress(|progress| {
            let before = progress.stage;
            if before != Stage::Ended {
                progress.stage = next;
                self.devices.wait(GPU_PATIENCE);
                self.write(progress, self.recorder.report(before == Stage::Reported));
            }
            if before == Stage::Running && !self.plan.destinations.is_empty() {
                self.explain_gaps();
            }
        });
    }

    /// This may run during unwinding or in an exit handler, where a panic would abort.
    fn with_progress<R>(&self, work: impl FnOnce(&mut Progress) -> R) -> Option<R> {
        let work = AssertUnwindSafe(|| work(&mut lock(&self.progress)));
        self.recorder
            .is_live()
            .then(|| platform::without_fatal_signals(|| catch_unwind(work)))?
            .ok()
    }

    /// A stream gets what is new. A file is replaced, so it gets the whole, if that is more.
    fn write(&self, progress: &mut Progress, report: Option<(Profile, Option<Profile>)>) {
        let Some((new, whole)) = report else { return };
        let describe = |profile| self.identity.describe(self.devices.describe(profile));
        let (new, whole) = (describe(new), whole.map(describe));
        let Plan { layout, destinations, .. } = &self.plan;
        let mut failed = false;
        for destination in destinations {
            let profile = whole.as_ref().filter(|_| destination.is_file()).unwrap_or(&new);
            let Err(error) = destination.write(profile, layout) else { continue };
            failed = true;
            if !progress.failed.contains(destination) {
                warn(format_args!(
                    "cannot write to {destination}: {error}; the report is on stderr"
                ));
                progress.failed.push(destination.clone());
            }
        }
        if failed && !destinations.contains(&Destination::STDERR) {
            let _ = Destination::STDERR.write(&new, layout);
        }
    }

    fn explain_gaps(&self) {
        if self.recorder.has_rows() {
            for field in self.recorder.unmatched_splits() {
                warn(format_args!("nothing was split by `{field}`: no timed span has that field"));
            }
            return;
        }
        let global = "a global filter hides them (an EnvFilter added with `.with(..)` applies to \
                      every layer; give it to the log layer with `.with_filter(..)`)";
        let cause = match &self.directives {
            _ if !self.attached.load(Relaxed) => {
                "the layer was never added to a subscriber".to_owned()
            }
            Some(directives) => {
                format!("either none match `{directives}` (try TIMETREE=trace), or {global}")
            }
            None => format!("either the layer's filter matches none, or {global}"),
        };
        warn(format_args!("no spans were timed: {cause}"));
    }
}

#[cfg(all(unix, feature = "signals"))]
impl Session {
    pub(super) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Reports, and lists on stderr where each thread is.
    pub(super) fn report_status(&self) {
        self.report_live();
        let (spans, options) = (self.recorder.open_spans(), &self.plan.layout.options);
        self.with_progress(|_| {
            crate::export::Stream::Stderr
                .send(options, |options, out| crate::report::open_spans(&spans, options, out))
        });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}
