//! Finds out whether a global filter hides spans that should be timed.

use tracing_core::callsite::DefaultCallsite;
use tracing_core::field::FieldSet;
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{
    Dispatch, Kind, Level, LevelFilter, Metadata, Subscriber, identify_callsite, metadata,
};
use tracing_subscriber::layer::SubscriberExt;

/// The call site of the spans that are asked about. It is never registered.
static CALLSITE: DefaultCallsite = DefaultCallsite::new(&QUESTION);
static QUESTION: Metadata<'static> = metadata! {
    name: "",
    target: "",
    level: Level::ERROR,
    fields: &[],
    callsite: &CALLSITE,
    kind: Kind::SPAN,
};

/// Whether the subscriber refuses spans of any of these targets and levels. A per-layer filter
/// cannot make it do that.
pub(super) fn hides_any(dispatch: &Dispatch, levels: &[(String, Level)]) -> bool {
    let hides = levels.iter().any(|(target, level)| {
        let fields = FieldSet::new(&[], identify_callsite!(&CALLSITE));
        !dispatch.enabled(&Metadata::new("", target, *level, None, None, None, fields, Kind::SPAN))
    });
    // The per-layer filters have left their answers on this thread. Any refusal clears them.
    NoSubscriber::new().with(LevelFilter::OFF).enabled(&QUESTION);
    hides
}
