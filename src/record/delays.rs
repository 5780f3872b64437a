//! Remembers what has lately held a thread up.
//!
//! A future that finishes is dropped straight after its last poll, while one that is cancelled is
//! dropped after a wait. If the thread loses the processor between the poll and the drop, a
//! finished future would look cancelled. `endings` uses these delays to tell the two apart.

use crate::base::clock::Nanos;
use crate::measure::LONGEST_ESTIMATE;

/// An event that comes within this time of the last one has waited for nothing. The value leaves
/// room for a debug build.
pub(super) const AT_ONCE: Nanos = 50_000;
/// A span that no thread has been in for this long is waiting for something.
pub(crate) const REAL_WAIT: Nanos = 1_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Delays {
    /// The thread's latest wait in the queue for a core.
    pub queued: Delay,
    /// The thread's latest gap in which it did not block, and which was too short for its CPU clock
    /// to show for certain that it was running.
    pub unblocked: Delay,
    /// The thread's latest long gap inside a span.
    pub work: Delay,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Delay {
    end: Nanos,
    length: Nanos,
}

/// The time between two events of a thread.
pub(super) struct EventGap {
    pub start: Nanos,
    pub end: Nanos,
    pub queued: Nanos,
    pub may_have_blocked: bool,
    pub is_in_span: bool,
}

impl Delays {
    pub(super) fn note(&mut self, gap: EventGap) {
        let EventGap { start, end, queued, .. } = gap;
        let length = end - start;
        if queued > AT_ONCE {
            // A thread that has just got its core back may lose it again at its next event. The two
            // waits then count as one.
            let just_before = self.queued.between(start.saturating_sub(AT_ONCE), start);
            self.queued = Delay { end, length: just_before + queued };
        }
        if !gap.may_have_blocked && (REAL_WAIT..LONGEST_ESTIMATE).contains(&length) {
            self.unblocked = Delay { end, length };
        }
        if gap.is_in_span && length.saturating_sub(queued) >= REAL_WAIT / 2 {
            self.work = Delay { end, length };
        }
    }
}

impl Delay {
    /// Its length, if it ended after `start` and no later than `end`.
    pub(super) fn between(self, start: Nanos, end: Nanos) -> Nanos {
        if start < self.end && self.end <= end { self.length } else { 0 }
    }
}
