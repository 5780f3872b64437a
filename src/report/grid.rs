//! A whole tree as data for the HTML page, which sorts, searches and folds it.
//!
//! `web/data.d.ts` describes it to the page's scripts.

use serde::Serialize;

use super::diff::{self, DiffView};
use super::names::origins;
use super::pipeline::{self, Pipeline};
use super::table::content::{Column, Line};
use super::table::style::{GOOD, HOT};
use super::text;
use crate::profile::{Compared, Diff, Profile, Row, Tree};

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
    rows: Vec<Entry>,
    totals: Vec<Entry>,
}

#[derive(Default, Serialize)]
struct Entry {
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
}

impl Grid {
    pub(crate) fn of_profile(profile: &Profile) -> Self {
        let mut view = Pipeline::new(profile);
        let totals = view.totals().into();
        let grid = Self::new(&profile.rows, &pipeline::COLUMNS, totals, |index, origin| {
            let row = &profile.rows[index];
            let kernels = row.gpu.as_ref().and_then(|gpu| gpu.total.kernels);
            let millicores = row.cores.map(|cores| (cores * 1e3) as u64);
            let [gpu, kernels, millicores] =
                [row.gpu_ns, kernels, millicores].map(Option::unwrap_or_default);
            let Row { wall_ns, user_ns, self_ns, calls, enters, .. } = *row;
            let keys =
                [wall_ns, wall_ns, user_ns, self_ns, gpu, kernels, millicores, calls, enters];
            (view.row(row, origin), keys.map(|key| key as f32), self_ns)
        });
        let measure = "Width is user time, which is summed over threads.".to_owned();
        let has_hot = grid.rows.iter().any(|row| !row.tone.is_empty());
        let hot = has_hot.then(|| "Red rows have over 10% of the total by themselves.".to_owned());
        let notes = hot.into_iter().chain(view.finish()).collect();
        Self { title: pipeline::title(profile), notes, measure, ..grid }
    }

    pub(crate) fn of_diff(diff: &Diff) -> Self {
        let view = DiffView(diff);
        let grid = Self::new(&diff.rows, &diff::COLUMNS, view.totals(), |index, origin| {
            let Compared { change, own, .. } = diff.compared[index];
            let [base, new, noise] =
                [change.base, change.new, change.noise].map(|key| key.unwrap_or(0) as f32);
            let growth = change.growth() as f32;
            let keys = [base, new, growth, growth / base.max(1.0), noise];
            // The larger side, so that rows that were removed have a place too.
            (view.row(index, origin), keys, own.base.max(own.new).unwrap_or(0))
        });
        let measure = format!("Width adds up each row's {} on its larger side.", view.own_noun());
        let notes = view.legend().into_iter().collect();
        Self { title: view.title(), notes, measure, compares: true, ..grid }
    }

    /// `describe` gives a row's line, its keys, and what it adds to the weight of its children.
    fn new<const N: usize>(
        rows: &[Row],
        columns: &[Column; N],
        totals: Vec<Line>,
        mut describe: impl FnMut(usize, String) -> (Line, [f32; N], u64),
    ) -> Self {
        let tree = Tree::new(rows);
        let mut all_origins = origins(rows, tree.children(None));
        all_origins.extend((0..rows.len()).flat_map(|row| origins(rows, tree.children(Some(row)))));
        let described: Vec<_> = (0..rows.len())
            .map(|row| describe(row, all_origins.remove(&row).unwrap_or_default()))
            .collect();

        let lines = || described.iter().map(|row| &row.0).chain(&totals);
        let used: Vec<_> =
            (0..N).filter(|&column| lines().any(|line| !line.cell(column).is_empty())).collect();
        let entries = described.iter().enumerate().map(|(index, (line, keys, weight))| Entry {
            keys: used.iter().map(|&column| keys[column]).collect(),
            parent: rows[index].parent.filter(|&parent| parent < index),
            children: tree.children(Some(index)).to_vec(),
            weight: *weight,
            ..Entry::new(line, &used)
        });
        let mut entries: Vec<_> = entries.collect();
        for index in (0..entries.len()).rev() {
            if let Entry { parent: Some(parent), weight, .. } = entries[index] {
                entries[parent].weight = entries[parent].weight.saturating_add(weight);
            }
        }
        Self {
            measure: String::new(),
            compares: false,
            title: String::new(),
            notes: Vec::new(),
            columns: used.iter().map(|&column| columns[column].title.to_string()).collect(),
            roots: tree.children(None).to_vec(),
            rows: entries,
            totals: totals.iter().map(|line| Entry::new(line, &used)).collect(),
        }
    }
}

impl Entry {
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
