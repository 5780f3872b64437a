//! The timers that an entry with a [`Link`] runs besides its own: those of the groupings above
//! it, and that of the row that it works for.

use super::burst::Track;
use super::shared::Shared;
use super::table::{RowIndex, RowTable};
use crate::base::clock::Nanos;
use crate::place::Link;

/// A link, and when its entry last started to run.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimedLink {
    pub link: Link,
    pub since: Nanos,
}

/// Notes the link of an entry that is about to begin in the row at `index`. Says whether the
/// link's ancestor has been entered afresh since the row's last such entry.
#[inline(always)]
pub(super) fn note_link(
    shared: &Shared,
    table: &mut RowTable,
    index: RowIndex,
    link: &Link,
) -> bool {
    let numbers = &mut table[index];
    numbers.evidence.note_start(link);
    let flagged = Some((link.relation, link.enclosing));
    if std::mem::replace(&mut numbers.flagged, flagged) != flagged {
        link.flag_rows(shared.rows(), numbers.row);
    }
    link.ancestor_entry()
        .is_some_and(|entry| std::mem::replace(&mut numbers.ancestor_entry, entry) != entry)
}

/// Starts the timers of a link whose entry is in the row at `index`. Its time as a worker counts
/// from `since`, and `paused` is as for [`RowTable::start`].
#[inline(always)]
pub(super) fn start(
    shared: &Shared,
    table: &mut RowTable,
    (index, link): (RowIndex, &Link),
    (since, now): (Nanos, Nanos),
    paused: Nanos,
) {
    let mut row = link.parent;
    while row > link.ancestor {
        let grouping = table.index_of(shared, row, now);
        let (numbers, log) = table.cross_thread(grouping);
        numbers.grouped.prepare(shared, (row, Track::Grouped), log, now, paused);
        numbers.grouped.start(now);
        row = shared.rows().parent(row);
    }
    // This timer is only prepared, since the row that the entry works for may yet change. Every
    // long gap in a worker's work ends its burst, whether or not the thread paused.
    if let Some(row) = link.works_for(table[index].row) {
        let served = table.index_of(shared, row, now);
        let (numbers, log) = table.cross_thread(served);
        numbers.workers.prepare(shared, (row, Track::Workers), log, since, Nanos::MAX);
    }
}

impl TimedLink {
    /// Accounts for the time that an entry in the row at `index` has run since it last started.
    #[inline(always)]
    pub(super) fn stop(&self, shared: &Shared, table: &mut RowTable, index: RowIndex, now: Nanos) {
        let (mut child, mut row) = (index, self.link.parent);
        while row > self.link.ancestor {
            let grouping = table.index_of(shared, row, now);
            table.cross_thread(grouping).0.grouped.stop(shared, (row, Track::Grouped), now);
            if child != grouping {
                table[child].evidence.note_grouping_parent();
            }
            (child, row) = (grouping, shared.rows().parent(row));
        }
        table[child].evidence.note_outcome(shared.rows(), &self.link);
        self.add_worker_time(shared, table, index, now);
    }

    /// Adds that time to the row that the entry works for.
    #[inline(always)]
    pub(super) fn add_worker_time(
        &self,
        shared: &Shared,
        table: &mut RowTable,
        index: RowIndex,
        now: Nanos,
    ) {
        if let Some(row) = self.link.works_for(table[index].row) {
            let served = table.index_of(shared, row, now);
            let (numbers, log) = table.cross_thread(served);
            numbers.workers.prepare(shared, (row, Track::Workers), log, self.since, Nanos::MAX);
            let time = numbers.workers.add(shared, (row, Track::Workers), self.since, now);
            numbers.joined += if served == index { time } else { 0 };
        }
    }
}
