//! One thread's numbers for one row.

use super::endings::{Endings, Resumptions};
use super::histograms::RowHistogram;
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
    /// Why the thread was off the processor.
    pub waits: Waits,
    /// Time between the entries of one span.
    pub idle: Nanos,
    pub resumptions: Resumptions,
    pub endings: Endings,
    pub allocations: Allocations,
}

impl RowSums {
    pub(crate) fn of(numbers: &RowNumbers, rare: &RareNumbers) -> Self {
        let RowNumbers { calls, enters, innermost, idle, resumptions, allocations, .. } = *numbers;
        let RareNumbers { off_cpu, waits, endings, .. } = *rare;
        Self { calls, enters, innermost, off_cpu, waits, idle, resumptions, endings, allocations }
    }

    /// The part of `innermost` in which the thread was on the processor.
    pub(crate) fn cpu(&self) -> Nanos {
        self.innermost.saturating_sub(self.off_cpu)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.enters += other.enters;
        self.innermost = self.innermost.saturating_add(other.innermost);
        self.off_cpu = self.off_cpu.saturating_add(other.off_cpu);
        self.idle = self.idle.saturating_add(other.idle);
        self.waits.add(other.waits);
        self.resumptions.add(other.resumptions);
        self.endings.add(other.endings);
        self.allocations.add(other.allocations);
    }
}

/// What a thread records of every row that it runs, apart from its timers. [`RowSums`] explains the
/// sums.
#[derive(Debug, Default)]
pub(crate) struct RowNumbers {
    pub calls: u64,
    pub enters: u64,
    pub innermost: Nanos,
    pub idle: Nanos,
    pub resumptions: Resumptions,
    pub allocations: Allocations,
    pub evidence: Evidence,
    pub durations: RowHistogram,
    pub(super) streak: WaitFreeStreak,
    /// The wall counter of the row's workers, as of this thread's last long gap in the row.
    pub(super) workers_seen: Nanos,
    /// The [`Link::ancestor_entry`] of the row's latest link.
    pub(super) ancestor_entry: u64,
    /// The relation and the enclosing row of the latest link for which [`Link::flag_rows`] was
    /// called.
    pub(super) flagged: Option<(Relation, RowId)>,
}

/// What a thread records of a row only after reading its CPU clock there, or as a span with several
/// entries closes. Most rows of a large tree have none of it, so it is kept apart.
#[derive(Debug, Default)]
pub(crate) struct RareNumbers {
    pub off_cpu: Nanos,
    pub waits: Waits,
    /// What the process used while the thread was in the row. It covers only the time in which the
    /// thread was reading the process's CPU clock.
    pub process: ProcessUse,
    pub endings: Endings,
    pub latencies: RowHistogram,
}

impl RowNumbers {
    /// Whether [`Link::flag_rows`] has been called for a link like this one, and so can be skipped.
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
