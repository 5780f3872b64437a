//! Names rows so that they can be told apart.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::profile::{Row, lineage};

/// A row is named with at most this many of the rows above it.
const MOST_ANCESTORS: usize = 3;

/// What tells apart those of `siblings` that share a name: the call site, or else the category.
pub(super) fn origins(rows: &[Row], siblings: &[usize]) -> FxHashMap<usize, String> {
    let mut by_name = siblings.to_vec();
    by_name.sort_by_key(|&row| &rows[row].name);
    let mut origins = FxHashMap::default();
    for namesakes in
        by_name.chunk_by(|&a, &b| rows[a].name == rows[b].name).filter(|rows| rows.len() > 1)
    {
        let all_differ = |origin: fn(&Row) -> String| {
            let mut texts: Vec<_> = namesakes.iter().map(|&row| origin(&rows[row])).collect();
            texts.sort_unstable();
            texts.windows(2).all(|pair| pair[0] != pair[1])
        };
        let choices: [fn(&Row) -> String; 3] =
            [|row| location(row, 1), |row| location(row, 3), |row| row.category.clone()];
        let origin = choices
            .into_iter()
            .find(|&origin| all_differ(origin))
            .unwrap_or(|row| location(row, usize::MAX));
        origins.extend(namesakes.iter().map(|&row| (row, format!(" ({})", origin(&rows[row])))));
    }
    origins
}

/// The last `parts` parts of the row's file, and its line.
fn location(row: &Row, parts: usize) -> String {
    let file = row.file.as_deref().unwrap_or(&row.target);
    let start = file.rmatch_indices(['/', '\\']).nth(parts - 1).map_or(0, |(slash, _)| slash + 1);
    row.line.map_or_else(|| file.to_owned(), |line| format!("{}:{line}", &file[start..]))
}

/// The row's name and then its ancestors', since a narrow terminal cuts the end.
pub(super) fn with_ancestors(rows: &[Row], row: &Row) -> String {
    let lineage = std::iter::successors(Some(row), |row| rows.get(row.parent?));
    lineage.take(1 + MOST_ANCESTORS).map(|row| row.name.as_str()).collect::<Vec<_>>().join(" ‹ ")
}

/// Names rows for a sentence.
pub(super) struct InWords<'a> {
    rows: &'a [Row],
    /// How many rows have each name and parent's name. Most profiles never need it.
    counts: OnceCell<FxHashMap<(&'a str, Option<&'a str>), usize>>,
}

impl<'a> InWords<'a> {
    pub(super) fn new(rows: &'a [Row]) -> Self {
        Self { rows, counts: OnceCell::new() }
    }

    /// The row's name and its parent's, with the rows above that if it would leave doubt.
    pub(super) fn of(&self, row: usize) -> String {
        let (name, parent) = self.pair(row);
        if parent.is_none() {
            return format!("`{name}`");
        }
        let counts = self.counts.get_or_init(|| {
            let mut counts = FxHashMap::default();
            (0..self.rows.len()).for_each(|row| *counts.entry(self.pair(row)).or_default() += 1);
            counts
        });
        let levels = if counts[&(name, parent)] > 1 { MOST_ANCESTORS } else { 1 };
        let above = lineage(self.rows, row).skip(1).take(levels);
        let mut above: Vec<_> = above.map(|row| self.rows[row].name.as_str()).collect();
        above.reverse();
        format!("`{name}` under `{}`", above.join("/"))
    }

    fn pair(&self, row: usize) -> (&'a str, Option<&'a str>) {
        let parent = lineage(self.rows, row).nth(1);
        (&self.rows[row].name, parent.map(|parent| self.rows[parent].name.as_str()))
    }
}
