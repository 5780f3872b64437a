//! Numbers by row over some stretch of time, with the threads merged.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::cores::CoreTime;
use super::overlap::{MOST_KEPT, Overlapping};
use super::slowest::Slowest;
use super::thread_times::ThreadTimes;
use super::unfilled::UnfilledWaits;
use crate::base::clock::Nanos;
use crate::measure::{CpuByName, HeapReading, Samples};
use crate::path::{CallSums, Looks};
use crate::place::{Evidence, Moves, Observed, Runners, ShownRow};
use crate::profile::{Balance, Distribution, GpuGaps, GpuTime, ProcessUsage};
use crate::record::RowSums;
use crate::tree::{CountId, RowId, RowMap, Rows};

/// The rows that are entered, each with whether a thread's clock is still running in it. A clock
/// stops when its thread ends, or when the layer is dropped.
pub(super) type OpenRows = FxHashMap<RowId, bool>;

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub elapsed: Nanos,
    /// The moment at which that time ended.
    pub end: Nanos,
    pub rows: RowMap<RowTotals>,
    pub has_cpu: bool,
    pub counts_blocks: bool,
    pub splits_waits: bool,
    pub counts_allocations: bool,
    pub process: Option<ProcessUsage>,
    pub heap: Option<HeapReading>,
    pub cpu_by_name: CpuByName,
    pub looks: Looks,
    pub call_paths: CallSums,
    pub samples: Samples,
    pub slowest: Slowest,
    pub gpu_gaps: GpuGaps,
    /// Spans first entered on the home thread.
    pub home_calls: u64,
    /// Readings of a CPU clock by the threads that recorded.
    pub readings: u64,
    /// The start times, in order, of the entries that are still open and may be working for other
    /// threads. It is absent if this stretch of time read no threads.
    pub open_starts: Option<Vec<Nanos>>,
    /// How many bursts the rows keep in their [`Overlapping`] time.
    pub kept_bursts: usize,
}

#[derive(Clone, Default)]
pub(super) struct RowTotals {
    pub sums: RowSums,
    pub evidence: Evidence,
    pub durations: Distribution,
    pub latencies: Distribution,
    /// From the start of its first burst to the end of its last.
    pub extent: Option<(Nanos, Nanos)>,
    pub wall: Nanos,
    /// The wall time that its children ran under those of its spans that were never entered.
    pub grouped: Nanos,
    /// The wall time of the work that other threads did for it.
    pub workers_wall: Nanos,
    /// The part of its innermost time in which its threads only waited, and workers ran for it.
    /// Workers' entries count here once they have ended.
    pub waited: Nanos,
    /// Its other waits, which an entry that is still open may turn out to have filled.
    pub unfilled: UnfilledWaits,
    /// The start of the earliest entry that works for it and is still open.
    pub open_work_since: Option<Nanos>,
    /// The start of the earliest entry that worked for it, was open when this stretch of time
    /// began, and has ended since.
    pub carried_work_since: Option<Nanos>,
    pub cores: CoreTime,
    pub runners: Runners,
    /// Whether a thread of an async runtime entered it.
    pub ran_on_runtime_thread: bool,
    pub gpu: Option<Box<GpuTime>>,
    pub counts: Vec<(CountId, u64)>,
    /// Whether it is shown even with no time.
    pub is_listed: bool,
    /// Each thread's time in the row, if the row is work that threads share.
    pub workers: ThreadTimes,
    /// Each thread's time in the row while it had joined another thread there.
    pub joiners: ThreadTimes,
    /// How evenly the workers of this row and its twins shared their work. Only the first twin has
    /// this.
    pub balance: Option<Balance>,
    /// How much this row and its twins overlapped: the sum of their wall times, less their wall
    /// time together. Only the first twin has this.
    pub twins_overlap: Nanos,
    /// How much all the rows of this row's site overlapped. Only the site's first row has this.
    pub site_overlap: Nanos,
    /// The bursts that it has kept, in case a profile merges it with another row.
    pub overlapping: Option<Box<Overlapping>>,
}

impl Totals {
    pub(super) fn row(&mut self, row: RowId) -> &mut RowTotals {
        self.rows.get_or_insert_with(row, RowTotals::default)
    }

    /// The totals of a row, which are all zero if nothing was recorded for it.
    pub(super) fn of(&self, row: RowId) -> &RowTotals {
        static NOTHING: LazyLock<RowTotals> = LazyLock::new(RowTotals::default);
        self.rows.get(row).unwrap_or_else(|| &NOTHING)
    }

    /// The recorded rows that a row of the profile is made of, each with its totals.
    pub(super) fn parts_of<'a>(
        &'a self,
        shown: &'a ShownRow,
    ) -> impl Iterator<Item = (RowId, &'a RowTotals)> {
        shown.parts.iter().map(|&part| (part, self.of(part)))
    }

    /// Where each row is to be shown, by the evidence of this time.
    pub(super) fn moves<'a>(&self, rows: &'a Rows) -> Moves<'a> {
        Moves::new(rows, self.rows.iter().map(|(row, numbers)| (row, numbers.observed(self))))
    }

    /// The wall time in which some thread was in a span.
    pub(super) fn in_any_span(&self) -> Nanos {
        self.rows.get(RowId::ROOT).map_or(0, |root| root.wall)
    }

    /// The part of the time that came before the watcher was started.
    pub(super) fn unwatched(&self) -> Nanos {
        self.looks.began.saturating_sub(self.end - self.elapsed).min(self.elapsed)
    }

    /// Whether any span was entered more than once. If none was, the program is synchronous.
    pub(super) fn has_reentries(&self) -> bool {
        self.rows.iter().any(|(_, row)| row.sums.enters > row.sums.calls)
    }

    /// Appends a later stretch of time.
    pub(super) fn add(&mut self, later: Self, rows: &Rows) {
        self.elapsed += later.elapsed;
        self.end = self.end.max(later.end);
        self.has_cpu |= later.has_cpu;
        self.counts_blocks |= later.counts_blocks;
        self.splits_waits |= later.splits_waits;
        self.counts_allocations |= later.counts_allocations;
        self.gpu_gaps.add_later(&later.gpu_gaps);
        self.process = self.process.into_iter().chain(later.process).reduce(ProcessUsage::plus);
        if let Some(later) = later.heap {
            self.heap.get_or_insert_default().add_later(later);
        }
        self.cpu_by_name.add_all(&later.cpu_by_name);
        self.looks.add_later(later.looks);
        self.call_paths.add_all(&later.call_paths);
        self.samples.add_all(later.samples);
        self.slowest.add(later.slowest);
        self.home_calls += later.home_calls;
        self.readings += later.readings;
        if later.kept_bursts > 0 && self.kept_bursts + later.kept_bursts > MOST_KEPT {
            let overlapping =
                self.rows.values_mut().filter_map(|totals| totals.overlapping.as_mut());
            overlapping.for_each(|overlapping| overlapping.drop_bursts());
            self.kept_bursts = 0;
        }
        self.kept_bursts += later.kept_bursts;
        if later.open_starts.is_some() {
            self.open_starts = later.open_starts;
            self.rows.values_mut().for_each(|totals| totals.open_work_since = None);
        }
        self.rows.merge(later.rows, |earlier, later| earlier.add(&later, rows));
        for totals in self.rows.values_mut() {
            totals.workers.pool_ended();
            totals.joiners.pool_ended();
            totals.unfilled.regroup(self.open_starts.as_deref().unwrap_or_default());
        }
    }
}

impl RowTotals {
    fn add(&mut self, later: &Self, rows: &Rows) {
        self.sums.add(&later.sums);
        self.evidence.add(rows, &later.evidence);
        self.durations.merge(&later.durations);
        self.latencies.merge(&later.latencies);
        self.extend(later.extent);
        self.wall += later.wall;
        self.grouped += later.grouped;
        self.workers_wall += later.workers_wall;
        let filled = later.carried_work_since.map_or(0, |start| self.unfilled.fill_since(start));
        self.waited = self.waited.saturating_add(filled).saturating_add(later.waited);
        self.unfilled.add_later(&later.unfilled);
        self.open_work_since = later.open_work_since.or(self.open_work_since);
        self.cores.add(later.cores);
        self.runners.add(later.runners);
        self.ran_on_runtime_thread |= later.ran_on_runtime_thread;
        GpuTime::merge_into(&mut self.gpu, &later.gpu);
        later.counts.iter().for_each(|&(name, amount)| self.add_count(name, amount));
        self.is_listed |= later.is_listed;
        self.workers.add_later(&later.workers);
        self.joiners.add_later(&later.joiners);
        Balance::add_to(&mut self.balance, later.balance.as_ref());
        self.twins_overlap += later.twins_overlap;
        self.site_overlap += later.site_overlap;
        if let Some(later) = &later.overlapping {
            self.overlapping.get_or_insert_default().add_later(later);
        }
    }

    pub(super) fn add_count(&mut self, name: CountId, amount: u64) {
        self.is_listed = true;
        match self.counts.iter_mut().find(|count| count.0 == name) {
            Some((_, sum)) => *sum = sum.saturating_add(amount),
            None => self.counts.push((name, amount)),
        }
    }

    pub(super) fn extend(&mut self, extent: Option<(Nanos, Nanos)>) {
        self.extent = spanning(self.extent, extent);
    }

    /// How long its threads only waited for workers, assuming that the open entries will not
    /// outlast it.
    pub(super) fn waited_so_far(&self) -> Nanos {
        let for_open_work = self.open_work_since.map_or(0, |start| self.unfilled.since(start));
        self.waited.saturating_add(for_open_work)
    }

    /// Whether the row is worth showing for itself.
    pub(super) fn has_data(&self) -> bool {
        let has_time = self.wall > 0 || self.grouped > 0 || !self.durations.is_empty();
        has_time || !self.latencies.is_empty() || self.is_listed || self.sums.enters > 0
    }

    /// Whether no span of the row was entered, so that its children give it its wall time.
    pub(super) fn is_grouping(&self) -> bool {
        self.sums.enters == 0 && self.wall == 0
    }

    pub(super) fn own_or_grouped_wall(&self) -> Nanos {
        if self.is_grouping() { self.grouped } else { self.wall }
    }

    /// The figures by which `place` judges the row's position.
    fn observed(&self, totals: &Totals) -> Observed {
        let RowSums { calls, enters, innermost, off_cpu, waits, .. } = self.sums;
        // A block is counted only once it is over. So if an entry is still open, a count of zero
        // does not prove that its thread has never blocked.
        let may_hide_blocks = waits.blocks == 0 && enters > self.durations.count();
        let knows_blocks = totals.counts_blocks && !self.durations.is_empty() && !may_hide_blocks;
        Observed {
            evidence: self.evidence,
            runners: self.runners,
            calls,
            enters,
            wall: self.own_or_grouped_wall(),
            start: self.extent.map_or(0, |(start, _)| start),
            end: self.extent.map_or(0, |(_, end)| end),
            was_entered: !self.is_grouping(),
            has_ended: !self.durations.is_empty(),
            off_cpu: if totals.has_cpu { off_cpu } else { innermost },
            waited: self.waited_so_far(),
            queued: waits.queued,
            workers_wall: self.workers_wall,
            blocks: knows_blocks.then_some(waits.blocks),
        }
    }
}

/// The least interval that holds those of the two that are present.
pub(super) fn spanning(
    a: Option<(Nanos, Nanos)>,
    b: Option<(Nanos, Nanos)>,
) -> Option<(Nanos, Nanos)> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
