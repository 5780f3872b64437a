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

use std::any::TypeId;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::callsite::{self, Identifier};
use tracing_core::dispatcher::{self, WeakDispatch};
use tracing_core::span::Id;
use tracing_core::{Dispatch, Interest, Metadata, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::Context;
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
    /// Whether the registry is known to read votes. One that it did not read would be left over.
    can_vote: AtomicBool,
    /// Whether this layer has registered a filter of its own, so that the registry reads its votes.
    has_registered: bool,
    /// Whether there may be another filter. With none, there is nothing to keep right.
    has_any: AtomicBool,
    /// The whole subscriber. One that is in a `Box` or an `Arc` does not tell its layers of itself,
    /// so it has to be found later.
    dispatch: OnceLock<WeakDispatch>,
    has_joined: bool,
    has_remarked: AtomicBool,
}

impl Neighbours {
    pub(super) fn join<S: Subscriber + for<'a> LookupSpan<'a>>(&mut self, subscriber: &mut S) {
        let has_filters = votes::has_filters((subscriber as &dyn Subscriber).downcast_ref());
        // Some subscribers panic when they are given a filter, and so does a registry that has too
        // many. None is needed after another layer: if that has no filter, it wants every span.
        self.has_registered = !has_filters && TypeId::of::<S>() == TypeId::of::<Registry>();
        if self.has_registered {
            subscriber.register_filter();
        }
        self.can_vote = AtomicBool::new(has_filters || self.has_registered);
        self.has_any = AtomicBool::new(true);
        self.has_joined = true;
    }

    /// Looks at the subscriber, now that it has all of its layers.
    pub(super) fn meet(&self, dispatch: &Dispatch) {
        if self.has_joined {
            self.remember(dispatch);
            if votes::count_filters(dispatch.downcast_ref()) == Some(self.has_registered.into()) {
                self.has_any.store(false, Relaxed);
            }
        }
    }

    fn remember(&self, dispatch: &Dispatch) {
        let has_filters = votes::has_filters(dispatch.downcast_ref());
        self.can_vote.store(has_filters, Relaxed);
        self.has_any.store(has_filters, Relaxed);
        self.dispatch.get_or_init(|| dispatch.downgrade());
    }

    /// Looks for a subscriber that this layer has not been told of. A scoped one can be had only
    /// now, since `tracing` hides it during the callbacks for an event or a new span.
    #[inline]
    pub(super) fn after_enter(&self, id: &Id) {
        if self.has_any() && self.dispatch.get().is_none() {
            self.find_dispatch(|default| default.current_span().id() == Some(id));
        }
    }

    #[cold]
    fn find_dispatch(&self, is_ours: impl Fn(&Dispatch) -> bool) {
        let found = dispatcher::get_default(|default| is_ours(default).then(|| default.clone()));
        let Some(dispatch) = found else { return };
        let could_vote = self.can_vote.load(Relaxed);
        self.remember(&dispatch);
        if self.can_vote.load(Relaxed) && !could_vote {
            callsite::rebuild_interest_cache();
        }
    }

    #[inline]
    fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// Gives this layer's interest in a call site. Beside another filter it is never `always`,
    /// so that the call site asks each time.
    pub(super) fn vote(&self, metadata: &'static Metadata<'static>, interest: Interest) {
        if self.can_vote.load(Relaxed) {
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
    pub(super) fn before_event<S: Subscriber>(
        &self,
        metadata: &Metadata<'_>,
        context: Context<'_, S>,
    ) {
        if !self.answers_are_not_for(metadata) {
            return;
        }
        if self.dispatch.get().is_none() {
            self.find_dispatch(|default| default.is::<Registry>());
        }
        match self.dispatch.get().and_then(WeakDispatch::upgrade) {
            Some(dispatch) => _ = dispatch.enabled(metadata),
            // Only the layers that were added before this one can be asked. For those added after
            // it the answer is yes, since some filter did want the event.
            None => {
                votes::clear_answers();
                context.enabled(metadata);
            }
        }
    }

    /// Remarks on the first span whose fields have replaced the answers.
    #[inline]
    pub(super) fn after_new_span(&self, metadata: &Metadata<'_>) {
        if self.answers_are_not_for(metadata)
            && self.can_vote.load(Relaxed)
            && !self.has_remarked.swap(true, Relaxed)
        {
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
