//! What a row's entries have shown about whether it is in the right place.

use super::link::{Link, Watch};
use crate::tree::{RowId, Rows};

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
    /// The deepest row that stayed entered throughout every entry that had an inferred parent.
    pub(super) enclosing: Option<RowId>,
    /// The same among the home thread's rows, for the entries that were guessed to work for
    /// another thread.
    pub(super) home: Option<RowId>,
}

impl Evidence {
    /// Notes the link of an entry that is beginning.
    #[inline(always)]
    pub(crate) fn note_start(&mut self, link: &Link) {
        self.detached_starts += u64::from(link.detached);
    }

    /// Notes how a link has held up. This row is the one directly under the link's ancestor.
    #[inline(always)]
    pub(crate) fn note_outcome(&mut self, rows: &Rows, link: &Link) {
        self.detached |= link.detached;
        if let Watch::Inferred(parent) = link.watch {
            self.guessed |= parent.is_guess();
            self.note_enclosing(rows, link.enclosing);
            if parent.is_away_from_home() {
                narrow(&mut self.home, rows, link.home);
            }
        }
    }

    pub(crate) fn note_grouping_parent(&mut self) {
        self.under_grouping = true;
    }

    /// Notes that no row deeper than `row` stayed entered throughout some entry.
    #[inline(always)]
    pub(crate) fn note_enclosing(&mut self, rows: &Rows, row: RowId) {
        narrow(&mut self.enclosing, rows, row);
    }

    pub(crate) fn add(&mut self, rows: &Rows, other: &Self) {
        self.guessed |= other.guessed;
        self.detached |= other.detached;
        self.detached_starts += other.detached_starts;
        self.under_grouping |= other.under_grouping;
        other.enclosing.inspect(|&row| self.note_enclosing(rows, row));
        other.home.inspect(|&row| narrow(&mut self.home, rows, row));
    }
}

/// Makes `common` an ancestor of `row` too.
#[inline(always)]
fn narrow(common: &mut Option<RowId>, rows: &Rows, row: RowId) {
    *common = Some(common.map_or(row, |before| rows.common_ancestor(before, row)));
}
