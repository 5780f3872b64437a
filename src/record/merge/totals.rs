//! Numbers by row over some stretch of time, with the threads merged.

use rustc_hash::FxHashMap;

use super::thread_times::ThreadTimes;
use crate::profile::{Balance, Distribution, GpuGaps, GpuTime};
use crate::record::clock::Nanos;
use crate::record::rows::{RowId, Rows};
use crate::record::sheet::Counts;

#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub(super) elapsed: Nanos,
    /// The moment at which that time ended.
    pub(super) end: Nanos,
    pub(super) rows: FxHashMap<RowId, Box<RowTotals>>,
    pub(super) has_cpu: bool,
    pub(super) gpu_gaps: GpuGaps,
    /// Spans first entered on the home thread.
    pub home_calls: u64,
    /// Readings of a CPU clock by the threads that recorded.
    pub readings: u64,
}

#[derive(Clone, Default)]
pub(super) struct RowTotals {
    pub counts: Counts,
    pub durations: Distribution,
    pub latencies: Distribution,
    /// From the start of its first burst to the end of its last.
    pub extent: Option<(Nanos, Nanos)>,
    /// On the first row of a family.
    pub balance: Option<Balance>,
    pub wall: Nanos,
    /// On the first row of a family: by how much its members' walls overlap.
    pub overlap: Nanos,
    /// On the first row of a clan: the wall time of all its rows together.
    pub clan_wall: Nanos,
    /// The wall time of the children of its spans that were never entered.
    pub grouped: Nanos,
    /// The wall time of the work that other threads did for it.
    pub visited: Nanos,
    /// The part of its innermost time in which the thread only waited for that work.
    pub waited: Nanos,
    pub home: HomeTime,
    pub gpu: Option<Box<GpuTime>>,
    /// Whether it is shown even with no time.
    pub listed: bool,
    /// Time in the row, if it is work that threads did for its parent.
    pub workers: ThreadTimes,
    /// Time in the row of the threads that joined its owner there.
    pub guests: ThreadTimes,
}

/// What the core count is worked out from.
#[derive(Clone, Copy, Default)]
pub(super) struct HomeTime {
    pub starts: u64,
    pub busy: Nanos,
    /// The process's CPU time during `busy`, less `busy`.
    pub surplus: i64,
}

impl Totals {
    pub(super) fn row(&mut self, row: RowId) -> &mut RowTotals {
        self.rows.entry(row).or_default()
    }

    /// Appends a later stretch of time.
    pub(super) fn add(&mut self, later: Self, rows: &Rows) {
        self.elapsed += later.elapsed;
        self.end = self.end.max(later.end);
        self.has_cpu |= later.has_cpu;
        self.gpu_gaps.lost += later.gpu_gaps.lost;
        self.gpu_gaps.skipped += later.gpu_gaps.skipped;
        self.home_calls += later.home_calls;
        self.readings += later.readings;
        for (row, totals) in later.rows {
            self.rows.entry(row).and_modify(|earlier| earlier.add(&totals, rows)).or_insert(totals);
        }
    }
}

impl RowTotals {
    fn add(&mut self, later: &Self, rows: &Rows) {
        self.counts.add(&later.counts, rows);
        self.durations.merge(&later.durations);
        self.latencies.merge(&later.latencies);
        self.extend(later.extent);
        Balance::add_to(&mut self.balance, later.balance.as_ref());
        self.wall += later.wall;
        self.overlap += later.overlap;
        self.clan_wall += later.clan_wall;
        self.grouped += later.grouped;
        self.visited += later.visited;
        self.waited = self.waited.saturating_add(later.waited);
        self.home.add(later.home);
        GpuTime::merge_into(&mut self.gpu, &later.gpu);
        self.listed |= later.listed;
        self.workers.add_later(&later.workers);
        self.guests.add_later(&later.guests);
    }

    pub(super) fn extend(&mut self, extent: Option<(Nanos, Nanos)>) {
        self.extent = hull(self.extent, extent);
    }

    /// Whether the row is worth showing for itself.
    pub(super) fn has_data(&self) -> bool {
        let has_time =
            self.wall > 0 || self.grouped > 0 || self.durations.count() > 0 || self.gpu.is_some();
        has_time || !self.latencies.is_empty() || self.listed || self.counts.enters > 0
    }

    /// Whether no span of the row was entered, so that its children give it its wall time.
    pub(super) fn is_grouping(&self) -> bool {
        self.counts.enters == 0 && self.wall == 0
    }

    pub(super) fn own_or_grouped_wall(&self) -> Nanos {
        if self.is_grouping() { self.grouped } else { self.wall }
    }
}

impl HomeTime {
    pub(super) fn add(&mut self, other: Self) {
        self.starts += other.starts;
        self.busy += other.busy;
        self.surplus = self.surplus.wrapping_add(other.surplus);
    }
}

/// The least interval that holds those of the two that are present.
pub(super) fn hull(a: Option<(Nanos, Nanos)>, b: Option<(Nanos, Nanos)>) -> Option<(Nanos, Nanos)> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
