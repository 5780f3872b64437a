//! The layer, which passes the subscriber's callbacks on to the recorder.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{LevelFilter, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::fields::FieldReader;
use crate::gpu::Devices;
use crate::place::{Ancestry, GivenParent};
use crate::record::Recorder;
use crate::session::Session;
use crate::span::SpanId;

/// The layer that times spans. It comes from [`layer()`](crate::layer()) or a
/// [`Builder`](crate::Builder).
///
/// It times every span that reaches it, and ignores events.
pub struct TimingLayer {
    recorder: Recorder,
    /// Keeps the final report pending for as long as spans can arrive.
    session: Arc<Session>,
    /// Whether a filter of its own may hide from it spans that other layers see.
    may_be_filtered: AtomicBool,
}

impl TimingLayer {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self { recorder: session.recorder.clone(), session, may_be_filtered: AtomicBool::new(true) }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TimingLayer {
    fn on_layer(&mut self, _: &mut S) {
        self.session.note_attached();
    }

    /// A per-layer filter answers this in place of its layer, so being asked means having none.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.may_be_filtered.store(false, Relaxed);
        None
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let parent = match attributes.parent() {
            Some(parent) => GivenParent::Span(parent.into_u64()),
            None if attributes.is_root() => GivenParent::None,
            None => GivenParent::Current,
        };
        let ancestry = NewSpan { id, context, may_be_filtered: self.may_be_filtered.load(Relaxed) };
        if self.recorder.create(id.into_u64(), attributes.metadata(), parent, &ancestry)
            && let Some(mut reader) = FieldReader::new(&self.recorder, id.into_u64())
        {
            attributes.record(&mut reader);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        if let Some(mut reader) = FieldReader::new(&self.recorder, id.into_u64()) {
            values.record(&mut reader);
        }
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        if self.recorder.enter(id.into_u64()) {
            self.session.devices.begin();
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if self.recorder.exit(id.into_u64()) {
            self.session.devices.end(id.into_u64());
        }
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if self.recorder.close(id.into_u64()) {
            self.session.devices.close(id.into_u64());
        }
    }

    /// Also hands out the layer's [`Devices`], which is how the `gpu` functions find them.
    #[doc(hidden)]
    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // The caller needs a pointer to a value of that type, which lives as long as the layer.
        match id {
            _ if id == TypeId::of::<Self>() => Some(std::ptr::from_ref(self).cast()),
            _ if id == TypeId::of::<Devices>() => Some(Arc::as_ptr(&self.session.devices).cast()),
            _ => None,
        }
    }
}

struct NewSpan<'a, S> {
    id: &'a Id,
    context: Context<'a, S>,
    may_be_filtered: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Ancestry for NewSpan<'_, S> {
    fn current(&self) -> Option<SpanId> {
        self.may_be_filtered.then(|| self.context.current_span())?.id().map(Id::into_u64)
    }

    fn visible_ancestor(&self) -> Option<SpanId> {
        Some(self.context.span(self.id)?.parent()?.id().into_u64())
    }
}

impl Drop for TimingLayer {
    fn drop(&mut self) {
        self.session.collector.stop();
    }
}

impl fmt::Debug for TimingLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TimingLayer").finish_non_exhaustive()
    }
}
