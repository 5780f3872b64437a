//! One thread's nested timers: entering, leaving and suspending.

use super::burst::Track;
use super::detail::ended::PastEntry;
use super::frame::EntryFrame;
use super::set_aside::SetAside;
use super::table::{RowIndex, RowTable};
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::place::{LevelAndMove, Link, StackMove};
use crate::span::SpanId;
use crate::tree::RowId;

/// What an exit turned out to be.
#[derive(Debug)]
pub(super) enum Exit {
    /// The end of the entry that was at `level` of the stack.
    Ended { level: usize, entry: PastEntry },
    /// The end of a further entry of a span that stays entered.
    Reentry,
    /// The span was not entered on this thread.
    Foreign,
}

/// One thread's open entries, outermost first, and the numbers of its rows.
///
/// Each method acts at the time of the latest event, so the caller first [advances](Self::advance).
pub(super) struct Stack {
    pub frames: PairedVec<EntryFrame>,
    pub set_aside: SetAside,
    pub table: RowTable,
    /// The row of the last frame, or the root.
    pub innermost: RowIndex,
    /// The end of the thread's latest pause outside any span.
    pub last_pause: Nanos,
}

impl Stack {
    /// The frame of `span`, even if it is set aside.
    pub(super) fn frame_of(&mut self, span: SpanId) -> Option<&mut EntryFrame> {
        let frame = self.frames.iter_mut().rfind(|frame| frame.span == span);
        frame.or_else(|| self.set_aside.frames.get_mut(span))
    }

    /// Finds the frame of `span`, which the caller must then [remove](Self::remove).
    pub(super) fn find_to_remove(&mut self, span: SpanId) -> Option<LevelAndMove> {
        let level = self.frames.iter().rposition(|frame| frame.span == span);
        if self.set_aside.frames.is_empty() {
            return Some((level?, None));
        }
        let Some(level) = level else {
            let level = self.set_aside.level;
            return Some((level, Some(self.set_aside.bring_back(&mut self.frames, span)?)));
        };
        let inside = self.frames.len() - level;
        let moved = self.set_aside.refill(&mut self.frames, level);
        if moved.is_some() {
            self.review_suspensions();
        }
        Some((self.frames.len() - inside, moved))
    }

    /// Charges the time up to `now` to the innermost row.
    #[inline(always)]
    pub(super) fn advance(&mut self, now: Nanos) {
        let gap = now - std::mem::replace(&mut self.table.now, now);
        self.table[self.innermost].innermost += gap;
    }

    /// Begins an entry, and returns where its row is in the table.
    pub(super) fn enter(&mut self, span: SpanId, row: RowId, link: Option<&Link>) -> RowIndex {
        let index = self.table.index_of(row);
        let now = self.table.now;
        let (last_pause, works_for) = match self.frames.last() {
            Some(below) => (below.last_pause, below.works_for),
            None => {
                self.table.start(RowIndex::ROOT, Track::Inside, self.last_pause);
                (self.last_pause, RowId::ROOT)
            }
        };
        self.innermost = index;
        let frame = EntryFrame {
            span,
            row,
            index,
            start: now,
            last_pause,
            works_for,
            ..EntryFrame::default()
        };
        self.frames.push(frame);
        match link {
            Some(link) => self.attach(link),
            None => self.table.start(index, Track::Inside, last_pause),
        }
        index
    }

    /// Gives a link to the frame that has just been pushed, and starts its timers.
    fn attach(&mut self, link: &Link) {
        let [outer @ .., frame] = &mut self.frames[..] else { return };
        let numbers = &mut self.table[frame.index];
        frame.attach(numbers, link);
        if !numbers.has_had(link) {
            numbers.flagged = Some((link.relation, link.enclosing));
            link.flag_rows(self.table.shared.rows(), frame.row);
        }
        if !outer.is_empty() {
            frame.works_for = interrupt(outer, &mut self.table, frame, link.parent);
        }
        frame.start_timers(&mut self.table);
    }

    /// Whether the latest event in this table was the entry of `span`.
    pub(super) fn has_just_entered(&self, span: SpanId) -> bool {
        self.frames.last().is_some_and(|top| {
            (top.span, top.start, top.reentries) == (span, self.table.now, 0)
                && self.table[top.index].calls > 0
        })
    }

    /// Moves the entry of `span` to `row`, if the thread [has just entered](Self::has_just_entered)
    /// it. Says whether it did.
    pub(super) fn move_innermost(&mut self, span: SpanId, row: RowId) -> bool {
        let top = self.frames.last().filter(|_| self.has_just_entered(span));
        let Some(&EntryFrame { index, link, .. }) = top else { return false };
        self.table[index].calls -= 1;
        self.table[index].enters -= 1;
        self.remove(self.frames.len() - 1);
        let index = self.enter(span, row, link.as_ref());
        self.table[index].calls += 1;
        self.table[index].enters += 1;
        true
    }

    /// Ends this thread's entry of `span`, if it has one. If frames had to be brought back for
    /// that, the caller must repeat the returned move on the public stack.
    pub(super) fn exit(&mut self, span: SpanId) -> (Exit, Option<StackMove>) {
        if let Some(frame) = self.frame_of(span).filter(|frame| frame.reentries > 0) {
            frame.reentries -= 1;
            return (Exit::Reentry, None);
        }
        let Some((level, moved)) = self.find_to_remove(span) else { return (Exit::Foreign, None) };
        let frame = &mut self.frames[level];
        frame.check_link(&self.table);
        frame.record_end(&mut self.table);
        let index = frame.index;
        let entry = frame.ended_at(self.table.now);
        self.remove(level);
        let entry = PastEntry { is_early: level < self.frames.len(), ..entry };
        (Exit::Ended { level, entry: self.table.once_per_row(index, entry) }, moved)
    }

    /// Takes the frame at `level` off the stack, without recording its duration.
    pub(super) fn remove(&mut self, level: usize) {
        let is_top = level + 1 == self.frames.len();
        if !is_top {
            self.move_to_top(level);
        }
        let Some(frame) = self.frames.last_mut() else { return };
        match frame.suspended_at {
            None => frame.stop_timers(&mut self.table),
            Some(_) => frame.note_outcome_while_suspended(&mut self.table),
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

    /// Prepares for a frame to end while frames inside it are still open, by moving it to the top.
    /// Its child carries on, and is detached from now on.
    #[cold]
    fn move_to_top(&mut self, level: usize) {
        let [leaving, next, ..] = &mut self.frames[level..] else { return };
        let child = self.set_aside.note_removal(level).unwrap_or(next);
        if child.link.is_none() {
            if child.row == leaving.row && leaving.suspended_at.is_none() {
                // With recursion the row stays entered, so the child takes its parent's place.
                child.link = leaving.link.take();
                child.added_until = leaving.added_until;
            } else {
                child.link = Some(Link::detached(leaving.row));
                child.added_until = self.table.now;
            }
        }
        self.frames[level..].rotate_left(1);
    }

    /// Decides afresh which frames run and which are suspended.
    ///
    /// The innermost frame that has a link runs, and so do all the frames inside it. A frame
    /// outside it runs only if its row is that link's parent, or lies above that parent.
    #[inline(never)]
    fn review_suspensions(&mut self) {
        let level = self.frames.iter().rposition(|frame| frame.link.is_some()).unwrap_or(0);
        self.frames[level..].iter_mut().for_each(|frame| frame.set_running(&mut self.table, true));
        let parent = self.frames[level].link.map_or(RowId::ROOT, |link| link.parent);
        run_only_ancestors(&mut self.frames[..level], &mut self.table, parent);
    }

    /// Enters the same spans as `other` has entered, without counting them as new entries. This
    /// stack must be empty.
    pub(super) fn copy_frames(&mut self, other: &Self) {
        if !other.frames.is_empty() {
            self.table.start(RowIndex::ROOT, Track::Inside, 0);
        }
        let mut copy = |frame: &EntryFrame| {
            let index = self.table.index_of(frame.row);
            let mut frame = EntryFrame { index, served: None, ..frame.clone() };
            if frame.suspended_at.is_none() {
                frame.start_timers(&mut self.table);
            }
            self.table.timer(index, Track::Inside).0.starts = 0;
            frame
        };
        for frame in other.frames.iter() {
            self.frames.push(copy(frame));
        }
        for frame in other.set_aside.frames.iter() {
            self.set_aside.frames.push(frame.span, copy(frame));
        }
        self.set_aside.level = other.set_aside.level;
        self.innermost = self.frames.last().map_or(RowIndex::ROOT, |top| top.index);
    }

    /// Throws the frames away, without stopping their timers.
    pub(super) fn clear(&mut self) {
        self.frames.recycle();
        self.set_aside = SetAside::default();
    }

    pub(super) fn check_links(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.check_link(&self.table));
    }

    /// Calls `stop` on every frame that is not suspended, so that the table has the time of the
    /// open entries. After this, the frames may only be copied or thrown away.
    pub(super) fn stop_all(&mut self, stop: fn(&mut EntryFrame, &mut RowTable)) {
        let level = self.set_aside.level.min(self.frames.len());
        let (outer, inner) = self.frames.split_at_mut(level);
        let all = outer.iter_mut().chain(self.set_aside.frames.iter_mut()).chain(inner);
        for frame in all {
            match frame.suspended_at {
                None => stop(frame, &mut self.table),
                Some(_) => frame.note_outcome_while_suspended(&mut self.table),
            }
        }
        self.table.began = self.table.now;
        if !self.frames.is_empty() {
            self.table.stop(RowIndex::ROOT, Track::Inside);
        }
    }
}

/// Suspends what has to stop when a thread that is in the `outer` frames takes up other `work`, as
/// it does when it steals a job. That work's row is under `parent`. Returns the row that the thread
/// now works for.
#[inline(never)]
fn interrupt(
    outer: &mut [EntryFrame],
    table: &mut RowTable,
    work: &EntryFrame,
    parent: RowId,
) -> RowId {
    // `Timer::add` ignores time from before what it has already. So the time of an outer
    // frame that works for the same row has to be added now, ahead of the new frame's.
    for below in outer.iter_mut().filter(|below| below.suspended_at.is_none()) {
        if below.link.is_some_and(|link| link.works_for(below.row) == Some(work.works_for)) {
            below.add_worker_time(table);
            below.added_until = table.now;
        }
    }
    run_only_ancestors(outer, table, parent);
    if outer.iter().any(|below| below.works_for == work.row) { work.row } else { work.works_for }
}

/// Runs each frame whose row is `row` or an ancestor of it, and suspends the rest.
fn run_only_ancestors(frames: &mut [EntryFrame], table: &mut RowTable, row: RowId) {
    // The frames usually line up with the rows above `row`. So each search for an ancestor
    // starts from the one that was found last, and one walk up the tree serves them all.
    let mut found = row;
    for frame in frames.iter_mut().rev() {
        let from = if frame.row <= found { found } else { row };
        let runs = table.shared.rows().contains(frame.row, from);
        found = if runs { frame.row } else { found };
        frame.set_running(table, runs);
    }
}
