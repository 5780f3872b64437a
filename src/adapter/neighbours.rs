//! Keeps the filters of other layers right while timing enables more than they do.
//!
//! When the subscriber is asked whether something is enabled, each per-layer filter leaves its
//! answer in a thread-local, for the span or event that follows. That answer goes to the wrong
//! one in two ways:
//!
//! - Nothing follows `enabled!` or `log_enabled!`, so the answer waits for the next call site
//!   that does not ask. The cure is to make every call site ask.
//! - Fields are evaluated after the question, and may ask questions of their own. An event can
//!   be asked about again. A span cannot, because the registry stores the answers with it before
//!   any layer hears of it, so that case gets a remark.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::callsite::Identifier;
use tracing_core::dispatcher::WeakDispatch;
use tracing_core::{Dispatch, Interest, Metadata, Subscriber};
use tracing_subscriber::registry::LookupSpan;

use super::votes;
use crate::base::warn::warn;

thread_local! {
    /// The call site that the filters' current answers are about.
    static LAST_ASKED: Cell<Option<Identifier>> = const { Cell::new(None) };
}

/// One layer's dealings with the per-layer filters in its subscriber.
#[derive(Default)]
pub(super) struct Neighbours {
    can_vote: bool,
    /// Whether this layer has registered a filter of its own, so that the registry reads its votes.
    has_registered: bool,
    /// Whether there may be another filter. With none, there is nothing to keep right.
    has_any: AtomicBool,
    dispatch: OnceLock<WeakDispatch>,
    has_remarked: AtomicBool,
}

impl Neighbours {
    pub(super) fn join<S: Subscriber + for<'a> LookupSpan<'a>>(&mut self, subscriber: &mut S) {
        if !votes::takes_filters::<S>() {
            return;
        }
        // Any filter makes the registry read votes, and it panics if it is given too many.
        let filters = votes::count_filters((subscriber as &dyn Subscriber).downcast_ref());
        self.has_registered = filters.is_none_or(|filters| filters == 0);
        if self.has_registered {
            subscriber.register_filter();
        }
        self.can_vote = true;
        self.has_any = AtomicBool::new(true);
    }

    /// Looks at the subscriber, now that it has all of its layers.
    pub(super) fn meet(&self, dispatch: &Dispatch) {
        if self.can_vote {
            let filters = votes::count_filters(dispatch.downcast_ref());
            self.has_any.store(filters != Some(self.has_registered.into()), Relaxed);
            self.dispatch.get_or_init(|| dispatch.downgrade());
        }
    }

    #[inline]
    fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// Gives this layer's interest in a call site. Beside another filter it is never `always`,
    /// so that the call site asks each time.
    pub(super) fn vote(&self, metadata: &'static Metadata<'static>, interest: Interest) {
        if self.can_vote {
            let must_ask = self.has_any() && interest.is_always();
            votes::vote(metadata, if must_ask { Interest::sometimes() } else { interest });
        }
    }

    #[inline]
    pub(super) fn note_question(&self, metadata: &Metadata<'_>) {
        if self.has_any() {
            LAST_ASKED.set(Some(metadata.callsite()));
        }
    }

    /// Asks about an event again, if its fields have replaced the answers.
    #[inline]
    pub(super) fn before_event(&self, metadata: &Metadata<'_>) {
        if self.answers_are_not_for(metadata)
            && let Some(dispatch) = self.dispatch.get().and_then(WeakDispatch::upgrade)
        {
            dispatch.enabled(metadata);
        }
    }

    /// Remarks on the first span whose fields have replaced the answers.
    #[inline]
    pub(super) fn after_new_span(&self, metadata: &Metadata<'_>) {
        if self.answers_are_not_for(metadata) && !self.has_remarked.swap(true, Relaxed) {
            warn(format_args!(
                "log lines may wrongly show or omit the span `{}`, since its fields run code \
                 that is traced too: compute those values before the span",
                metadata.name()
            ));
        }
    }

    #[inline]
    fn answers_are_not_for(&self, metadata: &Metadata<'_>) -> bool {
        self.has_any()
            && LAST_ASKED.with(|cell| {
                let last = cell.take();
                cell.set(last.clone());
                last != Some(metadata.callsite())
            })
    }
}
