//! A subscriber for programs that have no other layer, and so need no registry.

use std::any::TypeId;
use std::sync::Arc;

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::SubscriberExt;

use super::filter::SpanFilter;
use super::short_cuts::ShortCuts;
use super::timing::Timing;
use crate::session::Session;
use crate::span::UNRECORDED;

/// Times the spans that the filter enables. Given nothing, it enables none.
pub(crate) fn subscriber(
    timing: Option<(Arc<Session>, SpanFilter)>,
) -> impl Subscriber + Send + Sync {
    let (session, filter) = timing.unzip();
    session.as_ref().inspect(|session| session.missing.note_attached());
    let follows_spans = filter.as_ref().is_some_and(|filter| filter.names_spans);
    ShortCuts {
        recorder: session.as_ref().filter(|_| !follows_spans).map(|on| on.recorder.clone()),
        inner: TimingSubscriber(session.map(Timing::new)).with(filter),
    }
}

/// Times every span that reaches it.
struct TimingSubscriber(Option<Timing>);

impl Subscriber for TimingSubscriber {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        if self.0.is_some() { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.is_none().then_some(LevelFilter::OFF)
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        self.0.is_some()
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        self.0
            .as_ref()
            .map_or(Id::from_u64(UNRECORDED), |timing| timing.create_numbered(attributes))
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.0.as_ref().inspect(|timing| timing.record(id, values));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, id: &Id) {
        self.0.as_ref().inspect(|timing| timing.enter(id));
    }

    fn exit(&self, id: &Id) {
        self.0.as_ref().inspect(|timing| timing.exit(id));
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.0.as_ref().inspect(|timing| timing.recorder.add_handle(id.into_u64()));
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let Some(timing) = &self.0 else { return false };
        let closed = timing.recorder.drop_handle(id.into_u64());
        if closed == Some(true) {
            timing.session.devices.close(id.into_u64());
        }
        closed.is_some()
    }

    fn current_span(&self) -> Current {
        let current = self.0.as_ref().and_then(|timing| timing.recorder.current());
        current
            .map_or_else(Current::none, |(id, metadata)| Current::new(Id::from_u64(id), metadata))
    }

    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // The caller needs a pointer to a value of that type, which lives as long as `self`.
        self.0.as_ref()?.downcast(id)
    }
}
