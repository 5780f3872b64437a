//! What the user holds on to.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::exit::end_at_exit;
use super::lifecycle::Session;
use crate::base::platform;
use crate::collect::Collector;
use crate::gpu::Devices;
use crate::profile::Profile;

/// Writes the report when it is dropped.
///
/// If it is never dropped, as under `process::exit`, or is dropped before any span has run, as
/// in `let _ = init()`, the report is written when the process exits.
#[must_use = "the report is written when the guard is dropped, so keep it until the end of `main`"]
pub struct Guard {
    /// Absent when timing is off.
    session: Option<Arc<Session>>,
}

impl Guard {
    /// The guard when timing is off.
    pub(crate) const OFF: Self = Self { session: None };

    /// Arranges for the session's reports: at the end, and before it if the plan asks for that.
    pub(crate) fn start(session: Arc<Session>) -> Self {
        platform::note_streams();
        end_at_exit(&session);
        if let Some(interval) = session.plan.interval {
            session.report_every(interval);
        }
        if session.plan.prints_calls {
            session.print_calls_as_they_end();
        }
        if session.plan.signals {
            #[cfg(all(unix, feature = "signals"))]
            super::signals::listen();
            #[cfg(not(all(unix, feature = "signals")))]
            crate::base::warn::warn(
                "signals will not report: that needs Unix, and the crate's `signals` feature",
            );
        }
        Self { session: Some(session) }
    }

    /// A handle for taking profiles while the program runs.
    pub fn handle(&self) -> Handle {
        let source =
            |session: &Session| (Arc::clone(&session.devices), Arc::clone(&session.collector));
        Handle { source: self.session.as_deref().map(source) }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(session) = &self.session {
            session.report();
            session.release();
            #[cfg(all(unix, feature = "signals"))]
            platform::signals::die_if_signalled();
        }
    }
}

/// Takes profiles, from any thread and at any time. Threads that are recording do not wait.
///
/// When timing is off, every profile is empty.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// let step = || tracing::info_span!("step").in_scope(|| ());
/// let handle = guard.handle();
///
/// step();
/// handle.take(); // Throws the warm-up away.
/// step();
/// assert_eq!(handle.snapshot().rows[0].calls, 1);
/// ```
#[derive(Clone)]
pub struct Handle {
    /// Absent when timing is off.
    source: Option<(Arc<Devices>, Arc<Collector>)>,
}

impl Handle {
    /// The profile since the layer was built, or since the last [`take`](Self::take). Spans that
    /// are entered count up to this moment.
    #[must_use = "a snapshot changes nothing; `take` is the one that resets"]
    pub fn snapshot(&self) -> Profile {
        self.profile(Collector::snapshot)
    }

    /// As [`snapshot`](Self::snapshot), and starts afresh. What is taken appears in no later
    /// profile or report, and successive profiles add up to the whole run.
    pub fn take(&self) -> Profile {
        self.profile(Collector::take)
    }

    /// Waits until the work of every span that has ended has left its device, and says whether
    /// it has within `patience`. Without this, a result that is late goes into a later profile.
    pub fn wait_for_gpu(&self, patience: Duration) -> bool {
        self.source.as_ref().is_none_or(|(devices, _)| devices.wait(patience))
    }

    fn profile(&self, get: fn(&Collector) -> Option<Profile>) -> Profile {
        let Some((devices, collector)) = &self.source else { return Profile::default() };
        devices.flush(Duration::ZERO);
        get(collector).unwrap_or_default()
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Guard").field("on", &self.session.is_some()).finish()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Handle").field("on", &self.source.is_some()).finish()
    }
}
