//! The shape of one profile's tree: which rows it shows, and which recorded rows each is made of.
//!
//! Recorded rows merge if they have the same site and end up under the same shown row. Twins do so
//! unless one of them moves, and a row that moves merges with any that it meets:
//!
//! ```text
//! recorded                         shown
//! optimise                         optimise
//! ├─ function                      ├─ ~function    made of all three
//! ├─ ~function       its twin      └─ prepare
//! └─ prepare
//!    └─ ~function    moves up
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::moves::{Moves, Placement};
use crate::base::clock::Nanos;
use crate::tree::{RowId, RowMap, Rows, SiteId};

/// `process::exit` stops its thread's clock at most about this long before the other threads'.
const EXIT_LAG: Nanos = 5_000_000;

pub(crate) struct TreeLayout {
    /// The rows of the profile. A parent comes before its children.
    pub shown: Vec<ShownRow>,
    index_of: RowMap<usize>,
    /// The recorded rows that were given workers which have proved not to be theirs.
    disproved_parents: FxHashSet<RowId>,
}

/// One row of the profile.
pub(crate) struct ShownRow {
    /// The index of its parent, unless it is at the top level.
    pub parent: Option<usize>,
    pub site: SiteId,
    /// The recorded rows that it is made of, oldest first.
    pub parts: SmallVec<[RowId; 4]>,
    pub inferred: bool,
    pub detached: bool,
    /// Whether any of its children was recorded under another parent.
    pub has_gained_children: bool,
    /// Those of the gained children whose time was not recorded as work for this row.
    pub unrecorded_workers: Vec<RowId>,
}

impl TreeLayout {
    /// Lays out the `wanted` rows, and all the rows that they are shown under.
    pub(crate) fn new(rows: &Rows, moves: &Moves<'_>, wanted: &[RowId]) -> Self {
        let mut layout = Self {
            shown: Vec::new(),
            index_of: RowMap::default(),
            disproved_parents: FxHashSet::default(),
        };
        let mut by_parent_and_site = FxHashMap::default();
        for (row, placement) in placements(moves, wanted) {
            let parent = layout.index_of(placement.parent);
            let site = rows.site(row);
            let index = *by_parent_and_site.entry((parent, site)).or_insert(layout.shown.len());
            if index == layout.shown.len() {
                layout.shown.push(ShownRow::new(parent, site));
            }
            layout.index_of.get_or_insert_with(row, || index);

            let shown = &mut layout.shown[index];
            shown.parts.push(row);
            shown.inferred |= placement.inferred;
            shown.detached |= placement.detached;
            layout.note_effect_on_parents(rows, row, placement);
        }
        layout
    }

    /// The index of the shown row that a recorded row is part of.
    pub(crate) fn index_of(&self, row: RowId) -> Option<usize> {
        self.index_of.get(row).copied()
    }

    /// Whether some of the work that was recorded for this row has proved not to be for it.
    pub(crate) fn has_lost_workers(&self, shown: &ShownRow) -> bool {
        shown.parts.iter().any(|part| self.disproved_parents.contains(part))
    }

    /// Notes which rows have lost `row` as a worker, and which has gained it.
    fn note_effect_on_parents(&mut self, rows: &Rows, row: RowId, placement: Placement) {
        if let Some(disproved) = placement.disproved_parent {
            self.disproved_parents.insert(disproved);
            let above = rows.upwards(disproved).skip(1);
            let left_behind = above.take_while(|&above| !rows.contains(above, placement.parent));
            self.disproved_parents.extend(left_behind);
        }
        if placement.parent != rows.parent(row)
            && let Some(parent) = self.index_of(placement.parent)
        {
            let parent = &mut self.shown[parent];
            parent.has_gained_children = true;
            if placement.is_unrecorded_worker {
                parent.unrecorded_workers.push(row);
            }
        }
    }
}

impl ShownRow {
    fn new(parent: Option<usize>, site: SiteId) -> Self {
        Self {
            parent,
            site,
            parts: SmallVec::new(),
            inferred: false,
            detached: false,
            has_gained_children: false,
            unrecorded_workers: Vec::new(),
        }
    }

    /// For a row whose parent's clock has stopped with the parent still entered, as it does when
    /// the parent's thread ends. No link notices that. So the row is assumed to have run on
    /// afterwards, and is marked as detached, if its `wall` time is clearly more than the parent is
    /// known to have lasted.
    pub(crate) fn detach_if_it_ran_on(&mut self, wall: Nanos, parent_at_least: Nanos) {
        self.detached |= wall > parent_at_least + EXIT_LAG;
    }
}

/// The placement of each wanted row and of each row above one, with parents before children.
fn placements(moves: &Moves<'_>, wanted: &[RowId]) -> Vec<(RowId, Placement)> {
    let length = wanted.iter().max().map_or(0, |last| last.0 as usize + 1);
    let mut is_wanted = vec![false; length];
    for row in wanted {
        is_wanted[row.0 as usize] = true;
    }
    // A parent's id is less than its child's, so one pass from the last row finds them all.
    let mut placements = Vec::new();
    for row in (1..length as u32).rev().map(RowId) {
        if is_wanted[row.0 as usize] {
            let placement = moves.placement(row);
            is_wanted[placement.parent.0 as usize] = true;
            placements.push((row, placement));
        }
    }
    placements.reverse();
    placements
}
