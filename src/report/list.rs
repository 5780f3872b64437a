//! The list view: one line for each name, wherever in the tree it ran.

use std::io::{self, Write};

use super::names::origins;
use super::notes::Notes;
use super::options::{Options, Threshold};
use super::sort::Sort;
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::{FAINT, STRONG};
use super::text;
use crate::profile::{Profile, Row, flatten};

/// The columns after Wall and %, and how readily each is given up.
const FIGURES: [(Sort, &str, u8); 11] = [
    (Sort::User, "User", 2),
    (Sort::SelfTime, "Self", 0),
    (Sort::Cpu, "CPU", 4),
    (Sort::Gpu, "GPU", 0),
    (Sort::Calls, "Calls", 0),
    (Sort::Enters, "Enters", 3),
    (Sort::Min, "Min", 7),
    (Sort::Mean, "Mean", 0),
    (Sort::P50, "p50", 6),
    (Sort::P99, "p99", 5),
    (Sort::Max, "Max", 1),
];

const KERNEL_COLUMNS: [Column; 3] = [
    Column::spare("Kernels", 2),
    Column::spare("In kernels", 4),
    Column::spare("Cycles (est.)", 8),
];

/// Writes the rows merged by name and target, with self time and the spread of their entries.
/// Recursion counts once.
///
/// # Errors
///
/// Only those of `out`.
pub fn list(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let rows = flatten(profile);
    let mut order: Vec<_> = (0..rows.len()).collect();
    let sort = options.sort.unwrap_or(Sort::Wall);
    sort.apply(&rows, &mut order);
    let origins = origins(&rows, &order);
    let (shown, folded) = fold(&rows, order, options.threshold(profile), sort);

    let said = FIGURES.map(|(column, ..)| column == sort || says_something(&rows, column));
    let cells = |row: &Row| {
        let figures = FIGURES
            .iter()
            .zip(said)
            .map(|(&(column, ..), said)| cell(row, column).filter(|_| said));
        let wall = [text::duration(row.wall_ns), text::percent(row.wall_ns, profile.elapsed_ns)];
        wall.into_iter()
            .chain(figures.chain(kernel_cells(row)).map(Option::unwrap_or_default))
            .collect::<Vec<_>>()
    };
    let mut notes = Notes::new(profile);
    let mut lines = Vec::with_capacity(shown.len() + 1);
    for index in shown {
        let row = &rows[index];
        let marks = origins.get(&index).cloned().unwrap_or_default() + &notes.after(row);
        lines.push(Line { marks, ..Line::new(cells(row), &row.name) });
    }
    if !folded.is_empty() {
        let mut sum = Row::default();
        for row in folded.iter().map(|&row| &rows[row]) {
            sum.add_own(row);
            sum.add_inclusive(row);
        }
        sum.wall_ns = sum.wall_ns.min(profile.elapsed_ns);
        lines.push(Line { style: FAINT, ..Line::new(cells(&sum), notes.more(folded.len())) });
    }

    let figures = FIGURES
        .map(|(column, title, spare)| Column::spare(title, if column == sort { 0 } else { spare }));
    let columns: Vec<_> = [Column::new("Wall"), Column::new("%")]
        .into_iter()
        .chain(figures)
        .chain(KERNEL_COLUMNS)
        .collect();
    let mut page = Page { out: &mut out, options };
    page.sentence(
        &format!("List: {}, sorted by {sort}", text::counted(rows.len() as u64, "name", "names")),
        STRONG,
    )?;
    if !lines.is_empty() {
        page.table(&columns, "Name", &lines)?;
    }
    page.notes(&notes.finish())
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

fn cell(row: &Row, column: Sort) -> Option<String> {
    column.figure(row).map(if matches!(column, Sort::Calls | Sort::Enters) {
        text::count
    } else {
        text::duration
    })
}

fn kernel_cells(row: &Row) -> [Option<String>; 3] {
    let total = row.gpu.as_ref().map(|gpu| gpu.total.clone()).unwrap_or_default();
    [
        total.kernels.map(text::count),
        total.kernel_ns.map(text::duration),
        total.estimated_cycles.map(text::count),
    ]
}

/// Whether a column would do more than repeat another.
fn says_something(rows: &[Row], column: Sort) -> bool {
    rows.iter().any(|row| match column {
        Sort::User => text::differ(row.user_ns, row.wall_ns),
        Sort::Enters => row.enters != row.calls,
        Sort::Mean => row.durations.count() > 1,
        Sort::Min | Sort::P50 | Sort::P99 | Sort::Max => {
            row.durations.min_ns() != row.durations.max_ns()
        }
        _ => true,
    })
}
