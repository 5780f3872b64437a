//! Counts how the spans of a row ended, which is all that tells futures from other spans.
//!
//! `tracing`'s `Instrumented` enters its span for each poll, and once more when it is dropped.
//! Nothing marks that last entry, and other ways of instrumenting a future make none:
//!
//! ```text
//! finished       [poll]·······[poll][drop]      a prompt end
//! cancelled      [poll]·············[drop]      a late end
//! polled by hand [poll]·············[poll]      a late end too
//! ```
//!
//! So one call proves nothing. Each is counted here without regard to any other, and
//! `collect/futures.rs` judges the row by them all.

use super::delays::{AT_ONCE, Delays, REAL_WAIT};
use crate::base::clock::Nanos;
use crate::span::History;

/// For an end to be prompt, it must also come this many times sooner than the average interval
/// between the span's earlier entries.
const QUICKER: u64 = 4;

/// The longest gap that still counts as "at once", after an entry that did this much `work`. A long
/// entry leaves the caches cold and gives the layer clocks to read, so more is allowed.
fn at_once_after(work: Nanos) -> Nanos {
    (work / 10).clamp(AT_ONCE, REAL_WAIT / 2)
}

/// How a span with several entries ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Its last entry was brief, and followed the one before at once.
    Prompt,
    /// Its last entry followed a real wait.
    Late,
    /// A future that it was awaiting was dropped after a real wait, and it was not entered again.
    CutOff,
    #[default]
    Other,
}

impl Ending {
    /// Whether it is how a cancelled future ends. Only the whole row can say if this span was one.
    pub(crate) fn may_be_cancellation(self) -> bool {
        matches!(self, Self::Late | Self::CutOff)
    }

    /// Judges how a span ended, from its last two entries. `entries` is how many it had in all, and
    /// `delays` are those of the thread that closes it.
    pub(super) fn of(history: History, entries: u64, delays: Delays) -> Self {
        let History { first_entry, exit_before_last_entry, last_entry, last_exit, .. } = history;
        let queued = delays.queued.between(exit_before_last_entry, last_exit);
        let until_end = last_exit.saturating_sub(exit_before_last_entry).saturating_sub(queued);
        let wait = last_entry.saturating_sub(exit_before_last_entry);
        let held_up = queued.max(delays.unblocked.between(exit_before_last_entry, last_entry));

        let shortly_before = exit_before_last_entry.saturating_sub(REAL_WAIT);
        let at_once = at_once_after(delays.work.between(shortly_before, exit_before_last_entry));
        let pace = exit_before_last_entry.saturating_sub(first_entry) / (entries.max(2) - 1);
        if until_end <= at_once.min(pace / QUICKER) {
            Self::Prompt
        } else if wait >= REAL_WAIT && held_up < wait / 2 {
            Self::Late
        } else {
            Self::Other
        }
    }
}

/// How the spans of one row ended.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Endings {
    /// How many spans with several entries had their last one in this row. Their endings are
    /// counted in the row of their first entry, which may be another.
    pub last_entries: u64,
    by_ending: [u64; Ending::Other as usize + 1],
}

impl Endings {
    /// How many spans ended in this way.
    pub(crate) fn of(&self, ending: Ending) -> u64 {
        self.by_ending[ending as usize]
    }

    pub(super) fn count(&mut self, ending: Ending) {
        self.by_ending[ending as usize] += 1;
    }

    pub(super) fn add(&mut self, other: Self) {
        self.last_entries += other.last_entries;
        for (count, more) in self.by_ending.iter_mut().zip(other.by_ending) {
            *count += more;
        }
    }
}

/// Of the spans with three entries or more, how many had their second at once, and how many did not.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Resumptions {
    pub at_once: u64,
    pub after_wait: u64,
}

impl Resumptions {
    /// Counts how soon a span's second entry followed its first. It is called at the third entry,
    /// which proves that the second was not the drop. `history` must be from before the third
    /// entry.
    #[inline(always)]
    pub(super) fn count_third_entry(&mut self, history: History) {
        let work = history.exit_before_last_entry.saturating_sub(history.first_entry);
        let wait = history.last_entry.saturating_sub(history.exit_before_last_entry);
        if wait <= at_once_after(work) {
            self.at_once += 1;
        } else {
            self.after_wait += 1;
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.at_once += other.at_once;
        self.after_wait += other.after_wait;
    }
}
