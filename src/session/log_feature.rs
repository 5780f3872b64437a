//! Tells the user when `init()` has stopped events from reaching the `log` crate.
//!
//! With its `log` feature, `tracing` passes events to `log` only until a subscriber is set.

use std::sync::{Once, OnceLock};

use crate::base::warn::warn;

/// Says whether the program has a logger.
type LoggerCheck = fn() -> bool;

/// Set once the events have stopped.
static HAS_LOGGER: OnceLock<LoggerCheck> = OnceLock::new();

/// Runs `install`, which sets the global subscriber, and notes whether that stopped the events.
pub(crate) fn watch<R>(install: impl FnOnce() -> R) -> R {
    let (before, result) = (while_events_reach_log(), install());
    if let (Some(has_logger), None) = (before, while_events_reach_log()) {
        HAS_LOGGER.get_or_init(|| has_logger);
        remark();
    }
    result
}

/// Remarks once, if a logger has lost its events. The logger may be installed after `init()`,
/// so the final report calls this too.
pub(super) fn remark() {
    static REMARK: Once = Once::new();
    if HAS_LOGGER.get().is_some_and(|has_logger| has_logger()) {
        REMARK.call_once(|| {
            warn(
                "init() stops tracing's events from reaching the `log` crate, as any subscriber \
                 does: turn on tracing's `log-always` feature to keep them",
            );
        });
    }
}

/// The macro drops its first block unless the feature is on, so this crate needs neither the
/// feature nor `log`. It is the macro that `#[instrument]` expands to.
fn while_events_reach_log() -> Option<LoggerCheck> {
    tracing::if_log_enabled!(tracing::Level::ERROR, {
        Some(|| tracing::log::max_level() != tracing::log::LevelFilter::Off)
    } else {
        None
    })
}
