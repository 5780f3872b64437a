//! Gathers the time that one thread spends on one track of one row into bursts.
//!
//! Entries extend the current burst until the thread pauses. The burst then goes into the log, and
//! the next entry begins a new one.
//!
//! ```text
//! entries   [ 2 ] [ 3 ] [ 1 ]      pause      [ 4 ] [ 2 ]
//! bursts    [ busy 6        ]                 [ busy 6  ]
//! ```

use super::burst::{Burst, BurstKind, LoggedBurst, Track};
use super::numbers::EndedThreads;
use super::shared::Shared;
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::measure::LONG_GAP;
use crate::tree::RowId;

/// How many bursts a thread keeps one by one between two collections.
pub(super) const LOG_LIMIT: usize = 1024;
/// The wall counters are raised each time that a burst has grown by its own busy time divided by
/// this. So a million short entries cost a few hundred writes to shared memory, and not a million.
const STEPS_PER_DOUBLING: Nanos = 32;
/// Between two raises, a burst must also have grown by at least this much.
const LEAST_STEP: Nanos = 1_000;

pub(super) type BurstLog = PairedVec<LoggedBurst>;

/// The fields that every entry uses come first, so that they share a cache line.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Timer {
    pub row: RowId,
    /// How many frames keep the timer running. With recursion, the time counts once.
    running: u32,
    since: Nanos,
    /// How often it was started while it was not running.
    pub starts: u64,
    current: Burst,
    /// The busy time at which the wall counters are next raised.
    next_raise: Nanos,
    pub track: Track,
    /// The values of the row's wall counter, and of its site's, when the current burst began.
    counters_at_start: [Nanos; 2],
    /// How much this timer has added to each of the two.
    counted: [Nanos; 2],
    /// The busy time of all earlier bursts.
    earlier: Nanos,
    overflow: Burst,
    /// The moment from which the timer counts.
    begins: Nanos,
    /// The earliest start of any time that it has been given. If that is before `begins`, the time
    /// between the two is reported as [`BurstKind::CarriedOver`].
    reaches_back_to: Nanos,
    /// The part of its time that belongs to ended threads, which used the buffer before the present
    /// one.
    pub(super) earlier_threads: EndedThreads,
}

impl Timer {
    /// A timer whose first burst begins at `now` or later.
    pub(super) fn new(shared: &Shared, row: RowId, track: Track, now: Nanos) -> Self {
        Self {
            row,
            running: 0,
            since: 0,
            starts: 0,
            current: Burst { start: 0, end: now, busy: 0 },
            next_raise: 0,
            track,
            counters_at_start: shared.wall_counters_at(row, track, now),
            counted: [0; 2],
            earlier: 0,
            overflow: Burst::default(),
            begins: now,
            reaches_back_to: now,
            earlier_threads: EndedThreads::default(),
        }
    }

    /// Begins a new burst if the current one is over. A burst is over if the timer has been stopped
    /// for a long gap, and the thread has paused since the burst began. `last_pause` is the end of
    /// the thread's latest pause.
    #[inline(always)]
    pub(super) fn prepare(
        &mut self,
        shared: &Shared,
        log: &mut BurstLog,
        now: Nanos,
        last_pause: Nanos,
    ) {
        if self.current.start < last_pause && self.running == 0 && now > self.current.end + LONG_GAP
        {
            self.end_burst(shared, log, now);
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
    pub(super) fn stop(&mut self, shared: &Shared, now: Nanos) {
        self.running -= 1;
        if self.running == 0 {
            self.extend(shared, self.since, now);
        }
    }

    #[inline(always)]
    pub(super) fn is_running(&self) -> bool {
        self.running > 0
    }

    /// Counts the time from `start` to `end`, except for any part that lies before the end of the
    /// current burst.
    #[inline(always)]
    pub(super) fn add(&mut self, shared: &Shared, start: Nanos, end: Nanos) {
        let start = if start < self.current.end { self.reach_back(start) } else { start };
        self.extend(shared, start, end);
    }

    /// Notes a `start` that is too early to be counted here, and returns the moment to count from.
    #[cold]
    fn reach_back(&mut self, start: Nanos) -> Nanos {
        self.reaches_back_to = self.reaches_back_to.min(start);
        self.current.end
    }

    #[inline(always)]
    fn extend(&mut self, shared: &Shared, start: Nanos, end: Nanos) {
        self.current.extend(start, end);
        if self.current.busy > self.next_raise {
            self.raise_counters(shared);
        }
    }

    /// Logs a finished burst, or merges it into the overflow if the log is full. `counted` is added
    /// to the timer's [`BurstKind::Counted`] figure.
    pub(super) fn log(&mut self, log: &mut BurstLog, burst: Burst, counted: Nanos) {
        self.earlier += burst.busy;
        self.counted[0] += counted;
        if log.len() >= LOG_LIMIT {
            self.overflow = self.overflow.merge(burst);
        } else if burst.busy > 0 {
            log.push(self.logged(BurstKind::Single, burst));
        }
    }

    #[cold]
    fn raise_counters(&mut self, shared: &Shared) {
        let Burst { start, end, busy } = self.current;
        for (which, counter) in shared.wall_counters(self.row, self.track).enumerate() {
            // An entry of another thread may have been running when this burst began, and have been
            // counted only since. So the counter's value at that moment is worked out again.
            let at_start = counter.at(start).max(self.counters_at_start[which]);
            self.counters_at_start[which] = at_start;
            self.counted[which] += counter.raise(at_start.saturating_add(busy), end);
        }
        let steps = if self.involves_others(shared) { STEPS_PER_DOUBLING } else { 1 };
        self.next_raise = busy + LEAST_STEP.max(busy / steps);
    }

    #[cold]
    fn end_burst(&mut self, shared: &Shared, log: &mut BurstLog, now: Nanos) {
        if self.current.busy == 0 || self.involves_others(shared) {
            self.raise_counters(shared);
            self.log(log, self.current, 0);
            self.current = Burst { start: now, end: now, busy: 0 };
            self.next_raise = 0;
            self.counters_at_start = shared.wall_counters_at(self.row, self.track, now);
        }
    }

    /// Whether its bursts will be compared with those of other threads. If not, it does not
    /// matter when the time was spent, and one endless burst will do.
    fn involves_others(&self, shared: &Shared) -> bool {
        self.track == Track::Workers || shared.rows().has_several_threads(self.row)
    }

    /// How long it has run up to `now`, leaving out the time of the `earlier_threads`.
    pub(super) fn latest_threads_time(&self, now: Nanos) -> Nanos {
        self.earlier + self.current_at(now).busy - self.earlier_threads.busy
    }

    /// The bursts that are not in the log, with the current one counted up to `now`. Some may be
    /// empty.
    pub(super) fn unlogged(&self, now: Nanos) -> [LoggedBurst; 5] {
        let [counted, for_site] = self.counted.map(|busy| Burst { busy, ..Burst::default() });
        [
            self.logged(BurstKind::CarriedOver, Burst::solid(self.reaches_back_to, self.begins)),
            self.logged(BurstKind::Overflow, self.overflow),
            self.logged(BurstKind::Single, self.current_at(now)),
            self.logged(BurstKind::Counted, counted),
            self.logged(BurstKind::CountedForSite, for_site),
        ]
    }

    fn logged(&self, kind: BurstKind, burst: Burst) -> LoggedBurst {
        LoggedBurst { row: self.row, track: self.track, kind, burst }
    }

    fn current_at(&self, now: Nanos) -> Burst {
        let mut burst = self.current;
        if self.running > 0 {
            burst.extend(self.since, now);
        }
        burst
    }
}
