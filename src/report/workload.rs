//! The part of a diff's report on rows whose counts say that they had another amount of work.

use super::document::Name;
use super::named_tree::NamedTree;
use super::options::Options;
use super::text;
use crate::profile::Diff;

/// Unless the threshold is 0, there are no more lines than this, besides those of regressions.
const MOST_LINES: usize = 12;

/// Says so if a row that matters is one of them.
pub(super) fn differs(diff: &Diff, tree: &NamedTree<'_>) -> Option<String> {
    let rows: Vec<_> =
        counted(diff).filter(|it| diff.compared[it.0].share >= diff.min_share).collect();
    let share = |row: usize| diff.compared[row].share;
    let (row, [base, new]) = rows.iter().rev().max_by(|a, b| share(a.0).total_cmp(&share(b.0)))?;
    let name = tree.in_words(*row);
    let others = text::and_so_did(rows.len() - 1);
    Some(format!(
        "The amount of work differs: {name} went from {base} to {new}{others}, so the cost of each unit is what counts."
    ))
}

/// The rows to show, each with its name.
pub(super) fn chosen(
    diff: &Diff,
    tree: &NamedTree<'_>,
    options: &Options,
) -> impl Iterator<Item = (usize, Name)> {
    let mut room = MOST_LINES;
    counted(diff).filter_map(move |(row, [base, _])| {
        let fits =
            options.threshold == 0.0 || (room > 0 && diff.compared[row].share >= options.threshold);
        room = room.saturating_sub(fits.into());
        (fits || diff.regressed(row))
            .then(|| (row, tree.with_ancestors(row).after(&format!("{base} in "))))
    })
}

/// Each such row, with its count on both sides.
fn counted(diff: &Diff) -> impl Iterator<Item = (usize, [String; 2])> {
    diff.compared.iter().enumerate().filter_map(|(row, compared)| {
        let (name, count) =
            compared.workload.count.as_ref().filter(|_| diff.scale_of(row) != 1.0)?;
        Some((row, [count.base?, count.new?].map(|amount| text::quantity(amount as f64, name))))
    })
}
