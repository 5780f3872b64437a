//! Takes part in the registry's per-layer filtering, without being a filter.
//!
//! The registry adds up the interest that each per-layer filter has in a call site. Only a
//! [`Filtered`] layer can add to that sum, so this file makes empty ones for the purpose.

use std::any::TypeId;

use tracing_core::callsite::DefaultCallsite;
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{Interest, Kind, Level, LevelFilter, Metadata, Subscriber, metadata};
use tracing_subscriber::Registry;
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::{Context, Filter, Layer, SubscriberExt};

/// A span to ask subscribers about. Its call site is never registered.
pub(super) static QUESTION: Metadata<'static> = metadata! {
    name: "",
    target: "",
    level: Level::ERROR,
    fields: &[],
    callsite: &CALLSITE,
    kind: Kind::SPAN,
};
static CALLSITE: DefaultCallsite = DefaultCallsite::new(&QUESTION);

/// Whether any filter has been registered. Only then does the registry read votes, so this casts
/// one and looks at the result.
pub(super) fn has_filters(registry: Option<&Registry>) -> bool {
    vote(&QUESTION, Interest::never());
    let was_read = registry.is_some_and(|it| it.register_callsite(&QUESTION).is_never());
    // A vote that was not read is still on this thread. Any refusal clears it.
    refuser().register_callsite(&QUESTION);
    was_read
}

/// How many filters have been registered. Only the registry's `Debug` output says so. This serves
/// only to save time, so callers must be right when it gives nothing.
pub(super) fn count_filters(registry: Option<&Registry>) -> Option<usize> {
    let text = format!("{:?}", registry?);
    text.rsplit_once("next_filter_id: ")?.1.split([' ', ',']).next()?.parse().ok()
}

/// Clears the answers that per-layer filters have left on this thread, which then all count as yes.
pub(super) fn clear_answers() {
    refuser().enabled(&QUESTION);
}

fn refuser() -> impl Subscriber {
    NoSubscriber::new().with(LevelFilter::OFF)
}

/// Adds to the interest in the call site that is being registered. The registry reads the sum
/// only if some filter has been registered with it.
pub(super) fn vote(metadata: &'static Metadata<'static>, interest: Interest) {
    Filtered::new(Empty, Vote(interest)).register_callsite(metadata);
}

/// What a subscriber finds, by downcasting, in a layer that has a per-layer filter.
pub(super) struct FilterMark(Filtered<Empty, Vote, Registry>);

impl FilterMark {
    pub(super) fn new() -> Self {
        Self(Filtered::new(Empty, Vote(Interest::never())))
    }

    /// A pointer to the mark, if `id` is its type, which tracing-subscriber keeps private.
    #[allow(unsafe_code)]
    pub(super) fn downcast(&self, id: TypeId) -> Option<*const ()> {
        // SAFETY: The call asks nothing of its caller, and the pointer is not read here.
        unsafe { self.0.downcast_raw(id) }
    }
}

struct Empty;

impl Layer<Registry> for Empty {}

struct Vote(Interest);

impl Filter<Registry> for Vote {
    fn callsite_enabled(&self, _: &'static Metadata<'static>) -> Interest {
        self.0.clone()
    }

    fn enabled(&self, _: &Metadata<'_>, _: &Context<'_, Registry>) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::{fmt, prelude::*, registry};

    use super::*;

    #[test]
    fn a_registry_shows_whether_it_has_filters() {
        let filtered = registry().with(fmt::layer().with_filter(LevelFilter::TRACE));
        for _ in 0..2 {
            assert!(!has_filters(Some(&registry())));
            assert!(!has_filters((&fmt().finish() as &dyn Subscriber).downcast_ref()));
            assert!(!has_filters(None));
            // No vote is left over to be added to this subscriber's.
            assert!(filtered.register_callsite(&QUESTION).is_always());
            assert!(has_filters(filtered.downcast_ref()));
        }
    }

    #[test]
    fn filters_are_counted() {
        let filtered = || Empty.with_filter(Vote(Interest::never()));
        assert_eq!(count_filters(Some(&registry())), Some(0));
        let subscriber = registry().with(vec![filtered(), filtered()]);
        assert_eq!(count_filters(subscriber.downcast_ref()), Some(2));
    }
}
