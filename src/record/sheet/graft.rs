//! Entries whose parent is not simply the span that the thread was in: a worker's job, a
//! spawned task, stolen work. These are the only entries that look at other threads.

use super::tally::{Tallies, TallyId, Track};
use super::{Log, Sheet};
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
    /// When the entry last started to run. The sheet sets it.
    pub(super) since: Nanos,
}

/// What has to stay entered for the entry to lie within its host.
#[derive(Clone, Copy, Debug)]
#[repr(u64)] // Whole words, so that copying one straight after writing it does not stall.
pub(crate) enum Tie {
    /// Nothing: the verdict is final.
    None,
    Span {
        id: SpanId,
        stint: u64,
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
    /// For an entry directly under `host`.
    #[inline]
    pub(crate) fn new(host: RowId, tie: Tie, role: Role, verdict: Verdict) -> Self {
        Self { parent: host, host, tie, role, verdict, since: 0 }
    }

    /// For an entry directly under `host` that has nothing to watch.
    #[inline]
    pub(crate) fn untied(host: RowId, detached: bool) -> Self {
        Self::new(
            host,
            Tie::None,
            Role::Worker,
            Verdict { holder: host, overlaps: false, detached },
        )
    }

    /// For an entry under `parent`, which is the host or a grouping under it.
    #[inline]
    pub(crate) fn under(self, parent: RowId) -> Self {
        Self { parent, ..self }
    }

    /// Brings the verdict up to date. The entry, begun in `row` at `start`, must still be open.
    #[inline(always)]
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
    pub(super) fn is_guest(&self, row: RowId) -> bool {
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
            Tie::Span { id, stint } => id ^ stint.rotate_left(24),
            Tie::Adoption(adoption) => adoption.stint,
        })
    }

    /// Stops the timers of an entry's groupings, and returns the tally just under its host.
    #[inline(always)]
    fn stop_groupings(
        &self,
        rows: &Rows,
        tallies: &mut Tallies,
        mut child: TallyId,
        now: Nanos,
    ) -> TallyId {
        let mut row = self.parent;
        while row > self.host {
            let tally = tallies.for_row(rows, row);
            tallies[tally].grouped.stop(now);
            tallies[child].counts.grouped |= child != tally;
            (child, row) = (tally, rows.parent(row));
        }
        child
    }

    /// Accounts for the time that an entry has run since it last started.
    #[inline(always)]
    pub(super) fn stop(
        &self,
        rows: &Rows,
        tallies: &mut Tallies,
        log: &mut Log,
        (tally, own_row): (TallyId, RowId),
        now: Nanos,
    ) {
        let top = self.stop_groupings(rows, tallies, tally, now);
        let counts = &mut tallies[top].counts;
        counts.detached |= self.verdict.detached;
        if let Tie::Adoption(adoption) = self.tie {
            counts.guessed |= adoption.is_by_home();
            counts.held_by(self.verdict.holder, rows);
        }
        if let Some(row) = self.visited(own_row) {
            let tally = tallies.for_row(rows, row);
            let tally = &mut tallies[tally];
            let start = self.since.max(tally.visiting.end);
            if tally.visiting.has_lapsed(start) {
                log.push((row, Track::Visiting, std::mem::take(&mut tally.visiting)));
            }
            tally.visiting.extend(start, now);
            if row == own_row {
                tally.guest += now - start;
            }
        }
    }

    #[cold]
    fn publish(&self, rows: &Rows, row: RowId) {
        if self.role == Role::Worker && !self.is_guest(row) {
            rows.learn(row, Fact::Worked);
        }
        // An inferred entry may turn out to work for any ancestor.
        if self.role != Role::Owner {
            rows.learn_upwards(
                if self.is_guest(row) { row } else { self.verdict.holder },
                Fact::HasWorkers,
            );
        }
    }
}

impl Sheet {
    /// Tells other threads what they need to know of an entry that is about to begin, and says
    /// whether its host has been entered afresh since the row's last such entry.
    #[inline(always)]
    pub(super) fn announce(&mut self, rows: &Rows, tally: TallyId, graft: &Graft) -> bool {
        let tally = &mut self.tallies[tally];
        tally.counts.detached_enters += u64::from(graft.verdict.detached);
        let news = Some((graft.role, graft.verdict.holder));
        if std::mem::replace(&mut tally.announced, news) != news {
            graft.publish(rows, tally.row);
        }
        graft.stint().is_some_and(|stint| std::mem::replace(&mut tally.stint, stint) != stint)
    }

    #[inline(always)]
    pub(super) fn start_groupings(&mut self, rows: &Rows, graft: &Graft, rested: Nanos) {
        let mut row = graft.parent;
        while row > graft.host {
            let tally = self.tallies.for_row(rows, row);
            let timer = &mut self.tallies[tally].grouped;
            if timer.is_over(self.now, rested) {
                Self::end_burst(&mut self.log, rows, row, Track::Grouped, &mut timer.burst);
            }
            timer.start(self.now);
            row = rows.parent(row);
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
