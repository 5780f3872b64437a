//! The parent that a span has when it is created.

use super::stack::PublicStack;
use crate::span::{Origin, Parent, Span, SpanId, SpanTable};

/// The parent that the program gave a new span.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GivenParent {
    /// None was named, so it is the current span.
    Current,
    /// `parent: &span`
    Span(SpanId),
    /// `parent: None`
    None,
}

/// What the subscriber knows of a new span's ancestors. A filter may hide some from the layer.
pub(crate) trait Ancestry {
    /// The span that the thread is in, if that may be a hidden one.
    fn current(&self) -> Option<SpanId>;

    /// The new span's nearest ancestor that is not hidden.
    fn visible_ancestor(&self) -> Option<SpanId>;
}

/// Gives a new span its parent. `stack` is that of the calling thread.
#[inline(always)]
pub(crate) fn note_origin(
    spans: &SpanTable,
    span: &Span,
    given: GivenParent,
    stack: &PublicStack,
    ancestry: &dyn Ancestry,
) {
    match (given, stack.current()) {
        (GivenParent::Current, Some(current)) => span.set_origin(Origin::Contextual, current),
        _ => note_other_origin(spans, span, given, stack, ancestry),
    }
}

/// Every case but the usual one, in which a span is created inside a timed span and names no
/// parent.
#[inline(never)]
fn note_other_origin(
    spans: &SpanTable,
    span: &Span,
    given: GivenParent,
    stack: &PublicStack,
    ancestry: &dyn Ancestry,
) {
    let is_timed = |&id: &SpanId| spans.get(id).is_some();
    let (origin, parent) = match given {
        // The thread's own stack is empty, so only a hidden span can be current. If the subscriber
        // names a timed one, that span was exited on another thread, which the subscriber does not
        // notice.
        GivenParent::Current => (Origin::Contextual, ancestry.current().filter(|id| !is_timed(id))),
        GivenParent::Span(parent) => (Origin::Explicit, Some(parent)),
        GivenParent::None => (Origin::Root, None),
    };
    let nearest_timed = |parent| {
        Some(parent).filter(is_timed).or_else(|| ancestry.visible_ancestor().filter(is_timed))
    };
    match parent.and_then(nearest_timed) {
        Some(parent) => {
            let row = spans.get(parent).and_then(Span::row).filter(|_| origin == Origin::Explicit);
            span.set_origin(origin, Parent { span: Some(parent), row });
        }
        None if origin == Origin::Contextual => span.set_origin(origin, Parent::default()),
        // The span has no parent. The current span is noted all the same, since it gives the span
        // its row if it is never entered.
        None => span.set_origin(Origin::Root, stack.current().unwrap_or_default()),
    }
}

/// The ancestry when no span is hidden from the layer: there is no filter, or only one for the
/// whole subscriber.
pub(crate) struct NothingHidden;

impl Ancestry for NothingHidden {
    fn current(&self) -> Option<SpanId> {
        None
    }

    fn visible_ancestor(&self) -> Option<SpanId> {
        None
    }
}
