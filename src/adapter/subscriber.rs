//! A subscriber for programs that have no other layer, and so need no registry.

use std::any::TypeId;
use std::num::NonZero;
use std::sync::Arc;

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use super::filter::SpanFilter;
use super::log_bridge::LogBridge;
use super::timing::Timing;
use crate::measure::Uncounted;
use crate::record::Recorder;
use crate::session::Session;
use crate::span::UNRECORDED;

/// Times the spans that its filter enables. Each span event first tries the recorder's short cut.
pub(crate) struct TimingSubscriber {
    /// Absent when timing is off.
    on: Option<(Timing, SpanFilter)>,
    /// Absent if the filter has to see new spans, which the short cuts would not show it.
    short_cuts: Option<Recorder>,
    log: Option<LogBridge>,
}

impl TimingSubscriber {
    /// Given nothing, it enables no span.
    pub(crate) fn new(on: Option<(Arc<Session>, SpanFilter)>) -> Self {
        let on = on.map(|(session, filter)| {
            session.missing.note_attached();
            (Timing::new(session), filter)
        });
        let plain = on.as_ref().filter(|(_, filter)| !filter.names_spans());
        let short_cuts = plain.map(|(timing, _)| timing.recorder.clone());
        Self { on, short_cuts, log: LogBridge::get() }
    }

    #[inline(always)]
    fn timing(&self) -> Option<&Timing> {
        self.on.as_ref().map(|(timing, _)| timing)
    }
}

impl Subscriber for TimingSubscriber {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match &self.on {
            _ if metadata.is_event() && self.log.is_some() => Interest::sometimes(),
            Some((timing, filter)) => {
                timing.session.missing.note_interest(metadata, filter.interest(metadata))
            }
            None => Interest::never(),
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(match &self.on {
            // The logger's level may rise at any time, and nothing would tell us.
            _ if self.log.is_some() => LevelFilter::TRACE,
            Some((timing, _)) if timing.session.listens_to_all_levels() => LevelFilter::TRACE,
            Some((_, filter)) => filter.max_level,
            None => LevelFilter::OFF,
        })
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if metadata.is_event() {
            return self.log.is_some_and(|log| log.wants(metadata));
        }
        self.on.as_ref().is_some_and(|(timing, filter)| {
            filter.times(metadata, &timing.recorder) || filter.may_guard_named_span(metadata)
        })
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if let Some(recorder) = &self.short_cuts
            && attributes.is_contextual()
            && let Some(id) =
                recorder.try_create_numbered(attributes.metadata()).and_then(NonZero::new)
        {
            return Id::from_non_zero_u64(id);
        }
        out_of_line(move || {
            let Some((timing, filter)) = &self.on else { return Id::from_u64(UNRECORDED) };
            let id = timing.create_numbered(attributes);
            filter.note_values(&timing.recorder, &id, &|visitor| attributes.record(visitor));
            id
        })
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some((timing, filter)) = &self.on {
            filter.note_values(&timing.recorder, id, &|visitor| values.record(visitor));
            timing.record(id, values);
        }
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        if let Some(log) = self.log {
            log.log(event);
        }
    }

    fn enter(&self, id: &Id) {
        if !matches!(&self.short_cuts, Some(recorder) if recorder.try_enter(id).is_some()) {
            out_of_line(move || self.timing().map(|timing| timing.enter(id)));
        }
    }

    fn exit(&self, id: &Id) {
        if !matches!(&self.short_cuts, Some(recorder) if recorder.try_exit(id.into_u64()).is_some())
        {
            out_of_line(move || self.timing().map(|timing| timing.exit(id)));
        }
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(timing) = self.timing() {
            timing.recorder.add_handle(id.into_u64());
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let id = id.into_u64();
        matches!(&self.short_cuts, Some(recorder) if recorder.try_close(id).is_some())
            || out_of_line(move || {
                let Some(timing) = self.timing() else { return false };
                let closed = timing.recorder.drop_handle(id);
                if closed == Some(true) {
                    timing.session.devices.close(id);
                }
                closed.is_some()
            })
    }

    fn current_span(&self) -> Current {
        let current = self.timing().and_then(|timing| timing.recorder.current());
        current
            .map_or_else(Current::none, |(id, metadata)| Current::new(Id::from_u64(id), metadata))
    }

    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // The caller needs a pointer to a value of that type, which lives as long as `self`.
        self.timing()?.downcast(id)
    }
}

/// Keeps `work` from taking up the registers of a short cut.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    let _uncounted = Uncounted::begin();
    work()
}
