//! Rows as a tree, with the names that reports give them.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::document::Name;
use super::origins::Origins;
use crate::base::text::short_path;
use crate::profile::{Profile, Row, Step, Tree, lineage, stand_in};

/// A row is named with at most this many of the rows above it.
const MOST_ANCESTORS: usize = 3;

/// A row's name and its parent's.
type Pair<'a> = (&'a str, Option<&'a str>);

/// Most reports name few rows, so the tables for naming are made on first use.
pub(crate) struct NamedTree<'a> {
    pub rows: &'a [Row],
    tree: Tree,
    sibling_origins: OnceCell<Origins>,
    /// For rows in different places that have the same name, and whose parents do too.
    pair_origins: OnceCell<Origins>,
    /// For each row, whether there is such another.
    shares_pair: OnceCell<Vec<bool>>,
}

impl<'a> NamedTree<'a> {
    pub(super) fn new(rows: &'a [Row]) -> Self {
        Self {
            rows,
            tree: Tree::new(rows),
            sibling_origins: OnceCell::new(),
            pair_origins: OnceCell::new(),
            shares_pair: OnceCell::new(),
        }
    }

    /// The children of a row, or the top-level rows.
    pub(super) fn children(&self, parent: Option<usize>) -> &[usize] {
        self.tree.children(parent)
    }

    /// Every row, each before those under it.
    pub(super) fn depth_first(&self) -> impl Iterator<Item = usize> {
        self.tree.walk().filter_map(|step| match step {
            Step::Enter(row) => Some(row),
            Step::Leave => None,
        })
    }

    /// A row that stands for all of these `siblings` of `profile`, whose tree this is.
    pub(super) fn stand_in(&self, profile: &Profile, siblings: &[usize]) -> Row {
        stand_in(profile, &self.tree, siblings)
    }

    /// What tells the row from siblings of the same name, where the tree is drawn. It is empty if
    /// there are none.
    pub(super) fn origin(&self, row: usize) -> &str {
        self.sibling_origins.get_or_init(|| Origins::in_tree(self.rows, &self.tree)).of(row)
    }

    /// The row's name where no tree is drawn. It has its origin if the name of its parent would
    /// still leave doubt.
    pub(super) fn name(&self, row: usize) -> String {
        let by_pair = self.pair_origins.get_or_init(|| {
            Origins::by_label(self.rows, (0..self.rows.len()).map(|row| (row, self.pair(row))))
        });
        match self.origin(row) {
            "" => by_pair.name(self.rows, row),
            origin => format!("{}{origin}", self.rows[row].name),
        }
    }

    /// The row's name and then its ancestors', since a narrow terminal cuts the end.
    pub(super) fn with_ancestors(&self, row: usize) -> Name {
        let above = lineage(self.rows, row).skip(1).take(MOST_ANCESTORS);
        Name { own: self.name(row), above: above.map(|row| self.name(row)).collect() }
    }

    /// For a sentence: the row's name and its parent's, with the rows above that if it would
    /// leave doubt.
    pub(super) fn in_words(&self, row: usize) -> String {
        let name = self.name(row);
        if self.pair(row).1.is_none() {
            return format!("`{name}`");
        }
        let shares_pair = self.shares_pair.get_or_init(|| {
            let pairs = || (0..self.rows.len()).map(|row| self.pair(row));
            let mut counts = FxHashMap::<_, usize>::default();
            for pair in pairs() {
                *counts.entry(pair).or_default() += 1;
            }
            pairs().map(|pair| counts[&pair] > 1).collect()
        });
        let levels = if shares_pair[row] { MOST_ANCESTORS } else { 1 };
        let above = lineage(self.rows, row).skip(1).take(levels);
        let mut above: Vec<_> = above.map(|row| self.name(row)).collect();
        above.reverse();
        format!("`{name}` under `{}`", above.join("/"))
    }

    fn pair(&self, row: usize) -> Pair<'a> {
        let parent = lineage(self.rows, row).nth(1);
        (&self.rows[row].name, parent.map(|parent| self.rows[parent].name.as_str()))
    }
}

/// What follows the row's name in a sentence: its location in brackets, if it has one.
pub(super) fn location_in_brackets(row: &Row) -> String {
    location(row).map(|place| format!(" ({place})")).unwrap_or_default()
}

/// Where the row's span is written, as `file:line`.
pub(super) fn location(row: &Row) -> Option<String> {
    let file = row.file.as_deref().map(short_path)?;
    Some(row.line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
}
