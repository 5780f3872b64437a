//! Entering, leaving and pausing.

use super::Sheet;
use super::graft::Graft;
use super::tally::{TallyId, Track};
use crate::record::Shared;
use crate::record::clock::Nanos;
use crate::record::rows::{Fact, RowId, Rows};
use crate::record::span::SpanId;

/// One entry that has not ended.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub span: SpanId,
    pub row: RowId,
    pub entered: Nanos,
    pub(super) tally: TallyId,
    /// When the frame last started to run.
    pub(super) since: Nanos,
    /// When the frame was paused, while it is.
    paused_at: Option<Nanos>,
    /// How long it has been paused before.
    paused: Nanos,
    /// Bursts under this frame that began before this time take no more entries.
    pub(super) rested: Nanos,
    /// Further entries of the same span, whose exits come first.
    reentries: u32,
    parallel: bool,
    /// Whether the thread is in this row on behalf of another that is in it too.
    pub(super) guest: bool,
    /// Absent for a plain child of the frame below, or of the root.
    pub(super) graft: Option<Graft>,
}

/// An entry that has been given its place.
#[derive(Debug)]
pub(crate) struct Entry {
    pub span: SpanId,
    pub tally: TallyId,
    pub graft: Option<Graft>,
    pub parallel: bool,
}

/// What an exit turned out to be.
#[derive(Debug)]
pub(crate) enum Exit {
    /// The end of the entry that was at `level` of the stack.
    Left { level: usize, parallel: bool },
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

    /// Begins an entry at the time of the latest event.
    #[inline]
    pub(crate) fn enter(&mut self, rows: &Rows, entry: Entry) {
        let row = self.tallies[entry.tally].row;
        self.tallies[entry.tally].counts.enters += 1;
        let (rested, guest) = match self.frames.last() {
            Some(below) => (below.rested, below.guest && below.row == row),
            None => {
                self.start_row(rows, TallyId::ROOT, self.rested);
                (self.rested, false)
            }
        };
        let mut frame = Frame {
            span: entry.span,
            row,
            entered: self.now,
            tally: entry.tally,
            since: self.now,
            paused_at: None,
            paused: 0,
            rested,
            reentries: 0,
            parallel: entry.parallel,
            guest,
            graft: entry.graft,
        };
        if let Some(graft) = &entry.graft {
            self.begin_graft(rows, &mut frame, graft);
            self.run_only_ancestors(rows, self.frames.len(), graft.parent);
        }
        self.start(rows, &frame);
        self.frames.push(frame);
    }

    /// Ends an entry of `span` at the time of the latest event.
    #[inline]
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
        let parallel = frame.parallel;
        self.finish(&shared.rows, level);
        Exit::Left { level, parallel }
    }

    /// Removes a frame, and records how long it ran.
    #[inline]
    pub(super) fn finish(&mut self, rows: &Rows, level: usize) {
        let frame = &self.frames[level];
        let duration = frame.paused_at.unwrap_or(self.now) - frame.entered - frame.paused;
        self.histograms.record(&mut self.tallies[frame.tally].durations, duration);
        self.remove(rows, level);
    }

    #[inline]
    pub(super) fn remove(&mut self, rows: &Rows, level: usize) {
        let in_order = level + 1 == self.frames.len();
        if !in_order {
            self.move_to_top(level);
        }
        let Some(frame) = self.frames.pop() else { return };
        if frame.paused_at.is_none() {
            self.stop(rows, &frame);
        }
        if self.frames.is_empty() {
            self.stop_row(TallyId::ROOT);
        } else if !in_order || frame.graft.is_some() {
            self.review_pauses(rows);
        }
    }

    /// Prepares for a frame to end before those above it. Its child goes on without it.
    #[cold]
    fn move_to_top(&mut self, level: usize) {
        if let [leaving, child, ..] = &mut self.frames[level..] {
            if child.row == leaving.row && child.graft.is_none() && leaving.paused_at.is_none() {
                // Recursion: the row stays entered, and the child stands in for its parent.
                (child.graft, child.since) = (leaving.graft.take(), leaving.since);
            } else {
                child.graft.get_or_insert(Graft::untied(leaving.row, true));
            }
        }
        self.frames[level..].rotate_left(1);
    }

    /// Runs the innermost grafted frame, those above it, and its ancestors below it.
    fn review_pauses(&mut self, rows: &Rows) {
        let mut grafts = self.frames.iter().enumerate().rev();
        let graft = grafts.find_map(|(level, frame)| Some((level, frame.graft?.parent)));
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
        match (frame.paused_at, runs) {
            (None, false) => {
                frame.paused_at = Some(self.now);
                let frame = frame.clone();
                self.stop(rows, &frame);
            }
            (Some(paused_at), true) => {
                (frame.paused_at, frame.since) = (None, self.now);
                frame.paused += self.now - paused_at;
                let frame = frame.clone();
                self.start(rows, &frame);
            }
            _ => {}
        }
    }

    /// Takes over another sheet's stack. Unless `visits_counted`, each frame still owes its
    /// host the time since it started.
    pub(super) fn restack(&mut self, rows: &Rows, frames: &[Frame], visits_counted: bool) {
        if !frames.is_empty() {
            self.start_row(rows, TallyId::ROOT, 0);
        }
        for frame in frames {
            let tally = self.tallies.for_row(rows, frame.row);
            let since = if visits_counted { self.now } else { frame.since };
            let frame = Frame { tally, since, ..frame.clone() };
            if frame.paused_at.is_none() {
                self.start(rows, &frame);
            }
            self.tallies[tally].starts = 0;
            self.frames.push(frame);
        }
    }

    /// Accounts for the open entries as if they ended now. The sheet is then only fit to read.
    pub(crate) fn settle(&mut self, rows: &Rows) {
        let frames = std::mem::take(&mut self.frames);
        for frame in frames.iter().filter(|frame| frame.paused_at.is_none()) {
            self.stop(rows, frame);
        }
        self.frames = frames;
    }

    #[inline]
    fn start(&mut self, rows: &Rows, frame: &Frame) {
        self.start_row(rows, frame.tally, frame.rested);
        if let Some(graft) = &frame.graft {
            self.start_graft(rows, graft, frame.rested);
        }
    }

    #[inline]
    fn stop(&mut self, rows: &Rows, frame: &Frame) {
        self.stop_row(frame.tally);
        if let Some(graft) = &frame.graft {
            self.stop_graft(rows, frame, graft);
        }
    }

    #[inline]
    fn start_row(&mut self, rows: &Rows, tally: TallyId, rested: Nanos) {
        let tally = &mut self.tallies[tally];
        if tally.inside.is_over(self.now, rested) && rows.knows(tally.row, Fact::Shared) {
            self.log.push((tally.row, Track::Inside, std::mem::take(&mut tally.inside.burst)));
        }
        if !tally.inside.is_running() {
            tally.starts += 1;
            tally.surplus = tally.surplus.wrapping_sub(self.meter.surplus().unwrap_or(0));
        }
        tally.inside.start(self.now);
    }

    #[inline]
    fn stop_row(&mut self, tally: TallyId) {
        let tally = &mut self.tallies[tally];
        tally.inside.stop(self.now);
        if !tally.inside.is_running() {
            tally.surplus = tally.surplus.wrapping_add(self.meter.surplus().unwrap_or(0));
        }
    }
}
