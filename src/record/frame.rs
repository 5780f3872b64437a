//! One open entry, and the timers that it keeps running.
//!
//! Every frame runs the timer of its own row. One with a [`Link`] also runs those of the
//! groupings above it, and adds its time to the row that it works for.

use super::burst::Track;
use super::table::{RowIndex, RowTable, entry_ended};
use crate::base::clock::Nanos;
use crate::place::{Link, Relation};
use crate::span::SpanId;
use crate::tree::RowId;

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    pub span: SpanId,
    pub row: RowId,
    pub index: RowIndex,
    pub start: Nanos,
    /// When its timers were stopped, if the thread has taken up work that is not under it.
    pub suspended_at: Option<Nanos>,
    /// How long they were stopped before that.
    pub suspended_for: Nanos,
    /// The end of the thread's latest pause in this frame or one outside it.
    pub last_pause: Nanos,
    /// Further entries of the same span, whose exits come first.
    pub reentries: u32,
    /// The row that this frame's link, or else the nearest one outside it, was working for when it
    /// began. In that row and those above it, the thread is a worker, and so waits for none.
    pub works_for: RowId,
    /// Absent for a plain child of the frame below, or of the root.
    pub link: Option<Link>,
    /// The frame's time as a worker has been added up to this moment.
    pub added_until: Nanos,
}

impl Frame {
    #[inline(always)]
    pub(super) fn start_timers(&self, table: &mut RowTable) {
        table.start(self.index, Track::Inside, self.last_pause);
        let Some(link) = &self.link else { return };
        let mut row = link.parent;
        while row > link.ancestor {
            let grouping = table.index_of(row);
            table.start(grouping, Track::Grouped, self.last_pause);
            row = table.shared.rows().parent(row);
        }
        // This timer is not started, since the row that the entry works for may yet change.
        self.prepare_worker_timer(table);
    }

    #[inline(always)]
    pub(super) fn stop_timers(&self, table: &mut RowTable) {
        table.stop(self.index, Track::Inside);
        let Some(link) = &self.link else { return };
        let (mut child, mut row) = (self.index, link.parent);
        while row > link.ancestor {
            let grouping = table.index_of(row);
            table.stop(grouping, Track::Grouped);
            if child != grouping {
                table[child].evidence.note_grouping_parent();
            }
            (child, row) = (grouping, table.shared.rows().parent(row));
        }
        let mut evidence = table[child].evidence;
        evidence.note_outcome(table.shared.rows(), link);
        table[child].evidence = evidence;
        self.add_worker_time(table);
    }

    /// Adds the time since `added_until` to the row that the entry works for.
    #[inline(always)]
    pub(super) fn add_worker_time(&self, table: &mut RowTable) {
        let (now, Some(served)) = (table.now, self.prepare_worker_timer(table)) else { return };
        let (workers, shared, _) = table.timer(served, Track::Workers);
        workers.add(shared, self.added_until, now);
        if served == self.index {
            let (joined, shared, _) = table.timer(served, Track::Joined);
            joined.add(shared, self.added_until, now);
        }
    }

    /// Returns the row that the entry works for, if any. Every long gap in the work for a row
    /// ends its burst, whether or not the thread paused.
    #[inline(always)]
    fn prepare_worker_timer(&self, table: &mut RowTable) -> Option<RowIndex> {
        let served = table.index_of(self.link.as_ref()?.works_for(self.row)?);
        let (workers, shared, log) = table.timer(served, Track::Workers);
        workers.prepare(shared, log, self.added_until, Nanos::MAX);
        Some(served)
    }

    #[inline(always)]
    pub(super) fn check_link(&mut self, table: &RowTable) {
        if let Some(link) = &mut self.link {
            link.check(&table.shared.places, table.thread, self.row, self.start);
        }
    }

    /// Records that the entry has ended. One that joined another is part of that one's duration.
    #[inline(always)]
    pub(super) fn record_end(&self, table: &mut RowTable) {
        if self.link.as_ref().is_some_and(|link| link.relation == Relation::Joiner) {
            return;
        }
        let duration = self.suspended_at.unwrap_or(table.now) - self.start - self.suspended_for;
        let (numbers, histograms) = table.with_histograms(self.index);
        entry_ended(numbers, histograms, duration);
    }

    pub(super) fn set_running(&mut self, table: &mut RowTable, runs: bool) {
        match self.suspended_at {
            Some(since) if runs => {
                self.suspended_for += table.now - since;
                (self.suspended_at, self.added_until) = (None, table.now);
                self.start_timers(table);
            }
            None if !runs => {
                self.suspended_at = Some(table.now);
                self.stop_timers(table);
            }
            _ => {}
        }
    }
}
