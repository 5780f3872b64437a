//! How often the watcher looks.

use std::time::Duration;

use crate::base::clock::Nanos;
use crate::base::platform::{Instant, ThreadCpuClock};

/// The watcher's first sleep is this short, and each is twice the last until it reaches the usual
/// length. A program tends to start its threads and install its signal handlers just after it has
/// built the layer.
const FIRST_SLEEP: Duration = Duration::from_micros(200);
/// The usual length is one part in this many of the time so far, so that a short run gets enough
/// looks too. It is kept between the shortest sleep and that for a busy or an idle process.
const PARTS_OF_AGE: u32 = 50;
const SHORTEST_SLEEP: Duration = Duration::from_millis(4);
const BUSY_SLEEP: Duration = Duration::from_millis(10);
const IDLE_SLEEP: Duration = Duration::from_millis(40);
/// The process is idle if it has used less CPU time than this since the last look.
const IDLE_CPU: Nanos = 1_000_000;
/// The watcher may use one part in [`SHARE`] of a core, or of the process's CPU time if that is more.
/// On top of that it has an allowance, which it may spend at one part in [`EARLY_SHARE`] of a core.
const SHARE: Nanos = 200;
const ALLOWANCE: Nanos = 5_000_000;
const EARLY_SHARE: Nanos = 60;
/// What it takes to start, and may use at once.
const START: Nanos = 1_000_000;
/// About what one look at a few threads takes.
const USUAL_COST: Nanos = 100_000;
/// On some virtual machines even such a look takes up to this long. It is then taken all the same
/// once the time so far has grown by one part in [`GROWTH`], or a short run would have too few.
const SLOW_MACHINES_COST: Nanos = 600_000;
const GROWTH: u32 = 20;
/// Without optimisation a look takes several times as long, and is no less needed.
const SLOWER_BUILD: Nanos = if cfg!(debug_assertions) { 4 } else { 1 };

pub(super) struct Pace {
    start: Instant,
    sleep: Duration,
    /// Where the length of the next sleep lies in its range, as a fraction of 2³².
    phase: u32,
    is_idle: bool,
    clock: Option<ThreadCpuClock>,
    /// The latest reading of that clock.
    cpu: Nanos,
    /// The CPU time that has gone on looks.
    spent: Nanos,
    last_cost: Nanos,
    /// The time that had passed by the last look.
    looked_at: Duration,
    /// The CPU time that the process has used meanwhile.
    process_cpu: Nanos,
    /// How far that was ahead of the time that had passed, at the last look.
    ahead: Duration,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            start: Instant::now(),
            sleep: FIRST_SLEEP / 2,
            phase: 0,
            is_idle: false,
            clock: ThreadCpuClock::current(),
            cpu: 0,
            spent: 0,
            last_cost: 0,
            looked_at: Duration::ZERO,
            process_cpu: 0,
            ahead: Duration::ZERO,
        }
    }

    /// A watcher that `gathers_samples` has to wake often, even if it may not look each time.
    pub(super) fn next_sleep(&mut self, gathers_samples: bool) -> Duration {
        let longest = if self.is_idle && !gathers_samples { IDLE_SLEEP } else { BUSY_SLEEP };
        let usual = (self.start.elapsed() / PARTS_OF_AGE).clamp(SHORTEST_SLEEP, longest);
        self.sleep = usual.min(2 * self.sleep);
        // Sleeps of one length could keep step with a loop in the program, and always meet it at
        // the same point. Steps of the golden ratio spread them evenly from 3/4 to 5/4 of that.
        self.phase = self.phase.wrapping_add(0x9e37_79b9);
        let varied = self.sleep.mul_f64(f64::from(self.phase) / f64::from(u32::MAX) / 2.0);
        let least = self.sleep * 3 / 4;
        varied + if gathers_samples { least } else { least.max(self.time_until_due()) }
    }

    pub(super) fn may_look(&self) -> bool {
        self.time_until_due().is_zero()
    }

    /// Counts what the thread has used since the last call of this, or of [`Self::excuse`].
    /// `process_cpu` is what the process has used since the last look.
    pub(super) fn note_look(&mut self, process_cpu: Option<Nanos>) {
        self.is_idle = process_cpu.is_some_and(|cpu| cpu < IDLE_CPU);
        // The first look also has what the process used before the watcher began.
        self.process_cpu += process_cpu.filter(|_| self.spent > 0).unwrap_or(0);
        self.looked_at = self.start.elapsed();
        self.ahead = Duration::from_nanos(self.process_cpu).saturating_sub(self.looked_at);
        let before = self.cpu;
        self.excuse();
        // One look may be slow by chance, as when its code has to be paged in. Paying for that in
        // full would leave the watcher blind for seconds.
        let cost = self.cpu.saturating_sub(before) / SLOWER_BUILD;
        self.last_cost = cost.min(2 * self.last_cost + USUAL_COST);
        self.spent += self.last_cost;
    }

    /// Skips what the thread has used since the last reading, so that it is not counted.
    pub(super) fn excuse(&mut self) {
        self.cpu = self.clock.as_ref().and_then(ThreadCpuClock::read).unwrap_or(self.cpu);
    }

    /// How long the watcher must wait until it is within its share again, or needs a look anyway.
    fn time_until_due(&self) -> Duration {
        let earned_by = |free: Nanos, share: Nanos| {
            Duration::from_nanos(self.spent.saturating_sub(free).saturating_mul(share))
        };
        let earned = earned_by(ALLOWANCE, SHARE).max(earned_by(START, EARLY_SHARE));
        let mut due = earned.saturating_sub(self.ahead);
        if self.last_cost <= SLOW_MACHINES_COST {
            due = due.min(self.looked_at + self.looked_at / GROWTH);
        }
        due.saturating_sub(self.start.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watcher_that_is_over_its_share_still_looks_at_a_few_threads_as_the_run_grows() {
        const HOUR: Duration = Duration::from_secs(3_600);
        let hours_until_due = |last_cost| {
            let spent = 1_000 * HOUR.as_nanos() as Nanos / SHARE + ALLOWANCE;
            let pace = Pace { spent, last_cost, looked_at: 100 * HOUR, ..Pace::new() };
            pace.time_until_due().div_duration_f64(HOUR).round()
        };
        assert_eq!([300_000, 3_000_000].map(hours_until_due), [105.0, 1_000.0]);
    }
}
