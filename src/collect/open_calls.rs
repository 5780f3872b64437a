//! Counts the calls that have not ended: spans that have been exited, but have not closed.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::profile::Row;
use crate::record::{REAL_WAIT, Shared};
use crate::tree::RowId;

/// The open calls at one moment, by the row of their first entry.
#[derive(Default)]
pub(super) struct OpenCalls(FxHashMap<RowId, OpenInRow>);

#[derive(Default)]
struct OpenInRow {
    count: u64,
    oldest: Nanos,
    /// The longest time that one of them has gone without an entry, up to that moment.
    longest_wait: Nanos,
}

impl OpenCalls {
    /// Counts the calls that are open at `now`. It has to look at every live span.
    pub(super) fn at(now: Nanos, shared: &Shared) -> Self {
        let mut open = Self::default();
        for span in shared.places.spans.live() {
            let presence = span.presence();
            // Skip a span that has yet to end its first period. Its history may still be that of an
            // earlier span in its slot.
            if presence.period() <= u64::from(presence.is_entered()) {
                continue;
            }
            let history = span.history();
            let Some(age) = now.checked_sub(history.first_entry) else { continue };
            let row = open.0.entry(history.first_row).or_default();
            row.count += 1;
            row.oldest = row.oldest.max(age);
            if !presence.is_entered() {
                row.longest_wait = row.longest_wait.max(now.saturating_sub(history.last_exit));
            }
        }
        open
    }

    /// Gives their open calls to the rows in which some span was entered more than once. `index_of`
    /// says which of `rows` a recorded row has become.
    pub(super) fn give_to_reentered(
        &self,
        rows: &mut [Row],
        index_of: impl Fn(RowId) -> Option<usize>,
    ) {
        self.give(rows, index_of, |row, _| row.was_reentered());
    }

    /// Gives their open calls to the other rows, if the program is async.
    ///
    /// A span that was entered once and has not closed may be a future that hangs, or just a handle
    /// that the program has kept. In an async program, it is taken for a future if it has waited a
    /// while.
    pub(super) fn give_to_others(
        &self,
        rows: &mut [Row],
        index_of: impl Fn(RowId) -> Option<usize>,
    ) {
        if rows.iter().any(Row::is_async) {
            let hangs = |row: &Row, open: &OpenInRow| {
                !row.was_reentered() && open.longest_wait >= REAL_WAIT
            };
            self.give(rows, index_of, hangs);
        }
    }

    fn give(
        &self,
        rows: &mut [Row],
        index_of: impl Fn(RowId) -> Option<usize>,
        counts: impl Fn(&Row, &OpenInRow) -> bool,
    ) {
        for (&recorded, open) in &self.0 {
            if let Some(index) = index_of(recorded).filter(|&index| counts(&rows[index], open)) {
                rows[index].add_open_calls(open.count, open.oldest);
            }
        }
    }
}
