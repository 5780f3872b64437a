//! The front of the recording code: span events in, profiles out.

mod devices;
#[cfg(all(unix, feature = "signals"))]
mod open;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tracing_core::Metadata;

pub(crate) use self::devices::Entry;
use crate::Profile;
use crate::record::cost::Cost;
use crate::record::fork::Process;
use crate::record::limits::{Limit, Limits};
use crate::record::local::{Chore, Local};
use crate::record::merge::{Collector, Late, Source, Totals, assemble};
use crate::record::roles::{Roles, Splits};
use crate::record::rows::{RowId, RowKey};
use crate::record::sites::{Picker, Sites};
use crate::record::span::{Mark, Origin, Parent, Span, SpanId};
use crate::record::{Clock, HOME, Shared, locals, lock};

/// Departures that may be kept before a collection clears them out.
const MOST_DEPARTURES: usize = 256;
/// Ended threads that may wait for a collection, unless more than that many are live.
const MOST_ENDED: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub clock: Option<Arc<dyn Clock>>,
    pub limits: Limits,
    pub splits: Vec<String>,
    pub skip_home_inference: bool,
    /// Picks the call sites that are timed on the device without asking for it.
    pub on_device: Option<Picker>,
}

/// The parent that a span was created with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lineage {
    Contextual,
    Explicit(SpanId),
    Root,
}

/// What the subscriber knows of a new span's surroundings, which a filter may hide from the layer.
pub(crate) trait Ancestry {
    /// The span that the thread is in, if it may be hidden.
    fn current(&self) -> Option<SpanId>;

    /// The new span's nearest ancestor that is not hidden.
    fn visible_ancestor(&self) -> Option<SpanId>;
}

/// Everything that one layer records.
pub(crate) struct Recorder {
    shared: Shared,
    sites: Sites,
    process: Process,
    threads_started: AtomicU64,
    /// Threads that have ended since the last collection.
    threads_ended: AtomicUsize,
    /// Threads that the collector has yet to meet. Apart from it, so that they never wait.
    arrivals: Mutex<Vec<Source>>,
    collector: Mutex<Collector>,
    late: Late,
}

impl Recorder {
    /// Starts recording, with the calling thread as the home thread.
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        let shared = Shared::new(settings.clock, &settings.limits, !settings.skip_home_inference);
        let recorder = Arc::new(Self {
            collector: Mutex::new(Collector::new(shared.time.now(0))),
            shared,
            sites: Sites::new(Splits::new(settings.splits), settings.on_device, &settings.limits),
            process: Process::current(),
            threads_started: AtomicU64::new(0),
            threads_ended: AtomicUsize::new(0),
            arrivals: Mutex::default(),
            late: Late::default(),
        });
        locals::with(&recorder, |_| ());
        recorder
    }

    /// Notes a new span, and says whether any of its fields should be read.
    pub(crate) fn create(
        self: &Arc<Self>,
        id: SpanId,
        metadata: &'static Metadata<'static>,
        lineage: Lineage,
        registry: &dyn Ancestry,
    ) -> bool {
        let has_roles = locals::with(
            self,
            #[inline(always)]
            move |local| {
                let site = local.sites.bare(&self.sites, metadata);
                let span = self.shared.spans.claim(id)?;
                span.init(site.id, site.marks, local.thread.number);
                match (lineage, local.current(&self.shared)) {
                    (Lineage::Contextual, Some(current)) => {
                        span.set_origin(Origin::Contextual, current)
                    }
                    _ => self.trace_origin(local, span, lineage, registry),
                }
                Some(site.has_roles)
            },
        );
        has_roles.flatten().unwrap_or(false)
    }

    #[inline(never)]
    fn trace_origin(
        &self,
        local: &mut Local,
        span: &Span,
        lineage: Lineage,
        registry: &dyn Ancestry,
    ) {
        let (origin, parent) = match lineage {
            // A span of ours that only the registry has entered is one that has departed.
            Lineage::Contextual => {
                (Origin::Contextual, registry.current().filter(|&id| !self.knows(id)))
            }
            Lineage::Explicit(parent) => (Origin::Explicit, Some(parent)),
            Lineage::Root => (Origin::Root, None),
        };
        match parent.and_then(|parent| self.nearest_known(parent, registry)) {
            Some(parent) => span.set_origin(origin, Parent { span: Some(parent), row: None }),
            None if origin == Origin::Contextual => span.set_origin(origin, Parent::default()),
            None => span.set_origin(Origin::Root, local.current(&self.shared).unwrap_or_default()),
        }
    }

    #[inline]
    fn knows(&self, id: SpanId) -> bool {
        self.shared.spans.get(id).is_some()
    }

    /// A new span's parent, or if a filter hides that, its nearest ancestor that is timed.
    #[inline]
    fn nearest_known(&self, parent: SpanId, registry: &dyn Ancestry) -> Option<SpanId> {
        let known = |&id: &SpanId| self.knows(id);
        Some(parent).filter(known).or_else(|| registry.visible_ancestor().filter(known))
    }

    /// Which fields of a span mean something.
    pub(crate) fn roles(&self, id: SpanId) -> Option<&Roles> {
        Some(&self.sites.get(self.shared.spans.get(id)?.site())?.callsite.roles)
    }

    pub(crate) fn set_mark(&self, id: SpanId, mark: Mark, on: bool) {
        if let Some(span) = self.shared.spans.get(id) {
            span.set(mark, on);
        }
    }

    /// Whether a value can still change the span's row, which it can until the first entry.
    pub(crate) fn takes_labels(&self, id: SpanId) -> bool {
        self.shared.spans.get(id).is_some_and(|span| !span.presence().was_ever_entered())
    }

    /// The most bytes that a value may have.
    pub(crate) fn label_limit(&self) -> &Limit {
        &self.sites.label_limit
    }

    /// Gives a span the value, in UTF-8, of its field with this index.
    pub(crate) fn set_label(self: &Arc<Self>, id: SpanId, field: usize, text: &[u8]) {
        self.on_span(id, |local, span| {
            span.set_site(local.sites.with_value(&self.sites, span.site(), field, text))
        });
    }

    /// Says whether this began an entry that is to be timed on the device too.
    pub(crate) fn enter(self: &Arc<Self>, id: SpanId) -> bool {
        self.on_span(
            id,
            #[inline(always)]
            move |local, span| {
                if span.is_marked() {
                    return local.enter_marked(&self.shared, id, span) && span.has(Mark::Gpu);
                }
                local.enter(&self.shared, id, span);
                false
            },
        )
    }

    /// Says whether this ended an entry that may have device work.
    pub(crate) fn exit(self: &Arc<Self>, id: SpanId) -> bool {
        self.on_span(
            id,
            #[inline(always)]
            move |local, span| {
                let (chore, is_out) = match span.is_marked() {
                    true => local.exit_marked(&self.shared, id, span),
                    false => (local.exit(&self.shared, id, span), false),
                };
                match chore {
                    Chore::None => {}
                    Chore::Collect => self.tidy(),
                    Chore::Depart => self.depart(id, span),
                }
                is_out && span.has(Mark::Watched)
            },
        )
    }

    /// Says whether the span may have had device work.
    #[inline]
    pub(crate) fn close(self: &Arc<Self>, id: SpanId) -> bool {
        let mut watched = false;
        self.shared.spans.release(id, |span| {
            let presence = span.presence();
            if span.is_marked() || presence.is_entered() || presence.stint() > 1 {
                watched = span.has(Mark::Watched);
                self.close_slowly(id, span);
            }
        });
        watched
    }

    #[inline(never)]
    fn close_slowly(self: &Arc<Self>, id: SpanId, span: &Span) {
        if span.presence().stint() > 1 && !span.presence().is_entered() {
            locals::with(self, |local| local.close(&self.shared, span));
        }
        self.exclusively(|| {
            self.depart(id, span);
            if span.has(Mark::Candidate) && !span.presence().was_ever_entered() {
                let parent = span.parent();
                let parent = parent.row.or_else(|| self.shared.spans.get(parent.span?)?.row());
                let key = RowKey {
                    parent: parent.unwrap_or(RowId::ROOT),
                    site: span.site(),
                    inferred: false,
                };
                self.late.list(self.shared.rows.find_or_add(key), 0);
            }
        });
    }

    /// The profile since the start or the last `take`.
    pub(crate) fn snapshot(&self) -> Option<Profile> {
        self.collected(|collector| self.profile(collector, &collector.totals))
    }

    /// As [`Self::snapshot`], and starts afresh.
    pub(crate) fn take(&self) -> Option<Profile> {
        self.collected(|collector| {
            let totals = collector.take();
            self.profile(collector, &totals)
        })
    }

    /// What no report has shown yet, then the same as [`Self::snapshot`] if that is more.
    ///
    /// After the guard's report, other threads' work may go on for as long as the process does,
    /// so with `only_for_home` that alone is not worth another.
    pub(crate) fn report(&self, only_for_home: bool) -> Option<(Profile, Option<Profile>)> {
        self.collected(|collector| {
            let new = collector.mark_reported();
            let whole = || self.profile(collector, &collector.totals);
            match new {
                None => Some((whole(), None)),
                Some(new) if only_for_home && new.home_calls == 0 => None,
                Some(new) => Some((self.profile(collector, &new), Some(whole()))),
            }
        })?
    }

    /// Whether any span has ever been entered.
    pub(crate) fn has_rows(&self) -> bool {
        !self.shared.rows.is_empty()
    }

    /// The split patterns that no span has had a field for.
    pub(crate) fn unmatched_splits(&self) -> impl Iterator<Item = &str> {
        self.sites.splits.unmatched()
    }

    /// Stops the clocks of the spans that are entered, whose exits will never be seen.
    pub(crate) fn stop(&self) {
        self.collected(Collector::stop);
    }

    /// Whether this is the process that began recording, and not a child forked from it.
    pub(crate) fn is_live(&self) -> bool {
        self.process.is_current()
    }

    pub(in crate::record) fn start_thread(&self) -> Option<Local> {
        if !self.is_live() {
            return None;
        }
        // After four billion threads, numbers come round again, but never the home thread's.
        let number = match self.threads_started.fetch_add(1, Relaxed) {
            0 => HOME,
            started => (started as u32).wrapping_add(1).max(HOME + 1),
        };
        let (local, sheet) = Local::new(&self.shared, number);
        lock(&self.arrivals).push(Source::new(Arc::clone(&local.thread), sheet));
        Some(local)
    }

    pub(in crate::record) fn end_thread(&self, local: Local) {
        local.end(&self.shared);
        let ended = self.threads_ended.fetch_add(1, Relaxed);
        if ended >= MOST_ENDED
            && self.collector.try_lock().is_ok_and(|collector| ended >= collector.threads())
        {
            self.tidy();
        }
    }

    #[inline(always)]
    fn on_span<R: Default>(
        self: &Arc<Self>,
        id: SpanId,
        work: impl FnOnce(&mut Local, &Span) -> R,
    ) -> R {
        let Some(span) = self.shared.spans.get(id) else { return R::default() };
        locals::with(
            self,
            #[inline(always)]
            move |local| work(local, span),
        )
        .unwrap_or_default()
    }

    /// Runs `work` with this thread recording nothing, unless it is inside the layer already.
    pub(crate) fn exclusively<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        if self.is_live() { locals::exclusively(work) } else { None }
    }

    /// Ends an entry for the thread that made it.
    #[cold]
    fn depart(&self, id: SpanId, span: &Span) {
        if span.presence().is_entered() {
            let now = self.shared.time.now(0);
            span.leave(now, None);
            self.shared.adopters.withdraw(&self.shared.rows, id);
            if self.shared.departures.post(id, now).is_multiple_of(MOST_DEPARTURES) {
                self.tidy();
            }
        }
    }

    /// Collects to free memory, unless another thread is collecting.
    #[cold]
    fn tidy(&self) {
        if let Ok(mut collector) = self.collector.try_lock() {
            self.collect(&mut collector);
        }
    }

    fn collected<R>(&self, then: impl FnOnce(&mut Collector) -> R) -> Option<R> {
        self.exclusively(|| {
            let mut collector = lock(&self.collector);
            self.collect(&mut collector);
            then(&mut collector)
        })
    }

    fn collect(&self, collector: &mut Collector) {
        self.threads_ended.store(0, Relaxed);
        // First, so that no thread that could need an earlier departure is missed.
        let departure = self.shared.departures.latest();
        let arrivals = std::mem::take(&mut *lock(&self.arrivals));
        collector.collect(&self.shared, departure, arrivals, self.late.take());
    }

    fn profile(&self, collector: &Collector, totals: &Totals) -> Profile {
        let (rows, sites) = (&self.shared.rows, &self.sites);
        let limits = [
            &rows.count_limit,
            &rows.depth_limit,
            &sites.count_limit,
            &sites.value_limit,
            &sites.label_limit,
        ];
        let profile = assemble(rows, sites, totals, &collector.open);
        let enters = profile.rows.iter().map(|row| row.enters).sum();
        let cost = (!self.shared.time.is_injected()).then(Cost::get);
        Profile {
            limits_met: Limit::met(limits),
            span_cost_ns: cost.map(|cost| cost.span),
            overhead_ns: cost.map(|cost| cost.of(enters, totals.readings)),
            ..profile
        }
    }
}
