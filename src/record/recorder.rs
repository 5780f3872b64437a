//! The way in for span events, from whichever subscriber.

use std::sync::Arc;

use tracing_core::span::Id;
use tracing_core::{Field, Level, LevelFilter, Metadata};

use super::buffer::ThreadBuffer;
use super::detail::ended::{Life, PastEntry};
use super::locals;
use super::shared::{Settings, Shared};
use super::stack::Exit;
use super::thread::ThreadState;
use super::threads::Threads;
use super::watcher::{self, LaterWatcher};
use crate::base::handoff::Reader;
use crate::measure::{CpuByName, Samples, Uncounted};
use crate::path::{CallPath, Looks};
use crate::place::{Ancestry, EndedEntry, GivenParent, NothingHidden, OpenEntry, note_origin};
use crate::span::{Span, SpanId, UNRECORDED};
use crate::tree::{Callsite, SpanFlag};

/// Records the spans of one layer. Its clones all record to the same place.
#[derive(Clone)]
pub(crate) struct Recorder {
    pub(super) threads: Arc<Threads>,
    /// The same as `threads.shared`. Having it here saves a load on every event.
    shared: Arc<Shared>,
    /// Absent if the watcher was started with the layer, or is never to be.
    watcher: Option<Arc<LaterWatcher>>,
}

impl Recorder {
    /// Starts recording, with the calling thread as the home thread.
    pub(crate) fn new(settings: Settings) -> Self {
        locals::forget_in_forked_child();
        let watches = settings.watches;
        let mut threads = Threads::new(settings);
        let watcher = watcher::start(&mut threads, watches).map(Arc::new);
        let threads = Arc::new(threads);
        locals::with(&threads, |_| ());
        Self { shared: Arc::clone(&threads.shared), threads, watcher }
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> &Shared {
        &self.shared
    }

    /// Whether this is the process that began recording, and not a child forked from it.
    pub(crate) fn is_live(&self) -> bool {
        self.threads.process.is_current()
    }

    /// Runs `work` with this thread recording nothing, unless it is inside the layer already.
    pub(crate) fn without_recording<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        if self.is_live() { locals::without_recording(work) } else { None }
    }

    /// Brings this thread's allocations up to date, for a profile that it takes inside a span.
    pub(crate) fn charge_allocations(&self) {
        let _uncounted = Uncounted::begin();
        if let Some(mut thread) = locals::first(&self.threads) {
            thread.charge_allocations(self.shared());
        }
    }

    /// The samples since the last call.
    pub(crate) fn take_samples(&self) -> Samples {
        self.threads.sampling().map(|it| self.threads.roll.take_samples(it)).unwrap_or_default()
    }

    /// The CPU time that the process's threads have used since the last call, and the watcher's looks
    /// at them.
    pub(crate) fn take_cpu_and_looks(&self) -> (CpuByName, Looks) {
        self.threads.roll.take(self.shared())
    }

    /// A sentence that says why samples are missing, if any are.
    pub(crate) fn sampling_trouble(&self) -> Option<String> {
        self.without_recording(|| self.threads.sampling()?.trouble())?
    }

    /// See [`Threads::take_new_buffers`].
    pub(crate) fn take_new_buffers(&self) -> Vec<Reader<ThreadBuffer>> {
        self.threads.take_new_buffers()
    }

    /// Notes a new span that the registry has given an id. Says whether any of its fields should be
    /// read.
    pub(crate) fn create(
        &self,
        id: SpanId,
        metadata: &'static Metadata<'static>,
        parent: GivenParent,
        ancestry: &dyn Ancestry,
    ) -> bool {
        let shared = self.shared();
        let has_roles = locals::with(
            &self.threads,
            #[inline(always)]
            move |thread| {
                let site = thread.sites.bare(&shared.sites, metadata);
                let span = shared.places.spans.keyed()?.claim(id)?;
                span.init(site.id, site.flags, thread.placer.thread());
                note_origin(&shared.places.spans, span, parent, thread.placer.stack(), ancestry);
                thread.created(shared, span);
                Some(site.has_roles || span.has(SpanFlag::Followed))
            },
        );
        has_roles.flatten().unwrap_or(false)
    }

    /// As [`Self::create`], for our own subscriber. It gives the span an id, with one handle, and
    /// returns that id too.
    pub(crate) fn create_numbered(
        &self,
        metadata: &'static Metadata<'static>,
        parent: GivenParent,
    ) -> (SpanId, bool) {
        let shared = self.shared();
        let created = locals::with(
            &self.threads,
            #[inline(always)]
            move |thread| {
                let table = &shared.places.spans;
                let site = thread.sites.bare(&shared.sites, metadata);
                let spans = table.numbered()?;
                let (id, slot) = spans.claim(&mut thread.spare_slots, site.id)?;
                slot.span.init(site.id, site.flags, thread.placer.thread());
                note_origin(table, &slot.span, parent, thread.placer.stack(), &NothingHidden);
                thread.created(shared, &slot.span);
                if let GivenParent::Span(parent) = parent
                    && table.get(parent).is_some_and(|parent| !parent.presence().was_ever_entered())
                {
                    spans.pin_parent(slot, parent);
                }
                Some((id, site.has_roles || slot.span.has(SpanFlag::Followed)))
            },
        );
        created.flatten().unwrap_or((UNRECORDED, false))
    }

    /// Counts one more handle to a span of our own subscriber.
    pub(crate) fn add_handle(&self, id: SpanId) {
        if let Some(spans) = self.shared().places.spans.numbered()
            && let Some(slot) = spans.get(id)
        {
            slot.add_handle();
        }
    }

    /// Counts one handle fewer. If that was the last, it closes the span and returns whether the
    /// span may have had device work.
    pub(crate) fn drop_handle(&self, id: SpanId) -> Option<bool> {
        let spans = self.shared().places.spans.numbered()?;
        let slot = spans.get(id).filter(|slot| slot.drop_handle())?;
        let has_device_work = self.note_close(id, &slot.span);
        // If this thread has no state yet, none is made for it. The slot then goes back to the
        // shared table.
        let mut thread = locals::first(&self.threads);
        spans.release(id, slot, thread.as_mut().map(|thread| &mut thread.spare_slots));
        Some(has_device_work)
    }

    /// The span of our own subscriber that this thread is in.
    pub(crate) fn current(&self) -> Option<(SpanId, &'static Metadata<'static>)> {
        let shared = self.shared();
        let id = locals::with(&self.threads, |thread| thread.placer.current())??.span?;
        let site = shared.places.spans.numbered()?.get(id)?.bare_site();
        Some((id, shared.sites.get(site)?.callsite.metadata))
    }

    /// The call site of a span that is timed.
    pub(crate) fn callsite(&self, id: SpanId) -> Option<&Callsite> {
        Some(&self.shared().sites.get(self.span(id)?.site())?.callsite)
    }

    /// Turns on timing for the spans up to `level`, on any thread that is inside the span `id`.
    pub(crate) fn time_inside(&self, id: SpanId, level: LevelFilter) {
        if let Some((span, level)) = self.span(id).zip(level.into_level()) {
            span.time_inside(level);
        }
    }

    /// Whether this thread is in a span inside which those of `level` are timed.
    pub(crate) fn times_inside(&self, level: Level) -> bool {
        let times = |id| self.span(id).is_some_and(|span| span.times_inside(level));
        let is_in_one = |thread: &mut ThreadState| {
            thread.placer.stack().entries().rev().any(|(_, entry)| times(entry.span))
        };
        locals::has_met(&self.threads) && locals::with(&self.threads, is_in_one) == Some(true)
    }

    /// Whether `TIMETREE_SLOWEST` follows the span. All its fields are then wanted, since its call
    /// may be among the slowest.
    pub(crate) fn is_followed(&self, id: SpanId) -> bool {
        self.shared().detail.calls.is_some()
            && self.span(id).is_some_and(|span| span.has(SpanFlag::Followed))
    }

    /// Gives a followed span the value, in UTF-8, of one of its fields.
    pub(crate) fn set_call_field(&self, id: SpanId, field: &Field, text: &[u8]) {
        let calls = self.shared().detail.calls.as_ref();
        if let Some((calls, call)) = calls.zip(self.span(id).and_then(Span::call)) {
            let value = || String::from_utf8_lossy(text).into_owned();
            self.without_recording(|| calls.set_field(call, field.name(), value()));
        }
    }

    pub(crate) fn set_flag(&self, id: SpanId, flag: SpanFlag, on: bool) {
        if let Some(span) = self.span(id) {
            span.set(flag, on);
        }
    }

    /// Whether a value for `field` can still change the span's row.
    ///
    /// Any value can until the span is first entered. A value that rows are split by still can just
    /// after that entry, until the thread's next event. If such a value comes later, that is noted
    /// for the report.
    pub(crate) fn takes_label(&self, id: SpanId, field: &Field) -> bool {
        let Some(span) = self.span(id) else { return false };
        if !span.presence().was_ever_entered() {
            return true;
        }
        let sites = &self.shared().sites;
        let Some(site) = sites.get(span.site()).filter(|site| site.lacks_split(field)) else {
            return false;
        };
        let can_move =
            self.with_span(id, |thread, span| thread.can_move_entry(self.shared(), id, span));
        if !can_move {
            sites.splits.first_late.get_or_init(|| (site.callsite.metadata.name(), field.name()));
        }
        can_move
    }

    /// Gives a span the value, in UTF-8, of its field with this index.
    pub(crate) fn set_label(&self, id: SpanId, field: usize, text: &[u8]) {
        let shared = self.shared();
        self.with_span(id, |thread, span| {
            let site = thread.sites.with_value(&shared.sites, span.site(), field, text);
            if span.presence().was_ever_entered() {
                thread.move_entry(shared, id, span, site);
            } else {
                span.set_site(site);
            }
        });
    }

    /// Sets the span's count at `position`. `amount` is absent if the value of `field` was not a
    /// valid count, which is noted for the report.
    pub(crate) fn set_count(&self, id: SpanId, field: &Field, position: u16, amount: Option<u64>) {
        let Shared { places, sites, counts, .. } = self.shared();
        let Some(span) = places.spans.get(id) else { return };
        if let Some(amount) = amount {
            self.without_recording(|| counts.set(id, span, position.into(), amount));
            span.set(SpanFlag::HasCounts, true);
        } else if let Some(site) = sites.get(span.site()) {
            let names = (site.callsite.metadata.name(), field.name());
            sites.count_names.first_refused.get_or_init(|| names);
        }
    }

    /// Enters a span. Says whether this began an entry that is to be timed on the device too.
    pub(crate) fn enter(&self, id: &Id) -> bool {
        let (address, id) = (std::ptr::from_ref(id).addr(), id.into_u64());
        self.with_span(id, |thread, span| {
            thread.note_frame(address);
            if let Some(watcher) = &self.watcher {
                watcher.start_if_due(&self.threads, thread.placer.thread());
            }
            thread.enter(self.shared(), id, span) && span.has(SpanFlag::Gpu)
        })
    }

    /// Exits a span. Says whether this ended an entry that may have device work.
    pub(crate) fn exit(&self, id: SpanId) -> bool {
        self.with_span(id, |thread, span| {
            match thread.exit(self.shared(), id, span) {
                Exit::Ended { .. } => {}
                Exit::Reentry => return false,
                Exit::Foreign => _ = self.end_foreign_entry(id, span),
            }
            if let Some(watcher) = &self.watcher {
                watcher.start_if_due(&self.threads, thread.placer.thread());
            }
            span.has(SpanFlag::HasDeviceWork)
        })
    }

    /// Closes a span that has an id from the registry. Says whether it may have had device work.
    #[inline]
    pub(crate) fn close(&self, id: SpanId) -> bool {
        let mut has_device_work = false;
        if let Some(spans) = self.shared().places.spans.keyed() {
            spans.release(id, |span| has_device_work = self.note_close(id, span));
        }
        has_device_work
    }

    /// Records whatever there is to record as a span closes, which for most spans is nothing. Says
    /// whether the span may have had device work.
    #[inline(always)]
    fn note_close(&self, id: SpanId, span: &Span) -> bool {
        let is_unusual = needs_work_on_close(span);
        if is_unusual {
            self.close_unusual(id, span);
        }
        is_unusual && span.has(SpanFlag::HasDeviceWork)
    }

    #[inline(never)]
    fn close_unusual(&self, id: SpanId, span: &Span) {
        let shared = self.shared();
        let presence = span.presence();
        if span.has(SpanFlag::HasCounts) {
            locals::with(&self.threads, |thread| thread.add_counts(shared, id, span));
        }
        let mut life = None;
        if presence.is_entered() {
            // A guard was leaked, so end every entry that is still open.
            self.without_recording(|| while self.end_foreign_entry(id, span) {});
        } else if presence.period() > 1 {
            life = locals::with(&self.threads, |thread| thread.close(shared, id, span)).flatten();
        } else if span.has(SpanFlag::Candidate) && !presence.was_ever_entered() {
            self.without_recording(|| {
                // Adding no calls is enough to have the row shown.
                shared.late.add_calls(shared.places.row_at_creation(span), 0)
            });
        }
        let life = life.or_else(|| Life::of(span));
        let path = life.and_then(|life| self.close_in_traces(id, span, life));
        if span.has(SpanFlag::Followed)
            && let Some((calls, call)) = shared.detail.calls.as_ref().zip(span.call())
        {
            self.without_recording(|| calls.close(shared.rows(), call, life, path));
        }
    }

    /// Tells the tracer of a close, and returns the span's critical path if it was traced.
    fn close_in_traces(&self, id: SpanId, span: &Span, life: Life) -> Option<CallPath> {
        if !span.has(SpanFlag::Traced) && span.presence().period() <= 1 {
            return None;
        }
        let Shared { tracer, places, .. } = self.shared();
        locals::with(&self.threads, |thread| {
            let current = thread.placer.current().and_then(|current| current.span);
            tracer.closed(places, (id, span), life, |parent| current == Some(parent))
        })?
    }

    /// Ends an entry on behalf of the thread that made it, and says whether there was one.
    #[cold]
    fn end_foreign_entry(&self, id: SpanId, span: &Span) -> bool {
        let shared = self.shared();
        if !span.presence().is_entered() {
            return false;
        }
        let now = shared.time.now(0);
        let Some(ended) = shared.places.end_foreign_entry(id, span, now) else { return false };
        let EndedEntry { entry: OpenEntry { row, start, .. }, thread, stopped_at } = ended;
        let end = stopped_at.unwrap_or(now);
        let busy = end.saturating_sub(start);
        if stopped_at.is_some() {
            shared.late.add_duration(row, busy);
        }
        let entry = PastEntry { span: id, row, start, end, busy, is_early: true };
        shared.detail.exited_for(thread, &entry, span);
        true
    }

    #[inline(always)]
    fn span(&self, id: SpanId) -> Option<&Span> {
        self.shared().places.spans.get(id)
    }

    #[inline(always)]
    fn with_span<R: Default>(
        &self,
        id: SpanId,
        work: impl FnOnce(&mut ThreadState, &Span) -> R,
    ) -> R {
        let Some(span) = self.span(id) else { return R::default() };
        locals::with(
            &self.threads,
            #[inline(always)]
            move |thread| work(thread, span),
        )
        .unwrap_or_default()
    }
}

/// Whether there may be anything to record when the span closes.
#[inline(always)]
pub(super) fn needs_work_on_close(span: &Span) -> bool {
    span.has_flags() || !span.presence().has_been_left_once()
}
