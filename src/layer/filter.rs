//! Applies `EnvFilter` directives to spans alone.

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Interest, LevelFilter, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::{Context, Filter};

/// A per-layer filter that never asks for an event, so that switching timing on does not make
/// the program build log events that nothing would print.
#[derive(Debug)]
pub(crate) struct SpanFilter {
    pub directives: EnvFilter,
    pub hidden: Hidden,
}

/// The spans that `target[name]=off` switches off. `EnvFilter` alone would enable them.
#[derive(Debug, Default)]
pub(crate) struct Hidden(Vec<(String, String)>);

impl Hidden {
    pub(crate) fn add(&mut self, target: &str, name: &str) {
        self.0.push((target.to_owned(), name.to_owned()));
    }

    /// Whether this is a span, and not a hidden one.
    pub(crate) fn allows(&self, metadata: &Metadata<'_>) -> bool {
        let hides = |(target, name): &(String, String)| {
            metadata.name() == name && metadata.target().starts_with(target)
        };
        metadata.is_span() && !self.0.iter().any(hides)
    }
}

impl<S> Filter<S> for SpanFilter {
    fn callsite_enabled(&self, metadata: &'static Metadata<'static>) -> Interest {
        if self.hidden.allows(metadata) {
            Filter::<S>::callsite_enabled(&self.directives, metadata)
        } else {
            Interest::never()
        }
    }

    /// Asked about an event only if another layer may want it. A "no" is remembered until the
    /// event arrives, and after `enabled!` none does, so it would hide the next span instead.
    fn enabled(&self, metadata: &Metadata<'_>, context: &Context<'_, S>) -> bool {
        !metadata.is_span()
            || (self.hidden.allows(metadata)
                && Filter::enabled(&self.directives, metadata, context))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.directives.max_level_hint()
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.directives.on_new_span(attributes, id, context);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        self.directives.on_record(id, values, context);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.directives.on_enter(id, context);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        self.directives.on_exit(id, context);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.directives.on_close(id, context);
    }
}
