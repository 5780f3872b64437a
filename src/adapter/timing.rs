//! The callbacks that the layer and the subscriber have in common.

use std::any::TypeId;
use std::sync::Arc;

use tracing_core::span::{Attributes, Id, Record};

use super::fields::FieldReader;
use crate::gpu::Devices;
use crate::place::GivenParent;
use crate::record::Recorder;
use crate::session::Session;
use crate::span::SpanId;

pub(super) struct Timing {
    pub recorder: Recorder,
    /// Keeps the final report pending for as long as spans can arrive.
    pub session: Arc<Session>,
}

impl Timing {
    pub(super) fn new(session: Arc<Session>) -> Self {
        Self { recorder: session.recorder.clone(), session }
    }

    #[inline(never)]
    pub(super) fn read_fields(&self, id: SpanId, attributes: &Attributes<'_>) {
        if let Some(mut reader) = FieldReader::new(&self.recorder, id) {
            attributes.record(&mut reader);
        }
    }

    pub(super) fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(mut reader) = FieldReader::new(&self.recorder, id.into_u64()) {
            values.record(&mut reader);
        }
    }

    #[inline]
    pub(super) fn enter(&self, id: &Id) {
        if self.recorder.enter(id.into_u64()) {
            self.session.devices.begin();
        }
    }

    #[inline]
    pub(super) fn exit(&self, id: &Id) {
        if self.recorder.exit(id.into_u64()) {
            self.session.devices.end(id.into_u64());
        }
    }

    /// The [`Devices`], if `id` is their type. The `gpu` functions find them by downcasting.
    pub(super) fn downcast(&self, id: TypeId) -> Option<*const ()> {
        (id == TypeId::of::<Devices>()).then(|| Arc::as_ptr(&self.session.devices).cast())
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        self.session.missing.note_dropped();
        self.session.collector.stop();
        self.session.release();
    }
}

#[inline(always)]
pub(super) fn given_parent(attributes: &Attributes<'_>) -> GivenParent {
    match attributes.parent() {
        Some(parent) => GivenParent::Span(parent.into_u64()),
        None if attributes.is_root() => GivenParent::None,
        None => GivenParent::Current,
    }
}
