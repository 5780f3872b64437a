//! Lists a tree depth first, with the rows that do not matter folded together.

use super::document::Line;
use super::named_tree::NamedTree;
use super::sort::Sort;
use crate::profile::with_ancestors_of;

/// So few top-level rows are all shown, however short: they are the outline of the program.
const FEW_TOP_LEVEL: usize = 10;

/// What one line shows.
pub(super) enum Shown {
    Row(usize),
    /// Siblings that do not matter.
    Folded(Vec<usize>),
}

/// Which rows of a tree to list, and in which order.
pub(super) struct Outline<'a> {
    pub tree: &'a NamedTree<'a>,
    /// The rows to start from.
    pub roots: &'a [usize],
    /// Without one, siblings keep their order.
    pub sort: Option<Sort>,
}

impl<'a> Outline<'a> {
    pub(super) fn of_whole(tree: &'a NamedTree<'a>, sort: Option<Sort>) -> Self {
        Self { tree, roots: tree.children(None), sort }
    }

    /// A row has a line of its own if it `matters`, or a row under it does.
    pub(super) fn lines(
        &self,
        matters: impl Fn(usize) -> bool,
        mut line: impl FnMut(Shown) -> Line,
    ) -> Vec<Line> {
        let rows = self.tree.rows;
        let matters = with_ancestors_of(rows, (0..rows.len()).map(matters).collect());
        // The last sibling comes first, so that the first one ends up on top of the stack.
        let in_reverse = |siblings: &[usize], depth: usize| {
            let mut siblings = siblings.to_vec();
            if let Some(sort) = self.sort {
                sort.apply(rows, &mut siblings);
            }
            fold(siblings, &matters, depth == 0).rev().map(move |shown| (shown, depth))
        };

        let mut lines = Vec::new();
        let mut pending: Vec<_> = in_reverse(self.roots, 0).collect();
        while let Some((shown, depth)) = pending.pop() {
            if let Shown::Row(row) = shown {
                pending.extend(in_reverse(self.tree.children(Some(row)), depth + 1));
            }
            lines.push(Line { depth, ..line(shown) });
        }
        lines
    }
}

fn fold(
    siblings: Vec<usize>,
    matters: &[bool],
    are_top_level: bool,
) -> impl DoubleEndedIterator<Item = Shown> + use<> {
    let (mut shown, mut folded): (Vec<_>, Vec<_>) = siblings.iter().partition(|&&row| matters[row]);
    // Naming one row takes no more room than saying that there is one more.
    if folded.len() == 1 || (are_top_level && siblings.len() <= FEW_TOP_LEVEL) {
        shown = siblings;
        folded.clear();
    }
    let folded = (!folded.is_empty()).then_some(Shown::Folded(folded));
    shown.into_iter().map(Shown::Row).chain(folded)
}
