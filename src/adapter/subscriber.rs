//! A subscriber for programs that have no other layer, and so need no registry.

use std::any::TypeId;
use std::sync::Arc;

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use super::timing::{Timing, given_parent};
use crate::session::Session;
use crate::span::UNRECORDED;

/// Times every span that reaches it. A filter goes around it, as a layer.
pub(crate) struct TimingSubscriber(Option<Timing>);

impl TimingSubscriber {
    /// With no session, it enables nothing.
    pub(crate) fn new(session: Option<Arc<Session>>) -> Self {
        session.as_ref().inspect(|session| session.missing.note_attached());
        Self(session.map(Timing::new))
    }
}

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

    #[inline]
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let Some(timing) = &self.0 else { return Id::from_u64(UNRECORDED) };
        let (id, has_roles) =
            timing.recorder.create_numbered(attributes.metadata(), given_parent(attributes));
        if has_roles {
            timing.read_fields(id, attributes);
        }
        Id::from_u64(id)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.0.as_ref().inspect(|timing| timing.record(id, values));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    #[inline]
    fn enter(&self, id: &Id) {
        self.0.as_ref().inspect(|timing| timing.enter(id));
    }

    #[inline]
    fn exit(&self, id: &Id) {
        self.0.as_ref().inspect(|timing| timing.exit(id));
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.0.as_ref().inspect(|timing| timing.recorder.add_handle(id.into_u64()));
        id.clone()
    }

    #[inline]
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
