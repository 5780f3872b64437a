//! Gives each row of a profile its wall time.
//!
//! Unlike the other figures, wall time does not add up, since two rows may have run at the same
//! time. `wall` has measured it for each recorded row. A shown row may be made of several of those,
//! so its wall time starts as an estimate, and is then kept within the bounds that are known for
//! certain. [`shown_walls`] has the steps.

use super::overlap::Overlapping;
use super::totals::{OpenRows, RowTotals, Totals};
use crate::base::clock::Nanos;
use crate::place::ShownRow;
use crate::tree::Rows;

/// What a row and the rows under it say about its wall time.
#[derive(Clone, Copy, Default)]
struct Bounds {
    /// The wall time of its longest part, or of its longest child that is not detached.
    at_least: Nanos,
    /// All the time that threads were charged in the row or under it.
    charged: Nanos,
}

/// The wall time of each of the `shown` rows. This also marks as detached any row that ran on after
/// its parent's clock had stopped.
pub(super) fn shown_walls(
    rows: &Rows,
    totals: &Totals,
    open: &OpenRows,
    shown: &mut [ShownRow],
) -> Vec<Nanos> {
    let bounds = bounds_from_below(totals, open, shown);
    let in_any_span = totals.in_any_span();
    let mut walls = Vec::with_capacity(shown.len());
    for (row, bounds) in shown.iter().zip(bounds) {
        // 1. Add up the parts, and take off their overlap. Most rows have one part, and need none
        //    of the later steps.
        let mut wall = sum_less_overlap(rows, totals, row);

        // 2. A row cannot have run for longer than there was some thread in a span.
        wall = wall.min(in_any_span);

        // 3. A row's timer keeps running while recursion has gone back to a row above it. That time
        //    was charged to the row above, and is not this row's.
        wall = wall.min(bounds.charged);

        // 4. Step 1 may have taken off too much. And the row's own timer shows less than its
        //    child's if the row was suspended meanwhile, or is a grouping.
        wall = wall.max(bounds.at_least);

        // 5. A child fits inside its parent unless it is detached, and every row fits in the run.
        let room = match row.parent {
            Some(parent) if !row.detached => walls[parent],
            _ => totals.elapsed,
        };
        walls.push(wall.min(room));
    }
    walls
}

/// Works out the bounds of every row, children first.
fn bounds_from_below(totals: &Totals, open: &OpenRows, shown: &mut [ShownRow]) -> Vec<Bounds> {
    let mut all = vec![Bounds::default(); shown.len()];
    for index in (0..shown.len()).rev() {
        let Bounds { at_least: longest_child, mut charged } = all[index];
        let mut longest_part = 0;
        for (_, part) in totals.parts_of(&shown[index]) {
            charged = charged.saturating_add(part.sums.innermost);
            longest_part = longest_part.max(part.own_or_grouped_wall());
        }
        let at_least = longest_part.min(charged).max(longest_child);
        all[index] = Bounds { at_least, charged };

        let Some(parent) = shown[index].parent else { continue };
        all[parent].charged = all[parent].charged.saturating_add(charged);
        let has_parent_stopped =
            shown[parent].parts.iter().any(|part| open.get(part) == Some(&false));
        if has_parent_stopped {
            // The parent has not been visited yet, so its bound comes only from its later children.
            shown[index].detach_if_it_ran_on(at_least, all[parent].at_least);
        }
        if !shown[index].detached {
            all[parent].at_least = all[parent].at_least.max(at_least);
        }
    }
    all
}

/// The wall times of a row's parts added up, less the time in which they overlapped.
fn sum_less_overlap(rows: &Rows, totals: &Totals, row: &ShownRow) -> Nanos {
    let parts = || totals.parts_of(row).map(|(_, part)| part);
    let sum: Nanos = parts().map(RowTotals::own_or_grouped_wall).sum();
    let overlapping: Vec<_> = parts().filter_map(|part| part.overlapping.as_deref()).collect();
    if overlapping.len() < 2 {
        return sum;
    }
    let mut overlap = Overlapping::overlap(rows, &overlapping);

    // That figure is too large if old bursts have been dropped. But the parts cannot overlap more
    // than a larger set of rows does, and every window measures two such sets: all the rows of a
    // site, and each set of twins. Neither figure includes groupings.
    if !parts().any(RowTotals::is_grouping) {
        let first = rows.get(row.parts[0]);
        overlap = overlap.min(totals.of(first.first_of_site).site_overlap);
        let are_twins = row.parts.iter().all(|&part| rows.get(part).first_twin == first.first_twin);
        if are_twins {
            overlap = overlap.min(totals.of(first.first_twin).twins_overlap);
        }
    }
    sum.saturating_sub(overlap)
}
