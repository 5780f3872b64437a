//! The layer, which passes the subscriber's callbacks on to the recorder.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::neighbours::Neighbours;
use super::timing::Timing;
use crate::place::Ancestry;
use crate::session::Session;
use crate::span::SpanId;

/// The layer that times spans. It comes from [`layer()`](crate::layer()) or a
/// [`Builder`](crate::Builder).
///
/// It times every span that reaches it, and ignores events.
pub struct TimingLayer {
    timing: Timing,
    /// Whether a filter of its own may hide from it spans that other layers see.
    may_be_filtered: AtomicBool,
    /// These do nothing in a layer that is never attached, as inside a `SwitchedLayer`.
    neighbours: Neighbours,
}

impl TimingLayer {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self {
            timing: Timing::new(session),
            may_be_filtered: AtomicBool::new(true),
            neighbours: Neighbours::default(),
        }
    }

    pub(super) fn session(&self) -> &Session {
        &self.timing.session
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TimingLayer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.session().missing.note_attached();
        self.neighbours.join(subscriber);
    }

    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        self.neighbours.meet(dispatch);
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.neighbours.vote(metadata, Interest::always());
        Interest::always()
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        self.neighbours.note_question(metadata);
        true
    }

    fn event_enabled(&self, event: &Event<'_>, context: Context<'_, S>) -> bool {
        self.neighbours.before_event(event.metadata(), context);
        true
    }

    /// A per-layer filter answers this in place of its layer, so being asked means having none.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.may_be_filtered.store(false, Relaxed);
        None
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.neighbours.after_new_span(attributes.metadata());
        let recorder = &self.timing.recorder;
        let may_be_filtered = self.may_be_filtered.load(Relaxed);
        if !attributes.is_contextual()
            || recorder.try_create(id.into_u64(), attributes.metadata(), may_be_filtered).is_none()
        {
            self.timing.create(id, attributes, &NewSpan { id, context, layer: self });
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        self.timing.record(id, values);
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        self.neighbours.after_enter(id);
        if self.timing.recorder.try_enter(id).is_none() {
            self.timing.enter(id);
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if self.timing.recorder.try_exit(id.into_u64()).is_none() {
            self.timing.exit(id);
        }
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if self.timing.recorder.close(id.into_u64()) {
            self.session().devices.close(id.into_u64());
        }
    }

    #[doc(hidden)]
    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // The caller needs a pointer to a value of that type, which lives as long as the layer.
        match id {
            _ if id == TypeId::of::<Self>() => Some(std::ptr::from_ref(self).cast()),
            _ => self.timing.downcast(id),
        }
    }
}

struct NewSpan<'a, S> {
    id: &'a Id,
    context: Context<'a, S>,
    layer: &'a TimingLayer,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Ancestry for NewSpan<'_, S> {
    fn current(&self) -> Option<SpanId> {
        self.layer
            .may_be_filtered
            .load(Relaxed)
            .then(|| self.context.current_span())?
            .id()
            .map(Id::into_u64)
    }

    fn visible_ancestor(&self) -> Option<SpanId> {
        let mut ancestors =
            self.context.span_scope(self.id)?.skip(1).map(|span| span.id().into_u64());
        ancestors.find(|&id| self.layer.timing.recorder.callsite(id).is_some())
    }
}

impl fmt::Debug for TimingLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TimingLayer").finish_non_exhaustive()
    }
}
