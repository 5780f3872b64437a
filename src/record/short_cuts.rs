//! Quicker ways through the commonest span events, with the same results as the full ones.
//!
//! Each first checks that nothing is out of the ordinary: the span has no flags, its row is known,
//! and the thread's last event was a moment ago. If any check
//! fails, it returns `None` with nothing recorded, and the caller takes the full way.
//!
//! The order of the steps matters to their speed. A value that is needed after a function call
//! cannot stay in the processor's registers, even if the call is hardly ever made. So any step that
//! may make a call comes first or last.

use tracing_core::Metadata;
use tracing_core::span::Id;

use super::buffer::ThreadBuffer;
use super::burst::Track;
use super::detail::thread::ThreadDetail;
use super::frame::EntryFrame;
use super::locals;
use super::recorder::{Recorder, needs_work_on_close};
use super::shared::Shared;
use super::stack::Stack;
use super::table::RowIndex;
use super::thread::{ThreadState, count_entry};
use crate::base::clock::Nanos;
use crate::base::handoff::{Write, Writer};
use crate::measure::Uncounted;
use crate::place::{OpenEntry, SHALLOW};
use crate::span::{Origin, Span, SpanId};

impl Recorder {
    /// A short cut for [`Self::create`], if the span's parent is the current one. `may_be_filtered`
    /// says whether the thread may be in a span that is hidden from the layer.
    #[inline(always)]
    pub(crate) fn try_create(
        &self,
        id: SpanId,
        metadata: &'static Metadata<'static>,
        may_be_filtered: bool,
    ) -> Option<()> {
        let thread = locals::first(&self.threads)?;
        let _uncounted = thread.has_extras.then(Uncounted::begin);
        let site = thread.sites.without_roles(metadata)?;
        let parent = thread.placer.stack().current_quickly();
        let needs_parent = may_be_filtered || thread.detail.follows_top_level;
        let parent = parent.filter(|parent| parent.span.is_some() || !needs_parent)?;
        let span = self.shared().places.spans.keyed()?.claim(id)?;
        span.init(site.id, site.flags, thread.placer.thread());
        span.set_origin(Origin::Contextual, parent);
        span.set_call(thread.detail.call);
        Some(())
    }

    /// A short cut for [`Self::create_numbered`], if the span's parent is the current one.
    #[inline(always)]
    pub(crate) fn try_create_numbered(
        &self,
        metadata: &'static Metadata<'static>,
    ) -> Option<SpanId> {
        let mut thread = locals::first(&self.threads)?;
        let site = thread.sites.without_roles(metadata)?;
        let parent = thread.placer.stack().current_quickly();
        let parent = parent.filter(|it| it.span.is_some() || !thread.detail.follows_top_level)?;
        let spans = self.shared().places.spans.numbered()?;
        let (id, slot) = spans.claim_quickly(&mut thread.spare_slots, site.id)?;
        slot.span.init(site.id, site.flags, thread.placer.thread());
        slot.span.set_origin(Origin::Contextual, parent);
        slot.span.set_call(thread.detail.call);
        Some(id)
    }

    /// A short cut for [`Self::enter`].
    #[inline(always)]
    pub(crate) fn try_enter(&self, id: &Id) -> Option<()> {
        let mut thread = locals::first(&self.threads)?;
        if thread.has_extras {
            thread.enter_with_extras(self.shared(), id)
        } else {
            thread.enter_quickly(self.shared(), id.into_u64())
        }
    }

    /// A short cut for [`Self::exit`].
    #[inline(always)]
    pub(crate) fn try_exit(&self, id: SpanId) -> Option<()> {
        let mut thread = locals::first(&self.threads)?;
        if thread.detail.wants_exits | thread.has_extras {
            thread.exit_with_extras(self.shared(), id)
        } else {
            thread.exit_quickly::<false>(self.shared(), id)
        }
    }

    /// A short cut for [`Self::drop_handle`], if that would close the span.
    #[inline(always)]
    pub(crate) fn try_close(&self, id: SpanId) -> Option<()> {
        let slot = self.shared().places.spans.numbered()?.get_quickly(id)?;
        if !slot.is_held_once() || needs_work_on_close(&slot.span) {
            return None;
        }
        slot.release_quickly(id, &mut locals::first(&self.threads)?.spare_slots)
    }
}

impl ThreadState {
    /// The span with this id, unless it or the thread needs something that the short cuts leave
    /// out.
    #[inline(always)]
    fn ordinary_span<'a>(&self, shared: &'a Shared, id: SpanId) -> Option<&'a Span> {
        let span = shared.places.spans.get(id)?;
        (!span.has_flags() && !self.placer.stack().has_foreign_exits()).then_some(span)
    }

    /// The short cuts for an entry, while allocations are counted or the thread is sampled. They are
    /// compiled separately, so that the usual ones need not keep the values that those want.
    #[inline(never)]
    fn enter_with_extras(&mut self, shared: &Shared, id: &Id) -> Option<()> {
        let _uncounted = Uncounted::begin();
        self.note_frame(std::ptr::from_ref(id).addr());
        self.charge_allocations_quickly()?;
        self.enter_quickly(shared, id.into_u64())
    }

    /// Charges the innermost row for what has been allocated since the thread's last event.
    #[inline(always)]
    fn charge_allocations_quickly(&mut self) -> Option<()> {
        if let Some(allocations) = &mut self.allocations {
            let stack = &mut self.buffer.try_write()?.stack;
            stack.table[stack.innermost].allocations.add(allocations.rise());
        }
        Some(())
    }

    #[inline(always)]
    fn enter_quickly(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        match self.buffer.peek().stack.frames.len() {
            0 => self.enter_outermost(shared, id),
            _ => self.enter_nested(shared, id),
        }
    }

    #[inline(always)]
    fn enter_nested(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        let span = self.ordinary_span(shared, id).filter(|span| !span.presence().is_entered())?;
        let now = shared.time.unchecked();
        let (row, level) = self.placer.nest_in_known_row(span)?;
        let mut buffer = write_at(&mut self.buffer, now)?;
        let Stack { frames, table, innermost, .. } = &mut buffer.stack;
        let index = table.recent_index_of(row)?;
        let below = frames.last()?;
        let EntryFrame { last_pause, works_for, .. } = *below;
        frames.try_push(EntryFrame {
            span: id,
            row,
            index,
            start: now,
            last_pause,
            works_for,
            ..EntryFrame::default()
        })?;

        self.placer.stack().push_shallow(level, OpenEntry { span: id, row, start: now });
        let before = span.presence.arrive(self.placer.thread());
        let entering = table.advance_to_enter(std::mem::replace(innermost, index), index, now);
        count_entry(&mut entering.row.numbers, span, before, row, now);
        entering.start(now, last_pause);
        Some(())
    }

    /// The same for an exit, and also with the timeline or the slowest calls switched on.
    #[inline(never)]
    fn exit_with_extras(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        let _uncounted = self.has_extras.then(Uncounted::begin);
        self.charge_allocations_quickly()?;
        self.exit_quickly::<true>(shared, id)
    }

    #[inline(always)]
    fn exit_quickly<const WITH_DETAIL: bool>(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        match self.buffer.peek().stack.frames.len() {
            1 => self.exit_outermost::<WITH_DETAIL>(shared, id),
            ..=SHALLOW => self.exit_nested::<WITH_DETAIL>(shared, id),
            _ => None,
        }
    }

    #[inline(always)]
    fn exit_nested<const WITH_DETAIL: bool>(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        // The clock comes first, so that the rest is not counted as the entry's time.
        let now = shared.time.unchecked();
        let span = self.ordinary_span(shared, id)?;
        let mut buffer = write_at(&mut self.buffer, now)?;
        let Stack { frames, table, innermost, .. } = &mut buffer.stack;
        let [.., below, top @ EntryFrame { reentries: 0, link: None, .. }] = &frames[..] else {
            return None;
        };
        if top.span != id {
            return None;
        }
        let index = top.index;
        let start = top.start + top.suspended_for;

        let entry = WITH_DETAIL.then(|| top.ended_at(now));
        *innermost = below.index;
        frames.pop();
        self.placer.exited_nested(span, frames.len(), now);
        table.exit(index, start, now);
        if let Some(entry) = entry.map(|entry| table.once_per_row(index, entry)) {
            drop(buffer);
            self.detail.exited(&shared.detail, &entry, span);
        }
        Some(())
    }

    /// Enters a span on a thread that is in none, as a pool's worker does for each job.
    #[inline(never)]
    fn enter_outermost(&mut self, shared: &Shared, id: SpanId) -> Option<()> {
        let span = self.ordinary_span(shared, id).filter(|span| !span.presence().is_entered())?;
        if self.placer.may_search(&shared.places, span) {
            return None;
        }
        let &(row, ref link) = &self.placer.place(&shared.places, span);
        if let Some(link) = link
            && shared.detail.calls.is_some()
            && ThreadDetail::is_under_call(&shared.places, span, link)
        {
            return None;
        }
        let may_be_long = self.placer.begin_outermost(&shared.places, span.site());
        let now = shared.time.unchecked();
        let mut buffer = write_at(&mut self.buffer, now)?;
        if may_be_long != buffer.reads_process_clock {
            return None;
        }
        let Stack { frames, table, innermost, last_pause, .. } = &mut buffer.stack;
        let index = table.recent_index_of(row)?;
        if let Some(link) = link
            && !(link.is_simple() && table[index].has_had(link))
        {
            return None;
        }
        let frame = EntryFrame {
            span: id,
            row,
            index,
            start: now,
            last_pause: *last_pause,
            ..EntryFrame::default()
        };
        let frame = frames.try_push(frame)?;

        self.placer.stack().push_shallow(0, OpenEntry { span: id, row, start: now });
        let before = span.presence.arrive(self.placer.thread());
        *innermost = index;
        let entering = table.advance_to_enter(RowIndex::ROOT, index, now);
        count_entry(&mut entering.row.numbers, span, before, row, now);
        if let Some(link) = link {
            frame.attach(&mut entering.row.numbers, link);
        }
        entering.start(now, frame.last_pause);
        table.start(RowIndex::ROOT, Track::Inside, *last_pause);
        frame.prepare_worker_timer(table);
        Some(())
    }

    #[inline(never)]
    fn exit_outermost<const WITH_DETAIL: bool>(
        &mut self,
        shared: &Shared,
        id: SpanId,
    ) -> Option<()> {
        let now = shared.time.unchecked();
        let span = self.ordinary_span(shared, id)?;
        let mut buffer = write_at(&mut self.buffer, now)?;
        let Stack { frames, table, innermost, .. } = &mut buffer.stack;
        let [frame @ EntryFrame { reentries: 0, suspended_at: None, .. }] = &mut frames[..] else {
            return None;
        };
        if frame.span != id {
            return None;
        }
        if let Some(link) = &frame.link {
            if !link.is_simple() || !link.is_unchanged(&shared.places, frame.row) {
                return None;
            }
            table.note_outcome(frame.index, link);
        }

        *innermost = RowIndex::ROOT;
        self.placer.exited_outermost(&shared.places, span, frame.start, now);
        table.exit(frame.index, frame.start + frame.suspended_for, now);
        frame.add_worker_time(table);
        let entry = WITH_DETAIL.then(|| frame.ended_at(now));
        frames.pop();
        table.stop(RowIndex::ROOT, Track::Inside);
        if let Some(entry) = entry {
            drop(buffer);
            self.detail.exited(&shared.detail, &entry, span);
        }
        Some(())
    }
}

/// Begins a write, unless the collector has asked for the buffer, or the gap up to `now` is not
/// short.
#[inline(always)]
fn write_at(buffer: &mut Writer<ThreadBuffer>, now: Nanos) -> Option<Write<'_, ThreadBuffer>> {
    if !buffer.peek().is_short_gap(now) {
        return None;
    }
    buffer.try_write()
}
