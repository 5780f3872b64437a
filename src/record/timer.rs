//! Gathers the time that one thread spends on one track of one row into bursts.

use super::burst::{Burst, BurstLog, LoggedBurst, Track};
use super::shared::Shared;
use super::wall_counter::WallCounter;
use crate::base::clock::Nanos;
use crate::measure::LONG_GAP;
use crate::tree::RowId;

/// The wall counter is raised each time that a burst has grown by this fraction of itself. So a
/// million short entries cost a few hundred writes to shared memory, and not a million.
const STEPS_PER_DOUBLING: Nanos = 32;
/// After its first entry, a burst must also have grown by this much.
const LEAST_STEP: Nanos = 1_000;

/// The row and track that a [`Timer`] is for.
pub(super) type TimerId = (RowId, Track);

#[derive(Clone, Debug, Default)]
pub(super) struct Timer {
    /// How many frames keep the timer running. With recursion, the time counts once.
    running: u32,
    since: Nanos,
    /// How often it was started from a standstill.
    pub starts: u64,
    current: Burst,
    /// The values of the row's wall counter, and of its site's, when the current burst began.
    counter_at_start: Nanos,
    site_counter_at_start: Nanos,
    /// How much this timer has added to each of the two.
    pub counted: Nanos,
    pub counted_for_site: Nanos,
    /// The busy time at which the wall counter is next raised.
    next_raise: Nanos,
    /// The busy time of all earlier bursts.
    earlier: Nanos,
    overflow: Burst,
}

impl Timer {
    /// A timer whose first burst begins at `now` or later.
    pub(super) fn new(shared: &Shared, id: TimerId, now: Nanos) -> Self {
        let mut timer = Self::default();
        timer.read_counters(shared, id, now);
        timer
    }

    /// Begins a new burst if the current one is over. It is if it has stood still for a long
    /// gap, and the thread has paused since it began. `paused` is the end of the latest pause.
    #[inline(always)]
    pub(super) fn prepare(
        &mut self,
        shared: &Shared,
        id: TimerId,
        log: &mut BurstLog,
        now: Nanos,
        paused: Nanos,
    ) {
        if self.current.start < paused && self.running == 0 && now > self.current.end + LONG_GAP {
            self.end_burst(shared, id, log, now);
        }
    }

    #[inline(always)]
    pub(super) fn start(&mut self, now: Nanos) {
        if self.running == 0 {
            self.since = now;
            self.starts += 1;
        }
        self.running += 1;
    }

    #[inline(always)]
    pub(super) fn stop(&mut self, shared: &Shared, id: TimerId, now: Nanos) {
        self.running -= 1;
        if self.running == 0 {
            self.extend(shared, id, self.since, now);
        }
    }

    /// Counts the time from `start` to `end` that has not been counted yet, and returns it.
    #[inline(always)]
    pub(super) fn add(&mut self, shared: &Shared, id: TimerId, start: Nanos, end: Nanos) -> Nanos {
        let start = start.max(self.current.end);
        self.extend(shared, id, start, end);
        end - start
    }

    #[inline(always)]
    fn extend(&mut self, shared: &Shared, id: TimerId, start: Nanos, end: Nanos) {
        self.current.extend(start, end);
        if self.current.busy > self.next_raise {
            self.raise_counters(shared, id);
        }
    }

    fn read_counters(&mut self, shared: &Shared, (row, track): TimerId, now: Nanos) {
        self.counter_at_start = shared.wall_counter(row, track).at(now);
        self.site_counter_at_start =
            shared.site_wall_counter(row, track).map_or(0, |site| site.at(now));
    }

    #[cold]
    fn raise_counters(&mut self, shared: &Shared, (row, track): TimerId) {
        let burst = self.current;
        let raise = |counter: &WallCounter, at_start: &mut Nanos| {
            // Another thread may since have counted an entry that was running when this burst began.
            *at_start = counter.at(burst.start).max(*at_start);
            counter.raise(at_start.saturating_add(burst.busy), burst.end)
        };
        self.counted += raise(shared.wall_counter(row, track), &mut self.counter_at_start);
        if let Some(site) = shared.site_wall_counter(row, track) {
            self.counted_for_site += raise(site, &mut self.site_counter_at_start);
        }
        let steps = if involves_others(shared, (row, track)) { STEPS_PER_DOUBLING } else { 1 };
        self.next_raise = burst.busy + LEAST_STEP.max(burst.busy / steps);
    }

    #[cold]
    fn end_burst(&mut self, shared: &Shared, id: TimerId, log: &mut BurstLog, now: Nanos) {
        if self.current.busy > 0 {
            if !involves_others(shared, id) {
                return;
            }
            self.raise_counters(shared, id);
        }
        self.earlier += self.current.busy;
        log.push(id.0, id.1, self.current, &mut self.overflow);
        self.current = Burst { start: now, end: now, busy: 0 };
        self.read_counters(shared, id, now);
        self.next_raise = 0;
    }

    /// All the time that it has run, up to `now`.
    pub(super) fn total(&self, now: Nanos) -> Nanos {
        self.earlier + self.current_at(now).busy
    }

    /// The bursts that are not in the log, counting the current one up to `now`.
    pub(super) fn unlogged(&self, (row, track): TimerId, now: Nanos) -> [LoggedBurst; 2] {
        [(true, self.overflow), (false, self.current_at(now))]
            .map(|(is_overflow, burst)| LoggedBurst { row, track, is_overflow, burst })
    }

    fn current_at(&self, now: Nanos) -> Burst {
        let mut burst = self.current;
        if self.running > 0 {
            burst.extend(self.since, now);
        }
        burst
    }
}

/// Whether the timer's bursts will be compared with those of other threads. If not, it does not
/// matter when the time was spent, and one endless burst will do.
fn involves_others(shared: &Shared, (row, track): TimerId) -> bool {
    track == Track::Workers || shared.rows().has_several_threads(row)
}
