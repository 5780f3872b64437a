//! The columns and rows of the page's tree.

use serde::Serialize;

use super::bar::{self, BarPart};
use super::detail::RowDetail;
use super::measure::Measure;
use crate::profile::{Figure, Profile, Row, with_ancestors_of};
use crate::report::analysis::Analysis;
use crate::report::diff::{self, DiffView};
use crate::report::document::{Column, Line, Table, Tone};
use crate::report::named_tree::NamedTree;
use crate::report::options::Options;
use crate::report::pipeline::{self, Pipeline};
use crate::report::render::html;
use crate::report::sort::Sort;
use crate::report::text;

/// The columns that a profile with async rows has besides the usual ones.
const LATENCY: [Figure; 3] = [Figure::Mean, Figure::P50, Figure::P99];

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Grid {
    #[serde(skip)]
    pub title: String,
    #[serde(skip)]
    pub notes: Vec<String>,
    columns: Vec<String>,
    /// In a narrow window, the column with the highest of these is the first to go.
    spare: Vec<i16>,
    sorted_by: Option<&'static str>,
    compares: bool,
    /// What the length of a bar stands for.
    bar_length: &'static str,
    bar_parts: &'static [BarPart],
    measures: Vec<Measure>,
    /// The top-level rows.
    roots: Vec<usize>,
    rows: Vec<GridRow>,
    totals: Vec<GridLine>,
}

#[derive(Serialize)]
struct GridLine {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    marks: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tone: Option<&'static str>,
    cells: Vec<String>,
}

#[derive(Serialize)]
struct GridRow {
    #[serde(flatten)]
    line: GridLine,
    /// What each cell is sorted by, unless it is empty.
    keys: Vec<Option<f64>>,
    parent: Option<usize>,
    children: Vec<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfolded: bool,
    bar: Vec<u64>,
    #[serde(flatten)]
    detail: RowDetail,
}

/// What a profile or a diff has to say of one row, besides its line.
struct Described {
    /// Whether the tree starts unfolded down to it.
    matters: bool,
    bar: Vec<u64>,
    detail: RowDetail,
}

impl Grid {
    pub(crate) fn of_profile(analysis: &Analysis<'_>, options: &Options) -> Self {
        let Analysis { profile, rows, is_service, .. } = *analysis;
        let sorted_by = options.sort.and_then(Sort::figure);
        let mut view = Pipeline::new(analysis, further_figures(profile, sorted_by));
        let mut lines: Vec<_> = (0..rows.len()).map(|row| view.row(row)).collect();
        lines.extend(view.totals());
        let columns = view.columns().into_iter().map(|column| for_page(column, is_service));
        let table = Table::new(columns.collect::<Vec<_>>(), "Name", lines);

        let matters = pipeline::matters(analysis, options);
        let described = rows.iter().enumerate().map(|(index, row)| Described {
            matters: matters(index),
            bar: bar::of_time(row, analysis.self_time(index), is_service),
            detail: RowDetail::of_row(analysis, index),
        });
        let grid = Self::new(&analysis.tree, &table, described.collect(), options.sort);

        let has_overlap = analysis.path.as_ref().is_some_and(|path| path.has_overlap);
        let whole = if has_overlap { "the critical path" } else { "the total" };
        let has_hot = grid.rows.iter().any(|row| row.line.tone.is_some());
        let hot = has_hot.then(|| format!("Red rows have over 10% of {whole} by themselves."));
        let heading = options.sort.map(|_| sorted_by.map_or("Name", |figure| figure.about().title));
        Self {
            title: pipeline::title(profile),
            notes: hot.into_iter().chain(view.finish()).collect(),
            sorted_by: heading,
            bar_length: if is_service { "latency of all calls" } else { "wall time" },
            bar_parts: &bar::PARTS_OF_TIME,
            measures: Measure::of_profile(analysis, sorted_by),
            ..grid
        }
    }

    pub(crate) fn of_diff(view: &DiffView<'_>, options: &Options) -> Self {
        let diff = view.diff;
        let mut lines: Vec<_> = (0..diff.rows.len()).map(|row| view.row(row)).collect();
        lines.extend(view.totals());
        let table = Table::new(diff::COLUMNS, "Name", lines);
        let described = diff.compared.iter().enumerate().map(|(index, compared)| Described {
            matters: compared.share_of_spans >= options.threshold
                || table.lines[index].tone != Tone::Plain,
            bar: bar::of_change(compared.change),
            detail: RowDetail::of_source(&diff.rows[index]),
        });
        let colors = "Red rows grew by more than noise, and green rows shrank.";
        Self {
            title: view.title(),
            notes: view
                .legend()
                .into_iter()
                .flat_map(|legend| [colors.to_owned(), legend])
                .collect(),
            compares: true,
            bar_length: "the larger side",
            bar_parts: &bar::PARTS_OF_CHANGE,
            measures: Measure::of_diff(view),
            ..Self::new(&view.tree, &table, described.collect(), None)
        }
    }

    /// `table` has a line for each row of `tree`, and then the totals.
    fn new(
        tree: &NamedTree<'_>,
        table: &Table,
        described: Vec<Described>,
        sort: Option<Sort>,
    ) -> Self {
        let rows = tree.rows;
        let under = |parent| {
            let mut children = tree.children(parent).to_vec();
            if let Some(sort) = sort {
                sort.apply(rows, &mut children);
            }
            children
        };
        let (used, columns): (Vec<_>, Vec<_>) = table.used_columns().into_iter().unzip();
        let (lines, totals) = table.lines.split_at(rows.len());
        let is_shown = with_ancestors_of(rows, described.iter().map(|row| row.matters).collect());
        let grid_rows = described.into_iter().enumerate().map(|(index, row)| GridRow {
            line: GridLine::new(&lines[index], &used),
            keys: used.iter().map(|&column| lines[index].cell(column).value()).collect(),
            parent: rows[index].parent.filter(|&parent| parent < index),
            children: under(Some(index)),
            unfolded: tree.children(Some(index)).iter().any(|&child| is_shown[child]),
            bar: row.bar,
            detail: row.detail,
        });
        Self {
            columns: columns.iter().map(|column| column.title.to_string()).collect(),
            spare: columns.iter().map(|column| html::spare(column)).collect(),
            roots: under(None),
            rows: grid_rows.collect(),
            totals: totals.iter().map(|line| GridLine::new(line, &used)).collect(),
            ..Self::default()
        }
    }
}

/// The figures that the page has room for, and a terminal does not.
fn further_figures(profile: &Profile, sorted_by: Option<Figure>) -> impl Iterator<Item = Figure> {
    let has_async = profile.rows.iter().any(Row::is_async);
    let mut counters: Vec<_> = Figure::counters_in(&profile.rows).collect();
    // The usual columns have it as a share, where it says more than self time does.
    counters.retain(|&counter| counter != Figure::Critical);
    Figure::ALL.iter().copied().filter(move |figure| {
        sorted_by == Some(*figure)
            || counters.contains(figure)
            || (has_async && LATENCY.contains(figure))
    })
}

/// Says how readily a column gives way on the page. Counters go first, since the bar and the
/// detail have them too. A service's latency goes last.
fn for_page(column: Column, is_service: bool) -> Column {
    match column.figure {
        Some(figure) if figure == Figure::Enters || Figure::COUNTERS.contains(&figure) => {
            Column { spare: u8::MAX, ..column }
        }
        Some(Figure::P99) if is_service => Column { is_answer: true, ..column },
        Some(Figure::P50) if is_service => column,
        _ => Column { spare: column.spare + 1, ..column },
    }
}

impl GridLine {
    fn new(line: &Line, columns: &[usize]) -> Self {
        Self {
            name: text::printable(&line.name.own).into_owned(),
            marks: text::printable(&line.marks).into_owned(),
            tone: matches!(line.tone, Tone::Hot | Tone::Good).then(|| html::class(line.tone)),
            cells: columns.iter().map(|&column| line.cell(column).text()).collect(),
        }
    }
}
