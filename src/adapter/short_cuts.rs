//! Takes the commonest span events straight to the recorder, past our subscriber and its filter.

use std::any::TypeId;
use std::num::NonZero;

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use crate::measure::Uncounted;
use crate::record::Recorder;

/// Whatever has no short cut goes to `inner`.
pub(super) struct ShortCuts<S> {
    /// Absent if `inner` has to see every event.
    pub recorder: Option<Recorder>,
    pub inner: S,
}

impl<S: Subscriber> Subscriber for ShortCuts<S> {
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if let Some(recorder) = &self.recorder
            && attributes.is_contextual()
            && let Some(id) =
                recorder.try_create_numbered(attributes.metadata()).and_then(NonZero::new)
        {
            return Id::from_non_zero_u64(id);
        }
        out_of_line(move || self.inner.new_span(attributes))
    }

    fn enter(&self, id: &Id) {
        if !matches!(&self.recorder, Some(recorder) if recorder.try_enter(id.into_u64()).is_some())
        {
            out_of_line(move || self.inner.enter(id));
        }
    }

    fn exit(&self, id: &Id) {
        if !matches!(&self.recorder, Some(recorder) if recorder.try_exit(id.into_u64()).is_some()) {
            out_of_line(move || self.inner.exit(id));
        }
    }

    fn try_close(&self, id: Id) -> bool {
        matches!(&self.recorder, Some(recorder) if recorder.try_close(id.into_u64()).is_some())
            || out_of_line(move || self.inner.try_close(id))
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.inner.register_callsite(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.inner.max_level_hint()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.inner.enabled(metadata)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.inner.record(id, values);
    }

    fn record_follows_from(&self, id: &Id, follows: &Id) {
        self.inner.record_follows_from(id, follows);
    }

    fn event(&self, event: &Event<'_>) {
        self.inner.event(event);
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.inner.clone_span(id)
    }

    fn current_span(&self) -> Current {
        self.inner.current_span()
    }

    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        // SAFETY: the caller's promises hold for `inner`, which lives as long as `self`.
        unsafe { self.inner.downcast_raw(id) }
    }
}

/// Keeps `work` from taking up the registers of a short cut.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    let _uncounted = Uncounted::begin();
    work()
}
