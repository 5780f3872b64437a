//! Turns occasional readings of the CPU clocks into time off the processor.
//!
//! A CPU clock costs a system call, so it cannot be read at every enter and exit. But a thread
//! that was last seen microseconds ago cannot have been away for long. The clock is read after
//! a longer gap, and whatever CPU time is missing is charged to that gap.

use crate::base::platform::CPU_CLOCK_STEP;
use crate::record::clock::{Nanos, Reading};

/// A gap between two events on one thread is long if it is longer than this.
pub(crate) const LONG_GAP: Nanos = 10_000;
/// Less time than this missing from the CPU clock is noise.
pub(crate) const SHORTEST_WAIT: Nanos = LONG_GAP / 2;
/// A row that has been on the processor at this many readings in a row is trusted to stay there.
pub(crate) const TRUSTED_AFTER: u8 = 16;
/// The longest gap that such a row is trusted for. A reading costs about 0.3% of this.
const TRUSTED_GAP: Nanos = 200_000;
/// The thread's clock is read at least this often, which samples waits too short to be gaps.
const THREAD_PERIOD: Nanos = 1_000_000;
/// The process's clock is read at most this often. Its cost grows with the number of threads.
const PROCESS_PERIOD: Nanos = 250_000;

#[derive(Clone, Debug)]
pub(crate) struct Meter {
    read_at: Nanos,
    /// The thread's CPU time as far as it has been accounted for.
    thread_cpu: Option<Nanos>,
    /// Time outside any span since the last reading, which takes the blame for missing time first.
    unwatched: Nanos,
    process_read_at: Nanos,
    process_cpu: Option<Nanos>,
}

impl Meter {
    pub(crate) fn new(reading: Reading) -> Self {
        let mut meter = Self {
            read_at: reading.now,
            thread_cpu: None,
            unwatched: 0,
            process_read_at: 0,
            process_cpu: None,
        };
        meter.update(reading);
        meter.surplus(reading);
        meter
    }

    /// Whether the clocks should be read at the end of this gap.
    #[inline]
    pub(crate) fn is_due(&self, now: Nanos, gap: Nanos) -> bool {
        gap > LONG_GAP || now - self.read_at > THREAD_PERIOD
    }

    /// Whether a reading that is due can be left out, in a row with so many clean ones behind it.
    pub(crate) fn can_skip(&self, now: Nanos, gap: Nanos, clean_readings: u8) -> bool {
        clean_readings >= TRUSTED_AFTER && gap <= TRUSTED_GAP && now - self.read_at <= THREAD_PERIOD
    }

    /// Leaves out the reading after a gap outside any span, unless a periodic one is due.
    pub(crate) fn overlook(&mut self, now: Nanos, gap: Nanos) -> bool {
        let may = now - self.read_at <= THREAD_PERIOD;
        if may {
            self.unwatched += gap;
        }
        may
    }

    pub(crate) fn wants_process(&self, now: Nanos) -> bool {
        now - self.process_read_at >= PROCESS_PERIOD
    }

    /// The time off the processor since the last reading, if there is a clock to tell.
    pub(crate) fn update(&mut self, reading: Reading) -> Option<Nanos> {
        let elapsed = reading.now - std::mem::replace(&mut self.read_at, reading.now);
        let before = std::mem::replace(&mut self.thread_cpu, reading.thread_cpu);
        let used = reading.thread_cpu?.saturating_sub(before?);
        // A coarse clock moves in steps. What a step brings early is kept for the next gaps.
        self.thread_cpu =
            Some(reading.thread_cpu? - used.saturating_sub(elapsed).min(CPU_CLOCK_STEP));
        Some(elapsed.saturating_sub(used).saturating_sub(std::mem::take(&mut self.unwatched)))
    }

    /// The process's CPU time since it was last read, less the time since then.
    pub(crate) fn surplus(&mut self, reading: Reading) -> Option<i64> {
        let before = self.process_cpu.replace(reading.process_cpu?);
        let elapsed = reading.now - std::mem::replace(&mut self.process_read_at, reading.now);
        Some(reading.process_cpu?.wrapping_sub(before?).wrapping_sub(elapsed) as i64)
    }

    /// What the clocks would have read at `now`, had they run evenly up to `later`.
    pub(crate) fn interpolate(&self, now: Nanos, later: Reading) -> Reading {
        let thread_cpu = self.thread_cpu.zip(later.thread_cpu).map(|(from, to)| {
            let used = u128::from(to.saturating_sub(from)) * u128::from(now - self.read_at);
            from + used.checked_div((later.now - self.read_at).into()).unwrap_or(0) as Nanos
        });
        Reading { now, thread_cpu, process_cpu: None }
    }

    pub(crate) fn has_thread_cpu(&self) -> bool {
        self.thread_cpu.is_some()
    }

    pub(crate) fn has_process_cpu(&self) -> bool {
        self.process_cpu.is_some()
    }
}
