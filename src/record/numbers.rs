//! One thread's numbers for one row.

use super::histograms::Histogram;
use crate::base::clock::Nanos;
use crate::measure::{Allocations, ProcessUse, WaitFreeStreak, Waits};
use crate::place::{Evidence, Link, Relation};
use crate::tree::RowId;

/// The figures that simply add up, over threads and over time.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowSums {
    pub calls: u64,
    pub enters: u64,
    /// Time as the thread's innermost row.
    pub innermost: Nanos,
    /// The part of `innermost` in which the thread was off the processor.
    pub off_cpu: Nanos,
    /// Why it was.
    pub waits: Waits,
    /// Time between the entries of one span.
    pub idle: Nanos,
    /// The entries that futures made when they were dropped.
    pub drops: u64,
    /// The part of `idle` that came just before those entries.
    pub unpolled: Nanos,
    pub allocations: Allocations,
}

impl RowSums {
    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.enters += other.enters;
        self.innermost = self.innermost.saturating_add(other.innermost);
        self.off_cpu = self.off_cpu.saturating_add(other.off_cpu);
        self.idle = self.idle.saturating_add(other.idle);
        self.waits.add(other.waits);
        self.drops += other.drops;
        self.unpolled = self.unpolled.saturating_add(other.unpolled);
        self.allocations.add(other.allocations);
    }
}

/// Everything but the row's timers.
#[derive(Debug, Default)]
pub(crate) struct RowNumbers {
    pub sums: RowSums,
    pub evidence: Evidence,
    /// What the process used while the thread was in the row, if the thread was following that.
    pub process: ProcessUse,
    pub durations: Histogram,
    pub latencies: Histogram,
    /// Spans that closed after having been entered more than once.
    pub(super) closes: u64,
    pub(super) streak: WaitFreeStreak,
    /// The wall counter of the row's workers, as of this thread's last long gap in the row.
    pub(super) workers_seen: Nanos,
    /// Which entry of its ancestor the row's latest link was to.
    pub(super) ancestor_entry: u64,
    /// The relation and enclosing row of that link, whose rows have been flagged.
    pub(super) flagged: Option<(Relation, RowId)>,
}

impl RowNumbers {
    /// Whether the rows have been flagged for a link such as this.
    #[inline(always)]
    pub(super) fn has_had(&self, link: &Link) -> bool {
        self.flagged == Some((link.relation, link.enclosing))
    }
}

/// The time of several threads that have ended, and are no longer told apart.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EndedThreads {
    pub count: u64,
    pub busy: Nanos,
    pub longest: Nanos,
}

impl EndedThreads {
    /// Adds a thread, unless it has no time.
    pub(crate) fn add_one(&mut self, busy: Nanos) {
        self.add(Self { count: u64::from(busy > 0), busy, longest: busy });
    }

    /// What is left once `part` of the time is taken away.
    pub(crate) fn without(self, part: Self) -> Self {
        match self.busy.saturating_sub(part.busy) {
            0 => Self::default(),
            busy => Self { busy, longest: self.longest.min(busy), ..self },
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.busy = self.busy.saturating_add(other.busy);
        self.longest = self.longest.max(other.longest);
    }
}
