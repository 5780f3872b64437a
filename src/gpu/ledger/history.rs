//! Which of a queue's time has been given to a row already, in bounded memory.
//!
//! Recent time is kept exactly. Older stretches are merged, and then know how much of them is
//! still free, but not where. That is all that a piece needs to know which covers the whole
//! stretch, as an entry does that lasts for a million inner ones. So two stretches are kept apart
//! while a job that was launched between them, and may begin between them, has yet to be charged.

use std::ops::Range;

use smallvec::SmallVec;

use super::piece::Piece;
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::tree::RowId;

/// So many of the latest stretches are never merged.
const EXACT: usize = 512;
/// Past this many, stretches are merged whatever has yet to be charged.
const MOST_STRETCHES: usize = 1 << 16;
/// The most recipients that a stretch remembers. They only decide which rows are marked as shared.
const MOST_RECIPIENTS: usize = 16;

/// A row that has been given time, and the thread that launched the work.
pub(super) type Recipient = (RowId, ThreadNumber);

#[derive(Default)]
pub(super) struct QueueHistory {
    /// In order, and not overlapping.
    stretches: Vec<Stretch>,
    /// How many were left by the last merging.
    kept: usize,
}

struct Stretch {
    start: Nanos,
    end: Nanos,
    /// How much of it no row has been given.
    free: Nanos,
    /// Jobs from this number on were launched after the entries that own it had ended.
    ended_before: u64,
    recipients: SmallVec<[Recipient; 2]>,
}

impl QueueHistory {
    /// Gives `recipients` the time that is still free between `start` and `end`, and returns how
    /// much that is.
    pub(super) fn claim<'a>(
        &mut self,
        start: Nanos,
        end: Nanos,
        recipients: impl Iterator<Item = &'a Piece>,
    ) -> Nanos {
        let mut new = Stretch { start, end, free: 0, ended_before: 0, recipients: SmallVec::new() };
        recipients
            .for_each(|piece| new.add_recipients([(piece.row, piece.thread)], piece.ended_before));
        let overlapping = self.overlapping(start, end);
        let mut claimed = end - start;
        let mut replaced = overlapping.clone();
        for old in &mut self.stretches[overlapping] {
            let overlap = old.overlap(start, end);
            let taken = overlap.min(old.free);
            old.free -= taken;
            claimed -= overlap - taken;
            // One that sticks out at either end stays, and the new stretch makes way for it.
            if old.start < start {
                new.start = old.end;
                replaced.start += 1;
            } else if old.end > end {
                new.end = old.start;
                replaced.end -= 1;
            } else {
                new.add_recipients(old.recipients.iter().copied(), old.ended_before);
            }
        }
        if new.start < new.end {
            self.stretches.splice(replaced, [new]);
        }
        claimed
    }

    /// For each stretch between two moments: how much of that time it has given away at least, and
    /// to whom.
    pub(super) fn given_during(
        &self,
        start: Nanos,
        end: Nanos,
    ) -> impl Iterator<Item = (Nanos, &[Recipient])> {
        let stretches = self.stretches[self.overlapping(start, end)].iter();
        stretches
            .map(move |old| (old.overlap(start, end).saturating_sub(old.free), &*old.recipients))
    }

    /// Merges old stretches, once there are enough of them. `is_uncharged` says whether a job with
    /// one of some numbers has yet to be charged.
    pub(super) fn shorten(&mut self, is_uncharged: impl Fn(Range<u64>) -> bool) {
        let length = self.stretches.len();
        if length < 2 * self.kept.max(EXACT) {
            return;
        }
        let recent = self.stretches.split_off(length - EXACT);
        self.stretches.dedup_by(|next, kept| {
            let free = kept.free + (next.start - kept.end) + next.free;
            let first = kept.ended_before.min(next.ended_before);
            let last = kept.ended_before.max(next.ended_before);
            let merges = free == 0 || length > MOST_STRETCHES || !is_uncharged(first..last);
            if merges {
                kept.end = next.end;
                kept.free = free;
                kept.add_recipients(next.recipients.drain(..), next.ended_before);
            }
            merges
        });
        self.stretches.extend(recent);
        self.kept = self.stretches.len();
    }

    fn overlapping(&self, start: Nanos, end: Nanos) -> Range<usize> {
        let first = self.stretches.partition_point(|stretch| stretch.end <= start);
        first..self.stretches.partition_point(|stretch| stretch.start < end).max(first)
    }
}

impl Stretch {
    fn overlap(&self, start: Nanos, end: Nanos) -> Nanos {
        self.end.min(end).saturating_sub(self.start.max(start))
    }

    fn add_recipients(
        &mut self,
        recipients: impl IntoIterator<Item = Recipient>,
        ended_before: u64,
    ) {
        self.ended_before = self.ended_before.max(ended_before);
        for recipient in recipients {
            if self.recipients.len() < MOST_RECIPIENTS && !self.recipients.contains(&recipient) {
                self.recipients.push(recipient);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(history: &mut QueueHistory, start: Nanos, end: Nanos, number: u64) -> Nanos {
        let row = RowId::ROOT;
        let ended_before = number + 1;
        let piece = Piece { start, end, row, thread: 1, number, ended_before, recorded_inside: 0 };
        history.claim(start, end, [&piece].into_iter())
    }

    #[test]
    fn a_claim_gets_what_no_earlier_one_covered() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut history = QueueHistory::default();
            let mut is_given = [false; 120];
            for number in 0..30 {
                let start = random.usize(0..100);
                let end = start + random.usize(1..20);
                let free = is_given[start..end].iter().filter(|&&given| !given).count();
                is_given[start..end].fill(true);
                assert_eq!(claim(&mut history, start as u64, end as u64, number), free as u64);
            }
        }
    }

    #[test]
    fn a_long_entry_gets_exactly_its_gaps_from_a_short_history() {
        const OUTER: u64 = 30_000;
        let mut history = QueueHistory::default();
        for number in (0..100_000).filter(|&number| number != OUTER) {
            claim(
                &mut history,
                10 * number,
                10 * number + if number < OUTER { 1 } else { 7 },
                number,
            );
            history.shorten(|numbers| numbers.contains(&OUTER));
            assert!(history.stretches.len() < 3 * EXACT);
        }
        assert_eq!(claim(&mut history, 10 * OUTER, 1_000_000, OUTER), 10 + 3 * 69_999);
    }
}
