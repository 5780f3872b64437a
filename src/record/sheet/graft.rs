//! Entries whose parent is not simply the span that the thread was in: a worker's job, a
//! spawned task, stolen work. These are the only entries that look at other threads.

use super::tally::Track;
use super::{Frame, Sheet};
use crate::record::Shared;
use crate::record::adopters::Adoption;
use crate::record::clock::Nanos;
use crate::record::rows::{Fact, RowId, Rows};
use crate::record::span::SpanId;

/// How an entry hangs in the tree.
///
/// ```text
/// host             the nearest row above whose span has been entered, or the root
/// └─ …             groupings, whose spans have not
///    └─ parent     the last of those, or the host itself
///       └─ entry
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Graft {
    pub parent: RowId,
    pub host: RowId,
    pub tie: Tie,
    pub role: Role,
    pub verdict: Verdict,
}

/// What has to stay entered for the entry to lie within its host.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tie {
    /// Nothing: the verdict is final.
    None,
    Span {
        id: SpanId,
        stint: u32,
    },
    Adoption(Adoption),
}

/// What the thread is to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It has the host entered itself.
    Owner,
    /// It works for the thread that has.
    Worker,
    /// It works for the thread that has the entry's own span entered.
    Guest,
}

/// What is known so far of how an entry overlaps its host. It only ever gets worse.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    /// The row that the thread works for: the host, or for an inferred entry the deepest row
    /// that has stayed entered.
    pub holder: RowId,
    /// Whether that row's span has been entered at any time during the entry.
    pub overlaps: bool,
    pub detached: bool,
}

impl Graft {
    /// For an entry directly under `parent` that has nothing to watch.
    pub(crate) fn untied(parent: RowId, detached: bool) -> Self {
        let verdict = Verdict { holder: parent, overlaps: false, detached };
        Self { parent, host: parent, tie: Tie::None, role: Role::Worker, verdict }
    }

    /// Brings the verdict up to date. The entry, begun in `row` at `start`, must still be open.
    #[inline]
    pub(crate) fn judge(&mut self, shared: &Shared, row: RowId, start: Nanos) {
        if self.verdict.detached && shared.rows.knows(row, Fact::Reused) {
            self.foster(shared, start);
        }
        let verdict = &mut self.verdict;
        match self.tie {
            Tie::None => {}
            Tie::Span { id, stint } => match shared.spans.get(id).map(|span| span.presence()) {
                Some(host) => {
                    verdict.overlaps |= host.stint() != stint;
                    verdict.detached |= host.stint() != stint || !host.is_entered();
                }
                None => verdict.detached = true,
            },
            Tie::Adoption(adoption) => {
                verdict.holder =
                    shared.adopters.holder(&shared.rows, adoption, verdict.holder, start);
            }
        }
    }

    /// Watches the row that would have adopted the entry, in case its parent turns out to be no
    /// more than the place where a library made the span.
    #[cold]
    fn foster(&mut self, shared: &Shared, start: Nanos) {
        if let Tie::Adoption(_) = self.tie {
            return;
        }
        let adoption = shared.adopters.infer().unwrap_or(Adoption::UNKNOWN);
        self.tie = Tie::Adoption(adoption.no_later_than(start));
        self.verdict = Verdict { holder: adoption.row, overlaps: true, detached: true };
        shared.rows.learn_upwards(adoption.row, Fact::HasWorkers);
    }

    /// Whether the entry, which is in `row`, runs in the very row of the thread it works for.
    #[inline]
    fn is_guest(&self, row: RowId) -> bool {
        self.role == Role::Guest || (self.role == Role::Worker && self.verdict.holder == row)
    }

    /// The row that may be waiting for this entry, which is in `row`.
    #[inline]
    fn visited(&self, row: RowId) -> Option<RowId> {
        let Verdict { holder, overlaps, .. } = self.verdict;
        match self.role {
            Role::Owner => None,
            Role::Worker => (overlaps && holder != RowId::ROOT).then_some(holder),
            Role::Guest => Some(row),
        }
    }

    /// Differs between two entries if their host was entered afresh in between.
    #[inline]
    fn stint(&self) -> Option<u64> {
        self.verdict.overlaps.then_some(match self.tie {
            Tie::None => 0,
            Tie::Span { id, stint } => id ^ u64::from(stint).rotate_left(24),
            Tie::Adoption(adoption) => adoption.stint,
        })
    }

    #[inline]
    fn groupings<'a>(&self, rows: &'a Rows) -> impl Iterator<Item = RowId> + 'a {
        let host = self.host;
        rows.lineage(self.parent).take_while(move |&row| row > host)
    }
}

impl Sheet {
    /// Prepares `frame` for its entry, and tells other threads what they need to know of it.
    #[inline]
    pub(super) fn begin_graft(&mut self, rows: &Rows, frame: &mut Frame, graft: &Graft) {
        frame.guest = graft.is_guest(frame.row)
            || self.frames.iter().any(|below| below.guest && below.row == frame.row);
        let tally = &mut self.tallies[frame.tally];
        tally.counts.detached_enters += u64::from(graft.verdict.detached);
        if graft.stint().is_some_and(|stint| std::mem::replace(&mut tally.stint, stint) != stint) {
            frame.rested = self.now;
        }
        if graft.role == Role::Worker && !frame.guest {
            rows.learn(frame.row, Fact::Worked);
        }
        // An inferred entry may turn out to work for any ancestor.
        let waiter = if frame.guest { frame.row } else { graft.verdict.holder };
        if graft.role != Role::Owner {
            rows.learn_upwards(waiter, Fact::HasWorkers);
        }
    }

    /// Starts the timers of the groupings above an entry.
    #[inline]
    pub(super) fn start_graft(&mut self, rows: &Rows, graft: &Graft, rested: Nanos) {
        for row in graft.groupings(rows) {
            let tally = self.tallies.for_row(rows, row);
            let timer = &mut self.tallies[tally].grouped;
            if timer.is_over(self.now, rested) && rows.knows(row, Fact::Shared) {
                self.log.push((row, Track::Grouped, std::mem::take(&mut timer.burst)));
            }
            timer.start(self.now);
        }
    }

    /// Accounts for the time that an entry has run since it last started.
    #[inline]
    pub(super) fn stop_graft(&mut self, rows: &Rows, frame: &Frame, graft: &Graft) {
        let mut top = frame.tally;
        for row in graft.groupings(rows) {
            let tally = self.tallies.for_row(rows, row);
            self.tallies[tally].grouped.stop(self.now);
            self.tallies[top].counts.grouped |= top != tally;
            top = tally;
        }
        let counts = &mut self.tallies[top].counts;
        counts.detached |= graft.verdict.detached;
        if let Tie::Adoption(_) = graft.tie {
            counts.held_by(graft.verdict.holder, rows);
        }
        if let Some(row) = graft.visited(frame.row) {
            let tally = self.tallies.for_row(rows, row);
            let tally = &mut self.tallies[tally];
            let start = frame.since.max(tally.visiting.end);
            if tally.visiting.has_lapsed(start) {
                self.log.push((row, Track::Visiting, std::mem::take(&mut tally.visiting)));
            }
            tally.visiting.extend(start, self.now);
            if frame.guest {
                tally.guest += self.now - start;
            }
        }
    }

    /// Brings the verdicts of the open entries up to date.
    pub(crate) fn judge(&mut self, shared: &Shared) {
        for frame in &mut self.frames {
            if let Some(graft) = &mut frame.graft {
                graft.judge(shared, frame.row, frame.entered);
            }
        }
    }

    /// As [`Self::judge`], but keeps the verdicts only if the entries are `still_open` after it.
    pub(crate) fn judge_if(&mut self, shared: &Shared, still_open: impl FnOnce() -> bool) {
        let before = self.frames.clone();
        self.judge(shared);
        if !still_open() {
            self.frames = before;
        }
    }
}
