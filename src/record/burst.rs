//! When a thread was busy with a row. The collector compares the threads' bursts to find the
//! row's wall time, and the time that one thread only waited for others.

use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::tree::RowId;

/// How many bursts a thread keeps one by one between two collections.
const LOG_LIMIT: usize = 1024;

/// A stretch of time in which one thread was `busy` with one thing for part or all of it.
///
/// Entries that follow each other closely share a burst. So the number of bursts follows how
/// often a thread pauses, and not how many spans it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Burst {
    pub start: Nanos,
    pub end: Nanos,
    pub busy: Nanos,
}

impl Burst {
    /// Adds the time from `start` to `end`, neither of which is before `self.end`.
    #[inline(always)]
    pub(super) fn extend(&mut self, start: Nanos, end: Nanos) {
        if self.busy == 0 {
            self.start = start;
        }
        self.end = end;
        self.busy += end - start;
    }

    /// One burst that spans both, and has the time of both.
    pub(crate) fn merge(self, other: Self) -> Self {
        match (self.busy, other.busy) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self {
                start: self.start.min(other.start),
                end: self.end.max(other.end),
                busy: self.busy.saturating_add(other.busy),
            },
        }
    }
}

/// What the time in a [`Burst`] was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Track {
    /// Being in the row.
    Inside,
    /// Being in a child of one of the row's spans that was never entered.
    Grouped,
    /// Working for one of the row's spans that another thread had entered.
    Workers,
    /// Being off the processor in the row, with no child running.
    Waiting,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedBurst {
    pub row: RowId,
    pub track: Track,
    /// Whether it stands for all the bursts that came after the log was full. It then says
    /// little about when the thread was busy.
    pub is_overflow: bool,
    pub burst: Burst,
}

/// The bursts that a thread has finished, up to a fixed number.
#[derive(Debug, Default)]
pub(super) struct BurstLog(pub PairedVec<LoggedBurst>);

impl BurstLog {
    /// Makes room for the whole log, so that it never has to grow.
    pub(super) fn reserve(&mut self) {
        self.0.reserve(LOG_LIMIT);
    }

    /// Logs a burst, or if the log is full, merges it into `overflow`.
    pub(super) fn push(&mut self, row: RowId, track: Track, burst: Burst, overflow: &mut Burst) {
        if self.0.len() >= LOG_LIMIT {
            *overflow = overflow.merge(burst);
        } else if burst.busy > 0 {
            self.0.push(LoggedBurst { row, track, is_overflow: false, burst });
        }
    }
}
