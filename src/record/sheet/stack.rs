//! Entering, leaving and pausing.

use super::graft::Graft;
use super::meter::LONG_GAP;
use super::tally::{Counts, Tallies, Tally, TallyId, Track};
use super::{Log, Sheet};
use crate::record::Shared;
use crate::record::clock::Nanos;
use crate::record::rows::{RowId, Rows};
use crate::record::span::SpanId;

/// One entry that has not ended.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub span: SpanId,
    pub row: RowId,
    pub entered: Nanos,
    pub(super) tally: TallyId,
    /// How long the frame has been paused, less the start of the present pause if there is one.
    paused: Nanos,
    pub(super) is_paused: bool,
    /// Bursts under this frame that began before this time take no more entries.
    pub(super) rested: Nanos,
    /// Further entries of the same span, whose exits come first.
    reentries: u32,
    /// Whether the thread is in this row on behalf of another that is in it too.
    pub(super) guest: bool,
    /// Absent for a plain child of the frame below, or of the root.
    pub(super) graft: Option<Graft>,
}

impl Frame {
    #[inline(always)]
    fn stop(&self, rows: &Rows, tallies: &mut Tallies, log: &mut Log, now: Nanos) {
        tallies[self.tally].inside.stop(now);
        if let Some(graft) = &self.graft {
            graft.stop(rows, tallies, log, (self.tally, self.row), now);
        }
    }
}

/// What an exit turned out to be.
#[derive(Debug)]
pub(crate) enum Exit {
    /// The end of the entry that was at `level` of the stack.
    Left { level: usize },
    /// The end of a further entry of a span that stays entered.
    Reentry,
    /// The span was not entered on this thread.
    Unknown,
}

impl Sheet {
    #[inline]
    pub(crate) fn frames(&self) -> &[Frame] {
        &self.frames
    }

    #[inline]
    pub(crate) fn position(&self, span: SpanId) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.span == span)
    }

    /// Notes a further entry of `span`, if this thread has it entered.
    pub(crate) fn reenter(&mut self, span: SpanId) -> bool {
        self.position(span).inspect(|&index| self.frames[index].reentries += 1).is_some()
    }

    /// Begins an entry at the time of the latest event, and returns its row's counts.
    #[inline(always)]
    pub(crate) fn enter(
        &mut self,
        rows: &Rows,
        span: SpanId,
        (tally, row): (TallyId, RowId),
        graft: Option<&Graft>,
    ) -> &mut Counts {
        let now = self.now;
        let (mut rested, mut guest) = match self.frames.last() {
            Some(below) => (below.rested, below.guest && below.row == row),
            None => {
                self.start_row(rows, TallyId::ROOT, self.rested);
                (self.rested, false)
            }
        };
        if let Some(graft) = graft {
            if self.announce(rows, tally, graft) {
                rested = now;
            }
            guest = graft.is_guest(row)
                || self.frames.iter().any(|below| below.guest && below.row == row);
            self.run_only_ancestors(rows, self.frames.len(), graft.parent);
            self.start_groupings(rows, graft, rested);
        }
        let graft = graft.map(|graft| Graft { since: now, ..*graft });
        self.frames.push(Frame {
            span,
            row,
            entered: now,
            tally,
            paused: 0,
            is_paused: false,
            rested,
            reentries: 0,
            guest,
            graft,
        });
        self.innermost = tally;
        &mut self.start_row(rows, tally, rested).counts
    }

    /// Advances to `now` and ends an entry of `span`, if that is all that there is to do: the
    /// entry is the innermost one, a plain child, and was last seen a moment ago.
    #[inline(always)]
    pub(crate) fn exit_plain(&mut self, span: SpanId, now: Nanos) -> bool {
        let gap = now - self.now;
        let [.., below, top] = &self.frames[..] else { return false };
        if top.span != span || top.reentries > 0 || top.graft.is_some() || gap > LONG_GAP {
            return false;
        }
        let tally = &mut self.tallies[top.tally];
        tally.counts.innermost += gap;
        tally.inside.stop(now);
        (self.now, self.innermost) = (now, below.tally);
        self.histograms.record(&mut tally.durations, now - top.entered - top.paused);
        self.frames.pop();
        true
    }

    /// Ends any entry of `span` at the time of the latest event.
    #[inline(always)]
    pub(crate) fn exit(&mut self, shared: &Shared, span: SpanId) -> Exit {
        let Some(level) = self.position(span) else { return Exit::Unknown };
        let frame = &mut self.frames[level];
        if frame.reentries > 0 {
            frame.reentries -= 1;
            return Exit::Reentry;
        }
        if let Some(graft) = &mut frame.graft {
            graft.judge(shared, frame.row, frame.entered);
        }
        self.finish(&shared.rows, level);
        Exit::Left { level }
    }

    /// Removes a frame, and records how long it ran.
    #[inline(always)]
    pub(super) fn finish(&mut self, rows: &Rows, level: usize) {
        if let Some(frame) = self.remove(rows, level) {
            let paused = frame.paused.wrapping_add(if frame.is_paused { self.now } else { 0 });
            let durations = &mut self.tallies[frame.tally].durations;
            self.histograms.record(durations, self.now - frame.entered - paused);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, rows: &Rows, level: usize) -> Option<Frame> {
        let is_top = level + 1 == self.frames.len();
        if !is_top {
            self.move_to_top(level);
        }
        let frame = self.frames.pop()?;
        if !frame.is_paused {
            frame.stop(rows, &mut self.tallies, &mut self.log, self.now);
        }
        if let Some(below) = self.frames.last() {
            self.innermost = below.tally;
            if !is_top || frame.graft.is_some() {
                self.review_pauses(rows);
            }
        } else {
            self.innermost = TallyId::ROOT;
            self.tallies[TallyId::ROOT].inside.stop(self.now);
        }
        Some(frame)
    }

    /// Prepares for a frame to end before those above it. Its child goes on without it.
    #[cold]
    fn move_to_top(&mut self, level: usize) {
        if let [leaving, child, ..] = &mut self.frames[level..] {
            if child.row == leaving.row && child.graft.is_none() && !leaving.is_paused {
                // Recursion: the row stays entered, and the child stands in for its parent.
                child.graft = leaving.graft.take();
            } else {
                child.graft.get_or_insert(Graft::untied(leaving.row, true));
            }
        }
        self.frames[level..].rotate_left(1);
    }

    /// Runs the innermost grafted frame, those above it, and its ancestors below it.
    fn review_pauses(&mut self, rows: &Rows) {
        let mut grafts = self.frames.iter().enumerate().rev();
        let graft = grafts.find_map(|(level, frame)| Some((level, frame.graft.as_ref()?.parent)));
        let (level, parent) = graft.unwrap_or((0, RowId::ROOT));
        (level..self.frames.len()).for_each(|level| self.set_running(rows, level, true));
        self.run_only_ancestors(rows, level, parent);
    }

    /// Of the lowest `levels` frames, runs those in `row` or above it, and pauses the rest.
    #[inline]
    fn run_only_ancestors(&mut self, rows: &Rows, levels: usize, row: RowId) {
        // Frames usually line up with the rows above `row`, so one walk serves them all.
        let mut inner = row;
        for level in (0..levels).rev() {
            let outer = self.frames[level].row;
            let runs = rows.contains(outer, if outer <= inner { inner } else { row });
            if runs {
                inner = outer;
            }
            self.set_running(rows, level, runs);
        }
    }

    fn set_running(&mut self, rows: &Rows, level: usize, runs: bool) {
        let frame = &mut self.frames[level];
        if frame.is_paused != runs {
            return;
        }
        frame.is_paused = !runs;
        if runs {
            frame.paused = frame.paused.wrapping_add(self.now);
            frame.graft.iter_mut().for_each(|graft| graft.since = self.now);
            self.start(rows, level);
        } else {
            frame.paused = frame.paused.wrapping_sub(self.now);
            frame.stop(rows, &mut self.tallies, &mut self.log, self.now);
        }
    }

    /// Takes over another sheet's stack. Unless `visits_counted`, each frame still owes its
    /// host the time since it started.
    pub(super) fn restack(&mut self, rows: &Rows, frames: &[Frame], visits_counted: bool) {
        if !frames.is_empty() {
            self.start_row(rows, TallyId::ROOT, 0);
        }
        for (level, frame) in frames.iter().enumerate() {
            self.innermost = self.tallies.for_row(rows, frame.row);
            let since = |graft: Graft| if visits_counted { self.now } else { graft.since };
            let graft = frame.graft.map(|graft| Graft { since: since(graft), ..graft });
            self.frames.push(Frame { tally: self.innermost, graft, ..frame.clone() });
            if !frame.is_paused {
                self.start(rows, level);
            }
            self.tallies[self.innermost].inside.starts = 0;
        }
    }

    /// Accounts for the open entries as if they ended now. The sheet is then only fit to read.
    pub(crate) fn settle(&mut self, rows: &Rows) {
        for frame in self.frames.iter().filter(|frame| !frame.is_paused) {
            frame.stop(rows, &mut self.tallies, &mut self.log, self.now);
        }
    }

    fn start(&mut self, rows: &Rows, level: usize) {
        let Frame { tally, rested, graft, .. } = self.frames[level];
        self.start_row(rows, tally, rested);
        if let Some(graft) = &graft {
            self.start_groupings(rows, graft, rested);
        }
    }

    #[inline(always)]
    fn start_row(&mut self, rows: &Rows, tally: TallyId, rested: Nanos) -> &mut Tally {
        let (tally, now) = (&mut self.tallies[tally], self.now);
        if tally.inside.is_over(now, rested) {
            Self::end_burst(&mut self.log, rows, tally.row, Track::Inside, &mut tally.inside.burst);
        }
        tally.inside.start(now);
        tally
    }
}
