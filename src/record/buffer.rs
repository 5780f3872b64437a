//! Everything that one thread records between two collections. It is plain data, and reads no clock.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::burst::{Burst, Track};
use super::frame::Frame;
use super::shared::Shared;
use super::stack::Stack;
use super::table::{RowIndex, RowTable};
use super::wall_counter::WallCounter;
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, Thread};
use crate::measure::{CpuClocks, LONG_GAP, OffCpu, ProcessUse, Reading, SHORTEST_WAIT};
use crate::place::{ForeignExit, OpenEntry};
use crate::tree::{CountId, RowFlag, RowId};

/// The thread that records in a buffer, and its clocks, which the collector reads too.
pub(crate) struct Owner {
    pub thread: Arc<Thread>,
    pub clocks: CpuClocks,
}

/// A thread has two of these, and changes over when the collector asks for the one in use.
///
/// A buffer ends at the thread's last event before the collection, and the next begins at its
/// first event after it. The collector accounts for the time in between, on a
/// [copy](Self::copy_stack) of the stack. That is why an idle thread does not have to help.
pub(crate) struct ThreadBuffer {
    pub owner: Arc<Owner>,
    /// The clocks when the thread began on this buffer.
    pub began: Reading,
    /// The entries that other threads ended between the last buffer and this one.
    pub exits_before: Vec<ForeignExit>,
    /// Whether the thread came to this buffer from one that the collector took.
    pub(super) follows_another: bool,
    /// How often the thread has read its CPU clock.
    pub readings: u64,
    pub off_cpu: OffCpu,
    /// The sums of the counts of the spans that the thread has closed.
    pub counts: FxHashMap<(RowId, CountId), u64>,
    /// Whether the process's CPU clock is read along with the thread's. That is costly, so other
    /// threads than the home thread do it only in entries that may be long.
    pub follows_process: bool,
    pub(super) stack: Stack,
}

impl ThreadBuffer {
    /// An empty buffer, on which a thread must [`begin`](Self::begin). If it is to be used in turns
    /// with a `partner`, it keeps up with that one's size.
    pub(super) fn new(shared: &Arc<Shared>, owner: &Arc<Owner>, partner: Option<&Self>) -> Self {
        let frames = partner.map(|other| other.stack.frames.partner()).unwrap_or_default();
        let table = RowTable::new(shared, partner.map(Self::table));
        let stack = Stack { frames, table, innermost: RowIndex::ROOT, last_pause: 0 };
        let (began, exits_before, follows_another, readings, off_cpu) = Default::default();
        Self {
            owner: Arc::clone(owner),
            began,
            exits_before,
            follows_another,
            readings,
            off_cpu,
            counts: FxHashMap::default(),
            follows_process: false,
            stack,
        }
    }

    /// Empties the buffer, and gives it as much room as the other has. The collector does this,
    /// so that the thread neither frees nor allocates when it changes over.
    pub(crate) fn recycle(&mut self) {
        self.stack.frames.recycle();
        self.stack.table.recycle();
        self.exits_before.clear();
        self.counts.clear();
        (self.follows_another, self.readings) = (false, 0);
    }

    /// Has `owner` record here from now on. The buffer may hold the numbers of ended threads.
    pub(super) fn begin(&mut self, owner: &Arc<Owner>, reading: Reading) {
        (self.owner, self.began, self.off_cpu) = (Arc::clone(owner), reading, OffCpu::new(reading));
        (self.stack.innermost, self.stack.last_pause) = (RowIndex::ROOT, reading.now);
        self.follows_process = owner.thread.number == HOME;
        self.stack.table.assign(owner.thread.number, reading.now);
    }

    /// Carries on from `taken`, with the same spans entered.
    pub(super) fn follow(&mut self, taken: &Self, reading: Reading) {
        self.begin(&taken.owner, reading);
        (self.follows_another, self.follows_process) = (true, taken.follows_process);
        self.stack.copy_frames(&taken.stack, reading.now);
    }

    /// A buffer with no numbers that goes on from this one's last event, if any span is entered.
    pub(crate) fn copy_stack(&self) -> Option<Self> {
        let seen = self.table()[self.stack.frames.last()?.index].workers_seen;
        let mut copy = Self::new(&self.table().shared, &self.owner, None);
        copy.begin(&self.owner, Reading { now: self.now(), ..Reading::default() });
        (copy.off_cpu, copy.follows_process) = (self.off_cpu.clone(), self.follows_process);
        copy.stack.copy_frames(&self.stack, 0);
        // The copy starts in the past, and has yet to see what workers have done since.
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

    /// For any other gap: whether to read the CPU clocks, and if so, whether the process's too.
    /// `entering` is the row that the thread is about to enter.
    pub(super) fn wanted_reading(&self, now: Nanos, entering: RowId) -> Option<bool> {
        let is_needed = if self.stack.frames.is_empty() {
            let streak = self.stack.table.get(entering).map(|numbers| numbers.streak);
            self.off_cpu.needs_reading_outside(now, streak.unwrap_or_default())
        } else {
            let streak = self.stack.table[self.stack.innermost].streak;
            self.off_cpu.needs_reading_inside(now, now - self.now(), streak)
        };
        is_needed.then(|| self.follows_process && self.off_cpu.needs_process_reading(now))
    }

    /// Advances over such a gap, to `reading` if one was taken and otherwise to `now`.
    pub(super) fn cross_gap(&mut self, now: Nanos, reading: Option<Reading>, entering: RowId) {
        let (start, is_outside) = (self.now(), self.stack.frames.is_empty());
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

    /// Advances to `now`, and on the way ends each of the entries that other threads have ended.
    /// The clocks are taken to have run evenly up to `later`, which is not before `now`.
    /// Returns the level that each of those entries had when it was removed.
    pub(crate) fn catch_up(
        &mut self,
        exits: &[ForeignExit],
        now: Nanos,
        later: Reading,
    ) -> Vec<usize> {
        let advance = |buffer: &mut Self, to: Nanos| {
            if to > buffer.now() {
                buffer.advance(buffer.off_cpu.interpolate(to, later));
            }
        };
        let mut levels = Vec::new();
        for exit in exits {
            if let Some(level) = self.level_of(exit) {
                advance(self, exit.at.min(now));
                self.stack.frames[level].record_end(&mut self.stack.table);
                self.stack.remove(level);
                levels.push(level);
            }
        }
        advance(self, now);
        levels
    }

    pub(super) fn level_of(&self, exit: &ForeignExit) -> Option<usize> {
        let OpenEntry { span, start, .. } = exit.entry;
        self.stack.frames.iter().rposition(|frame| (frame.span, frame.start) == (span, start))
    }

    /// Charges the time up to `reading`, and the CPU time that is missing from it.
    fn advance(&mut self, reading: Reading) {
        let (start, end) = (self.now(), reading.now);
        if end < start {
            return; // The thread has changed buffers since it took the reading.
        }
        let off_cpu = self.off_cpu.update(reading);
        if let Some(used) = self.off_cpu.update_process(reading) {
            self.charge_process(used);
        }
        let found_wait = off_cpu.is_none_or(|off_cpu| off_cpu > SHORTEST_WAIT);
        let innermost = self.stack.advance(end);
        innermost.sums.off_cpu += off_cpu.unwrap_or(0);
        innermost.sums.waits.add(self.off_cpu.waits.split(off_cpu.unwrap_or(0), reading.waits));
        innermost.streak.note_reading_inside(found_wait);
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
        running.into_iter().for_each(|index| self.stack.table[index].process.add(used));
    }

    /// Decides whether a long gap was a pause, after which the thread's entries begin new bursts.
    /// As in any wait, the gap's `busy` time is the time that the thread was off the processor.
    ///
    /// Outside any span it always was. Inside, it was a pause for the innermost frame if the
    /// thread mostly blocked. It also was for every frame from the outermost one with workers
    /// inwards, since the thread may have waited for those workers even if it spun.
    fn note_long_gap(&mut self, gap: Burst) {
        let waits_for_workers = |stack: &Stack, frame: &Frame| {
            let rows = stack.table.shared.rows();
            rows.has(frame.row, RowFlag::HasWorkers) && !rows.contains(frame.row, frame.works_for)
        };
        match self.stack.frames.last() {
            None => self.stack.last_pause = gap.end,
            Some(top) if waits_for_workers(&self.stack, top) => self.log_wait(top.row, gap),
            Some(_) => {}
        }
        let (stack, blocked) = (&mut self.stack, gap.busy > (gap.end - gap.start) / 2);
        let outermost = stack.frames.iter().position(|frame| waits_for_workers(stack, frame));
        let outermost = outermost.unwrap_or(stack.frames.len().saturating_sub(blocked.into()));
        stack.frames[outermost..].iter_mut().for_each(|frame| frame.last_pause = gap.end);
    }

    /// Logs a gap in the innermost row, which has workers, if the thread waited in it.
    fn log_wait(&mut self, row: RowId, gap: Burst) {
        let (index, table) = (self.stack.innermost, &mut self.stack.table);
        let counter = table.shared.wall_counters(row, Track::Workers).next();
        let (workers, until) = counter.map(WallCounter::read).unwrap_or_default();
        let rise = workers - std::mem::replace(&mut table[index].workers_seen, workers);
        if gap.busy > SHORTEST_WAIT {
            let (waits, _, log) = table.timer(index, Track::Waiting);
            // If the workers had finished before the gap began, the wait was not for them.
            waits.log(log, gap, gap.busy.min(rise).min(until.saturating_sub(gap.start)));
        }
    }

    /// Checks the open entries' links, but keeps the result only if they are `still_open` after it.
    pub(crate) fn check_links_if(&mut self, still_open: impl FnOnce() -> bool) {
        let before = self.stack.frames.to_vec();
        self.stack.check_links();
        if !still_open() {
            self.stack.frames.clone_from_slice(&before);
        }
    }

    /// See [`Stack::stop_all`].
    pub(crate) fn stop_all(&mut self) {
        self.stack.stop_all();
    }

    /// The rows of the entries that have not ended.
    pub(crate) fn open_rows(&self) -> impl Iterator<Item = RowId> {
        self.stack.frames.iter().map(|frame| frame.row)
    }
}
