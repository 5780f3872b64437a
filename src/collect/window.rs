//! Adds up the buffers of one collection.

use rustc_hash::FxHashMap;

use super::balance::{Share, balance};
use super::bursts::ThreadBurst;
use super::cores::CoreTime;
use super::futures::is_runtime_thread;
use super::totals::Totals;
use super::wall::add_wall_times;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::base::thread::{HOME, ThreadNumber};
use crate::place::{Runners, is_parallel_work};
use crate::profile::GpuTime;
use crate::record::{Burst, BurstKind, LateNumbers, LoggedBurst, Shared, ThreadBuffer, Track};
use crate::tree::{RowId, Rows};

/// The time from one collection to the next.
pub(super) struct Window<'a> {
    rows: &'a Rows,
    start: Nanos,
    totals: Totals,
    bursts: Vec<ThreadBurst>,
    /// The figures that are logged as bursts, and need only be added up over the threads.
    counted: FxHashMap<(RowId, Track, BurstKind), Nanos>,
    shares: Vec<Share>,
}

impl<'a> Window<'a> {
    pub(super) fn new(shared: &'a Shared, (start, end): (Nanos, Nanos)) -> Self {
        let counts_allocations = shared.counts_allocations;
        let totals = Totals { end, counts_allocations, ..Totals::default() };
        let (bursts, counted, shares) = Default::default();
        Self { rows: shared.rows(), start, totals, bursts, counted, shares }
    }

    /// Adds one thread's buffer, or the collector's copy of its stack.
    pub(super) fn add(&mut self, buffer: &ThreadBuffer) {
        let thread = &buffer.recorded_by.thread;
        let table = buffer.table();
        // A busy thread may have had one more event before it saw the collector's request.
        self.totals.end = self.totals.end.max(table.now);
        self.totals.has_cpu |= buffer.off_cpu.thread_cpu().is_some();
        self.totals.counts_blocks |= buffer.off_cpu.waits.counts_blocks();
        self.totals.splits_waits |= buffer.off_cpu.waits.can_split();
        self.totals.readings += buffer.readings;
        self.totals.cpu_by_name.add_in_spans(thread.name(), buffer.cpu_in_spans());
        self.add_rows(buffer);
        for (&(row, name), &amount) in &buffer.counts {
            self.totals.row(row).add_count(name, amount);
        }
        self.add_bursts(buffer);
    }

    /// Adds the figures of each row that need no comparing with other threads.
    fn add_rows(&mut self, buffer: &ThreadBuffer) {
        let rows = self.rows;
        let thread = &buffer.recorded_by.thread;
        let table = buffer.table();
        let is_runtime_thread = thread.name().is_some_and(is_runtime_thread);
        for recorded in table.rows() {
            let row = recorded.inside.row;
            let (numbers, rare) = (&recorded.numbers, table.rare(recorded));
            if thread.number == HOME {
                self.totals.home_calls += numbers.calls;
            }
            let totals = self.totals.row(row);
            totals.sums.add(&table.sums(recorded));
            totals.evidence.add(rows, &numbers.evidence);
            totals.durations.merge(&table.histograms.distribution(&numbers.durations));
            totals.latencies.merge(&table.histograms.distribution(&rare.latencies));
            totals.ran_on_runtime_thread |= is_runtime_thread && numbers.enters > 0;

            let (inside, earlier_inside) = table.time_by_thread(recorded, Track::Inside);
            let (joined, earlier_joined) = table.time_by_thread(recorded, Track::Joined);
            totals.joiners.record(thread, joined, earlier_joined);
            if is_parallel_work(rows, row) {
                // A joiner works for the row itself, so that time is not also work for its parent.
                let for_parent = inside.saturating_sub(joined);
                totals.workers.record(thread, for_parent, earlier_inside.without(earlier_joined));
            }
            if inside > 0 || numbers.enters > 0 {
                totals.runners.add(Runners::of(thread.number, earlier_inside.count));
            }
            // A row gets a core count only if its entries are long on average. The brief entries of
            // workers that join a long span are left out, so that they do not lower that average.
            let cores = CoreTime { starts: recorded.inside.starts, used: rare.process };
            if thread.number == HOME || cores.may_be_long() {
                totals.cores.add(cores);
            }
        }
    }

    /// Keeps the buffer's bursts, which [`Self::finish`] compares with those of the other threads.
    fn add_bursts(&mut self, buffer: &ThreadBuffer) {
        let rows = self.rows;
        let thread = &buffer.recorded_by.thread;
        for logged in buffer.table().bursts() {
            let LoggedBurst { row, track, kind, burst } = logged;
            if kind == BurstKind::CarriedOver {
                if track == Track::Workers {
                    self.add_carried_work(thread.number, row, burst);
                }
                continue;
            }
            if !kind.is_work() {
                // A row's wall counter is needed only if its bursts can overflow the log. They cannot
                // if only one thread runs its site, since that thread keeps one endless burst.
                if track != Track::Inside || rows.has_several_threads(row) {
                    let sum = self.counted.entry((row, track, kind)).or_default();
                    *sum = sum.saturating_add(burst.busy);
                }
                continue;
            }
            self.bursts.push(ThreadBurst::new(rows, thread.number, logged));
            if matches!(track, Track::Inside | Track::Grouped) {
                self.totals.row(row).extend(Some((burst.start, burst.end)));
            }
            if track == Track::Inside && is_parallel_work(rows, row) {
                let parent = rows.get(rows.parent(row)).first_twin;
                self.shares.push(Share { parent, thread: thread.number, burst });
            }
        }
    }

    pub(super) fn has_reentries(&self) -> bool {
        self.totals.has_reentries()
    }

    /// Adds work for `row` that has ended, and that may have begun in an earlier window.
    fn add_carried_work(&mut self, thread: ThreadNumber, row: RowId, work: Burst) {
        let since = &mut self.totals.row(row).carried_work_since;
        *since = Some(since.map_or(work.start, |since| since.min(work.start)));
        self.add_work(thread, row, BurstKind::Single, work);
    }

    /// Adds the work of the entries that are open on these stacks, as the window ends.
    pub(super) fn add_open_work<'b>(&mut self, stacks: impl Iterator<Item = &'b ThreadBuffer>) {
        let mut starts = Vec::new();
        for stack in stacks {
            for (row, work) in stack.open_work() {
                starts.push(work.start);
                let Some(row) = row else { continue };
                let since = &mut self.totals.row(row).open_work_since;
                *since = Some(since.map_or(work.start, |since| since.min(work.start)));
                self.add_work(stack.recorded_by.thread.number, row, BurstKind::Open, work);
            }
        }
        starts.order();
        self.totals.open_starts = Some(starts);
    }

    /// Adds the part of some unbroken work that lies in this window.
    fn add_work(&mut self, thread: ThreadNumber, row: RowId, kind: BurstKind, work: Burst) {
        let burst = Burst::solid(work.start.max(self.start), work.end);
        let logged = LoggedBurst { row, track: Track::Workers, kind, burst };
        if burst.busy > 0 {
            self.bursts.push(ThreadBurst::new(self.rows, thread, logged));
        }
    }

    /// Works out the figures that need all threads' bursts, and adds the `late` numbers.
    pub(super) fn finish(mut self, late: LateNumbers) -> Totals {
        for ((row, track, kind), busy) in std::mem::take(&mut self.counted) {
            let logged =
                LoggedBurst { row, track, kind, burst: Burst { busy, ..Burst::default() } };
            self.bursts.push(ThreadBurst::new(self.rows, HOME, logged));
        }
        add_wall_times(self.rows, &mut self.bursts, &mut self.totals);
        self.shares.order_by_key(|share| (share.parent, share.burst.start));
        for shares in self.shares.chunk_by(|a, b| a.parent == b.parent) {
            self.totals.row(shares[0].parent).balance = Some(balance(shares));
        }
        for (row, late) in late.rows {
            let totals = self.totals.row(row);
            totals.is_listed = true;
            totals.sums.calls += late.calls;
            totals.sums.enters += late.calls;
            totals.durations.merge(&late.durations);
            GpuTime::merge_into(&mut totals.gpu, &late.gpu);
        }
        Totals { elapsed: self.totals.end - self.start, gpu_gaps: late.gpu_gaps, ..self.totals }
    }
}
