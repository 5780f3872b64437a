//! When a thread was busy with a row. The collector compares the threads' bursts to find the
//! row's wall time, and the time that one thread only waited for others.

use crate::base::clock::Nanos;
use crate::tree::RowId;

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
    /// A burst that is busy throughout. It is empty if `end` is not after `start`.
    pub(crate) fn solid(start: Nanos, end: Nanos) -> Self {
        Self { start: start.min(end), end, busy: end.saturating_sub(start) }
    }

    /// Adds the time from `start` to `end`, which must not begin before the burst's own end.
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
        let start = self.start.min(other.start);
        let end = self.end.max(other.end);
        match (self.busy, other.busy) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self { start, end, busy: self.busy.saturating_add(other.busy) },
        }
    }
}

/// What the time in a [`Burst`] was spent on. A row has a timer for each track that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Track {
    /// Being in a child of a grouping, which is a span of the row that was never entered.
    Grouped,
    /// Working for one of the row's spans that another thread had entered.
    Workers,
    /// The part of the work on [`Self::Workers`] that was done in the row itself, by a thread that
    /// joined another there.
    Joined,
    /// Being off the processor while the row is the thread's innermost.
    Waiting,
    /// Being in the row.
    Inside,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedBurst {
    pub row: RowId,
    pub track: Track,
    pub kind: BurstKind,
    pub burst: Burst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BurstKind {
    /// One burst, as it happened.
    Single,
    /// All the bursts that came after the log was full, merged. It says little about when the
    /// thread was busy.
    Overflow,
    /// Not a stretch of time: `busy` is how much the thread added to the row's wall counter, and
    /// the other fields mean nothing. On [`Track::Waiting`], it is how much the workers added to
    /// their counter during the waits.
    Counted,
    /// As [`Self::Counted`], for the wall counter of the row's site.
    CountedForSite,
    /// The part of some work that came before the thread began on its buffer.
    CarriedOver,
    /// The work of an entry that has not ended, and so may yet prove to be for another row.
    Open,
}

impl BurstKind {
    /// Whether the burst records time that a thread spent in this window, and whose row can no
    /// longer change.
    pub(crate) fn is_work(self) -> bool {
        matches!(self, Self::Single | Self::Overflow)
    }
}
