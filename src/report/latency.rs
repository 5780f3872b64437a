//! The latency view: how long async calls took, and which of their steps the time went to.

use std::cmp::Reverse;
use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table};
use super::options::Options;
use super::outline::{Outline, Shown};
use super::render::plain;
use super::{notes, text};
use crate::base::sorting::Sorting;
use crate::profile::{Distribution, Profile, Row, outermost};

const COLUMNS: [Column; 16] = [
    Column::new("Calls"),
    Column::new("Cancelled"),
    Column::new("Open"),
    Column::new("Oldest"),
    Column::spare("Polls", 5),
    Column::spare("Busy", 7),
    Column::spare("Idle", 7),
    Column::spare("Critical", 1),
    Column::spare("Busy/call", 2),
    Column::spare("Idle/call", 2),
    Column::spare("Max poll", 4),
    Column::new("p50"),
    Column::spare("p90", 6),
    Column::answer("p99"),
    Column::spare("p99.9", 3),
    Column::spare("Max", 3),
];

/// More trees than this fold into one line, unless the threshold is 0.
const MOST_TREES: usize = 40;
/// With fewer calls than this, p99.9 would only repeat the longest.
const CALLS_FOR_P999: u64 = 1_000;

/// Writes each row whose calls wait, with the tree of all that ran under it: calls and polls, busy and idle
/// time, the longest poll, and the quantiles of the calls' durations.
///
/// It has every row in which a span was entered again after an exit, whether or not that is a
/// future. Calls that were cancelled count up to that moment, and open ones are counted apart.
///
/// # Errors
///
/// Only those of `out`.
pub fn latency(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.rows.iter().any(Row::has_latency)
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    if !applies(analysis) {
        return Document::titled("Latency: no span was entered more than once");
    }
    let Analysis { rows, tree, .. } = analysis;
    // The view's trees start at the outermost rows with latency, and the longest comes first.
    let root_of = outermost(rows, Row::has_latency);
    let mut roots: Vec<_> = (0..rows.len()).filter(|&row| root_of[row] == Some(row)).collect();
    roots.order_by_key(|&row| Reverse(rows[row].lifetime_ns()));
    let most = if options.threshold > 0.0 { MOST_TREES } else { usize::MAX };
    let shown_roots: FxHashSet<_> = roots.iter().take(most).collect();
    let matters = matters_to_latency(rows, options);
    let is_shown =
        |row: usize| matters[row] && root_of[row].is_some_and(|it| shown_roots.contains(&it));

    let has_steps = |row: usize| !tree.children(Some(row)).is_empty();
    // A request's own line has its own time, and so the lines under it add up to the whole.
    let critical = |row: usize, time: Option<u64>| {
        let request = analysis.request_of(row).filter(|&request| has_steps(request));
        let request = request.and_then(|request| rows[request].request_ns);
        Cell::of(time.zip(request), |(time, whole)| Cell::share(time, whole))
    };
    let mut notes = notes::Notes::new(analysis.profile);
    let lines = Outline { tree, roots: &roots, sort: None }.lines(is_shown, |shown| match shown {
        Shown::Row(index) => {
            let cells = cells(&rows[index], critical(index, rows[index].critical_ns));
            let line = Line { row: Some(index), ..Line::new(cells, &rows[index].name) };
            match root_of[index] == Some(index) {
                true => Line { name: tree.with_ancestors(index), ..line },
                false => Line { marks: tree.origin(index).to_owned(), ..line },
            }
        }
        Shown::Folded(folded) => {
            let path = analysis.path.as_ref().filter(|_| root_of[folded[0]] != Some(folded[0]));
            let time = path.map(|path| {
                folded.iter().map(|&row| path.with_children[row]).fold(0, u64::saturating_add)
            });
            let cells =
                folded_cells(folded.iter().map(|&row| &rows[row]), critical(folded[0], time));
            notes.fold(cells, folded.len())
        }
    });

    let listed: Vec<_> =
        rows.iter().zip(&root_of).filter_map(|(row, root)| root.and(Some(row))).collect();
    let has_critical = (0..rows.len()).any(|row| rows[row].request_ns.is_some() && has_steps(row));
    let mut document = Document::titled(title(rows));
    document.table(Table::new(COLUMNS, "Name", lines));
    document.notes(legend(&listed, has_critical).chain(notes.finish()));
    document
}

fn title(rows: &[Row]) -> String {
    let count = |test: fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count() as u64;
    let all = count(Row::has_latency);
    let async_rows = count(Row::is_async);
    if async_rows == all {
        return format!("Latency: {}", text::counted(all, "async row", "async rows"));
    }
    let known = if async_rows == 0 { "none".to_owned() } else { text::count(async_rows) };
    format!("Latency: {}, {known} known to be async", text::counted(all, "row", "rows"))
}

/// For each row, whether a report on latency must show it. An outermost async row always is. A row
/// under one is if it holds enough of that one's time, or if one call of it could explain the p99.
/// So is a step that an open call has been in for that long.
pub(super) fn matters_to_latency(rows: &[Row], options: &Options) -> Vec<bool> {
    let p99s: Vec<_> = rows.iter().map(|row| row.call_durations().quantile_ns(0.99)).collect();
    let matters = |(row, whole): (&Row, Option<usize>)| {
        whole.is_some_and(|whole| {
            let share = text::share(row.lifetime_ns() as f64, rows[whole].lifetime_ns() as f64);
            let oldest_open = (row.open_calls > 0).then_some(row.oldest_open_ns);
            let longest = row.call_durations().max_ns().max(oldest_open).zip(p99s[whole]);
            share >= options.threshold || longest.is_some_and(|(longest, p99)| longest >= p99 / 2)
        })
    };
    rows.iter().zip(wholes(rows)).map(matters).collect()
}

/// For each row, the row whose latency it is a part of. That is the request that it ran under, if
/// there is one: an async `main` or a listener's loop may be above that.
fn wholes(rows: &[Row]) -> Vec<Option<usize>> {
    let requests = outermost(rows, Row::is_request).into_iter();
    requests.zip(outermost(rows, Row::has_latency)).map(|(request, any)| request.or(any)).collect()
}

fn legend(listed: &[&Row], has_critical: bool) -> impl Iterator<Item = String> {
    let lines = [
        (true, "Quantiles run from first entry to last exit, over the spans that have closed."),
        (
            has_critical,
            "Critical is the part of the request's latency that it waited for the row itself.",
        ),
        (
            listed.iter().any(|row| row.cancelled > 0),
            "Cancelled calls were dropped while they waited, and count up to that moment.",
        ),
        (
            listed.iter().any(|row| row.open_calls > 0),
            "Open calls have not ended, and are in no quantile. Oldest is the age of the first of them.",
        ),
    ];
    lines.into_iter().filter(|line| line.0).map(|line| line.1.to_owned())
}

fn cells(row: &Row, critical: Cell) -> Vec<Cell> {
    let mut cells = sums(row, may_be_polled(row), critical);
    // Of spans that are kept and have not closed, only the entries are known.
    let has_ended = !row.was_reentered() || row.open_calls > 0 || !row.latencies.is_empty();
    let quantiles = quantiles(&row.span_durations());
    cells.extend(quantiles.map(|time| Cell::of(time.filter(|_| has_ended), Cell::Time)));
    cells
}

fn may_be_polled(row: &Row) -> bool {
    row.is_async() || row.has_waits()
}

/// The cells before the quantiles. A synchronous row has nothing in those about polls and waits.
fn sums(row: &Row, has_polls: bool, critical: Cell) -> Vec<Cell> {
    let count = |count: u64, is_shown: bool| Cell::of(is_shown.then_some(count), Cell::Count);
    let time = |time: u64, is_shown: bool| Cell::of(is_shown.then_some(time), Cell::Time);
    let (mean_busy, mean_idle) = row.mean_call_ns();
    vec![
        count(row.calls, true),
        count(row.cancelled, row.cancelled > 0),
        count(row.open_calls, row.open_calls > 0),
        time(row.oldest_open_ns, row.open_calls > 0),
        count(row.enters.saturating_sub(row.drops), has_polls),
        time(row.busy_ns(), true),
        time(row.waited_ns(), row.was_reentered()),
        critical,
        time(mean_busy, row.calls > 0),
        time(mean_idle, row.calls > 0 && row.was_reentered()),
        Cell::of(row.durations.max_ns().filter(|_| has_polls), Cell::Time),
    ]
}

fn quantiles(calls: &Distribution) -> [Option<u64>; 5] {
    let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(|at| calls.quantile_ns(at));
    [p50, p90, p99, p999.filter(|_| calls.count() >= CALLS_FOR_P999), max]
}

/// Only the sums: the calls of different rows have no quantiles in common.
fn folded_cells<'a>(rows: impl Iterator<Item = &'a Row>, critical: Cell) -> Vec<Cell> {
    let mut sum = Row::default();
    let mut has_polls = false;
    for row in rows {
        sum.add_own(row);
        sum.add_inclusive(row);
        sum.durations.merge(&row.durations);
        sum.add_open_calls(row.open_calls, row.oldest_open_ns);
        has_polls |= may_be_polled(row);
    }
    sums(&sum, has_polls, critical)
}
