//! One thread's numbers for one row.

use super::graft::Role;
use super::histograms::Histogram;
use super::meter::{LONG_GAP, TRUSTED_AFTER};
use crate::record::ThreadNumber;
use crate::record::clock::Nanos;
use crate::record::memo::Memo;
use crate::record::rows::{RowId, RowKey, Rows};
use crate::record::sites::SiteId;

/// A stretch of time in which one thread was `busy` with one thing for part or all of it.
///
/// Back-to-back entries share a burst, so the cost of merging follows how often a thread
/// pauses and not how many spans it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Burst {
    pub start: Nanos,
    pub end: Nanos,
    pub busy: Nanos,
}

impl Burst {
    /// Adds the time from `start` to `end`, neither of which is before `self.end`.
    #[inline]
    pub(crate) fn extend(&mut self, start: Nanos, end: Nanos) {
        if self.busy == 0 {
            self.start = start;
        }
        self.end = end;
        self.busy += end - start;
    }

    /// Whether the burst holds time and ended a long gap before `now`.
    #[inline]
    pub(crate) fn has_lapsed(&self, now: Nanos) -> bool {
        now - self.end > LONG_GAP && self.busy > 0
    }
}

/// What the time in a [`Burst`] was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Track {
    /// Being in the row.
    Inside,
    /// Being in a child of one of its spans that was never entered.
    Grouped,
    /// Working for one of its spans that another thread had entered.
    Visiting,
    /// Being off the processor in the row, with no child running.
    Waiting,
}

/// Counts time while any of several frames asks it to, so that recursion counts once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timer {
    running: u32,
    since: Nanos,
    /// How often it was started from rest.
    pub starts: u64,
    pub burst: Burst,
}

impl Timer {
    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.running > 0
    }

    #[inline]
    pub(crate) fn start(&mut self, now: Nanos) {
        if self.running == 0 {
            self.since = now;
            self.starts += 1;
        }
        self.running += 1;
    }

    #[inline]
    pub(crate) fn stop(&mut self, now: Nanos) {
        self.running -= 1;
        if self.running == 0 {
            self.burst.extend(self.since, now);
        }
    }

    /// Whether an entry at `now` belongs in a new burst, the thread having last rested then.
    #[inline]
    pub(crate) fn is_over(&self, now: Nanos, rested: Nanos) -> bool {
        self.burst.start < rested && !self.is_running() && self.burst.has_lapsed(now)
    }

    /// The burst as it would be if the timer stopped at `now`.
    pub(crate) fn burst_at(&self, now: Nanos) -> Burst {
        let mut burst = self.burst;
        if self.is_running() {
            burst.extend(self.since, now);
        }
        burst
    }
}

/// The figures that simply add up, over threads and over time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    pub calls: u64,
    pub enters: u64,
    /// Time as the thread's innermost row.
    pub innermost: Nanos,
    /// The part of `innermost` that the thread was off the processor.
    pub off_cpu: Nanos,
    pub idle: Nanos,
    /// Entries that futures made when they were dropped, and the idle time before those.
    pub drops: u64,
    pub unpolled: Nanos,
    /// Whether any entry's parent was inferred from the home thread, which is only a guess.
    pub guessed: bool,
    /// Entries that began while their parent was not entered.
    pub detached_enters: u64,
    /// Whether any entry ran while its parent was not entered.
    pub detached: bool,
    /// Whether any entry's parent had never been entered.
    pub grouped: bool,
    /// The deepest row that stayed entered throughout every inferred entry.
    pub holder: Option<RowId>,
}

impl Counts {
    pub(crate) fn add(&mut self, other: &Self, rows: &Rows) {
        self.calls += other.calls;
        self.enters += other.enters;
        self.innermost = self.innermost.saturating_add(other.innermost);
        self.off_cpu = self.off_cpu.saturating_add(other.off_cpu);
        self.idle = self.idle.saturating_add(other.idle);
        self.detached_enters += other.detached_enters;
        self.drops += other.drops;
        self.unpolled = self.unpolled.saturating_add(other.unpolled);
        self.guessed |= other.guessed;
        self.detached |= other.detached;
        self.grouped |= other.grouped;
        if let Some(holder) = other.holder {
            self.held_by(holder, rows);
        }
    }

    #[inline]
    pub(crate) fn held_by(&mut self, holder: RowId, rows: &Rows) {
        self.holder =
            Some(self.holder.map_or(holder, |before| rows.common_ancestor(before, holder)));
    }
}

#[derive(Debug)]
pub(crate) struct Tally {
    pub row: RowId,
    pub counts: Counts,
    pub inside: Timer,
    pub durations: Histogram,
    pub latencies: Histogram,
    /// The process's CPU time while `inside` ran, less that time. Home thread only.
    pub surplus: i64,
    pub grouped: Timer,
    pub visiting: Burst,
    /// Time in the row as a guest of the thread that owns the span.
    pub guest: Nanos,
    /// The parent's stint at the latest entry that ran for another thread.
    pub stint: u64,
    /// The role and holder of the latest grafted entry, whose facts are known by now.
    pub announced: Option<(Role, RowId)>,
    /// The readings of the CPU clock in this row since the last that found time missing.
    pub clean_readings: u8,
    /// How many more times the clock is read before the row is entered from outside any span.
    pub wariness: u8,
}

/// Names a [`Tally`] on one sheet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TallyId(u32);

impl TallyId {
    pub(crate) const ROOT: Self = Self(0);
}

/// The tallies of the rows that a thread has touched since its sheet began.
#[derive(Debug)]
pub(crate) struct Tallies {
    thread: ThreadNumber,
    list: Vec<Tally>,
    by_row: Memo<TallyId>,
    /// Several keys may lead to one row, through recursion or a limit.
    by_key: Memo<(TallyId, RowId)>,
}

impl Tallies {
    pub(crate) fn new(rows: &Rows, thread: ThreadNumber) -> Self {
        let mut tallies = Self {
            thread,
            list: Vec::new(),
            by_row: Default::default(),
            by_key: Default::default(),
        };
        tallies.add(rows, RowId::ROOT);
        tallies
    }

    pub(crate) fn thread(&self) -> ThreadNumber {
        self.thread
    }

    #[inline(always)]
    pub(crate) fn for_key(&mut self, rows: &Rows, key: RowKey) -> (TallyId, RowId) {
        self.by_key
            .get(key.packed())
            .unwrap_or_else(|| self.add_key(rows, key.parent, key.site, key.inferred))
    }

    #[inline(always)]
    pub(crate) fn for_row(&mut self, rows: &Rows, row: RowId) -> TallyId {
        self.by_row.get(row.0.into()).unwrap_or_else(|| self.add(rows, row))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Tally> {
        self.list.iter()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    /// The number of keys, which no limit bounds.
    #[inline]
    pub(crate) fn keys(&self) -> usize {
        self.by_key.len()
    }

    /// The key comes in parts, so that it stays in registers on the way here.
    #[cold]
    fn add_key(
        &mut self,
        rows: &Rows,
        parent: RowId,
        site: SiteId,
        inferred: bool,
    ) -> (TallyId, RowId) {
        let key = RowKey { parent, site, inferred };
        let row = rows.find_or_add(key);
        let tally = self.for_row(rows, row);
        self.by_key.insert(key.packed(), (tally, row))
    }

    #[cold]
    fn add(&mut self, rows: &Rows, row: RowId) -> TallyId {
        rows.touch(row, self.thread);
        let tally = TallyId(self.list.len() as u32);
        self.list.push(Tally {
            row,
            counts: Counts::default(),
            inside: Timer::default(),
            durations: Histogram::default(),
            latencies: Histogram::default(),
            surplus: 0,
            grouped: Timer::default(),
            visiting: Burst::default(),
            guest: 0,
            stint: 0,
            announced: None,
            clean_readings: 0,
            wariness: TRUSTED_AFTER,
        });
        self.by_row.insert(row.0.into(), tally)
    }
}

impl std::ops::Index<TallyId> for Tallies {
    type Output = Tally;

    #[inline]
    fn index(&self, tally: TallyId) -> &Tally {
        &self.list[tally.0 as usize]
    }
}

impl std::ops::IndexMut<TallyId> for Tallies {
    #[inline]
    fn index_mut(&mut self, tally: TallyId) -> &mut Tally {
        &mut self.list[tally.0 as usize]
    }
}
