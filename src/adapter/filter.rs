//! Applies `EnvFilter` directives to spans alone.

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Interest, Level, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::{EnvFilter, Registry};

use crate::measure::Uncounted;

/// Decides which spans are timed. As a layer it is a global filter, which is how `init()` uses it.
///
/// It never wants an event, so that switching timing on does not make the program build log
/// events that nothing would print. It does want `enabled!`, with which libraries guard spans.
#[derive(Debug)]
pub(crate) struct SpanFilter {
    pub directives: EnvFilter,
    /// The target and name in each `target[name]=off`. `EnvFilter` alone would enable those spans.
    pub hidden: Vec<(String, String)>,
    /// The target and level in each directive that names no span. An empty target means all.
    pub levels: Vec<(String, Level)>,
    /// Whether any directive enables spans by their name or fields.
    pub names_spans: bool,
}

impl SpanFilter {
    pub(super) fn interest(&self, metadata: &'static Metadata<'static>) -> Interest {
        if self.rules_out(metadata) {
            return Interest::never();
        }
        let _uncounted = Uncounted::begin();
        Layer::<Registry>::register_callsite(&self.directives, metadata)
    }

    #[inline]
    pub(super) fn times<S>(&self, metadata: &Metadata<'_>, context: Context<'_, S>) -> bool {
        !self.rules_out(metadata) && self.directives.enabled(metadata, context)
    }

    #[inline]
    fn rules_out(&self, metadata: &Metadata<'_>) -> bool {
        let hides = |(target, name): &(String, String)| {
            metadata.name() == name && metadata.target().starts_with(target)
        };
        metadata.is_event() || self.hidden.iter().any(hides)
    }
}

/// Whether this comes from `enabled!` or `span_enabled!`. Only the name shows it for the second.
fn is_guard(metadata: &Metadata<'_>) -> bool {
    !metadata.is_event() && metadata.name().starts_with("enabled ")
}

impl<S: Subscriber> Layer<S> for SpanFilter {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.interest(metadata)
    }

    /// A guard does not say which span it guards, so any directive for a span may be for that one.
    fn enabled(&self, metadata: &Metadata<'_>, context: Context<'_, S>) -> bool {
        self.times(metadata, context) || (self.names_spans && is_guard(metadata))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.directives.max_level_hint()
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if self.names_spans {
            self.directives.on_new_span(attributes, id, context);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        self.directives.on_record(id, values, context);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if self.names_spans {
            self.directives.on_enter(id, context);
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if self.names_spans {
            self.directives.on_exit(id, context);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if self.names_spans {
            self.directives.on_close(id, context);
        }
    }
}
