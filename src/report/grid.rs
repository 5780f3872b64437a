//! A whole tree as data for the HTML page, which sorts, searches and folds it.
//!
//! `web/data.d.ts` describes it to the page's scripts.

use serde::Serialize;

use super::diff::DiffView;
use super::origins::Origins;
use super::pipeline::{self, Pipeline};
use super::table::content::{Column, Line};
use super::table::style::{GOOD, HOT};
use super::text;
use crate::profile::{Diff, Figure, Profile, Row, Tree};

#[derive(Serialize)]
pub(crate) struct Grid {
    #[serde(skip)]
    pub title: String,
    #[serde(skip)]
    pub notes: Vec<String>,
    columns: Vec<String>,
    measure: String,
    compares: bool,
    /// The top-level rows.
    roots: Vec<usize>,
    rows: Vec<GridLine>,
    totals: Vec<GridLine>,
}

#[derive(Default, Serialize)]
struct GridLine {
    name: String,
    marks: String,
    tone: &'static str,
    cells: Vec<String>,
    /// What each cell is sorted by.
    keys: Vec<f32>,
    parent: Option<usize>,
    children: Vec<usize>,
    /// Its width in the flame graph.
    weight: u64,
    /// The leaves that the flame graph has under it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Leaf>,
}

#[derive(Serialize)]
struct Leaf {
    name: String,
    marks: String,
    weight: u64,
}

impl Grid {
    pub(crate) fn of_profile(profile: &Profile) -> Self {
        let mut view = Pipeline::new(profile, Figure::counters_in(&profile.rows));
        let totals = view.totals().into();
        let mut grid = Self::new(&profile.rows, &view.columns(), totals, |index, origin| {
            let row = &profile.rows[index];
            (view.row(row, origin), row.self_ns)
        });
        for (line, row) in grid.rows.iter_mut().zip(&profile.rows) {
            let leaves = row.function_times().map(|(function, weight)| Leaf {
                name: text::printable(&function.name).into_owned(),
                marks: format!(" ({})", text::counted(function.samples, "sample", "samples")),
                weight,
            });
            line.functions = leaves.collect();
        }
        let measure = "Width is user time, which is summed over threads.".to_owned();
        let has_hot = grid.rows.iter().any(|row| !row.tone.is_empty());
        let hot = has_hot.then(|| "Red rows have over 10% of the total by themselves.".to_owned());
        let notes = hot.into_iter().chain(view.finish()).collect();
        Self { title: pipeline::title(profile), notes, measure, ..grid }
    }

    pub(crate) fn of_diff(diff: &Diff) -> Self {
        let view = DiffView(diff);
        let grid = Self::new(&diff.rows, &DiffView::columns(), view.totals(), |index, origin| {
            let own = diff.compared[index].own;
            // The larger side, so that rows that were removed have a place too.
            (view.row(index, origin), own.base.max(own.new).unwrap_or(0))
        });
        let measure = format!("Width adds up each row's {} on its larger side.", view.own_noun());
        let notes = view.legend().into_iter().collect();
        Self { title: view.title(), notes, measure, compares: true, ..grid }
    }

    /// `describe` gives a row's line, and what it adds to the weight of its children.
    fn new(
        rows: &[Row],
        columns: &[Column],
        totals: Vec<Line>,
        mut describe: impl FnMut(usize, String) -> (Line, u64),
    ) -> Self {
        let tree = Tree::new(rows);
        let origins = Origins::in_tree(rows);
        let described: Vec<_> =
            (0..rows.len()).map(|row| describe(row, origins.of(row).to_owned())).collect();

        let lines = || described.iter().map(|row| &row.0).chain(&totals);
        let used: Vec<_> = (0..columns.len())
            .filter(|&column| lines().any(|line| !line.cell(column).is_empty()))
            .collect();
        let grid_lines = described.iter().enumerate().map(|(index, (line, weight))| GridLine {
            keys: used.iter().map(|&column| line.keys[column]).collect(),
            parent: rows[index].parent.filter(|&parent| parent < index),
            children: tree.children(Some(index)).to_vec(),
            weight: *weight,
            ..GridLine::new(line, &used)
        });
        let mut grid_lines: Vec<_> = grid_lines.collect();
        for index in (0..grid_lines.len()).rev() {
            if let GridLine { parent: Some(parent), weight, .. } = grid_lines[index] {
                grid_lines[parent].weight = grid_lines[parent].weight.saturating_add(weight);
            }
        }
        Self {
            measure: String::new(),
            compares: false,
            title: String::new(),
            notes: Vec::new(),
            columns: used.iter().map(|&column| columns[column].title.to_string()).collect(),
            roots: tree.children(None).to_vec(),
            rows: grid_lines,
            totals: totals.iter().map(|line| GridLine::new(line, &used)).collect(),
        }
    }
}

impl GridLine {
    fn new(line: &Line, columns: &[usize]) -> Self {
        let tones = [(HOT, "hot"), (GOOD, "good")];
        Self {
            name: text::printable(&line.name).into_owned(),
            marks: text::printable(&line.marks).into_owned(),
            tone: tones.into_iter().find(|tone| tone.0 == line.style).map_or("", |tone| tone.1),
            cells: columns.iter().map(|&column| line.cell(column).to_owned()).collect(),
            ..Self::default()
        }
    }
}
