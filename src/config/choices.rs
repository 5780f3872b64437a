//! What the user has chosen, before a session is started from it.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::error::Error;
use crate::record::Settings;
use crate::report::Layout;
use crate::session::Runner;

/// The builder's methods fill this in, and the environment variables then overwrite parts of it.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub gpu_directives: Option<String>,
    pub parallel_directives: Option<String>,
    pub slowest_directives: Option<String>,
    pub layout: Layout,
    pub interval: Option<Duration>,
    pub windows: bool,
    pub signals: bool,
    pub outputs: Vec<PathBuf>,
    /// The bytes that `TIMETREE_TIMELINE` gave, or why it could not be read. Either matters only if
    /// one of the outputs is a timeline.
    pub timeline_bytes: Option<Result<usize, Error>>,
    pub settings: Settings,
}

impl Choices {
    /// Switches on what the `timetree` command wants. The variables are applied afterwards, and so
    /// still have the last word.
    pub(super) fn serve(&mut self, runner: &Runner) {
        self.settings.samples_if_possible = runner.wants_samples();
        self.signals |= cfg!(all(unix, feature = "signals"));
    }

    /// The command prints the report on stderr, so only live reports have to come from the program.
    pub(super) fn leave_stderr_to_runner(&mut self) {
        if self.interval.is_none() {
            self.outputs.retain(|output| !output.as_os_str().eq_ignore_ascii_case("stderr"));
        }
    }
}
