//! Everything that one thread records between two collections. It is plain data, and reads no
//! clock.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::burst::{Burst, Track};
use super::delays::{Delays, EventGap};
use super::frame::EntryFrame;
use super::set_aside::SetAside;
use super::shared::Shared;
use super::stack::Stack;
use super::table::{RowIndex, RowTable};
use super::wall_counter::WallCounter;
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, Thread};
use crate::measure::{CpuClocks, LONG_GAP, OffCpu, ProcessUse, Reading, SHORTEST_WAIT};
use crate::place::{ForeignExit, LevelAndMove, OpenEntry};
use crate::tree::{CountId, RowFlag, RowId};

/// The thread that records in a buffer, and its clocks, which the collector reads too.
pub(crate) struct RecordingThread {
    pub thread: Arc<Thread>,
    pub clocks: CpuClocks,
}

/// A thread has two of these, and changes over when the collector asks for the one in use.
///
/// A buffer ends at the thread's last event before the collection, and the next begins at its
/// first event after it. The collector accounts for the time in between, on a
/// [copy](Self::copy_stack) of the stack. That is why an idle thread does not have to help.
pub(crate) struct ThreadBuffer {
    pub recorded_by: Arc<RecordingThread>,
    /// The clocks when the thread began on this buffer.
    pub began: Reading,
    /// The entries of this thread that other threads ended, between the last buffer and this one.
    pub exits_before: Vec<ForeignExit>,
    /// Whether the thread came to this buffer from one that the collector took.
    pub(super) continues_another: bool,
    /// How often the thread has read its CPU clock.
    pub readings: u64,
    pub off_cpu: OffCpu,
    pub(super) delays: Delays,
    /// The sums of the counts of the spans that the thread has closed.
    pub counts: FxHashMap<(RowId, CountId), u64>,
    /// Whether the process's CPU clock is read along with the thread's. That is costly, so other
    /// threads than the home thread do it only in entries that may be long.
    pub reads_process_clock: bool,
    /// The part of this buffer's CPU time in spans that belongs to ended threads, which used the
    /// buffer before the present one.
    cpu_of_earlier_threads: Nanos,
    pub(super) stack: Stack,
}

impl ThreadBuffer {
    /// An empty buffer, which a thread must [take over](Self::take_over) before use. `partner` is
    /// the thread's other buffer, if it has one. The two then grow to the same size.
    pub(super) fn new(
        shared: &Arc<Shared>,
        recorded_by: &Arc<RecordingThread>,
        partner: Option<&Self>,
    ) -> Self {
        let frames = partner.map(|other| other.stack.frames.partner()).unwrap_or_default();
        let table = RowTable::new(shared, partner.map(Self::table));
        let set_aside = SetAside::default();
        let stack = Stack { frames, set_aside, table, innermost: RowIndex::ROOT, last_pause: 0 };
        Self {
            recorded_by: Arc::clone(recorded_by),
            began: Reading::default(),
            exits_before: Vec::new(),
            continues_another: false,
            readings: 0,
            off_cpu: OffCpu::default(),
            delays: Delays::default(),
            counts: FxHashMap::default(),
            reads_process_clock: false,
            cpu_of_earlier_threads: 0,
            stack,
        }
    }

    /// Empties the buffer, and gives it as much room as the other has. The collector does this,
    /// so that the thread neither frees nor allocates when it changes over.
    pub(crate) fn recycle(&mut self) {
        self.stack.clear();
        self.stack.table.recycle();
        self.exits_before.clear();
        self.counts.clear();
        self.continues_another = false;
        self.readings = 0;
        self.cpu_of_earlier_threads = 0;
    }

    /// Gives the buffer to a new thread. If it still has the numbers of a thread that has ended,
    /// this returns that thread and its CPU time in spans.
    pub(super) fn take_over(
        &mut self,
        recorded_by: &Arc<RecordingThread>,
        reading: Reading,
    ) -> Option<(Arc<Thread>, Nanos)> {
        let cpu = self.cpu_in_spans();
        let earlier = (cpu > 0).then(|| (Arc::clone(&self.recorded_by.thread), cpu));
        self.cpu_of_earlier_threads += cpu;
        self.begin(recorded_by, reading);
        earlier
    }

    /// The CPU time in spans of the thread that has the buffer now.
    pub(crate) fn cpu_in_spans(&self) -> Nanos {
        let rows = self.table().rows().iter().filter(|row| row.inside.row != RowId::ROOT);
        let cpu = rows.map(|row| self.table().sums(row).cpu()).fold(0, Nanos::saturating_add);
        cpu.saturating_sub(self.cpu_of_earlier_threads)
    }

    fn begin(&mut self, recorded_by: &Arc<RecordingThread>, reading: Reading) {
        self.recorded_by = Arc::clone(recorded_by);
        self.began = reading;
        self.off_cpu = OffCpu::new(reading);
        self.stack.innermost = RowIndex::ROOT;
        self.stack.last_pause = reading.now;
        self.reads_process_clock = recorded_by.thread.number == HOME;
        self.stack.table.assign(recorded_by.thread.number, reading.now);
    }

    /// Carries on from `taken`, with the same spans entered.
    pub(super) fn continue_from(&mut self, taken: &Self, reading: Reading) {
        self.begin(&taken.recorded_by, reading);
        self.continues_another = true;
        self.reads_process_clock = taken.reads_process_clock;
        self.stack.copy_frames(&taken.stack);
    }

    /// Makes a buffer that has the same entries open and no numbers, and that begins at this one's
    /// last event. There is none if no span is entered.
    pub(crate) fn copy_stack(&self) -> Option<Self> {
        let seen = self.table()[self.stack.frames.last()?.index].workers_seen;
        let mut copy = Self::new(&self.table().shared, &self.recorded_by, None);
        copy.begin(&self.recorded_by, Reading { now: self.now(), ..Reading::default() });
        copy.off_cpu = self.off_cpu.clone();
        copy.reads_process_clock = self.reads_process_clock;
        copy.stack.table.began = self.table().began;
        copy.stack.copy_frames(&self.stack);
        // The copy begins in the past. It keeps the old reading of the workers' wall counter, so
        // that the work done since then counts against its wait.
        copy.stack.table[copy.stack.innermost].workers_seen = seen;
        Some(copy)
    }

    #[inline(always)]
    pub(crate) fn table(&self) -> &RowTable {
        &self.stack.table
    }

    /// The time of the latest event.
    #[inline(always)]
    pub(crate) fn now(&self) -> Nanos {
        self.stack.table.now
    }

    /// Whether the gap up to `now` is short, and so can simply be charged to the innermost row.
    #[inline(always)]
    pub(super) fn is_short_gap(&self, now: Nanos) -> bool {
        !self.off_cpu.may_need_reading(now, now.wrapping_sub(self.now()))
    }

    /// Decides which clocks to read after a gap that is not short. `None` means no CPU clock,
    /// `Some(false)` the thread's, and `Some(true)` the process's as well. `entering` is the row
    /// that the thread is about to enter.
    pub(super) fn wanted_reading(&self, now: Nanos, entering: RowId) -> Option<bool> {
        let is_needed = if self.stack.frames.is_empty() {
            let streak = self.stack.table.get(entering).map(|numbers| numbers.streak);
            self.off_cpu.needs_reading_outside(now, streak.unwrap_or_default())
        } else {
            let streak = self.stack.table[self.stack.innermost].streak;
            self.off_cpu.needs_reading_inside(now, now - self.now(), streak)
        };
        is_needed.then(|| self.reads_process_clock && self.off_cpu.needs_process_reading(now))
    }

    /// Charges a gap that is not short. It ends at `reading` if the CPU clocks were read, and
    /// otherwise at `now`.
    pub(super) fn cross_gap(&mut self, now: Nanos, reading: Option<Reading>, entering: RowId) {
        let start = self.now();
        let is_outside = self.stack.frames.is_empty();
        if is_outside {
            let index = self.stack.table.index_of(entering);
            self.stack.table[index].streak.note_wake_up();
        }
        if let Some(reading) = reading {
            self.readings += 1;
            self.advance(reading);
            self.stack.check_links();
        } else if now > start {
            self.off_cpu.skip_outside(if is_outside { now - start } else { 0 });
            self.stack.advance(now);
            self.note_long_gap(Burst { start, end: now, busy: 0 });
        }
    }

    /// Advances to `now`, and on the way ends each entry that another thread has ended, at the time
    /// of its exit. Returns where each of those entries was on the stack.
    ///
    /// The CPU clocks were not read at those times. They are assumed to have run evenly up to the
    /// reading `later`, which must not be before `now`.
    pub(crate) fn catch_up(
        &mut self,
        exits: &[ForeignExit],
        now: Nanos,
        later: Reading,
    ) -> Vec<LevelAndMove> {
        let advance = |buffer: &mut Self, to: Nanos| {
            if to > buffer.now() {
                buffer.advance(buffer.off_cpu.interpolate(to, later));
            }
        };
        let mut removed = Vec::new();
        for exit in exits {
            if self.has_entry(exit) {
                advance(self, exit.at.min(now));
                let Some((level, moved)) = self.stack.find_to_remove(exit.entry.span) else {
                    continue;
                };
                self.stack.frames[level].record_end(&mut self.stack.table);
                self.stack.remove(level);
                removed.push((level, moved));
            }
        }
        advance(self, now);
        removed
    }

    /// Whether the entry that `exit` ends is on this stack.
    pub(super) fn has_entry(&mut self, exit: &ForeignExit) -> bool {
        let OpenEntry { span, start, .. } = exit.entry;
        self.stack.frame_of(span).is_some_and(|frame| frame.start == start)
    }

    /// Charges the time up to `reading` to the innermost row. Whatever part of it is missing from
    /// the thread's CPU clock was spent off the processor.
    fn advance(&mut self, reading: Reading) {
        let start = self.now();
        let end = reading.now;
        if end < start {
            return; // The thread has changed buffers since it took the reading.
        }
        let off_cpu = self.off_cpu.update(reading);
        if let Some(used) = self.off_cpu.update_process(reading) {
            self.charge_process(used);
        }
        let found_wait = off_cpu.is_none_or(|off_cpu| off_cpu > SHORTEST_WAIT);
        self.stack.advance(end);
        let waits = self.off_cpu.waits.split(off_cpu.unwrap_or(0), reading.waits);
        let Stack { table, innermost, .. } = &mut self.stack;
        let (rare, _) = table.rare_mut(*innermost);
        rare.off_cpu += off_cpu.unwrap_or(0);
        rare.waits.add(waits);
        table[*innermost].streak.note_reading_inside(found_wait);
        self.delays.note(EventGap {
            start,
            end,
            queued: waits.queued,
            may_have_blocked: reading.waits.blocks.is_none() || waits.blocks > 0,
            is_in_span: !self.stack.frames.is_empty(),
        });
        if let Some(outermost) = self.stack.frames.first().filter(|_| found_wait) {
            self.stack.table[outermost.index].streak.note_wait_below();
        }
        if end - start > LONG_GAP {
            // With no CPU clock, any long gap may have been a wait.
            let busy = off_cpu.unwrap_or(Nanos::MAX).min(end - start);
            self.note_long_gap(Burst { start, end, busy });
        }
    }

    /// Adds the process's CPU time to each row that is running.
    fn charge_process(&mut self, used: ProcessUse) {
        let running = self.stack.frames.iter().filter(|frame| frame.suspended_at.is_none());
        let mut running: SmallVec<[_; 32]> = running.map(|frame| frame.index).collect();
        running.sort_unstable();
        running.dedup();
        running.into_iter().for_each(|index| self.stack.table.rare_mut(index).0.process.add(used));
    }

    /// Logs a long gap as a wait if the innermost row has workers, and notes for which frames it
    /// was a *pause*. A pause lets the next entry inside such a frame begin a new burst. `gap.busy`
    /// is the time that the thread was off the processor.
    ///
    /// - If the thread was in no span, the gap is always a pause.
    /// - If any frame has workers, it is a pause for the outermost such frame and all those inside
    ///   it. The thread may have waited for the workers, even if it spun.
    /// - Otherwise it is a pause for the innermost frame, if the thread was off the processor for
    ///   over half of it.
    fn note_long_gap(&mut self, gap: Burst) {
        let waits_for_workers = |stack: &Stack, frame: &EntryFrame| {
            let rows = stack.table.shared.rows();
            rows.has(frame.row, RowFlag::HasWorkers) && !rows.contains(frame.row, frame.works_for)
        };
        match self.stack.frames.last() {
            None => self.stack.last_pause = gap.end,
            Some(top) if waits_for_workers(&self.stack, top) => self.log_wait(top.row, gap),
            Some(_) => {}
        }
        let stack = &mut self.stack;
        let mostly_blocked = gap.busy > (gap.end - gap.start) / 2;
        let with_workers = stack.frames.iter().position(|frame| waits_for_workers(stack, frame));
        let first_paused = match with_workers {
            Some(level) => level,
            None if mostly_blocked => stack.frames.len().saturating_sub(1),
            None => stack.frames.len(),
        };
        for frame in &mut stack.frames[first_paused..] {
            frame.last_pause = gap.end;
        }
    }

    /// Logs a gap as a wait, if the thread was off the processor in it. `row` is the innermost row,
    /// and has workers.
    fn log_wait(&mut self, row: RowId, gap: Burst) {
        let index = self.stack.innermost;
        let table = &mut self.stack.table;
        let counter = table.shared.wall_counters(row, Track::Workers).next();
        let (workers, until) = counter.map(WallCounter::read).unwrap_or_default();
        let rise = workers - std::mem::replace(&mut table[index].workers_seen, workers);
        if gap.busy > SHORTEST_WAIT {
            let (waits, _, log) = table.timer(index, Track::Waiting);
            // The workers can have filled no more of the wait than their wall counter has risen,
            // and none of it if they had finished before the gap began.
            let filled = gap.busy.min(rise).min(until.saturating_sub(gap.start));
            waits.log(log, gap, filled);
        }
    }

    /// Checks the links of the open entries, and then undoes the result unless `still_open` says
    /// that the entries have not ended meanwhile.
    pub(crate) fn check_links_if(&mut self, still_open: impl FnOnce() -> bool) {
        let before = self.stack.frames.to_vec();
        self.stack.check_links();
        if !still_open() {
            self.stack.frames.clone_from_slice(&before);
        }
    }

    /// Stops the timers of the open entries, which go on in another buffer.
    pub(crate) fn stop_all(&mut self) {
        self.stack.stop_all(EntryFrame::hand_over);
    }

    /// The work that the running entries have done for other threads, and have yet to add to any
    /// timer. With each is the row that it works for so far, if a thread has been in that row.
    pub(crate) fn open_work(&self) -> impl Iterator<Item = (Option<RowId>, Burst)> {
        let frames = self.stack.frames.iter().chain(self.stack.set_aside.frames.iter());
        frames.filter(|frame| frame.suspended_at.is_none()).filter_map(|frame| {
            let link = frame.link.filter(|link| link.may_work_for(frame.row).is_some())?;
            Some((link.works_for(frame.row), Burst::solid(frame.added_until, self.now())))
        })
    }

    /// The rows of the entries that have not ended.
    pub(crate) fn open_rows(&self) -> impl Iterator<Item = RowId> {
        self.stack.frames.iter().chain(self.stack.set_aside.frames.iter()).map(|frame| frame.row)
    }
}
