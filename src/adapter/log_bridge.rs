//! Passes events on to the `log` crate, for a program that logs through `tracing`'s `log` feature.
//!
//! `tracing` does that itself only until a subscriber is set. Our subscriber prints no events, so it
//! carries on where `tracing` stops.

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;

use tracing_core::field::Field;
use tracing_core::{Event, Metadata};

/// The way to the program's logger, which may be installed or changed at any time.
#[derive(Clone, Copy)]
pub(super) struct LogBridge {
    is_enabled: fn(&Metadata<'_>) -> bool,
    log: fn(&Metadata<'_>, &EventText<'_>),
}

thread_local! {
    /// A logger may itself turn records into events, as `tracing-log` does.
    static IS_IN_LOGGER: Cell<bool> = const { Cell::new(false) };
}

impl LogBridge {
    /// Gives nothing if the feature is off, or another subscriber has stopped the events already.
    pub(super) fn get() -> Option<Self> {
        static BRIDGE: OnceLock<Option<LogBridge>> = OnceLock::new();
        *BRIDGE.get_or_init(while_tracing_logs)
    }

    /// With the `log-always` feature `tracing` never stops, and the event must not be logged twice.
    pub(super) fn wants(self, metadata: &Metadata<'_>) -> bool {
        while_tracing_logs().is_none() && in_logger(|| (self.is_enabled)(metadata)) == Some(true)
    }

    pub(super) fn log(self, event: &Event<'_>) {
        // Another subscriber of the process may have been the one that wanted it.
        if self.wants(event.metadata()) {
            (self.log)(event.metadata(), &EventText(event));
        }
    }
}

/// Runs `work`, unless the thread is inside such a call already.
fn in_logger<R>(work: impl FnOnce() -> R) -> Option<R> {
    struct Leave;

    impl Drop for Leave {
        fn drop(&mut self) {
            IS_IN_LOGGER.set(false);
        }
    }

    if IS_IN_LOGGER.replace(true) {
        return None;
    }
    let _leave = Leave;
    Some(work())
}

/// The macro drops its first block unless the feature is on, so this crate needs neither the
/// feature nor `log`. It is the macro that `#[instrument]` expands to.
fn while_tracing_logs() -> Option<LogBridge> {
    tracing::if_log_enabled!(tracing::Level::ERROR, {
        use tracing::log;

        fn log_metadata<'a>(metadata: &Metadata<'a>) -> log::Metadata<'a> {
            let level = tracing::level_to_log!(*metadata.level());
            log::Metadata::builder().level(level).target(metadata.target()).build()
        }

        Some(LogBridge {
            is_enabled: |metadata| {
                let metadata = log_metadata(metadata);
                metadata.level() <= log::STATIC_MAX_LEVEL
                    && metadata.level() <= log::max_level()
                    && log::logger().enabled(&metadata)
            },
            log: |metadata, text| {
                let mut record = log::Record::builder();
                record.metadata(log_metadata(metadata)).module_path(metadata.module_path());
                record.file(metadata.file()).line(metadata.line());
                log::logger().log(&record.args(format_args!("{text}")).build());
            },
        })
    } else {
        None
    })
}

/// An event's fields in the form that `tracing` gives a logger: `message key=value key="text"`.
struct EventText<'a>(&'a Event<'a>);

impl fmt::Display for EventText<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = FieldWriter { formatter, is_first: true, result: Ok(()) };
        self.0.record(&mut writer);
        writer.result
    }
}

struct FieldWriter<'a, 'b> {
    formatter: &'a mut fmt::Formatter<'b>,
    is_first: bool,
    result: fmt::Result,
}

impl tracing_core::field::Visit for FieldWriter<'_, '_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let written = match (std::mem::take(&mut self.is_first), field.name()) {
            (true, "message") => write!(self.formatter, "{value:?}"),
            (true, name) => write!(self.formatter, "{name}={value:?}"),
            (false, name) => write!(self.formatter, " {name}={value:?}"),
        };
        self.result = self.result.and(written);
    }

    /// A message has no quotation marks.
    fn record_str(&mut self, field: &Field, text: &str) {
        match field.name() {
            "message" => self.record_debug(field, &format_args!("{text}")),
            _ => self.record_debug(field, &text),
        }
    }
}
