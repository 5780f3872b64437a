//! Lists a tree depth first, with the rows that do not matter folded together.

use super::branches::{self, Branch};
use super::origins::Origins;
use super::sort::Sort;
use super::table::content::{Column, Line};
use super::table::page::Page;
use crate::profile::{Row, Tree, with_ancestors_of};

/// So few top-level rows are all shown, however short: they are the outline of the program.
const FEW_TOP_LEVEL: usize = 10;

/// What one line shows.
pub(super) enum Item {
    /// A row, and what tells it from siblings of the same name.
    Row(usize, String),
    /// Siblings that do not matter.
    Folded(Vec<usize>),
}

/// The lines of a tree, and where each hangs in it.
pub(super) struct Outline {
    pub lines: Vec<Line>,
    pub branches: Vec<Branch>,
}

impl Outline {
    /// A row has a line of its own if it `matters`, or a row under it does.
    pub(super) fn new(
        rows: &[Row],
        matters: impl Fn(usize) -> bool,
        sort: Option<Sort>,
        mut line: impl FnMut(Item) -> Line,
    ) -> Self {
        let tree = Tree::new(rows);
        let matters = with_ancestors_of(rows, (0..rows.len()).map(matters).collect());
        let under = |parent: Option<usize>, depth| {
            let mut children = tree.children(parent).to_vec();
            if let Some(sort) = sort {
                sort.apply(rows, &mut children);
            }
            let items = fold(rows, children, &matters, parent.is_none()).rev().enumerate();
            items.map(move |(index, item)| (item, Branch { depth, is_last: index == 0 }))
        };

        let mut outline = Self { lines: Vec::new(), branches: Vec::new() };
        let mut pending: Vec<_> = under(None, 0).collect();
        while let Some((item, branch)) = pending.pop() {
            if let Item::Row(index, _) = item {
                pending.extend(under(Some(index), branch.depth + 1));
            }
            outline.lines.push(line(item));
            outline.branches.push(branch);
        }
        outline
    }

    /// Writes the tree as a table, drawn as widely as the page allows. Lines may have been added.
    pub(super) fn write(mut self, columns: &[Column], page: &mut Page<'_>) -> std::io::Result<()> {
        branches::draw(&self.branches, None, &mut self.lines);
        if let Some(room) = page.name_room(columns, &self.lines) {
            branches::draw(&self.branches, Some(room), &mut self.lines);
        }
        page.table(columns, "Name", &self.lines)
    }
}

fn fold(
    rows: &[Row],
    siblings: Vec<usize>,
    matters: &[bool],
    are_top_level: bool,
) -> impl DoubleEndedIterator<Item = Item> + use<> {
    let origins = Origins::among(rows, &siblings);
    let (mut shown, mut folded): (Vec<_>, Vec<_>) = siblings.iter().partition(|&&row| matters[row]);
    // Naming one row takes no more room than saying that there is one more.
    if folded.len() == 1 || (are_top_level && siblings.len() <= FEW_TOP_LEVEL) {
        (shown, folded) = (siblings, Vec::new());
    }
    let shown = shown.into_iter().map(move |row| Item::Row(row, origins.of(row).to_owned()));
    shown.chain((!folded.is_empty()).then_some(Item::Folded(folded)))
}
