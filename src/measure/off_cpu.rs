//! Turns occasional readings of the CPU clocks into time off the processor.
//!
//! A CPU clock costs a system call, so it cannot be read at every entry and exit. But a thread
//! that was last seen microseconds ago cannot have been away for long. So the clock is read after
//! a long gap, and whatever CPU time is missing is charged to that gap.

use super::cpu_clock::Reading;
use super::waits::WaitSplitter;
use crate::base::clock::Nanos;
use crate::base::platform::CPU_CLOCK_STEP;

/// A gap between two events on one thread is long if it is longer than this.
pub(crate) const LONG_GAP: Nanos = 10_000;
/// Less time than this missing from the CPU clock is noise.
pub(crate) const SHORTEST_WAIT: Nanos = LONG_GAP / 2;
/// After this many readings that found no wait, a row is trusted not to wait.
const TRUSTED_AFTER: u8 = 16;
/// The longest gap that such a row is trusted for. A reading costs about 0.3% of this.
const TRUSTED_GAP: Nanos = 200_000;
/// The thread's clock is read at least this often, which catches waits in short or trusted gaps.
const THREAD_PERIOD: Nanos = 1_000_000;
/// The process's clock is read at most this often. Its cost grows with the number of threads.
const PROCESS_PERIOD: Nanos = 250_000;

/// Counts the readings since one thread was last seen to wait in a row. After a long streak of
/// them, the row is trusted, and some readings are left out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WaitFreeStreak {
    /// Readings with this as the innermost row, since the last that found a wait.
    as_innermost: u8,
    /// Times that the thread woke up to enter this row, since a reading found a wait under it.
    as_outermost: u8,
}

impl WaitFreeStreak {
    pub(crate) fn note_reading_inside(&mut self, found_wait: bool) {
        self.as_innermost = if found_wait { 0 } else { self.as_innermost.saturating_add(1) };
    }

    pub(crate) fn note_wait_below(&mut self) {
        self.as_outermost = 0;
    }

    pub(crate) fn note_wake_up(&mut self) {
        self.as_outermost = self.as_outermost.saturating_add(1);
    }
}

/// Follows one thread's CPU clocks from reading to reading.
#[derive(Clone, Debug, Default)]
pub(crate) struct OffCpu {
    read_at: Nanos,
    /// The thread's CPU time as far as it has been accounted for.
    thread_cpu: Option<Nanos>,
    /// Time outside any span since the last reading. Missing CPU time is put down to this first.
    outside_spans: Nanos,
    pub waits: WaitSplitter,
    process_read_at: Nanos,
    process_cpu: Option<Nanos>,
}

/// How much CPU time the whole process used over some time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProcessUse {
    pub elapsed: Nanos,
    pub cpu: Nanos,
}

impl ProcessUse {
    pub(crate) fn add(&mut self, other: Self) {
        self.elapsed = self.elapsed.saturating_add(other.elapsed);
        self.cpu = self.cpu.saturating_add(other.cpu);
    }
}

impl OffCpu {
    pub(crate) fn new(reading: Reading) -> Self {
        let Reading { now, thread_cpu, process_cpu, waits } = reading;
        Self {
            read_at: now,
            thread_cpu,
            outside_spans: 0,
            waits: WaitSplitter::new(waits),
            process_read_at: now,
            process_cpu,
        }
    }

    /// Whether a gap that ends at `now` may call for a reading.
    #[inline(always)]
    pub(crate) fn may_need_reading(&self, now: Nanos, gap: Nanos) -> bool {
        gap > LONG_GAP || self.is_overdue(now)
    }

    /// Whether a long gap inside a span calls for a reading. `streak` is that of the innermost row.
    pub(crate) fn needs_reading_inside(
        &self,
        now: Nanos,
        gap: Nanos,
        streak: WaitFreeStreak,
    ) -> bool {
        streak.as_innermost < TRUSTED_AFTER || gap > TRUSTED_GAP || self.is_overdue(now)
    }

    /// Whether a long gap outside any span calls for a reading. `streak` is that of the row about
    /// to be entered. A server wakes up for each request, and most of its polls never block, so it
    /// would otherwise pay for a reading each time.
    pub(crate) fn needs_reading_outside(&self, now: Nanos, streak: WaitFreeStreak) -> bool {
        streak.as_outermost < TRUSTED_AFTER || self.is_overdue(now)
    }

    #[inline(always)]
    fn is_overdue(&self, now: Nanos) -> bool {
        now - self.read_at > THREAD_PERIOD
    }

    pub(crate) fn needs_process_reading(&self, now: Nanos) -> bool {
        self.process_cpu.is_none() || now - self.process_read_at >= PROCESS_PERIOD
    }

    /// Notes a gap outside any span, after which the clock was not read.
    pub(crate) fn skip_outside(&mut self, gap: Nanos) {
        self.outside_spans += gap;
    }

    /// The time off the processor since the last reading, if there is a clock to tell.
    pub(crate) fn update(&mut self, reading: Reading) -> Option<Nanos> {
        let elapsed = reading.now - std::mem::replace(&mut self.read_at, reading.now);
        let before = std::mem::replace(&mut self.thread_cpu, reading.thread_cpu);
        let used = reading.thread_cpu?.saturating_sub(before?);
        // A coarse clock moves in steps, and may show more CPU time than has passed. The excess
        // is kept for the next gaps.
        let excess = used.saturating_sub(elapsed).min(CPU_CLOCK_STEP);
        self.thread_cpu = Some(reading.thread_cpu? - excess);
        Some(elapsed.saturating_sub(used).saturating_sub(std::mem::take(&mut self.outside_spans)))
    }

    /// What the process has used since its clock was last read.
    pub(crate) fn update_process(&mut self, reading: Reading) -> Option<ProcessUse> {
        let before = self.process_cpu.replace(reading.process_cpu?);
        let elapsed = reading.now - std::mem::replace(&mut self.process_read_at, reading.now);
        Some(ProcessUse { elapsed, cpu: reading.process_cpu?.saturating_sub(before?) })
    }

    /// What the clocks read at `now`, supposing that they ran evenly from the last reading to
    /// the `later` one.
    pub(crate) fn interpolate(&self, now: Nanos, later: Reading) -> Reading {
        let between = |since: Nanos, from: Option<Nanos>, to: Option<Nanos>| {
            let used = u128::from(to?.saturating_sub(from?)) * u128::from(now - since);
            Some(from? + used.checked_div((later.now - since).into()).unwrap_or(0) as Nanos)
        };
        Reading {
            now,
            thread_cpu: between(self.read_at, self.thread_cpu, later.thread_cpu),
            process_cpu: between(self.process_read_at, self.process_cpu, later.process_cpu),
            waits: if now == later.now {
                later.waits
            } else {
                self.waits.interpolate(later.waits, |from, to| between(self.read_at, from, to))
            },
        }
    }

    /// The thread's CPU time at the last reading, if it has a clock.
    pub(crate) fn thread_cpu(&self) -> Option<Nanos> {
        self.thread_cpu
    }
}
