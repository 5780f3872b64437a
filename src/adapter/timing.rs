//! The callbacks that the layer and the subscriber have in common.

use std::any::TypeId;
use std::sync::Arc;

use tracing_core::span::{Attributes, Id, Record};

use super::fields::FieldReader;
use crate::gpu::Devices;
use crate::measure::Uncounted;
use crate::place::{Ancestry, GivenParent};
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

    /// Notes a span that the registry has given an id.
    #[inline(never)]
    pub(super) fn create(&self, id: &Id, attributes: &Attributes<'_>, ancestry: &dyn Ancestry) {
        let id = id.into_u64();
        let parent = given_parent(attributes);
        if self.recorder.create(id, attributes.metadata(), parent, ancestry) {
            self.read_fields(id, attributes);
        }
    }

    /// Notes a span, and gives it an id.
    pub(super) fn create_numbered(&self, attributes: &Attributes<'_>) -> Id {
        let (id, has_roles) =
            self.recorder.create_numbered(attributes.metadata(), given_parent(attributes));
        if has_roles {
            self.read_fields(id, attributes);
        }
        Id::from_u64(id)
    }

    #[inline(never)]
    fn read_fields(&self, id: SpanId, attributes: &Attributes<'_>) {
        if let Some(mut reader) = FieldReader::new(&self.recorder, id) {
            attributes.record(&mut reader);
        }
    }

    pub(super) fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(mut reader) = FieldReader::new(&self.recorder, id.into_u64()) {
            values.record(&mut reader);
        }
    }

    #[inline(never)]
    pub(super) fn enter(&self, id: &Id) {
        if self.recorder.enter(id) {
            let _uncounted = Uncounted::begin();
            self.session.devices.begin();
        }
    }

    #[inline(never)]
    pub(super) fn exit(&self, id: &Id) {
        if self.recorder.exit(id.into_u64()) {
            let _uncounted = Uncounted::begin();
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
fn given_parent(attributes: &Attributes<'_>) -> GivenParent {
    match attributes.parent() {
        Some(parent) => GivenParent::Span(parent.into_u64()),
        None if attributes.is_root() => GivenParent::None,
        None => GivenParent::Current,
    }
}
