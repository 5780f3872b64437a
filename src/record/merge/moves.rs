//! Decides which parent each row is shown under.

use rustc_hash::FxHashMap;

use super::totals::{RowTotals, Totals};
use crate::record::clock::Nanos;
use crate::record::rows::{Fact, RowId, Rows};
use crate::record::sites::SiteId;

/// Where a row ends up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    /// Always older than the row.
    pub parent: RowId,
    pub inferred: bool,
    pub detached: bool,
    /// The row that its threads were credited with working for, if that is not `parent`.
    pub left: Option<RowId>,
}

pub(super) struct Moves<'a> {
    rows: &'a Rows,
    totals: &'a Totals,
    /// The wall time of each site among the rows that are top-level or have to be.
    top_level: FxHashMap<SiteId, Nanos>,
}

impl<'a> Moves<'a> {
    pub(super) fn new(rows: &'a Rows, totals: &'a Totals) -> Self {
        let mut moves = Self { rows, totals, top_level: FxHashMap::default() };
        for (&row, numbers) in totals.rows.iter().filter(|(row, _)| **row != RowId::ROOT) {
            if moves.holder(row, numbers) == RowId::ROOT {
                *moves.top_level.entry(rows.get(row).key.site).or_default() +=
                    numbers.own_or_grouped_wall();
            }
        }
        moves
    }

    pub(super) fn home(&self, row: RowId, numbers: &RowTotals) -> Home {
        let key = self.rows.get(row).key;
        if let Some(parent) = self.foster_parent(row, numbers) {
            return Home { parent, inferred: true, detached: false, left: None };
        }
        let top_level_twin = self.top_level.get(&key.site).copied().unwrap_or(0);
        let joins_twin = key.inferred
            && numbers.counts.guessed
            && top_level_twin > numbers.own_or_grouped_wall();
        let parent = if joins_twin { RowId::ROOT } else { self.holder(row, numbers) };

        let counts = &numbers.counts;
        let outlived = counts.holder.is_some_and(|holder| !self.rows.contains(parent, holder));
        let parent_was_entered =
            || self.totals.rows.get(&parent).is_some_and(|parent| !parent.is_grouping());
        let detached = counts.detached || outlived || (counts.grouped && parent_was_entered());
        let is_nested = parent != RowId::ROOT;
        let left = if parent != key.parent {
            Some(key.parent)
        } else {
            counts.holder.filter(|_| counts.detached)
        };
        Home { parent, inferred: key.inferred && is_nested, detached: detached && is_nested, left }
    }

    /// The parent, or for an inferred row the nearest ancestor that held all its entries.
    fn holder(&self, row: RowId, numbers: &RowTotals) -> RowId {
        let key = self.rows.get(row).key;
        let holder = numbers.counts.holder.filter(|_| key.inferred);
        holder.map_or(key.parent, |holder| self.rows.common_ancestor(holder, key.parent))
    }

    /// A library makes a span while it loads, and several threads run it in a later phase. The
    /// row then belongs to that phase, which is the one that would have adopted it.
    fn foster_parent(&self, row: RowId, numbers: &RowTotals) -> Option<RowId> {
        let parent = self.rows.parent(row);
        let holder = numbers.counts.holder?;
        let made_once = self.totals.rows.get(&parent).is_none_or(|parent| parent.counts.calls <= 1);
        let never_ran_there = numbers.counts.detached_enters == numbers.counts.enters;
        let other_phase = holder < row
            && !self.rows.contains(holder, parent)
            && !self.rows.contains(parent, holder);
        (self.rows.knows(row, Fact::Reused) && made_once && never_ran_there && other_phase)
            .then_some(holder)
    }
}
