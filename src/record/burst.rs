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
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        match (self.busy, other.busy) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self { start, end, busy: self.busy.saturating_add(other.busy) },
        }
    }
}

/// What the time in a [`Burst`] was spent on. A row has a timer for each track that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Track {
    /// Being in a child of one of the row's spans that was never entered.
    Grouped,
    /// Working for one of the row's spans that another thread had entered.
    Workers,
    /// The part of that work that was in the row itself.
    Joined,
    /// Being off the processor in the row, with no child running.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BurstKind {
    Single,
    /// All the bursts that came after the log was full, merged. It says little about when the
    /// thread was busy.
    Overflow,
    /// Only `busy` has a meaning: it is what the thread added to the row's wall counter. For a
    /// wait, it is what workers added to theirs meanwhile.
    Counted,
    /// The same for the wall counter of the row's site.
    CountedForSite,
}

impl BurstKind {
    /// Whether the burst says when a thread was busy, and is not just a count.
    pub(crate) fn is_work(self) -> bool {
        matches!(self, Self::Single | Self::Overflow)
    }
}
