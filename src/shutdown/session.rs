//! One layer's life, from being built to its last report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Destination, exit, warn};
use crate::gpu::Devices;
use crate::record::{Recorder, lock};
use crate::report::{Options, View};
use crate::{Profile, platform};

/// How long a report waits for work that is still on a device.
const GPU_PATIENCE: Duration = Duration::from_secs(2);

/// What to report, and where.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub views: Vec<View>,
    pub options: Options,
    pub destinations: Vec<Destination>,
}

/// Shared by the layer and its guard. It ends when both are gone, or when the process exits.
pub(crate) struct Session {
    recorder: Arc<Recorder>,
    devices: Arc<Devices>,
    plan: Plan,
    /// The directives of the layer's own filter, if it has one.
    directives: Option<String>,
    attached: AtomicBool,
    /// Held while reporting, so that the process cannot exit under a report.
    stage: Mutex<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Reported,
    Ended,
}

impl Session {
    pub(crate) fn start(
        recorder: Arc<Recorder>,
        plan: Plan,
        directives: Option<String>,
    ) -> Arc<Self> {
        let (attached, stage) = (AtomicBool::new(false), Mutex::new(Stage::Running));
        let devices = Arc::new(Devices::new(Arc::clone(&recorder)));
        let session = Arc::new(Self { recorder, devices, plan, directives, attached, stage });
        exit::end_at_exit(&session);
        session
    }

    pub(crate) fn devices(&self) -> &Arc<Devices> {
        &self.devices
    }

    /// Notes that the layer has been added to a subscriber.
    pub(crate) fn note_attached(&self) {
        self.attached.store(true, Relaxed);
    }

    /// Ends without a word.
    pub(crate) fn cancel(&self) {
        *lock(&self.stage) = Stage::Ended;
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

    fn advance(&self, next: Stage) {
        if !self.recorder.is_live() {
            return;
        }
        let mut stage = lock(&self.stage);
        let before = *stage;
        if before != Stage::Ended {
            *stage = next;
            // This may run during unwinding or in an exit handler, where a panic would abort.
            let write = AssertUnwindSafe(|| self.write(before == Stage::Running));
            let _ = platform::without_fatal_signals(|| catch_unwind(write));
        }
    }

    fn write(&self, is_first: bool) {
        self.devices.wait(GPU_PATIENCE);
        let describe = |profile| describe(&self.devices, profile);
        let Some((new, whole)) = self.recorder.report() else { return };
        let (new, whole) = (describe(new), whole.map(describe));
        let Plan { views, options, destinations } = &self.plan;
        let mut failed = false;
        for destination in destinations {
            // A stream gets what it has not shown. A file is replaced, so it gets everything.
            let profile = if destination.is_file() { whole.as_ref().unwrap_or(&new) } else { &new };
            if let Err(error) = destination.write(profile, views, options) {
                warn(format_args!(
                    "cannot write to {destination}: {error}; the report is on stderr"
                ));
                failed = true;
            }
        }
        if failed && !destinations.contains(&Destination::Stderr) {
            let _ = Destination::Stderr.write(&new, views, options);
        }
        if is_first && !destinations.is_empty() {
            self.explain_gaps();
        }
    }

    fn explain_gaps(&self) {
        if self.recorder.has_rows() {
            for field in self.recorder.unmatched_splits() {
                warn(format_args!("nothing was split by `{field}`: no timed span has that field"));
            }
            return;
        }
        let global = "a global filter hides them (an EnvFilter added with `.with(..)` applies to every layer; \
                      give it to the log layer with `.with_filter(..)`)";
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

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}

/// Adds what a profile says of the process and its devices.
pub(super) fn describe(devices: &Devices, profile: Profile) -> Profile {
    let executable = std::env::current_exe().ok();
    Profile {
        program: executable.and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned())),
        available_cores: std::thread::available_parallelism()
            .ok()
            .and_then(|cores| cores.get().try_into().ok()),
        ..devices.describe(profile)
    }
}
