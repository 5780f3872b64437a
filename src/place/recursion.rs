//! Decides when an entry goes back to a row above it, and so gets no row of its own.
//!
//! That happens for recursion, which would otherwise add a row for every level. It also happens for
//! a job that a pool's thread steals while it waits inside another job, which only looks like
//! recursion.

use crate::tree::{RowFlag, RowId, RowKey, Rows, SiteId};

/// The part of a look-up's result that can be cached.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowChoice {
    row: RowId,
    /// The nearest row above `row` that has the same site, or else the root.
    same_site_above: RowId,
}

impl RowChoice {
    fn only(row: RowId) -> Self {
        Self { row, same_site_above: RowId::ROOT }
    }

    /// The row to use now. Once a row of the same site further up is known to be parallel work, the
    /// entry is taken for a stolen job and goes back to that row.
    #[inline(always)]
    pub(super) fn row(self, rows: &Rows) -> RowId {
        let above = self.same_site_above;
        let is_stolen = above != RowId::ROOT && is_parallel_work(rows, above);
        if is_stolen { above } else { self.row }
    }

    /// The row, if nothing that happens later can change it.
    #[inline(always)]
    pub(super) fn settled_row(self) -> Option<RowId> {
        (self.same_site_above == RowId::ROOT).then_some(self.row)
    }
}

/// Chooses the row for `key`, and adds it if it is new.
///
/// A span directly inside its own row stays in that row. Functions that call each other get rows
/// for two rounds, so that each function in the first round has one row with all the time under it.
/// Deeper calls join the second round:
///
/// ```text
/// expr
/// └─ term
///    └─ expr        every deeper `expr` comes back here
///       └─ term     and every deeper `term` here
/// ```
///
/// Rounds are not counted across an inferred parent, whose thread may merely be calling the same
/// function. Nor does an inferred entry go back to a row that has been [left behind](is_left_behind).
pub(super) fn look_up(rows: &Rows, key: RowKey) -> RowChoice {
    // Past a limit, an `(other)` row takes in everything under it.
    if rows.site(key.parent) == SiteId::OTHER {
        return RowChoice::only(key.parent);
    }
    // No row that is older than the site's first row can have the site, so the walk stops there.
    let first = rows.first_of_site(key.site).unwrap_or(key.parent);
    let above = rows.upwards(key.parent).take_while(|&row| row >= first);
    let mut same_site = above.filter(|&row| rows.site(row) == key.site);
    let counts = |&nearest: &RowId| !key.inferred || !is_left_behind(rows, nearest, key.parent);
    let Some(nearest) = same_site.next().filter(counts) else {
        let parent = head_if_full(rows, key).unwrap_or(key.parent);
        return RowChoice::only(rows.find_or_add(RowKey { parent, ..key }));
    };
    let is_surely_above = |outer| {
        let mut between = rows.upwards(key.parent).take_while(|&row| row > outer);
        !key.inferred && between.all(|row| !rows.get(row).key.inferred)
    };
    if nearest != key.parent && is_surely_above(nearest) {
        let cycle = rows.upwards(key.parent).take_while(|&row| row >= nearest);
        cycle.for_each(|row| rows.note_recursive(row));
    }
    let is_recursion = nearest == key.parent
        || same_site.next().is_some_and(is_surely_above)
        || head_if_full(rows, key).is_some_and(|head| head <= nearest);
    if is_recursion || is_parallel_work(rows, nearest) {
        return RowChoice::only(nearest);
    }
    RowChoice { row: rows.find_or_add(key), same_site_above: nearest }
}

/// Whether the row `jobs` has nothing to do with `row`, though `row` lies under it.
///
/// A background thread's span may guess a job as its parent, and outlast it. If a later phase then
/// guesses that span, its own jobs must not go back to the earlier phase's:
///
/// ```text
/// first phase
/// └─ ~job                    `jobs`
///    └─ ~flush               has outlasted its guess
///       └─ ~second phase     `row`
///          └─ ~job           a row of its own
/// ```
///
/// A site starts afresh only once on any path. Otherwise two threads whose spans always overlap would
/// add a level with each span.
pub(super) fn is_left_behind(rows: &Rows, jobs: RowId, row: RowId) -> bool {
    let has_outlasted = |row| rows.get(row).key.inferred && rows.has(row, RowFlag::Outlasted);
    rows.upwards(row).take_while(|&row| row > jobs).any(has_outlasted)
        && rows.upwards(jobs).skip(1).all(|above| rows.site(above) != rows.site(jobs))
}

/// The outermost row of the recursion that `key` is in, if there is no room for its row.
///
/// A dozen functions that call each other have millions of paths. Past a limit, a new path gets no row.
/// Its span goes back to a row of its site above, or else to a child of this head. So it keeps its name.
fn head_if_full(rows: &Rows, key: RowKey) -> Option<RowId> {
    if key.inferred || !rows.is_past_recursion_limit(key) {
        return None;
    }
    // Only the rows up to an inferred parent are sure to be entered.
    let mut is_sure = true;
    let sure = rows
        .upwards(key.parent)
        .take_while(|&row| std::mem::replace(&mut is_sure, !rows.get(row).key.inferred));
    sure.filter(|&row| rows.is_recursive(row)).last()
}

/// Whether the row is work that is shared out among threads. It is if a worker has run it, or if it
/// is at the top level and several threads have run its site.
pub(crate) fn is_parallel_work(rows: &Rows, row: RowId) -> bool {
    rows.has(row, RowFlag::RunByWorker)
        || (rows.get(row).depth == 1 && rows.has_several_threads(row))
}
