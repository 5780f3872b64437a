//! Tells apart rows that would have the same label. A row's origin is a mark such as
//! ` (server.rs:12)`, which goes after its name.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::sorting::Sorting;
use crate::profile::{CallSite, Row, Tree};

/// The origins of those rows that need one, by their index.
#[derive(Default)]
pub(crate) struct Origins(FxHashMap<usize, String>);

impl Origins {
    /// For those of `siblings` that share a name. They differ by call site, or else by category.
    fn among(rows: &[Row], siblings: &[usize]) -> Self {
        let mut by_name = siblings.to_vec();
        by_name.order_by_key(|&row| &rows[row].name);
        let groups = by_name.chunk_by(|&a, &b| rows[a].name == rows[b].name);
        let mut origins = Self::default();
        for namesakes in groups.filter(|namesakes| namesakes.len() > 1) {
            let marks = marks(namesakes.iter().map(|&row| &rows[row]), |row| row.category.clone());
            origins.0.extend(namesakes.iter().copied().zip(marks));
        }
        origins
    }

    /// For the siblings that share a name, anywhere in the tree.
    pub(crate) fn in_tree(rows: &[Row], tree: &Tree) -> Self {
        let parents = (0..rows.len()).map(Some).chain([None]);
        Self(parents.flat_map(|parent| Self::among(rows, tree.children(parent)).0).collect())
    }

    /// For the rows whose name is also that of another call site, wherever it ran.
    pub(crate) fn by_name(rows: &[Row]) -> Self {
        Self::by_label(rows, (0..rows.len()).map(|row| (row, &rows[row].name)))
    }

    /// For those of the `labelled` rows whose label is also that of another call site.
    pub(super) fn by_label<L: Hash + Eq>(
        rows: &[Row],
        labelled: impl Iterator<Item = (usize, L)>,
    ) -> Self {
        let mut groups = FxHashMap::<L, FxHashMap<CallSite<'_>, Vec<usize>>>::default();
        for (row, label) in labelled {
            groups.entry(label).or_default().entry(rows[row].call_site()).or_default().push(row);
        }
        let mut origins = Self::default();
        for sites in groups.values().filter(|sites| sites.len() > 1) {
            let marks = marks(sites.values().map(|site| &rows[site[0]]), |row| row.target.clone());
            for (site, mark) in sites.values().zip(marks) {
                origins.0.extend(site.iter().map(|&row| (row, mark.clone())));
            }
        }
        origins
    }

    /// The row's origin, which is empty if it needs none.
    pub(crate) fn of(&self, row: usize) -> &str {
        self.0.get(&row).map_or("", String::as_str)
    }

    /// The row's name, followed by its origin.
    pub(crate) fn name(&self, rows: &[Row], row: usize) -> String {
        format!("{}{}", rows[row].name, self.of(row))
    }
}

/// A mark for each of `namesakes`, of the shortest kind in which they all differ.
fn marks<'a>(
    namesakes: impl Iterator<Item = &'a Row> + Clone,
    if_on_one_line: fn(&Row) -> String,
) -> Vec<String> {
    let all = |origin: fn(&Row) -> String| -> Vec<_> {
        namesakes.clone().map(|row| format!(" ({})", origin(row))).collect()
    };
    let all_differ = |marks: &Vec<String>| FxHashSet::from_iter(marks).len() == marks.len();
    let kinds = [|row: &Row| location(row, 1), |row: &Row| location(row, 3), if_on_one_line];
    let shortest = kinds.into_iter().map(all).find(all_differ);
    shortest.unwrap_or_else(|| all(|row| location(row, usize::MAX)))
}

/// The last `parts` parts of the row's file, and its line.
fn location(row: &Row, parts: usize) -> String {
    let file = row.file.as_deref().unwrap_or(&row.target);
    let start = file.rmatch_indices(['/', '\\']).nth(parts - 1).map_or(0, |(slash, _)| slash + 1);
    row.line.map_or_else(|| file.to_owned(), |line| format!("{}:{line}", &file[start..]))
}
