//! Takes part in the registry's per-layer filtering, without being a filter.
//!
//! The registry adds up the interest that each per-layer filter has in a call site. Only a
//! [`Filtered`] layer can add to that sum, so this file makes empty ones for the purpose.

use std::any::{TypeId, type_name};

use tracing_core::{Interest, Metadata};
use tracing_subscriber::Registry;
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::{Context, Filter, Layer, Layered};

/// Whether a filter can be registered with `S`. Other subscribers panic at the attempt, and
/// `fmt().finish()` is one of them. No trait tells them apart, so this goes by the type's name,
/// and accepts only layers that are stacked directly on a registry.
pub(super) fn takes_filters<S>() -> bool {
    let layered = type_name::<Layered<(), ()>>().split('<').next().unwrap_or_default();
    let name = type_name::<S>().replace("->", "");
    let Some(before) = name.trim_end_matches('>').strip_suffix(type_name::<Registry>()) else {
        return false;
    };
    let mut enclosing_types = Vec::new();
    for (at, bracket) in before.match_indices(['<', '>']) {
        match bracket {
            "<" => enclosing_types.push(&before[..at]),
            _ => _ = enclosing_types.pop(),
        }
    }
    enclosing_types.iter().all(|path| path.ends_with(layered))
}

/// How many filters have been registered. Only the registry's `Debug` output says so, and callers
/// must be right, if slower, when it does not.
pub(super) fn count_filters(registry: Option<&Registry>) -> Option<usize> {
    let text = format!("{:?}", registry?);
    text.rsplit_once("next_filter_id: ")?.1.split([' ', ',']).next()?.parse().ok()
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

    fn takes<S>(_: S) -> bool {
        takes_filters::<S>()
    }

    #[test]
    fn only_layers_directly_on_a_registry_take_filters() {
        assert!(takes(registry()));
        assert!(takes(registry().with(fmt::layer()).with(Some(fmt::layer().boxed()))));
        assert!(!takes(fmt().finish()));
        assert!(!takes(fmt().finish().with(fmt::layer())));
        assert!(!takes(Box::new(registry().with(fmt::layer()))));
    }

    #[test]
    fn filters_are_counted() {
        let filtered = || Empty.with_filter(Vote(Interest::never()));
        assert_eq!(count_filters(Some(&registry())), Some(0));
        let subscriber = registry().with(vec![filtered(), filtered()]);
        assert_eq!(count_filters(subscriber.downcast_ref()), Some(2));
    }
}
