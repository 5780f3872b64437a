//! The layer of `from_env()`, which applies its own directives or is switched off.
//!
//! `Option` and `with_filter` would be the obvious parts, but both change what other layers log,
//! and `with_filter` panics on some subscribers. So this layer only votes on which call sites are
//! enabled, and picks its spans out of all that the subscriber creates.

use std::any::TypeId;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Identity, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::filter::SpanFilter;
use super::global_filter;
use super::layer::TimingLayer;
use super::neighbours::Neighbours;
use super::votes::FilterMark;

pub(crate) struct SwitchedLayer {
    on: Option<(TimingLayer, SpanFilter)>,
    neighbours: Neighbours,
    /// A subscriber leaves the interest of other layers as it is only beside a layer with this
    /// mark.
    mark: FilterMark,
    is_attached: bool,
    /// Whether `and_then` has joined this layer to another, directly on the registry. The level
    /// hint of the second of such a pair is taken for both, so this layer must give none.
    is_paired: AtomicBool,
}

impl SwitchedLayer {
    pub(crate) fn new(on: Option<(TimingLayer, SpanFilter)>) -> Self {
        Self {
            on,
            neighbours: Neighbours::default(),
            mark: FilterMark::new(),
            is_attached: false,
            is_paired: AtomicBool::new(false),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SwitchedLayer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.is_attached = true;
        // With no level hint, even a layer that is off lets more questions reach the filters.
        if self.on.is_some() || self.is_paired.load(Relaxed) {
            self.neighbours.join(subscriber);
        }
        if let Some((timing, _)) = &self.on {
            timing.session().missing.note_attached();
        }
    }

    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        self.neighbours.meet(dispatch);
        if let Some((timing, filter)) = &self.on
            && global_filter::hides_any(dispatch, &filter.targets)
        {
            timing.session().missing.note_global_filter();
        }
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        let interest = self.on.as_ref().map(|(timing, filter)| {
            timing.session().missing.note_interest(metadata, filter.interest(metadata))
        });
        self.neighbours.vote(metadata, interest.unwrap_or_else(Interest::never));
        // Any other answer would apply to every layer.
        Interest::always()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        match &self.on {
            _ if self.is_paired.load(Relaxed) => None,
            Some((_, filter)) => Some(filter.max_level),
            None => Some(LevelFilter::OFF),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        self.neighbours.note_question(metadata);
        true
    }

    fn event_enabled(&self, event: &Event<'_>, context: Context<'_, S>) -> bool {
        self.neighbours.before_event(event.metadata(), context);
        true
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.neighbours.after_new_span(attributes.metadata());
        let Some((timing, filter)) = &self.on else { return };
        let recorder = &timing.session().recorder;
        if filter.times(attributes.metadata(), recorder) {
            timing.on_new_span(attributes, id, context);
            filter.note_values(recorder, id, &|visitor| attributes.record(visitor));
        }
    }

    // The filter and the timing layer both ignore a span whose creation they were not told of.

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some((timing, filter)) = &self.on else { return };
        filter.note_values(&timing.session().recorder, id, &|visitor| values.record(visitor));
        timing.on_record(id, values, context);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.neighbours.after_enter(id);
        let Some((timing, _)) = &self.on else { return };
        timing.on_enter(id, context);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some((timing, _)) = &self.on else { return };
        timing.on_exit(id, context);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some((timing, _)) = &self.on else { return };
        timing.on_close(id, context);
    }

    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        /// A subscriber knows that the level hint of `None` is not a filter.
        static OFF: Option<Identity> = None;

        if let Some(mark) = self.mark.downcast(id) {
            // Only `and_then` looks for the mark before the layer is attached.
            if !self.is_attached && TypeId::of::<S>() == TypeId::of::<Registry>() {
                self.is_paired.store(true, Relaxed);
            }
            return Some(mark);
        }
        // SAFETY: Each pointer is to a value of the type asked for, which lives as long as `self`.
        unsafe {
            match &self.on {
                Some((timing, _)) => Layer::<S>::downcast_raw(timing, id),
                None => Layer::<S>::downcast_raw(&OFF, id),
            }
        }
    }
}
