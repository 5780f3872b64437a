//! One thread's handling of span events.

use std::sync::Arc;

use super::buffer::{RecordingThread, ThreadBuffer};
use super::detail::ended::Life;
use super::detail::thread::{NewEntry, ThreadDetail};
use super::frame::EntryFrame;
use super::latency::{LateChild, life_of, record_close};
use super::numbers::RowNumbers;
use super::roll::{Member, Roll};
use super::shared::Shared;
use super::stack::{Exit, Stack};
use crate::base::clock::Nanos;
use crate::base::handoff::{Write, Writer};
use crate::base::platform::SpanFrame;
use crate::base::thread::HOME;
use crate::measure::{AllocationReader, OwnChildren, OwnCpuClocks, Reading};
use crate::place::{Link, OpenEntry, Placer};
use crate::span::{Presence, Span, SpanId, SpareSlots};
use crate::tree::{RowFlag, RowId, SiteCache, SiteId, SpanFlag};

/// What a thread keeps for as long as it lives, whatever is collected.
///
/// The collector cannot read a buffer while it is being written. So placement and the reading of
/// clocks, which can block or be preempted, are done before the write begins. A change of buffers
/// reads the clocks too, but by then the collector is free to read the old one.
pub(super) struct ThreadState {
    pub sites: SiteCache,
    pub placer: Placer,
    pub spare_slots: SpareSlots,
    cpu: OwnCpuClocks,
    /// Absent unless the program has our allocator.
    pub allocations: Option<AllocationReader>,
    pub is_sampled: bool,
    /// Whether it has `allocations` or `is_sampled`, so that the short cuts need test only this.
    pub has_extras: bool,
    pub detail: ThreadDetail,
    late_child: Option<LateChild>,
    pub buffer: Writer<ThreadBuffer>,
}

impl ThreadState {
    /// Starts recording on the calling thread.
    pub(super) fn new(
        shared: &Shared,
        roll: &Roll,
        recorded_by: &Arc<RecordingThread>,
        mut buffer: Writer<ThreadBuffer>,
    ) -> Self {
        let children = OwnChildren::new(Arc::clone(&roll.children));
        let last_sighting = Arc::clone(&children.last_sighting);
        let mut cpu = OwnCpuClocks::new(&shared.time, children);
        let now = shared.time.now(buffer.peek().now());
        let is_home = recorded_by.thread.number == HOME;
        let reading = cpu.read(&recorded_by.clocks, &shared.time, now, is_home);
        let earlier = buffer.write(|_, _| ()).take_over(recorded_by, reading);
        if let Some((thread, cpu_in_spans)) = earlier {
            roll.add_in_spans(thread, cpu_in_spans);
        }
        let placer = Placer::new(&shared.places, Arc::clone(&recorded_by.thread));
        let read_allocations = || AllocationReader::new(shared.heap.as_ref(), placer.stack());
        let allocations = shared.counts_allocations.then(read_allocations);
        let stack = placer.stack().index;
        roll.introduce(
            Member { recorded_by: Arc::clone(recorded_by), stack, last_sighting },
            reading.thread_cpu,
        );
        Self {
            sites: SiteCache::default(),
            spare_slots: SpareSlots::new(placer.thread()),
            placer,
            cpu,
            is_sampled: false,
            has_extras: allocations.is_some(),
            allocations,
            detail: ThreadDetail::new(&shared.detail, &recorded_by.thread),
            late_child: None,
            buffer,
        }
    }

    pub(super) fn is_in_span(&self) -> bool {
        self.placer.current().is_some()
    }

    /// Tells the sampler where the thread is entering a span, whose id is at the address `id`.
    #[inline(always)]
    pub(super) fn note_frame(&self, id: usize) {
        if self.is_sampled {
            self.placer.stack().note_frame(SpanFrame::pack(Some(SpanFrame::of_entry(id))));
        }
    }

    /// Completes a new span, which has been given its parent.
    #[inline(always)]
    pub(super) fn created(&mut self, shared: &Shared, span: &Span) {
        if let Some(calls) = &shared.detail.calls {
            self.take_foreign_exits(shared);
            let current = self.placer.current().and_then(|current| current.span);
            self.detail.created((calls, &shared.places), span, current);
        }
    }

    /// Enters a span, and says whether that began an entry. It does not if the thread has the span
    /// entered already.
    pub(super) fn enter(&mut self, shared: &Shared, id: SpanId, span: &Span) -> bool {
        self.take_foreign_exits(shared);
        if self.placer.is_in(id, span) {
            self.reenter(shared, id);
            return false;
        }
        let (row, link) = self.placer.place(&shared.places, span);
        if !self.is_in_span() {
            let may_be_long = self.placer.begin_outermost(&shared.places, span.site());
            if may_be_long != self.buffer.peek().reads_process_clock {
                self.set_reads_process_clock(shared, may_be_long);
            }
        }
        self.begin_entry(shared, id, span, row, link.as_ref());
        true
    }

    #[cold]
    fn reenter(&mut self, shared: &Shared, id: SpanId) {
        if let Some(frame) = self.write(shared).stack.frame_of(id) {
            frame.reentries += 1;
        }
    }

    /// Starts or stops reading the process's CPU clock.
    #[cold]
    fn set_reads_process_clock(&mut self, shared: &Shared, reads: bool) {
        self.write(shared).reads_process_clock = reads;
        if reads {
            // What the process used before now must not be charged to the entry that is to begin.
            let reading = read_clocks(shared, &mut self.cpu, self.buffer.peek());
            self.write(shared).cross_gap(reading.now, Some(reading), RowId::ROOT);
        }
    }

    fn begin_entry(
        &mut self,
        shared: &Shared,
        id: SpanId,
        span: &Span,
        row: RowId,
        link: Option<&Link>,
    ) {
        let before = span.presence.arrive(self.placer.thread());
        if let Some(calls) = &shared.detail.calls {
            let entry = NewEntry { id, span, row, link, is_first: !before.was_ever_entered() };
            self.detail.entered((calls, &shared.places), entry);
        }
        // The clock is read after the entry has been placed, so that the time taken to place it
        // does not count as the entry's own.
        let now = shared.time.now(self.buffer.peek().now());
        let mut buffer = self.write_at(shared, now, row);
        let now = buffer.now();
        let index = buffer.stack.enter(id, row, link);
        count_entry(&mut buffer.stack.table[index], span, before, row, now);
        let Stack { frames, set_aside, .. } = &mut buffer.stack;
        let moved = set_aside.relieve(frames);
        drop(buffer);
        self.placer.entered(&shared.places, OpenEntry { span: id, row, start: now }, span, before);
        self.placer.mirror(moved);
        if span.has(SpanFlag::Traced) {
            shared.tracer.polled(&shared.places, id, span, now);
        }
    }

    pub(super) fn exit(&mut self, shared: &Shared, id: SpanId, span: &Span) -> Exit {
        self.take_foreign_exits(shared);
        let now = shared.time.now(self.buffer.peek().now());
        let mut buffer = self.write_at(shared, now, RowId::ROOT);
        let (exit, moved) = buffer.stack.exit(id);
        let now = buffer.now();
        drop(buffer);
        self.placer.mirror(moved);
        if let Exit::Ended { level, ref entry } = exit {
            if self.detail.wants_exits {
                self.detail.exited(&shared.detail, entry, span);
            }
            self.placer.exited(&shared.places, id, span, level, now);
        }
        exit
    }

    /// Whether the span's entry can still be moved to another row. It can if it is the span's only
    /// entry, and the thread's latest event. Its row has then been charged nothing but the call.
    pub(super) fn can_move_entry(&mut self, shared: &Shared, id: SpanId, span: &Span) -> bool {
        self.take_foreign_exits(shared);
        let is_known_elsewhere =
            span.has(SpanFlag::EnteredAsParallel) || span.has(SpanFlag::HasDeviceWork);
        span.presence().is_first_entry_alone()
            && !is_known_elsewhere
            && self.write(shared).stack.has_just_entered(id)
    }

    /// Moves the span's entry to the row of another site, if it [still can be
    /// moved](Self::can_move_entry).
    #[cold]
    pub(super) fn move_entry(&mut self, shared: &Shared, id: SpanId, span: &Span, site: SiteId) {
        let row = self.placer.row_beside(&shared.places, span, site);
        if self.write(shared).stack.move_innermost(id, row) {
            span.set_site(site);
            self.placer.moved(span, row);
            if span.has(SpanFlag::Followed) {
                shared.rows().set(row, RowFlag::HasFollowedCalls);
            }
        }
    }

    /// Accounts for the close of a span that was entered more than once.
    pub(super) fn close(&mut self, shared: &Shared, id: SpanId, span: &Span) -> Option<Life> {
        let life = life_of(id, span, self.buffer.peek().delays, self.late_child)?;
        self.late_child = LateChild::of(span, life.ending).or(self.late_child);
        record_close(shared.rows(), &mut self.write(shared).stack.table, span, life);
        self.detail.closed(&shared.detail, life);
        Some(life)
    }

    /// Adds the counts of a span that has closed to its row.
    pub(super) fn add_counts(&mut self, shared: &Shared, id: SpanId, span: &Span) {
        let Some(site) = shared.sites.get(span.site()) else { return span.forget_counts() };
        let row = span.row().unwrap_or_else(|| shared.places.row_at_creation(span));
        for (position, &name) in site.callsite.counts.iter().enumerate() {
            if let Some(amount) = shared.counts.take(id, span, position) {
                let mut buffer = self.write(shared);
                let sum = buffer.counts.entry((row, name)).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
    }

    /// Stops this thread's clock for good. The entries that it leaves open stay on its public stack
    /// until their exits arrive.
    ///
    /// Returns its buffer if another thread may carry on in it. That is ruled out once the
    /// collector has taken a buffer from this thread, since the thread would then be counted twice:
    /// once by name, and once among the ended threads.
    pub(super) fn end(mut self, shared: &Shared) -> Option<Writer<ThreadBuffer>> {
        if !self.buffer.peek().stack.frames.is_empty() {
            self.apply_foreign_exits(shared, true);
            let mut buffer = self.write(shared);
            buffer.stack.check_links();
            buffer.stack.stop_all(EntryFrame::stop_timers);
            buffer.stack.clear();
        }
        self.placer.end(&shared.places);
        self.detail.end(&shared.detail);
        if let Some(spans) = shared.places.spans.numbered() {
            spans.take_back(&mut self.spare_slots, 0);
        }
        (!self.buffer.peek().continues_another).then_some(self.buffer)
    }

    /// Removes the entries that other threads have ended.
    #[inline(always)]
    fn take_foreign_exits(&mut self, shared: &Shared) {
        if self.placer.stack().has_foreign_exits() {
            self.apply_foreign_exits(shared, false);
        }
    }

    /// Ends the entries that other threads have exited, each at the time of its exit.
    #[cold]
    fn apply_foreign_exits(&mut self, shared: &Shared, is_ending: bool) {
        let stack = Arc::clone(self.placer.stack());
        let reading = read_clocks(shared, &mut self.cpu, self.buffer.peek());
        let mut buffer = self.write(shared);
        let exits = stack.take_foreign_exits(is_ending.then_some(reading.now));
        let removed = buffer.catch_up(&exits, reading.now, reading);
        drop(buffer);
        removed.into_iter().for_each(|found| self.placer.forget(&shared.places, found));
        self.detail.forget(&shared.detail, &exits);
    }

    /// Begins a write, and charges the time up to `now`. `entering` is the row that is about to be
    /// entered.
    fn write_at(
        &mut self,
        shared: &Shared,
        now: Nanos,
        entering: RowId,
    ) -> Write<'_, ThreadBuffer> {
        if !self.buffer.peek().is_short_gap(now) {
            return self.write_after_long_gap(shared, now, entering);
        }
        let mut buffer = self.write(shared);
        let now = now.max(buffer.now());
        buffer.stack.advance(now);
        buffer
    }

    #[cold]
    fn write_after_long_gap(
        &mut self,
        shared: &Shared,
        now: Nanos,
        entering: RowId,
    ) -> Write<'_, ThreadBuffer> {
        if let Some(span) = self.placer.current().and_then(|current| current.span) {
            shared.tracer.lasted(&shared.places, span, now);
        }
        if let Some(heap) = &shared.heap {
            heap.note_time(now);
        }
        let before = self.buffer.peek();
        let reading = before.wanted_reading(now, entering).map(|with_process| {
            self.cpu.read(&before.recorded_by.clocks, &shared.time, now, with_process)
        });
        let mut buffer = self.write(shared);
        buffer.cross_gap(now, reading, entering);
        buffer
    }

    /// Charges what has been allocated since the thread's last event.
    pub(super) fn charge_allocations(&mut self, shared: &Shared) {
        if self.allocations.is_some() && self.is_in_span() {
            // Beginning a write is what charges them.
            self.write(shared);
        }
    }

    /// Begins a write, after changing buffers if the collector has asked for that. The innermost
    /// row only ever changes during a write, so this is where it is charged for allocations.
    fn write(&mut self, shared: &Shared) -> Write<'_, ThreadBuffer> {
        let mut buffer = self.buffer.write(|taken, next| {
            change_buffers(shared, &mut self.placer, &mut self.cpu, taken, next);
            self.detail.forget(&shared.detail, &next.exits_before);
        });
        if let Some(allocations) = &mut self.allocations {
            let stack = &mut buffer.stack;
            stack.table[stack.innermost].allocations.add(allocations.rise());
        }
        buffer
    }
}

/// Counts an entry that began in `row` at `now`. `before` is the span's presence just before the
/// entry.
#[inline(always)]
pub(super) fn count_entry(
    numbers: &mut RowNumbers,
    span: &Span,
    before: Presence,
    row: RowId,
    now: Nanos,
) {
    numbers.enters += 1;
    if !before.was_ever_entered() {
        numbers.calls += 1;
        span.note_first_entry(now, row);
    } else if !before.is_entered() {
        if before.period() == 2 {
            numbers.resumptions.count_third_entry(span.history());
        }
        numbers.idle = numbers.idle.saturating_add(span.note_later_entry(now));
    }
}

/// Reads the time and the thread's CPU clock, and the process's too if `buffer` wants that.
fn read_clocks(shared: &Shared, cpu: &mut OwnCpuClocks, buffer: &ThreadBuffer) -> Reading {
    let now = shared.time.now(buffer.now());
    cpu.read(&buffer.recorded_by.clocks, &shared.time, now, buffer.reads_process_clock)
}

/// Carries on in `next`, since the collector has asked for `taken`.
///
/// The collector accounts for the time from the last event in `taken` until now. If other threads
/// ended any entries in that time, they are removed here without being counted, and left in
/// `exits_before` for the collector to count.
#[cold]
fn change_buffers(
    shared: &Shared,
    placer: &mut Placer,
    cpu: &mut OwnCpuClocks,
    taken: &ThreadBuffer,
    next: &mut ThreadBuffer,
) {
    let exits = placer.stack().take_foreign_exits(None);
    next.continue_from(taken, read_clocks(shared, cpu, taken));
    for exit in &exits {
        if next.has_entry(exit)
            && let Some((level, moved)) = next.stack.find_to_remove(exit.entry.span)
        {
            // The collector adds the entry's time as a worker, so leave none to be added here.
            next.stack.frames[level].added_until = next.now();
            next.stack.remove(level);
            placer.forget(&shared.places, (level, moved));
        }
    }
    next.stack.check_links();
    next.exits_before = exits;
}
