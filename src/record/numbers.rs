//! One thread's numbers for one row.

use super::burst::Burst;
use super::histograms::Histogram;
use super::timer::Timer;
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::measure::{Counts, Trust};
use crate::place::{Evidence, Relation};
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
    /// Time between the entries of one span.
    pub idle: Nanos,
    /// The entries that futures made when they were dropped.
    pub drops: u64,
    /// The part of `idle` that came just before those entries.
    pub unpolled: Nanos,
    pub counts: Counts,
}

impl RowSums {
    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.enters += other.enters;
        self.innermost = self.innermost.saturating_add(other.innermost);
        self.off_cpu = self.off_cpu.saturating_add(other.off_cpu);
        self.idle = self.idle.saturating_add(other.idle);
        self.drops += other.drops;
        self.unpolled = self.unpolled.saturating_add(other.unpolled);
        self.counts.add(&other.counts);
    }
}

/// What every row needs.
#[derive(Debug, Default)]
pub(super) struct RowNumbers {
    pub row: RowId,
    /// The thread that last ran the row in this buffer.
    pub thread: ThreadNumber,
    pub sums: RowSums,
    pub inside: Timer,
    pub durations: Histogram,
    pub latencies: Histogram,
    pub evidence: Evidence,
    /// The process's CPU time while `inside` ran, beyond that of one core. Home thread only.
    pub extra_process_cpu: i64,
    pub trust: Trust,
    /// The wall counter of the row's workers, as of this thread's last long gap in the row.
    pub workers_seen: Nanos,
    /// What [`Link::ancestor_entry`](crate::place::Link::ancestor_entry) gave most recently.
    pub ancestor_entry: u64,
    /// The relation and enclosing row of the latest link, whose rows have been flagged.
    pub flagged: Option<(Relation, RowId)>,
    /// Where the row's [`CrossThreadNumbers`] are, if it has any.
    pub cross_thread: Option<u32>,
}

/// What only a row needs whose work is spread over threads.
#[derive(Debug, Default)]
pub(super) struct CrossThreadNumbers {
    pub grouped: Timer,
    pub workers: Timer,
    /// The part of `workers` that was spent in this row itself, having joined another thread there.
    pub joined: Nanos,
    /// The waits that came after the log was full.
    pub overflow_waits: Burst,
    /// How much the workers' wall counter rose while this thread waited in the row.
    pub counted_in_waits: Nanos,
    /// The parts of the time inside the row, and of `joined`, that belong to earlier threads
    /// whose buffer this one has taken over.
    pub earlier_inside: EndedThreads,
    pub earlier_joined: EndedThreads,
}

/// What was added to a row's wall counters.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counted {
    pub inside: Nanos,
    pub inside_site: Nanos,
    pub grouped: Nanos,
    pub workers: Nanos,
    /// What workers added while a thread waited in the row, summed over such threads.
    pub workers_during_waits: Nanos,
}

impl Counted {
    pub(crate) fn add(&mut self, other: Self) {
        self.inside += other.inside;
        self.inside_site += other.inside_site;
        self.grouped += other.grouped;
        self.workers += other.workers;
        self.workers_during_waits += other.workers_during_waits;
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

    pub(crate) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.busy = self.busy.saturating_add(other.busy);
        self.longest = self.longest.max(other.longest);
    }
}
