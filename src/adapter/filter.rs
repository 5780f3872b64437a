//! Decides which spans are timed, by directives in the form of `EnvFilter`'s.

use tracing_core::field::Visit;
use tracing_core::span::Id;
use tracing_core::{Interest, LevelFilter, Metadata};
use tracing_subscriber::filter::Targets;

use super::span_directive::SpanDirective;
use crate::record::Recorder;

/// It never wants an event, so that switching timing on does not make the program build log
/// events that nothing would print. It does want `enabled!`, with which libraries guard spans.
///
/// It has no state. What a span's directives have come to is kept with the span, by the recorder.
#[derive(Debug)]
pub(crate) struct SpanFilter {
    /// The directives that name no span. The empty target stands for all others.
    pub targets: Targets,
    /// The directives that time a span, and what runs inside it.
    spans: Vec<SpanDirective>,
    /// The directives of the form `target[name]=off`.
    hidden: Vec<SpanDirective>,
    /// No span that is more verbose than this is timed.
    pub max_level: LevelFilter,
    /// Every target is timed down to this level. Most spans then need no look at their target,
    /// which would take about as long as timing them.
    common_level: LevelFilter,
}

impl SpanFilter {
    pub(crate) fn new(targets: Targets, spans: Vec<SpanDirective>) -> Self {
        let (hidden, spans): (Vec<_>, Vec<_>) =
            spans.into_iter().partition(|span| span.level == LevelFilter::OFF);
        // To learn a field's value, the span has to be made, whatever its own level is.
        let needed = |span: &SpanDirective| match span.has_value() {
            true => LevelFilter::TRACE,
            false => span.level,
        };
        let levels = targets.iter().map(|(_, level)| level).chain(spans.iter().map(needed));
        let max_level = levels.max().unwrap_or(LevelFilter::OFF);
        let has_default = targets.iter().any(|(target, _)| target.is_empty());
        let least_verbose = targets.iter().map(|(_, level)| level).min();
        let common_level = least_verbose.filter(|_| has_default).unwrap_or(LevelFilter::OFF);
        Self { targets, spans, hidden, max_level, common_level }
    }

    /// Whether any directive times spans by their name or fields.
    #[inline]
    pub(super) fn names_spans(&self) -> bool {
        !self.spans.is_empty()
    }

    pub(super) fn interest(&self, metadata: &Metadata<'_>) -> Interest {
        if self.rules_out(metadata) {
            Interest::never()
        } else if self.times_anywhere(metadata) {
            Interest::always()
        } else if self.names_spans() {
            Interest::sometimes()
        } else {
            Interest::never()
        }
    }

    /// Whether a span that the calling thread makes now is timed.
    #[inline]
    pub(super) fn times(&self, metadata: &Metadata<'_>, recorder: &Recorder) -> bool {
        !self.rules_out(metadata)
            && (self.times_anywhere(metadata)
                || (self.names_spans() && recorder.times_inside(*metadata.level())))
    }

    /// Whether this is an `enabled!` that may guard a span that some directive names. Only its own
    /// name shows what it is, and nothing shows which span it guards.
    pub(super) fn may_guard_named_span(&self, metadata: &Metadata<'_>) -> bool {
        self.names_spans() && !self.rules_out(metadata) && metadata.name().starts_with("enabled ")
    }

    /// Applies the directives to a timed span that is new, or has got values. `record` visits those.
    #[inline]
    pub(super) fn note_values(
        &self,
        recorder: &Recorder,
        id: &Id,
        record: &dyn Fn(&mut dyn Visit),
    ) {
        if self.names_spans()
            && let Some(callsite) = recorder.callsite(id.into_u64())
        {
            for directive in &self.spans {
                if directive.is_about(callsite.metadata) && directive.accepts(record) {
                    recorder.time_inside(id.into_u64(), directive.level);
                }
            }
        }
    }

    #[inline]
    fn rules_out(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            || *metadata.level() > self.max_level
            || self.hidden.iter().any(|directive| directive.is_about(metadata))
    }

    #[inline]
    fn times_anywhere(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.common_level
            || self.targets.would_enable(metadata.target(), metadata.level())
            || self.spans.iter().any(|directive| directive.is_about(metadata))
    }
}
