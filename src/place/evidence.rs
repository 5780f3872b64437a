//! What a row's entries have shown about whether it is in the right place.

use super::link::{Link, Watch};
use crate::tree::{RowId, Rows};

/// Each thread gathers this for each row as entries end, and the collector adds it up.
///
/// A row *encloses* an entry if it stayed entered from the entry's start to its end.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    /// Whether any entry's parent was guessed, and not given by a `timing.parallel` span.
    pub(super) guessed: bool,
    /// Whether any entry ran while its parent was not entered.
    pub(super) detached: bool,
    /// How many entries began while their parent was not entered.
    pub(super) detached_starts: u64,
    /// Whether any entry's parent had never been entered.
    pub(super) under_grouping: bool,
    /// The deepest row that enclosed every entry whose parent was guessed on a thread other than
    /// the home thread.
    enclosing_away: Option<RowId>,
    /// The deepest row that enclosed every entry whose parent came from the home thread, or from a
    /// `timing.parallel` span.
    enclosing_others: Option<RowId>,
    /// The deepest of the home thread's rows that enclosed the entries which `enclosing_away`
    /// covers.
    pub(super) home: Option<RowId>,
}

impl Evidence {
    /// Notes the link of an entry that is beginning.
    #[inline(always)]
    pub(crate) fn note_start(&mut self, link: &Link) {
        self.detached_starts += u64::from(link.detached);
    }

    /// Notes what a link has found out about its parent.
    ///
    /// If there are groupings between the entry and the link's ancestor, call this on the evidence
    /// of the outermost grouping, since that is the row that would have to move.
    #[inline(always)]
    pub(crate) fn note_outcome(&mut self, rows: &Rows, link: &Link) {
        self.detached |= link.detached;
        if let Watch::Inferred(parent) = link.watch {
            self.guessed |= parent.is_guess();
            if parent.is_away_from_home() {
                narrow(&mut self.enclosing_away, rows, link.enclosing);
                narrow(&mut self.home, rows, link.home);
            } else {
                self.note_enclosing(rows, link.enclosing);
            }
        }
    }

    /// The deepest row that enclosed every entry that had an inferred parent.
    pub(super) fn enclosing(&self, rows: &Rows) -> Option<RowId> {
        let both = self.enclosing_away.into_iter().chain(self.enclosing_others);
        both.reduce(|a, b| rows.common_ancestor(a, b))
    }

    /// The parent to try if the first guess fails: the home thread's row that enclosed every entry.
    /// There is none unless some entry's first guess was on another thread.
    pub(super) fn second_guess(&self, rows: &Rows) -> Option<RowId> {
        let home = self.home?;
        Some(self.enclosing_others.map_or(home, |row| rows.common_ancestor(home, row)))
    }

    pub(crate) fn note_grouping_parent(&mut self) {
        self.under_grouping = true;
    }

    /// Notes that `row` is the deepest row that enclosed some entry.
    #[inline(always)]
    pub(crate) fn note_enclosing(&mut self, rows: &Rows, row: RowId) {
        narrow(&mut self.enclosing_others, rows, row);
    }

    pub(crate) fn add(&mut self, rows: &Rows, other: &Self) {
        self.guessed |= other.guessed;
        self.detached |= other.detached;
        self.detached_starts += other.detached_starts;
        self.under_grouping |= other.under_grouping;
        if let Some(row) = other.enclosing_away {
            narrow(&mut self.enclosing_away, rows, row);
        }
        if let Some(row) = other.enclosing_others {
            narrow(&mut self.enclosing_others, rows, row);
        }
        if let Some(row) = other.home {
            narrow(&mut self.home, rows, row);
        }
    }
}

/// Moves `common` up the tree until it is `row` or an ancestor of `row`.
#[inline(always)]
fn narrow(common: &mut Option<RowId>, rows: &Rows, row: RowId) {
    *common = Some(common.map_or(row, |before| rows.common_ancestor(before, row)));
}
