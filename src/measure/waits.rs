//! Splits a thread's time off the processor into time blocked and time queued for a core.

use crate::base::clock::Nanos;

/// What the system says of one thread's waits so far. Each part may be unknown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WaitCounters {
    /// How often the thread has blocked. Only the thread itself can read this.
    pub blocks: Option<u64>,
    /// How often it has been preempted, likewise.
    pub preemptions: Option<u64>,
    pub queued: Option<Nanos>,
    /// Whether it may be in a queue at this moment, for a time that is not yet in `queued`.
    pub may_be_queued: bool,
    /// The CPU time of the child processes that it has waited for. Only it can read this.
    pub child_cpu: Option<Nanos>,
}

/// The waits in some stretch of time. What is neither blocked nor queued could not be told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Waits {
    pub blocks: u64,
    pub blocked: Nanos,
    pub queued: Nanos,
    /// The CPU time of the child processes that it waited for.
    pub child_cpu: Nanos,
}

impl Waits {
    pub(crate) fn add(&mut self, other: Self) {
        self.blocks = self.blocks.saturating_add(other.blocks);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.queued = self.queued.saturating_add(other.queued);
        self.child_cpu = self.child_cpu.saturating_add(other.child_cpu);
    }

    /// The part that is in self time. `off_cpu` is all the time off the processor, and `waited`
    /// is the part of that which was spent waiting for workers, and so mostly blocked.
    pub(crate) fn in_self_time(self, off_cpu: Nanos, waited: Nanos) -> Self {
        let off_cpu = off_cpu.saturating_sub(waited);
        let blocked = self.blocked.saturating_sub(waited).min(off_cpu);
        Self { blocked, queued: self.queued.min(off_cpu - blocked), ..self }
    }
}

/// Follows one thread's counters from reading to reading.
#[derive(Clone, Debug, Default)]
pub(crate) struct WaitSplitter {
    latest: WaitCounters,
    /// Time that another thread's reading could not explain, and a later one may.
    unexplained: Nanos,
}

impl WaitSplitter {
    pub(crate) fn new(latest: WaitCounters) -> Self {
        Self { latest, unexplained: 0 }
    }

    /// Explains the time that the thread has been off the processor since the last reading.
    pub(crate) fn split(&mut self, off_cpu: Nanos, counters: WaitCounters) -> Waits {
        // Until a thread has first left the processor, the system's counts are not known to work.
        let rise = |before: &mut Option<u64>, now: Option<u64>| {
            Some(now?.saturating_sub(before.replace(now?).unwrap_or(0)))
        };
        let blocks = rise(&mut self.latest.blocks, counters.blocks);
        let preemptions = rise(&mut self.latest.preemptions, counters.preemptions);
        let has_queue_clock = self.latest.queued.is_some();
        let queued = rise(&mut self.latest.queued, counters.queued).filter(|_| has_queue_clock);

        let time = off_cpu.saturating_add(std::mem::take(&mut self.unexplained));
        let (blocked, queued) = match queued.map(|queued| queued.min(time)) {
            // This also covers time that a hypervisor took, which the kernel's queue never sees.
            _ if blocks == Some(0) => (0, time),
            Some(queued) if counters.may_be_queued => (0, queued),
            Some(queued) => (time - queued, queued),
            None if preemptions == Some(0) => (time, 0),
            None => (0, 0),
        };
        if blocks.is_none() {
            self.unexplained = time - blocked - queued;
        }
        let child_cpu = rise(&mut self.latest.child_cpu, counters.child_cpu).unwrap_or(0);
        Waits { blocks: blocks.unwrap_or(0), blocked, queued, child_cpu }
    }

    /// The counters at a moment between the last reading and the `later` one. `between` gives the
    /// value then of a clock that went from one value to another.
    pub(crate) fn interpolate(
        &self,
        later: WaitCounters,
        between: impl FnOnce(Option<Nanos>, Option<Nanos>) -> Option<Nanos>,
    ) -> WaitCounters {
        let queued = between(self.latest.queued, later.queued);
        WaitCounters { queued, may_be_queued: later.may_be_queued, ..WaitCounters::default() }
    }

    pub(crate) fn counts_blocks(&self) -> bool {
        self.latest.blocks.is_some()
    }

    /// Whether the system tells blocked from queued.
    pub(crate) fn can_split(&self) -> bool {
        self.latest.queued.or(self.latest.preemptions).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(blocks: u64, preemptions: u64, queued: Option<Nanos>) -> WaitCounters {
        WaitCounters {
            blocks: Some(blocks),
            preemptions: Some(preemptions),
            queued,
            ..WaitCounters::default()
        }
    }

    fn times(waits: Waits) -> (Nanos, Nanos) {
        (waits.blocked, waits.queued)
    }

    #[test]
    fn with_no_queue_clock_only_a_gap_of_one_kind_is_explained() {
        let mut splitter = WaitSplitter::new(own(1, 1, None));
        let readings = [own(2, 1, None), own(2, 2, None), own(3, 3, None), own(4, 3, None)];
        let split = readings.map(|reading| times(splitter.split(10, reading)));
        assert_eq!(split, [(10, 0), (0, 10), (0, 0), (10, 0)]);
    }

    #[test]
    fn a_wait_that_is_under_way_is_explained_once_it_is_over() {
        let mut splitter = WaitSplitter::new(own(1, 1, Some(0)));
        let seen = WaitCounters { queued: Some(3), may_be_queued: true, ..WaitCounters::default() };
        assert_eq!(times(splitter.split(10, seen)), (0, 3));
        assert_eq!(times(splitter.split(2, own(2, 2, Some(8)))), (4, 5));
    }
}
