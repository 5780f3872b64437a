//! One thread's nested timers: its stack of entered spans, and its numbers since they were
//! last collected. Plain data, changed by one thread at a time.

mod graft;
mod histograms;
mod lifetime;
mod meter;
mod stack;
mod tally;

pub(crate) use graft::{Graft, Role, Tie, Verdict};
pub(crate) use stack::{Exit, Frame};
pub(crate) use tally::{Burst, Counts, Tally, TallyId, Track};

use smallvec::SmallVec;

use self::histograms::{Histogram, Histograms};
use self::meter::{LONG_GAP, Meter, SHORTEST_WAIT, TRUSTED_AFTER};
use self::tally::Tallies;
use super::clock::{CpuClocks, Nanos, Reading};
use super::rows::{Fact, RowId, Rows};
use super::{Shared, ThreadNumber};
use crate::profile::Distribution;

/// The log's length at which a sheet with few rows asks to be collected, and the room that it
/// starts with.
const LOG_LIMIT: usize = 1024;

type Log = Vec<(RowId, Track, Burst)>;

/// A point in a thread's history.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub reading: Reading,
    /// The latest departure that has been taken into account.
    pub departure: u64,
}

#[derive(Debug)]
pub(crate) struct Sheet {
    pub began: Moment,
    /// The time of the latest event. Everything before it has been charged.
    pub now: Nanos,
    /// The latest departure that has been taken into account.
    pub departure: u64,
    /// Whether the thread has ended, which stops its clock.
    pub ended: bool,
    /// How often the thread has read its CPU clock.
    pub readings: u64,
    pub tallies: Tallies,
    /// The row that is about to be entered, if the thread is in no span.
    pub entering: TallyId,
    frames: Vec<Frame>,
    /// The tally of the last frame, or the root's.
    innermost: TallyId,
    histograms: Histograms,
    /// Bursts that are complete.
    log: Log,
    meter: Meter,
    /// The end of the latest long gap in which the thread was in no span.
    rested: Nanos,
}

impl Sheet {
    /// A sheet for a thread to record on.
    pub(crate) fn new(rows: &Rows, thread: ThreadNumber, began: Moment) -> Self {
        Self { log: Vec::with_capacity(LOG_LIMIT), ..Self::blank(rows, thread, began) }
    }

    fn blank(rows: &Rows, thread: ThreadNumber, began: Moment) -> Self {
        Self {
            began,
            now: began.reading.now,
            departure: began.departure,
            ended: false,
            readings: 0,
            entering: TallyId::ROOT,
            tallies: Tallies::new(rows, thread),
            frames: Vec::new(),
            innermost: TallyId::ROOT,
            histograms: Histograms::default(),
            log: Vec::new(),
            meter: Meter::new(began.reading),
            rested: 0,
        }
    }

    /// The sheet that a thread carries on with once this one has been taken from it.
    ///
    /// The time between the two is the collector's to account for, departures included.
    #[cold]
    pub(crate) fn successor(&self, shared: &Shared, clocks: &CpuClocks) -> Self {
        let departure = shared.departures.latest();
        let reading = clocks.read(shared.time.now(self.now), true);
        let mut next =
            Self::new(&shared.rows, self.tallies.thread(), Moment { reading, departure });
        next.restack(&shared.rows, &self.frames, true);
        for departure in shared.departures.between(self.departure, departure) {
            if let Some(index) = next.position(departure.span) {
                next.remove(&shared.rows, index);
            }
        }
        next.judge(shared);
        next
    }

    /// A sheet with the same stack and no numbers, with which the collector accounts for the
    /// time from this one's last event to the thread's next.
    pub(crate) fn shadow(&self, rows: &Rows, visits_counted: bool) -> Self {
        let mut shadow = Self::blank(rows, self.tallies.thread(), self.began);
        (shadow.now, shadow.departure, shadow.ended) = (self.now, self.departure, self.ended);
        shadow.meter = self.meter.clone();
        shadow.restack(rows, &self.frames, visits_counted);
        shadow
    }

    /// Charges the time from the last event until `now` to the innermost row.
    #[inline(always)]
    pub(crate) fn advance(&mut self, shared: &Shared, clocks: &CpuClocks, now: Nanos) {
        let gap = now - self.now;
        if self.meter.is_due(now, gap) {
            self.advance_slowly(shared, clocks, now);
        } else {
            self.charge(now);
        }
    }

    #[cold]
    fn advance_slowly(&mut self, shared: &Shared, clocks: &CpuClocks, now: Nanos) {
        let start = self.now;
        let skips = if self.frames.is_empty() {
            // A server wakes for each request, and most of its polls never block.
            let wariness = &mut self.tallies[self.entering].wariness;
            std::mem::replace(wariness, wariness.saturating_sub(1)) == 0
                && self.meter.overlook(now, now - start)
        } else {
            self.meter.can_skip(now, now - start, self.tallies[self.innermost].clean_readings)
        };
        if skips {
            self.charge(now);
            self.note_long_gap(&shared.rows, Burst { start, end: now, busy: 0 });
        } else {
            self.readings += 1;
            self.advance_to(&shared.rows, clocks.read(now, self.meter.wants_process(now)));
            self.judge(shared);
        }
    }

    /// Advances to `moment`, ending on the way each entry that departed in between.
    #[cold]
    pub(crate) fn catch_up(&mut self, shared: &Shared, moment: Moment) {
        let end = if self.ended { self.now } else { moment.reading.now.max(self.now) };
        for departure in shared.departures.between(self.departure, moment.departure) {
            if let Some(index) = self.position(departure.span) {
                let at = departure.at.min(end);
                if at > self.now {
                    self.advance_to(&shared.rows, self.meter.interpolate(at, moment.reading));
                }
                self.finish(&shared.rows, index);
            }
        }
        self.departure = self.departure.max(moment.departure);
        if end > self.now {
            self.advance_to(&shared.rows, moment.reading);
        }
    }

    #[inline(always)]
    fn charge(&mut self, now: Nanos) -> &mut Tally {
        let tally = &mut self.tallies[self.innermost];
        tally.counts.innermost += now - std::mem::replace(&mut self.now, now);
        tally
    }

    fn advance_to(&mut self, rows: &Rows, reading: Reading) {
        let (start, end) = (self.now, reading.now);
        let off_cpu = self.meter.update(reading);
        if let Some(surplus) = self.meter.surplus(reading) {
            self.charge_surplus(surplus);
        }
        let tally = self.charge(end);
        tally.counts.off_cpu += off_cpu.unwrap_or(0);
        let is_clean = off_cpu.is_some_and(|off_cpu| off_cpu <= SHORTEST_WAIT);
        tally.clean_readings = if is_clean { tally.clean_readings.saturating_add(1) } else { 0 };
        if let Some(outermost) = self.frames.first().filter(|_| !is_clean) {
            self.tallies[outermost.tally].wariness = TRUSTED_AFTER;
        }
        if end - start > LONG_GAP {
            // With no CPU clock, any long gap may have been a wait.
            let busy = off_cpu.unwrap_or(Nanos::MAX).min(end - start);
            self.note_long_gap(rows, Burst { start, end, busy });
        }
    }

    /// Gives each row that is running the process's CPU time beyond one core.
    fn charge_surplus(&mut self, surplus: i64) {
        let mut running: SmallVec<[_; 32]> =
            self.frames.iter().filter(|frame| !frame.is_paused).map(|frame| frame.tally).collect();
        running.sort_unstable();
        running.dedup();
        for tally in running {
            self.tallies[tally].surplus = self.tallies[tally].surplus.wrapping_add(surplus);
        }
    }

    /// Moves a burst to the log. With only one thread in the row, there is no need.
    #[cold]
    fn end_burst(log: &mut Log, rows: &Rows, row: RowId, track: Track, burst: &mut Burst) {
        if rows.is_shared(row) {
            log.push((row, track, std::mem::take(burst)));
        }
    }

    /// Decides which rows the thread has stopped working under, so that its next entries there
    /// begin new bursts, and logs the gap if workers may have covered it.
    fn note_long_gap(&mut self, rows: &Rows, wait: Burst) {
        let Some(innermost) = self.frames.last() else {
            self.rested = wait.end;
            return;
        };
        let has_workers = |frame: &Frame| !frame.guest && rows.knows(frame.row, Fact::HasWorkers);
        if wait.busy > SHORTEST_WAIT && has_workers(innermost) {
            self.log.push((innermost.row, Track::Waiting, wait));
        }
        let blocked = wait.busy > (wait.end - wait.start) / 2;
        let depth = self.frames.len();
        let outermost =
            self.frames.iter().position(has_workers).unwrap_or(depth - usize::from(blocked));
        self.frames[outermost..].iter_mut().for_each(|frame| frame.rested = wait.end);
    }

    /// Whether the sheet holds enough that collecting it would free memory.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.log.len() + self.tallies.keys() > LOG_LIMIT + 5 * self.tallies.len()
    }

    /// Every burst on the sheet, counting running timers up to its last event.
    pub(crate) fn bursts(&self) -> impl Iterator<Item = (RowId, Track, Burst)> + '_ {
        let open = self.tallies.iter().flat_map(|tally| {
            [
                (tally.row, Track::Inside, tally.inside.burst_at(self.now)),
                (tally.row, Track::Grouped, tally.grouped.burst_at(self.now)),
                (tally.row, Track::Visiting, tally.visiting),
            ]
        });
        self.log.iter().copied().chain(open).filter(|(_, _, burst)| burst.busy > 0)
    }

    pub(crate) fn distribution(&self, histogram: &Histogram) -> Distribution {
        self.histograms.distribution(histogram)
    }

    /// Whether the tallies have a surplus.
    pub(crate) fn follows_process(&self) -> bool {
        self.meter.has_process_cpu()
    }

    pub(crate) fn has_cpu_clock(&self) -> bool {
        self.meter.has_thread_cpu()
    }
}
