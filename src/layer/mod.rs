//! The `tracing` callbacks. This is the only code that knows the registry.

mod fields;
mod filter;

use std::fmt;
use std::sync::Arc;

use tracing_core::Subscriber;
use tracing_core::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use self::fields::FieldReader;
pub(crate) use self::filter::SpanFilter;
use crate::record::{Ancestry, Lineage, Recorder, SpanId};
use crate::shutdown::Session;

/// The layer that times spans. It comes from [`layer()`](crate::layer()) or a
/// [`Builder`](crate::Builder).
///
/// It times every span that reaches it, and ignores events.
pub struct TimingLayer {
    recorder: Arc<Recorder>,
    /// Keeps the final report pending for as long as spans can arrive.
    session: Arc<Session>,
}

impl TimingLayer {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self { recorder: Arc::clone(session.recorder()), session }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TimingLayer {
    fn on_layer(&mut self, _: &mut S) {
        self.session.note_attached();
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let lineage = match attributes.parent() {
            Some(parent) => Lineage::Explicit(parent.into_u64()),
            None if attributes.is_root() => Lineage::Root,
            None => Lineage::Contextual,
        };
        let ancestry = NewSpan { id, context };
        if self.recorder.create(id.into_u64(), attributes.metadata(), lineage, &ancestry)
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
        self.recorder.enter(id.into_u64());
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        self.recorder.exit(id.into_u64());
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        self.recorder.close(id.into_u64());
    }
}

struct NewSpan<'a, S> {
    id: &'a Id,
    context: Context<'a, S>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Ancestry for NewSpan<'_, S> {
    fn current(&self) -> Option<SpanId> {
        self.context.current_span().id().map(Id::into_u64)
    }

    fn visible_ancestor(&self) -> Option<SpanId> {
        Some(self.context.span(self.id)?.parent()?.id().into_u64())
    }
}

impl Drop for TimingLayer {
    fn drop(&mut self) {
        self.recorder.stop();
    }
}

impl fmt::Debug for TimingLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TimingLayer").finish_non_exhaustive()
    }
}
