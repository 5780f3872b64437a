//! Decides what the gate compares a row with, if only the new runs have it.
//!
//! Such a row is often old work under a new name: a span was renamed, or put around code that had
//! none. So the gate adds up the new rows under one parent, and compares the sum with the time that
//! they may have taken over. That is the time of the rows that were removed there, plus any fall in
//! the parent's own time.

use rustc_hash::FxHashMap;

use super::amount::sum;
use super::change::Change;
use super::figure::Scope;
use super::row::Row;

/// For each row, the change that the gate judges, if there is one.
///
/// `changes` has a pair for each row: the change in its figure, and the change in the part that is
/// not its children's. `run` is that pair for the whole run, whose own part is what is outside all spans.
pub(super) fn judged_changes(
    rows: &[Row],
    changes: &[(Change, Change)],
    run: (Change, Change),
    scope: Scope,
) -> Vec<Option<Change>> {
    let is_kept = |row: usize| changes[row].0.base.is_some() && changes[row].0.new.is_some();
    // For each row, the nearest one above it that both sides have.
    let mut anchors: Vec<Option<usize>> = Vec::with_capacity(rows.len());
    // For each such anchor, the rows that were added and removed under it, as one change.
    let mut exchanges = FxHashMap::default();
    let mut is_exchanged = vec![false; rows.len()];
    for (index, row) in rows.iter().enumerate() {
        let anchor = row
            .parent
            .and_then(|parent| if is_kept(parent) { Some(parent) } else { anchors[parent] });
        anchors.push(anchor);
        // An inclusive figure of a deeper row is part of its parent's already.
        if !is_kept(index) && (scope == Scope::Own || anchor == row.parent) {
            let own = anchor.map_or(run, |anchor| changes[anchor]).1;
            let exchange = exchanges.entry(anchor).or_insert_with(|| given_up(own));
            *exchange = together(*exchange, changes[index].0);
            is_exchanged[index] = true;
        }
    }
    if scope == Scope::Inclusive {
        let room = room_for_added_rows(rows, changes, run);
        for (anchor, exchange) in &mut exchanges {
            exchange.new = exchange.new.min(room.get(anchor).copied());
        }
    }
    let judged = changes.iter().enumerate().map(|(index, &(change, _))| match change {
        Change { new: None, .. } => None,
        Change { base: None, .. } => is_exchanged[index].then(|| exchanges[&anchors[index]]),
        _ => Some(change),
    });
    judged.collect()
}

/// For each parent, the most that its added children count for together. If they ran side by side,
/// their wall times add up to more than they took of the parent's.
///
/// Children that overlapped in the base are summed as they are. So the same overlap is allowed here.
fn room_for_added_rows(
    rows: &[Row],
    changes: &[(Change, Change)],
    run: (Change, Change),
) -> FxHashMap<Option<usize>, u64> {
    #[derive(Default)]
    struct Children {
        in_base: u64,
        /// The new figures of those that both sides have.
        kept: u64,
        largest_added: u64,
    }
    let mut by_parent = FxHashMap::<_, Children>::default();
    for (row, (change, _)) in rows.iter().zip(changes) {
        let children = by_parent.entry(row.parent).or_default();
        let new = change.new.unwrap_or(0);
        if let Some(base) = change.base {
            children.in_base = children.in_base.saturating_add(base);
            children.kept = children.kept.saturating_add(new);
        } else {
            children.largest_added = children.largest_added.max(new);
        }
    }
    let room = |(parent, children): (Option<usize>, Children)| {
        let (whole, own) = parent.map_or(run, |parent| changes[parent]);
        let [before, after] = [(whole.base, own.base), (whole.new, own.new)]
            .map(|(whole, own)| whole.unwrap_or(0).saturating_sub(own.unwrap_or(0)));
        let overlap = children.in_base.saturating_sub(before);
        let room = after.saturating_add(overlap).saturating_sub(children.kept);
        (parent, room.max(children.largest_added))
    };
    by_parent.into_iter().map(room).collect()
}

/// The fall in a parent's own time, in the form of a removed row.
fn given_up(own: Change) -> Change {
    let lost = own.base.unwrap_or(0).saturating_sub(own.new.unwrap_or(0));
    Change { base: Some(lost), new: None, noise: own.noise }
}

/// The change in the sum of two figures. Their noises are taken to be independent.
fn together(a: Change, b: Change) -> Change {
    let noise = a.noise.zip(b.noise).map(|(a, b)| (a as f64).hypot(b as f64).round() as u64);
    Change { base: sum(a.base, b.base), new: sum(a.new, b.new), noise }
}
