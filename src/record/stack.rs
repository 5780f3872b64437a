//! One thread's nested timers: entering, leaving and pausing.

use super::burst::Track;
use super::linked::{self, TimedLink, note_link};
use super::numbers::{RowNumbers, RowSums};
use super::shared::Shared;
use super::table::{RowIndex, RowTable};
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::base::thread::ThreadNumber;
use crate::measure::LONG_GAP;
use crate::place::Link;
use crate::span::SpanId;
use crate::tree::RowId;

/// An entry that has not ended.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub span: SpanId,
    pub row: RowId,
    pub index: RowIndex,
    pub start: Nanos,
    /// How long its timers were stopped, for work that this thread took up and that is not under it.
    suspended_for: Nanos,
    /// When they were stopped, if they are now.
    pub suspended_at: Option<Nanos>,
    /// The end of the thread's latest pause in this frame or one outside it. An entry after that
    /// does not join a burst that began before it.
    pub paused: Nanos,
    /// Further entries of the same span, whose exits come first.
    reentries: u32,
    /// The row that the thread is a worker for, or the root. In that row and those above it, the
    /// thread does not wait for workers, being one of them.
    pub works_for: RowId,
    /// Absent for a plain child of the frame below, or of the root.
    link: Option<TimedLink>,
}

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

/// Each method acts at `self.now`, so the caller first brings that up to date.
#[derive(Debug, Default)]
pub(super) struct Stack {
    /// The time of the latest event. All time before it has been charged to a row.
    pub now: Nanos,
    /// The row of the last frame, or the root.
    pub innermost: RowIndex,
    /// The end of the thread's latest pause outside any span.
    pub paused: Nanos,
    pub frames: PairedVec<Frame>,
    pub table: RowTable,
}

impl Stack {
    #[inline(always)]
    pub(super) fn level_of(&self, span: SpanId) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.span == span)
    }

    /// Charges the time up to `now` to the innermost row, and returns that row's numbers.
    #[inline(always)]
    pub(super) fn advance(&mut self, now: Nanos) -> &mut RowNumbers {
        let numbers = &mut self.table[self.innermost];
        numbers.sums.innermost += now - std::mem::replace(&mut self.now, now);
        numbers
    }

    /// Notes a further entry of a span that is entered already.
    pub(super) fn reenter(&mut self, span: SpanId) {
        if let Some(level) = self.level_of(span) {
            self.frames[level].reentries += 1;
        }
    }

    /// Begins an entry, and returns its row's sums.
    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        shared: &Shared,
        span: SpanId,
        row: RowId,
        link: Option<&Link>,
    ) -> &mut RowSums {
        let now = self.now;
        let index = self.table.index_of(shared, row, now);
        let (mut paused, mut works_for) = match self.frames.last() {
            Some(below) => (below.paused, below.works_for),
            None => {
                self.table.start(shared, RowIndex::ROOT, now, self.paused);
                (self.paused, RowId::ROOT)
            }
        };
        if let Some(link) = link {
            // Work for two entries of a parent must add up, so it cannot share a burst.
            if note_link(shared, &mut self.table, index, link) {
                paused = now;
            }
            works_for = link.may_work_for(row).unwrap_or(works_for);
            if !self.frames.is_empty() {
                self.interrupt(shared, link.parent, works_for);
                let has_joined = self.frames.iter().any(|below| below.works_for == row);
                works_for = if has_joined { row } else { works_for };
            }
            linked::start(shared, &mut self.table, (index, link), (now, now), paused);
        }
        let link = link.map(|&link| TimedLink { link, since: now });
        self.frames.push(Frame {
            span,
            row,
            index,
            start: now,
            suspended_for: 0,
            suspended_at: None,
            paused,
            reentries: 0,
            works_for,
            link,
        });
        self.innermost = index;
        &mut self.table.start(shared, index, now, paused).sums
    }

    /// Makes way for work that the thread takes up while it is in other spans, as when it steals
    /// a job. The work is under `parent`, and is done for the row `works_for`.
    #[inline(never)]
    fn interrupt(&mut self, shared: &Shared, parent: RowId, works_for: RowId) {
        // The time of workers is added in order, so the time spent on that row so far goes first.
        for frame in self.frames.iter_mut() {
            if let Some(timed) = &mut frame.link
                && frame.suspended_at.is_none()
                && timed.link.works_for(frame.row) == Some(works_for)
            {
                timed.add_worker_time(shared, &mut self.table, frame.index, self.now);
                timed.since = self.now;
            }
        }
        self.run_only_ancestors(shared, self.frames.len(), parent);
    }

    /// Whether an exit of `span` at `now` is of the commonest kind. It is if that is the innermost
    /// entry, is a plain child of another, and was last seen a moment ago.
    #[inline(always)]
    pub(super) fn is_plain_exit(&self, span: SpanId, now: Nanos) -> bool {
        let [.., _, top] = &self.frames[..] else { return false };
        top.span == span && top.reentries == 0 && top.link.is_none() && now - self.now <= LONG_GAP
    }

    /// A short cut that advances to `now` and makes such an exit. It returns the entry's level.
    #[inline(always)]
    pub(super) fn exit_plain(&mut self, shared: &Shared, now: Nanos) -> usize {
        if let [.., below, top] = &self.frames[..] {
            let numbers = &mut self.table[top.index];
            numbers.sums.innermost += now - self.now;
            numbers.inside.stop(shared, (top.row, Track::Inside), now);
            (self.now, self.innermost) = (now, below.index);
            entry_ended(&mut self.table, top, now);
            self.frames.pop();
        }
        self.frames.len()
    }

    /// Ends any entry of `span`.
    #[inline(always)]
    pub(super) fn exit(&mut self, shared: &Shared, span: SpanId) -> Exit {
        let Some(level) = self.level_of(span) else { return Exit::Foreign };
        let frame = &mut self.frames[level];
        if frame.reentries > 0 {
            frame.reentries -= 1;
            return Exit::Reentry;
        }
        frame.check_link(shared, self.table.thread);
        self.end(shared, level);
        Exit::Ended { level }
    }

    /// Ends the entry at `level`.
    #[inline(always)]
    pub(super) fn end(&mut self, shared: &Shared, level: usize) {
        entry_ended(&mut self.table, &self.frames[level], self.now);
        self.remove(shared, level);
    }

    /// Takes the frame at `level` off the stack, without recording its duration.
    #[inline(always)]
    pub(super) fn remove(&mut self, shared: &Shared, level: usize) {
        let is_top = level + 1 == self.frames.len();
        if !is_top {
            self.move_to_top(level);
        }
        let Some(frame) = self.frames.last() else { return };
        if frame.suspended_at.is_none() {
            frame.stop(shared, &mut self.table, self.now);
        }
        let may_have_suspended = !is_top || frame.link.is_some();
        self.frames.pop();
        match self.frames.last() {
            Some(below) => self.innermost = below.index,
            None => {
                self.innermost = RowIndex::ROOT;
                return self.table.stop(shared, RowIndex::ROOT, self.now);
            }
        }
        if may_have_suspended {
            self.review_suspensions(shared);
        }
    }

    /// Prepares for a frame to end before those inside it. Its child goes on without it.
    #[cold]
    fn move_to_top(&mut self, level: usize) {
        if let [leaving, child, ..] = &mut self.frames[level..] {
            if child.row == leaving.row && child.link.is_none() && leaving.suspended_at.is_none() {
                // With recursion the row stays entered, so the child takes its parent's place.
                child.link = leaving.link.take();
            } else {
                child.link.get_or_insert(TimedLink {
                    link: Link::detached(leaving.row),
                    since: self.now,
                });
            }
        }
        self.frames[level..].rotate_left(1);
    }

    /// Decides afresh which frames run: the innermost one with a link, the plain children inside
    /// it, and those of the frames outside it that are its ancestors in the tree.
    fn review_suspensions(&mut self, shared: &Shared) {
        let mut frames = self.frames.iter().enumerate().rev();
        let linked = frames.find_map(|(level, frame)| Some((level, frame.link?.link.parent)));
        let (level, parent) = linked.unwrap_or((0, RowId::ROOT));
        (level..self.frames.len()).for_each(|level| self.set_running(shared, level, true));
        self.run_only_ancestors(shared, level, parent);
    }

    /// Of the outermost `levels` frames, runs those in `row` or above it, and suspends the rest.
    #[inline]
    fn run_only_ancestors(&mut self, shared: &Shared, levels: usize, row: RowId) {
        // The frames usually line up with the rows above `row`. So each search for an ancestor
        // starts from the one that was found last, and one walk up the tree serves them all.
        let mut found = row;
        for level in (0..levels).rev() {
            let outer = self.frames[level].row;
            let runs = shared.rows().contains(outer, if outer <= found { found } else { row });
            if runs {
                found = outer;
            }
            self.set_running(shared, level, runs);
        }
    }

    fn set_running(&mut self, shared: &Shared, level: usize, runs: bool) {
        let (frame, now) = (&mut self.frames[level], self.now);
        match frame.suspended_at {
            Some(since) if runs => {
                (frame.suspended_for, frame.suspended_at) =
                    (frame.suspended_for + (now - since), None);
                frame.restart_link(now);
                frame.start(shared, &mut self.table, now);
            }
            None if !runs => {
                frame.suspended_at = Some(now);
                frame.stop(shared, &mut self.table, now);
            }
            _ => {}
        }
    }

    /// Enters the same spans as `other` has entered, without counting them as new entries. This
    /// stack must be empty.
    pub(super) fn copy_frames(&mut self, shared: &Shared, other: &Self) {
        let now = self.now;
        if !other.frames.is_empty() {
            self.table.start(shared, RowIndex::ROOT, now, 0);
        }
        for frame in other.frames.iter() {
            self.innermost = self.table.index_of(shared, frame.row, now);
            let frame = Frame { index: self.innermost, ..frame.clone() };
            if frame.suspended_at.is_none() {
                frame.start(shared, &mut self.table, now);
            }
            self.table[frame.index].inside.starts = 0;
            self.frames.push(frame);
        }
    }

    /// Has each link count its entry's time from now on. The time so far is counted elsewhere.
    pub(super) fn restart_links(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.restart_link(self.now));
    }

    pub(super) fn check_links(&mut self, shared: &Shared) {
        self.frames.iter_mut().for_each(|frame| frame.check_link(shared, self.table.thread));
    }

    /// Stops every timer, so that the table holds all the time of the open entries. The frames
    /// are then only fit to be copied or thrown away.
    pub(super) fn stop_all(&mut self, shared: &Shared) {
        for frame in self.frames.iter().filter(|frame| frame.suspended_at.is_none()) {
            frame.stop(shared, &mut self.table, self.now);
        }
        if !self.frames.is_empty() {
            self.table.stop(shared, RowIndex::ROOT, self.now);
        }
        self.restart_links();
    }
}

/// Records that `frame`'s entry ended at `end`. Every entry that a thread ends passes through here.
#[inline(always)]
fn entry_ended(table: &mut RowTable, frame: &Frame, end: Nanos) {
    let ran_until = frame.suspended_at.unwrap_or(end);
    table.record_duration(frame.index, ran_until - frame.start - frame.suspended_for);
}

impl Frame {
    fn start(&self, shared: &Shared, table: &mut RowTable, now: Nanos) {
        table.start(shared, self.index, now, self.paused);
        if let Some(timed) = &self.link {
            linked::start(
                shared,
                table,
                (self.index, &timed.link),
                (timed.since, now),
                self.paused,
            );
        }
    }

    #[inline(always)]
    fn stop(&self, shared: &Shared, table: &mut RowTable, now: Nanos) {
        table.stop(shared, self.index, now);
        if let Some(link) = &self.link {
            link.stop(shared, table, self.index, now);
        }
    }

    #[inline(always)]
    fn check_link(&mut self, shared: &Shared, thread: ThreadNumber) {
        if let Some(timed) = &mut self.link {
            timed.link.check(&shared.places, thread, self.row, self.start);
        }
    }

    fn restart_link(&mut self, now: Nanos) {
        if let Some(timed) = &mut self.link {
            timed.since = now;
        }
    }
}
