//! The list view: one line for each name, wherever in the tree it ran.

use std::io::{self, Write};

use super::analysis::Analysis;
use super::document::{Block, Cell, Column, Document, Line, Table};
use super::notes::Notes;
use super::options::{Options, Threshold};
use super::origins::Origins;
use super::render::plain;
use super::sort::Sort;
use super::text;
use super::throughput::Throughput;
use crate::profile::{Figure, Profile, Row, flatten};

const KERNEL_COLUMNS: [Column; 3] = [
    Column::spare("Kernels", 2),
    Column::spare("In kernels", 4),
    Column::spare("Cycles (est.)", 8),
];

/// Writes the rows merged by name and call site, with self time and the spread of their entries.
/// Recursion counts once.
///
/// # Errors
///
/// Only those of `out`.
pub fn list(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(_: &Analysis<'_>) -> bool {
    true
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let rows = flatten(profile);
    let mut order: Vec<_> = (0..rows.len()).collect();
    let sort = options.sort.unwrap_or(Sort::Wall);
    sort.apply(&rows, &mut order);
    let origins = Origins::by_name(&rows);
    let (shown, folded) = fold(&rows, order, options.threshold(profile), sort);

    let is_sorted_by = |figure| sort.figure() == Some(figure);
    let figures: Vec<_> = Figure::ALL
        .iter()
        .copied()
        .filter(|&figure| figure != Figure::Wall)
        .filter(|&figure| is_sorted_by(figure) || says_something(&rows, figure))
        .collect();
    let cells = |row: &Row| {
        let wall = [Cell::Time(row.wall_ns), Cell::share(row.wall_ns, profile.elapsed_ns)];
        wall.into_iter()
            .chain(figures.iter().map(|&figure| cell(row, figure)))
            .chain(kernel_cells(row))
            .chain(Throughput::ALL.map(|way| way.cell(row)))
            .collect::<Vec<_>>()
    };
    let largest_namesake = analysis.largest_namesakes();
    let mut notes = Notes::new(profile);
    let mut lines = Vec::with_capacity(shown.len() + 1);
    for index in shown {
        let row = &rows[index];
        let marks = origins.of(index).to_owned() + &notes.after(row);
        lines.push(Line { marks, row: largest_namesake(row), ..Line::new(cells(row), &row.name) });
    }
    if !folded.is_empty() {
        let mut sum = Row::default();
        for row in folded.iter().map(|&row| &rows[row]) {
            sum.add_own(row);
            sum.add_inclusive(row);
        }
        sum.counts.clear();
        sum.gain_ns = None;
        sum.wall_ns = sum.wall_ns.min(profile.elapsed_ns);
        lines.push(notes.fold(cells(&sum), folded.len()));
    }

    let figures = figures.iter().map(|&figure| {
        Column::of_figure(figure, if is_sorted_by(figure) { 0 } else { spare(figure) })
    });
    let columns: Vec<_> = [Column::of_figure(Figure::Wall, 0), Column::new("%")]
        .into_iter()
        .chain(figures)
        .chain(KERNEL_COLUMNS)
        .chain(Throughput::ALL.map(Throughput::column))
        .collect();
    let mut document = Document::default();
    document.push(Block::Heading {
        text: format!("List: {}", text::counted(rows.len() as u64, "name", "names")),
        order: Some(sort.to_string()),
    });
    if !lines.is_empty() {
        let sorted_by = Some(sort.figure().map_or("Name", |figure| figure.about().title));
        document.table(Table { sorted_by, ..Table::new(columns, "Name", lines) });
    }
    document.notes(notes.finish());
    document
}

/// Splits `order` into the rows to show and those to fold. A row that ranks above one that
/// takes real time is shown too, since the reader asked for that ranking.
fn fold(
    rows: &[Row],
    mut order: Vec<usize>,
    threshold: Threshold,
    sort: Sort,
) -> (Vec<usize>, Vec<usize>) {
    let matters = |&row: &usize| threshold.is_met_by(&rows[row]);
    if order.iter().filter(|row| !matters(row)).count() <= 1 {
        return (order, Vec::new());
    }
    if sort == Sort::Name {
        return order.into_iter().partition(matters);
    }
    let shown = order.iter().rposition(matters).map_or(0, |last| last + 1);
    let folded = order.split_off(if shown + 1 == order.len() { order.len() } else { shown });
    (order, folded)
}

fn cell(row: &Row, figure: Figure) -> Cell {
    Cell::of(figure.of_row(row), |amount| Cell::amount(figure.about().unit, amount))
}

fn kernel_cells(row: &Row) -> [Cell; 3] {
    let total = row.gpu.as_ref().map(|gpu| gpu.total.clone()).unwrap_or_default();
    [
        Cell::of(total.kernels, Cell::Count),
        Cell::of(total.kernel_ns, Cell::Time),
        Cell::of(total.estimated_cycles, Cell::Count),
    ]
}

/// Whether a column would do more than repeat another, or show the small waits that any run has.
fn says_something(rows: &[Row], figure: Figure) -> bool {
    let least_wait = Figure::SelfTime.total(rows).unwrap_or(0) / 50 + 1;
    rows.iter().any(|row| match figure {
        Figure::User => text::differ(row.user_ns, row.wall_ns),
        Figure::Enters => row.enters != row.calls,
        Figure::Mean => row.durations.count() > 1,
        Figure::Min | Figure::P50 | Figure::P99 | Figure::Max => {
            row.durations.min_ns() != row.durations.max_ns()
        }
        Figure::Blocked | Figure::Queued => figure.of_row(row) >= Some(least_wait),
        Figure::Blocks | Figure::Critical | Figure::Gain => false,
        _ => true,
    })
}

/// How readily a narrow terminal gives up a figure's column. Those at 0 always stay.
fn spare(figure: Figure) -> u8 {
    match figure {
        Figure::SelfTime | Figure::Gpu | Figure::Calls | Figure::Mean => 0,
        Figure::Max => 1,
        Figure::User => 2,
        Figure::Cpu => 4,
        Figure::P99 => 5,
        Figure::P50 => 6,
        Figure::Min => 7,
        _ => 3,
    }
}
