//! Everything that one thread records between two collections. It is plain data, and reads no clock.

use std::sync::Arc;

use smallvec::SmallVec;

use super::burst::{Burst, LoggedBurst, Track};
use super::shared::Shared;
use super::stack::{Frame, Stack};
use super::table::RecordedRow;
use crate::base::clock::Nanos;
use crate::base::thread::Thread;
use crate::measure::{CpuClocks, LONG_GAP, OffCpu, Reading, SHORTEST_WAIT};
use crate::place::{ForeignExit, task_enclosing_row};
use crate::span::Span;
use crate::tree::{RowFlag, RowId};

/// An instrumented future enters its span once more when it is dropped. Nothing marks that
/// entry, so a span's last one is taken for it if it is shorter than this.
const LONGEST_DROP: Nanos = 250_000;

/// A thread has two of these, and changes over when the collector asks for the one in use.
///
/// A buffer ends at the thread's last event before the collection, and the next begins at its
/// first event after it. The collector accounts for the time in between, on a
/// [copy](Self::copy_stack) of the stack. That is why an idle thread does not have to help.
pub(crate) struct ThreadBuffer {
    pub thread: Arc<Thread>,
    pub clocks: Arc<CpuClocks>,
    /// The clocks when the thread began on this buffer.
    pub began: Reading,
    /// The entries that other threads ended between the last buffer and this one.
    pub exits_before: Vec<ForeignExit>,
    /// Whether the thread came to this buffer from one that the collector took.
    pub(super) follows_another: bool,
    /// How often the thread has read its CPU clock.
    pub readings: u64,
    off_cpu: OffCpu,
    pub(super) stack: Stack,
}

impl ThreadBuffer {
    /// A thread's two buffers. It must [`begin`](Self::begin) on the first.
    pub(super) fn pair(thread: &Arc<Thread>, clocks: &Arc<CpuClocks>) -> [Self; 2] {
        let mut first = Stack::default();
        first.table.log.reserve();
        let second = Stack {
            frames: first.frames.partner(),
            table: first.table.partner(),
            ..Stack::default()
        };
        [first, second].map(|stack| Self::new(thread, clocks, stack))
    }

    fn new(thread: &Arc<Thread>, clocks: &Arc<CpuClocks>, stack: Stack) -> Self {
        let (began, exits_before, follows_another, readings, off_cpu) = Default::default();
        let (thread, clocks) = (Arc::clone(thread), Arc::clone(clocks));
        Self { thread, clocks, began, exits_before, follows_another, readings, off_cpu, stack }
    }

    /// Empties the buffer, and gives it as much room as the other has. The collector does this,
    /// so that the thread neither frees nor allocates when it changes over.
    pub(crate) fn recycle(&mut self) {
        self.stack.frames.recycle();
        self.stack.table.recycle();
        self.exits_before.clear();
        (self.follows_another, self.readings) = (false, 0);
    }

    /// Has `thread` record here from now on. The buffer may hold the numbers of ended threads.
    pub(super) fn begin(
        &mut self,
        shared: &Shared,
        (thread, clocks): (&Arc<Thread>, &Arc<CpuClocks>),
        reading: Reading,
    ) {
        (self.thread, self.clocks) = (Arc::clone(thread), Arc::clone(clocks));
        (self.began, self.off_cpu) = (reading, OffCpu::new(reading));
        (self.stack.now, self.stack.paused) = (reading.now, reading.now);
        self.stack.innermost = Default::default();
        self.stack.table.assign(shared, thread.number, reading.now);
    }

    /// Carries on from `taken`, with the same spans entered.
    pub(super) fn follow(&mut self, shared: &Shared, taken: &Self, reading: Reading) {
        self.begin(shared, (&taken.thread, &taken.clocks), reading);
        self.follows_another = true;
        self.stack.copy_frames(shared, &taken.stack);
        self.stack.restart_links();
    }

    /// A buffer with no numbers that goes on from this one's last event, if any span is entered.
    pub(crate) fn copy_stack(&self, shared: &Shared) -> Option<Box<Self>> {
        self.stack.frames.first()?;
        let mut copy = Box::new(Self::new(&self.thread, &self.clocks, Stack::default()));
        copy.begin(
            shared,
            (&self.thread, &self.clocks),
            Reading { now: self.now(), ..Reading::default() },
        );
        copy.off_cpu = self.off_cpu.clone();
        copy.stack.copy_frames(shared, &self.stack);
        // The copy starts in the past, and has yet to see what workers have done since.
        let seen = self.stack.table[self.stack.innermost].workers_seen;
        copy.stack.table[copy.stack.innermost].workers_seen = seen;
        Some(copy)
    }

    /// The time of the latest event.
    #[inline(always)]
    pub(crate) fn now(&self) -> Nanos {
        self.stack.now
    }

    /// Whether the gap up to `now` is short, and so can simply be charged to the innermost row.
    #[inline(always)]
    pub(super) fn is_short_gap(&self, now: Nanos) -> bool {
        !self.off_cpu.may_need_reading(now, now - self.now())
    }

    /// For any other gap: whether to read the CPU clocks, and if so, whether the process's too.
    /// `entering` is the row that the thread is about to enter.
    pub(super) fn wanted_reading(&self, now: Nanos, entering: RowId) -> Option<bool> {
        let is_needed = if self.stack.frames.is_empty() {
            let trust = self.stack.table.get(entering).map(|numbers| numbers.trust);
            self.off_cpu.needs_reading_outside(now, trust.unwrap_or_default())
        } else {
            let trust = self.stack.table[self.stack.innermost].trust;
            self.off_cpu.needs_reading_inside(now, now - self.now(), trust)
        };
        is_needed.then(|| self.off_cpu.needs_process_reading(now))
    }

    /// Advances over such a gap, to `reading` if one was taken and otherwise to `now`.
    pub(super) fn cross_gap(
        &mut self,
        shared: &Shared,
        now: Nanos,
        reading: Option<Reading>,
        entering: RowId,
    ) {
        let (start, is_outside) = (self.now(), self.stack.frames.is_empty());
        if is_outside {
            let index = self.stack.table.index_of(shared, entering, start);
            self.stack.table[index].trust.note_wake_up();
        }
        if let Some(reading) = reading {
            self.readings += 1;
            self.advance(shared, reading);
            self.stack.check_links(shared);
        } else if now > start {
            self.off_cpu.skip_outside(if is_outside { now - start } else { 0 });
            self.stack.advance(now);
            self.note_long_gap(shared, Burst { start, end: now, busy: 0 });
        }
    }

    /// Advances to `now`, and on the way ends each of the entries that other threads have ended.
    /// The clocks are taken to have run evenly up to `later`, which is not before `now`.
    pub(crate) fn catch_up(
        &mut self,
        shared: &Shared,
        exits: &[ForeignExit],
        (now, later): (Nanos, Reading),
        mut on_end: impl FnMut(usize),
    ) {
        let advance = |buffer: &mut Self, to: Nanos| {
            if to > buffer.now() {
                buffer.advance(shared, buffer.off_cpu.interpolate(to, later));
            }
        };
        for exit in exits {
            if let Some(level) = self.level_of(exit) {
                advance(self, exit.at.min(now));
                self.stack.end(shared, level);
                on_end(level);
            }
        }
        advance(self, now);
    }

    pub(super) fn level_of(&self, exit: &ForeignExit) -> Option<usize> {
        self.stack
            .level_of(exit.entry.span)
            .filter(|&level| self.stack.frames[level].start == exit.entry.start)
    }

    /// Charges the time up to `reading`, and the CPU time that is missing from it.
    fn advance(&mut self, shared: &Shared, reading: Reading) {
        let (start, end) = (self.now(), reading.now);
        if end < start {
            return; // The thread has changed buffers since it took the reading.
        }
        let off_cpu = self.off_cpu.update(reading);
        if let Some(extra) = self.off_cpu.update_process(reading) {
            self.charge_process_cpu(extra);
        }
        let found_wait = off_cpu.is_none_or(|off_cpu| off_cpu > SHORTEST_WAIT);
        let innermost = self.stack.advance(end);
        innermost.sums.off_cpu += off_cpu.unwrap_or(0);
        innermost.trust.note_reading_inside(found_wait);
        if let Some(outermost) = self.stack.frames.first().filter(|_| found_wait) {
            self.stack.table[outermost.index].trust.note_wait_below();
        }
        if end - start > LONG_GAP {
            // With no CPU clock, any long gap may have been a wait.
            let busy = off_cpu.unwrap_or(Nanos::MAX).min(end - start);
            self.note_long_gap(shared, Burst { start, end, busy });
        }
    }

    /// Adds the process's CPU time beyond one core to each row that is running.
    fn charge_process_cpu(&mut self, extra: i64) {
        let running = self.stack.frames.iter().filter(|frame| frame.suspended_at.is_none());
        let mut running: SmallVec<[_; 32]> = running.map(|frame| frame.index).collect();
        running.sort_unstable();
        running.dedup();
        for index in running {
            let numbers = &mut self.stack.table[index];
            numbers.extra_process_cpu = numbers.extra_process_cpu.wrapping_add(extra);
        }
    }

    /// Decides whether a long gap was a pause, after which the thread's entries begin new bursts.
    /// The gap's `busy` is the time that the thread was off the processor.
    ///
    /// Outside any span it always was. Inside, it was a pause for the innermost frame if the
    /// thread mostly blocked. It also was for every frame from the outermost one with workers
    /// inwards, since the thread may have waited for those workers even if it spun.
    fn note_long_gap(&mut self, shared: &Shared, gap: Burst) {
        let has_workers = |frame: &Frame| {
            let rows = shared.rows();
            rows.has(frame.row, RowFlag::HasWorkers) && !rows.contains(frame.row, frame.works_for)
        };
        match self.stack.frames.last() {
            None => self.stack.paused = gap.end,
            Some(innermost) if has_workers(innermost) => self.log_wait(shared, innermost.row, gap),
            Some(_) => {}
        }
        let (frames, blocked) = (&mut self.stack.frames, gap.busy > (gap.end - gap.start) / 2);
        let outermost = frames
            .iter()
            .position(has_workers)
            .unwrap_or(frames.len().saturating_sub(blocked.into()));
        frames[outermost..].iter_mut().for_each(|frame| frame.paused = gap.end);
    }

    /// Logs a gap in the innermost row, which has workers, if the thread waited in it.
    fn log_wait(&mut self, shared: &Shared, row: RowId, gap: Burst) {
        let (index, table) = (self.stack.innermost, &mut self.stack.table);
        let (workers, until) = shared.wall_counter(row, Track::Waiting).read();
        let rise = workers - std::mem::replace(&mut table[index].workers_seen, workers);
        if gap.busy > SHORTEST_WAIT {
            let (numbers, log) = table.cross_thread(index);
            // If the workers had finished before the gap began, the wait was not for them.
            numbers.counted_in_waits += gap.busy.min(rise).min(until.saturating_sub(gap.start));
            log.push(row, Track::Waiting, gap, &mut numbers.overflow_waits);
        }
    }

    /// Records the latency of a span that closes after having been entered more than once.
    pub(super) fn close(&mut self, shared: &Shared, span: &Span) {
        let (history, Some(last_row)) = (span.history(), span.row()) else { return };
        let (now, table) = (self.stack.now, &mut self.stack.table);
        let [first, last] =
            [history.first_row, last_row].map(|row| table.index_of(shared, row, now));
        let was_dropped = history.last_exit.saturating_sub(history.last_entry) < LONGEST_DROP;
        let end = if was_dropped { history.exit_before_last_entry } else { history.last_exit };
        table.record_latency(first, end.saturating_sub(history.first_entry));
        if was_dropped {
            let sums = &mut table[last].sums;
            sums.drops += 1;
            sums.unpolled = sums.unpolled.saturating_add(history.last_entry.saturating_sub(end));
            if let Some(enclosing) = task_enclosing_row(shared.rows(), span) {
                for index in [first, last] {
                    let numbers = &mut table[index];
                    if shared.rows().get(numbers.row).key.inferred {
                        numbers.evidence.note_enclosing(shared.rows(), enclosing);
                    }
                }
            }
        }
    }

    /// Checks the open entries' links, but keeps the result only if they are `still_open` after it.
    pub(crate) fn check_links_if(&mut self, shared: &Shared, still_open: impl FnOnce() -> bool) {
        let before = self.stack.frames.to_vec();
        self.stack.check_links(shared);
        if !still_open() {
            self.stack.frames.clone_from_slice(&before);
        }
    }

    /// See [`Stack::stop_all`].
    pub(crate) fn stop_all(&mut self, shared: &Shared) {
        self.stack.stop_all(shared);
    }

    /// The rows of the entries that have not ended.
    pub(crate) fn open_rows(&self) -> impl Iterator<Item = RowId> {
        self.stack.frames.iter().map(|frame| frame.row)
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = RecordedRow<'_>> {
        self.stack.table.rows(self.now())
    }

    pub(crate) fn bursts(&self) -> impl Iterator<Item = LoggedBurst> {
        self.stack.table.bursts(self.now())
    }

    /// Whether the thread's CPU clock could be read, and whether the process's could.
    pub(crate) fn has_cpu_clocks(&self) -> (bool, bool) {
        (self.off_cpu.has_thread_clock(), self.off_cpu.has_process_clock())
    }
}
