//! One thread's nested timers: entering, leaving and suspending.

use super::burst::Track;
use super::frame::Frame;
use super::numbers::RowNumbers;
use super::table::{RowIndex, RowTable};
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::measure::LONG_GAP;
use crate::place::Link;
use crate::span::SpanId;
use crate::tree::RowId;

/// What an exit turned out to be.
#[derive(Debug)]
pub(super) enum Exit {
    /// The end of the entry that was at `level` of the stack.
    Ended { level: usize },
    /// The end of a further entry of a span that stays entered.
    Reentry,
    /// The span was not entered on this thread.
    Foreign,
}

/// Each method acts at the time of the latest event, so the caller first [advances](Self::advance).
pub(super) struct Stack {
    pub frames: PairedVec<Frame>,
    pub table: RowTable,
    /// The row of the last frame, or the root.
    pub innermost: RowIndex,
    /// The end of the thread's latest pause outside any span.
    pub last_pause: Nanos,
}

impl Stack {
    #[inline(always)]
    pub(super) fn level_of(&self, span: SpanId) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.span == span)
    }

    /// Charges the time up to `now` to the innermost row, and returns that row's numbers.
    #[inline(always)]
    pub(super) fn advance(&mut self, now: Nanos) -> &mut RowNumbers {
        let gap = now - std::mem::replace(&mut self.table.now, now);
        let numbers = &mut self.table[self.innermost];
        numbers.sums.innermost += gap;
        numbers
    }

    /// Begins an entry, and returns its row's numbers.
    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        span: SpanId,
        row: RowId,
        link: Option<&Link>,
    ) -> &mut RowNumbers {
        let (index, now) = (self.table.index_of(row), self.table.now);
        let (last_pause, works_for) = match self.frames.last() {
            Some(below) => (below.last_pause, below.works_for),
            None => {
                self.table.start(RowIndex::ROOT, Track::Inside, self.last_pause);
                (self.last_pause, RowId::ROOT)
            }
        };
        let mut frame =
            Frame { span, row, index, start: now, last_pause, works_for, ..Frame::default() };
        self.innermost = index;
        let Some(link) = link else {
            self.frames.push(frame);
            return self.table.enter(index, last_pause);
        };
        self.attach(&mut frame, link);
        frame.start_timers(&mut self.table);
        self.frames.push(frame);
        &mut self.table[index]
    }

    /// Gives a link to a frame that is about to be pushed.
    #[inline(always)]
    fn attach(&mut self, frame: &mut Frame, link: &Link) {
        let numbers = &mut self.table[frame.index];
        numbers.evidence.note_start(link);
        // Work for two entries of a parent must add up, so it cannot share a burst.
        if let Some(entry) = link.ancestor_entry().filter(|&entry| entry != numbers.ancestor_entry)
        {
            (numbers.ancestor_entry, frame.last_pause) = (entry, frame.start);
        }
        let flagged = Some((link.relation, link.enclosing));
        if std::mem::replace(&mut numbers.flagged, flagged) != flagged {
            link.flag_rows(self.table.shared.rows(), frame.row);
        }
        (frame.link, frame.added_until) = (Some(*link), frame.start);
        frame.works_for = link.may_work_for(frame.row).unwrap_or(frame.works_for);
        if !self.frames.is_empty() {
            frame.works_for = self.interrupt(frame.row, link.parent, frame.works_for);
        }
    }

    /// Makes way for work that the thread takes up while it is in other spans, as when it steals
    /// a job. The work is in `row` under `parent`. Returns the row that it is done for.
    #[inline(never)]
    fn interrupt(&mut self, row: RowId, parent: RowId, works_for: RowId) -> RowId {
        // `Timer::add` ignores time from before what it has already. So the time of an outer
        // frame that works for the same row has to be added now, ahead of the new frame's.
        for below in self.frames.iter_mut().filter(|below| below.suspended_at.is_none()) {
            if below.link.is_some_and(|link| link.works_for(below.row) == Some(works_for)) {
                below.add_worker_time(&mut self.table);
                below.added_until = self.table.now;
            }
        }
        self.run_only_ancestors(self.frames.len(), parent);
        if self.frames.iter().any(|below| below.works_for == row) { row } else { works_for }
    }

    /// Whether the latest event in this table was the entry of `span`.
    pub(super) fn has_just_entered(&self, span: SpanId) -> bool {
        self.frames.last().is_some_and(|top| {
            (top.span, top.start, top.reentries) == (span, self.table.now, 0)
                && self.table[top.index].sums.calls > 0
        })
    }

    /// If so, makes that entry again in `row`, and says that it did.
    pub(super) fn move_innermost(&mut self, span: SpanId, row: RowId) -> bool {
        let top = self.frames.last().filter(|_| self.has_just_entered(span));
        let Some(&Frame { index, link, .. }) = top else { return false };
        let sums = &mut self.table[index].sums;
        (sums.calls, sums.enters) = (sums.calls - 1, sums.enters - 1);
        self.remove(self.frames.len() - 1);
        let sums = &mut self.enter(span, row, link.as_ref()).sums;
        (sums.calls, sums.enters) = (sums.calls + 1, sums.enters + 1);
        true
    }

    /// Whether an exit of `span` at `now` is of the commonest kind. It is if that is the innermost
    /// entry, is a plain child of another, and was last seen a moment ago.
    #[inline(always)]
    pub(super) fn is_plain_exit(&self, span: SpanId, now: Nanos) -> bool {
        let [.., _, top] = &self.frames[..] else { return false };
        top.span == span
            && top.reentries == 0
            && top.link.is_none()
            && now - self.table.now <= LONG_GAP
    }

    /// A short cut that advances to `now` and makes such an exit. It returns the entry's level.
    #[inline(always)]
    pub(super) fn exit_plain(&mut self, now: Nanos) -> usize {
        if let [.., below, top] = &self.frames[..] {
            let (level, index, start) =
                (self.frames.len() - 1, top.index, top.start + top.suspended_for);
            self.innermost = below.index;
            self.frames.pop();
            self.table.exit(index, start, now);
            return level;
        }
        self.frames.len()
    }

    /// Ends any entry of `span`.
    #[inline(always)]
    pub(super) fn exit(&mut self, span: SpanId) -> Exit {
        let Some(level) = self.level_of(span) else { return Exit::Foreign };
        let frame = &mut self.frames[level];
        if frame.reentries > 0 {
            frame.reentries -= 1;
            return Exit::Reentry;
        }
        frame.check_link(&self.table);
        frame.record_end(&mut self.table);
        self.remove(level);
        Exit::Ended { level }
    }

    /// Takes the frame at `level` off the stack, without recording its duration.
    #[inline(always)]
    pub(super) fn remove(&mut self, level: usize) {
        let is_top = level + 1 == self.frames.len();
        if !is_top {
            self.move_to_top(level);
        }
        let Some(frame) = self.frames.last() else { return };
        if frame.suspended_at.is_none() {
            frame.stop_timers(&mut self.table);
        }
        let may_have_suspended = !is_top || frame.link.is_some();
        self.frames.pop();
        self.innermost = self.frames.last().map_or(RowIndex::ROOT, |below| below.index);
        if self.frames.is_empty() {
            self.table.stop(RowIndex::ROOT, Track::Inside);
        } else if may_have_suspended {
            self.review_suspensions();
        }
    }

    /// Prepares for a frame to end before those inside it. Its child goes on without it.
    #[cold]
    fn move_to_top(&mut self, level: usize) {
        if let [leaving, child @ Frame { link: None, .. }, ..] = &mut self.frames[level..] {
            // With recursion the row stays entered, so the child takes its parent's place.
            (child.link, child.added_until) =
                match child.row == leaving.row && leaving.suspended_at.is_none() {
                    true => (leaving.link.take(), leaving.added_until),
                    false => (Some(Link::detached(leaving.row)), self.table.now),
                };
        }
        self.frames[level..].rotate_left(1);
    }

    /// Decides afresh which frames run: the innermost one with a link, the plain children inside
    /// it, and those of the frames outside it that are its ancestors in the tree.
    fn review_suspensions(&mut self) {
        let level = self.frames.iter().rposition(|frame| frame.link.is_some()).unwrap_or(0);
        self.frames[level..].iter_mut().for_each(|frame| frame.set_running(&mut self.table, true));
        self.run_only_ancestors(
            level,
            self.frames[level].link.map_or(RowId::ROOT, |link| link.parent),
        );
    }

    /// Of the outermost `levels` frames, runs those in `row` or above it, and suspends the rest.
    fn run_only_ancestors(&mut self, levels: usize, row: RowId) {
        // The frames usually line up with the rows above `row`. So each search for an ancestor
        // starts from the one that was found last, and one walk up the tree serves them all.
        let mut found = row;
        for frame in self.frames[..levels].iter_mut().rev() {
            let from = if frame.row <= found { found } else { row };
            let runs = self.table.shared.rows().contains(frame.row, from);
            found = if runs { frame.row } else { found };
            frame.set_running(&mut self.table, runs);
        }
    }

    /// Enters the same spans as `other` has entered, without counting them as new entries. This
    /// stack must be empty. Their time as workers before `added_until` is counted elsewhere.
    pub(super) fn copy_frames(&mut self, other: &Self, added_until: Nanos) {
        if !other.frames.is_empty() {
            self.table.start(RowIndex::ROOT, Track::Inside, 0);
        }
        for frame in other.frames.iter() {
            let (index, added_until) =
                (self.table.index_of(frame.row), frame.added_until.max(added_until));
            let frame = Frame { index, added_until, ..frame.clone() };
            if frame.suspended_at.is_none() {
                frame.start_timers(&mut self.table);
            }
            self.table.timer(index, Track::Inside).0.starts = 0;
            self.frames.push(frame);
            self.innermost = index;
        }
    }

    pub(super) fn check_links(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.check_link(&self.table));
    }

    /// Stops every timer, so that the table holds all the time of the open entries. The frames
    /// are then only fit to be copied or thrown away.
    pub(super) fn stop_all(&mut self) {
        for frame in self.frames.iter_mut().filter(|frame| frame.suspended_at.is_none()) {
            frame.stop_timers(&mut self.table);
            frame.added_until = self.table.now;
        }
        if !self.frames.is_empty() {
            self.table.stop(RowIndex::ROOT, Track::Inside);
        }
    }
}
