//! Names rows so that they can be told apart.

use rustc_hash::FxHashMap;

use crate::{Profile, Row};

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

/// The row's name and its parent's, for a sentence.
pub(super) fn with_parent(profile: &Profile, row: &Row) -> String {
    match row.parent.and_then(|parent| profile.rows.get(parent)) {
        Some(parent) => format!("`{}` under `{}`", row.name, parent.name),
        None => format!("`{}`", row.name),
    }
}
