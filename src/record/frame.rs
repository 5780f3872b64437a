//! One open entry, and the timers that it keeps running.
//!
//! Every frame runs the timer of its own row. One with a [`Link`] also runs those of the
//! groupings above it, and adds its time to the row that it works for.

use super::burst::Track;
use super::detail::ended::PastEntry;
use super::numbers::RowNumbers;
use super::table::{RowIndex, RowTable, TimerIndex, entry_ended};
use crate::base::clock::Nanos;
use crate::place::{Link, Relation};
use crate::span::SpanId;
use crate::tree::RowId;

#[derive(Clone, Debug, Default)]
pub(super) struct EntryFrame {
    pub span: SpanId,
    pub row: RowId,
    pub index: RowIndex,
    pub start: Nanos,
    /// When the entry was suspended, if it is now. Its timers are stopped while the thread does
    /// work that is not under it, such as a stolen job.
    pub suspended_at: Option<Nanos>,
    /// How long its earlier suspensions lasted in all.
    pub suspended_for: Nanos,
    /// The end of the thread's latest pause in this frame or one outside it.
    pub last_pause: Nanos,
    /// How many more times the thread has entered the same span. So many exits must come before the
    /// one that ends this frame.
    pub reentries: u32,
    /// The row that the thread is working for, or the root. It comes from this frame's link as the
    /// entry began, or else from the frame outside. The thread is itself a worker of that row and
    /// of those above it, so its gaps in them are not waits for workers.
    pub works_for: RowId,
    /// Absent for a plain child of the frame below, or of the root.
    pub link: Option<Link>,
    /// The frame's time as a worker has been added up to this moment.
    pub added_until: Nanos,
    /// The row that the entry was last found to work for, with that row's [`Track::Workers`] timer.
    /// It saves looking the timer up again.
    pub served: Option<(RowId, TimerIndex)>,
}

impl EntryFrame {
    /// Gives a link to an entry that is beginning. `numbers` are those of its row.
    #[inline(always)]
    pub(super) fn attach(&mut self, numbers: &mut RowNumbers, link: &Link) {
        self.link = Some(*link);
        self.added_until = self.start;
        self.works_for = link.may_work_for(self.row).unwrap_or(self.works_for);
        numbers.evidence.note_start(link);
        // Work for two entries of the parent happened one after the other, so it must add up.
        // Counting a pause here keeps it out of one burst, which could be laid over other threads'
        // work.
        if let Some(entry) = link.ancestor_entry().filter(|&entry| entry != numbers.ancestor_entry)
        {
            numbers.ancestor_entry = entry;
            self.last_pause = self.start;
        }
    }

    pub(super) fn start_timers(&mut self, table: &mut RowTable) {
        table.start(self.index, Track::Inside, self.last_pause);
        let Some(link) = &self.link else { return };
        if link.parent > link.ancestor {
            self.start_groupings(link, table);
        }
        // The workers' timer is only prepared, and not started. The row that the entry works for
        // may yet change, so its time is added when it stops.
        self.served = None;
        self.prepare_worker_timer(table);
    }

    pub(super) fn stop_timers(&mut self, table: &mut RowTable) {
        self.stop_row_timers(table);
        self.add_worker_time(table);
    }

    /// As [`Self::stop_timers`], for an entry that continues in the thread's next buffer. Its time
    /// as a worker is left for that buffer to add, since the row that it works for may yet change.
    pub(super) fn hand_over(&mut self, table: &mut RowTable) {
        self.stop_row_timers(table);
        if self.link.is_some_and(|link| link.works_for(self.row) == Some(self.row)) {
            self.add_joined_time(table);
        }
    }

    /// Notes whether an entry that is suspended has outlasted its inferred parent meanwhile.
    #[cold]
    pub(super) fn note_outcome_while_suspended(&self, table: &mut RowTable) {
        if let Some(link) = self.link.filter(|link| link.is_inferred() && link.is_simple()) {
            table.note_outcome(self.index, &link);
        }
    }

    fn stop_row_timers(&mut self, table: &mut RowTable) {
        table.stop(self.index, Track::Inside);
        let Some(link) = &self.link else { return };
        let has_groupings = link.parent > link.ancestor;
        let child = if has_groupings { self.stop_groupings(link, table) } else { self.index };
        table.note_outcome(child, link);
    }

    #[cold]
    fn start_groupings(&self, link: &Link, table: &mut RowTable) {
        let mut row = link.parent;
        while row > link.ancestor {
            let grouping = table.index_of(row);
            table.start(grouping, Track::Grouped, self.last_pause);
            row = table.shared.rows().parent(row);
        }
    }

    /// Stops the timers of the groupings above the entry, and returns the outermost grouping.
    #[cold]
    fn stop_groupings(&self, link: &Link, table: &mut RowTable) -> RowIndex {
        let mut child = self.index;
        let mut row = link.parent;
        while row > link.ancestor {
            let grouping = table.index_of(row);
            table.stop(grouping, Track::Grouped);
            if child != grouping {
                table[child].evidence.note_grouping_parent();
            }
            child = grouping;
            row = table.shared.rows().parent(row);
        }
        child
    }

    /// Adds the time since `added_until` to the row that the entry works for.
    #[inline(always)]
    pub(super) fn add_worker_time(&mut self, table: &mut RowTable) {
        let now = table.now;
        let Some((served, timer)) = self.prepare_worker_timer(table) else { return };
        let (workers, shared, _) = table.timer_at(timer);
        workers.add(shared, self.added_until, now);
        if served == self.row {
            self.add_joined_time(table);
        }
    }

    #[cold]
    fn add_joined_time(&self, table: &mut RowTable) {
        let now = table.now;
        let (joined, shared, _) = table.timer(self.index, Track::Joined);
        joined.add(shared, self.added_until, now);
    }

    /// Returns the row that the entry works for, if any, and that row's [`Track::Workers`] timer.
    ///
    /// On that track, every long gap ends a burst, whether or not it was a pause. The bursts are
    /// compared with the owner's waits, and so have to say closely when the work was done.
    #[inline(always)]
    pub(super) fn prepare_worker_timer(
        &mut self,
        table: &mut RowTable,
    ) -> Option<(RowId, TimerIndex)> {
        let served = self.link.as_ref()?.works_for(self.row)?;
        if self.served.is_none_or(|(before, _)| before != served) {
            let index = table.index_of(served);
            let timer = table.position_of(index, Track::Workers);
            let (workers, shared, log) = table.timer_at(timer);
            workers.prepare(shared, log, self.added_until, Nanos::MAX);
            self.served = Some((served, timer));
        }
        self.served
    }

    pub(super) fn check_link(&mut self, table: &RowTable) {
        if let Some(link) = &mut self.link {
            link.check(&table.shared.places, table.thread, self.row, self.start);
        }
    }

    /// Records the entry's duration. A joiner has none of its own, since its time is part of the
    /// entry that it joined.
    pub(super) fn record_end(&self, table: &mut RowTable) {
        if self.link.as_ref().is_some_and(|link| link.relation == Relation::Joiner) {
            return;
        }
        let duration = self.ended_at(table.now).busy;
        let (numbers, histograms) = table.with_histograms(self.index);
        entry_ended(numbers, histograms, duration);
    }

    /// Describes the entry as if it ended at `end`, with no frame left open inside it.
    #[inline(always)]
    pub(super) fn ended_at(&self, end: Nanos) -> PastEntry {
        let Self { span, row, start, .. } = *self;
        let busy = self.suspended_at.unwrap_or(end) - start - self.suspended_for;
        PastEntry { span, row, start, end, busy, is_early: false }
    }

    /// Resumes or suspends the entry. It does nothing if the entry is already as `runs` says.
    #[inline(never)]
    pub(super) fn set_running(&mut self, table: &mut RowTable, runs: bool) {
        match self.suspended_at {
            Some(since) if runs => {
                self.suspended_for += table.now - since;
                self.suspended_at = None;
                self.added_until = table.now;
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
