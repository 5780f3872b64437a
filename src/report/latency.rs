//! The latency view: how long async spans took, and how much of that they waited.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::names::Names;
use super::options::Options;
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::{FAINT, STRONG};
use super::{notes, text};
use crate::profile::{Profile, Row};

const COLUMNS: [Column; 12] = [
    Column::new("Calls"),
    Column::spare("Polls", 2),
    Column::spare("Busy", 4),
    Column::spare("Idle", 4),
    Column::new("Unpolled"),
    Column::new("Busy/call"),
    Column::new("Idle/call"),
    Column::spare("Max poll", 1),
    Column::new("p50"),
    Column::spare("p90", 5),
    Column::new("p99"),
    Column::spare("Max", 3),
];

/// More rows than this fold into one, unless the threshold is 0.
const MOST_ROWS: usize = 40;
/// Every future is unpolled for a moment. Less than this percentage of a row's time is not shown.
const LEAST_UNPOLLED_SHARE: f64 = 10.0;
const LEAST_UNPOLLED_NS: u64 = 1_000_000;

/// Writes, for each async row, its calls and polls, its busy and idle time, its longest poll,
/// and the quantiles of the time from a span's first entry to its last exit.
///
/// A row is listed if any of its spans was entered again after an exit, whether or not it has
/// closed. The entry that a future makes when it is dropped is left out, and a long wait for that
/// entry has a column of its own.
///
/// # Errors
///
/// Only those of `out`.
pub fn latency(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let mut rows: Vec<_> =
        profile.rows.iter().enumerate().filter(|(_, row)| row.has_latency()).collect();
    let mut page = Page { out: &mut out, options };
    if rows.is_empty() {
        return page.sentence("Latency: no span was entered more than once", STRONG);
    }
    rows.sort_by_key(|(_, row)| Reverse(lifetime(row)));
    let shown = if options.threshold == 0.0 || rows.len() <= MOST_ROWS + 1 {
        rows.len()
    } else {
        MOST_ROWS
    };
    let (shown, folded) = rows.split_at(shown);

    let mut notes = notes::Notes::new(profile);
    let names = Names::new(&profile.rows);
    let mut lines: Vec<_> = shown
        .iter()
        .map(|&(index, row)| Line::new(cells(row), names.with_ancestors(index)))
        .collect();
    if !folded.is_empty() {
        let mut sum = Row::default();
        for (_, row) in folded {
            sum.add_own(row);
            sum.durations.merge(&row.durations);
        }
        lines.push(Line { style: FAINT, ..Line::new(cells(&sum), notes.more(folded.len())) });
    }
    page.sentence(
        &format!("Latency: {}", text::counted(rows.len() as u64, "async row", "async rows")),
        STRONG,
    )?;
    page.table(&COLUMNS, "Name", &lines)?;
    let legend = "Quantiles run from first entry to last exit, over the spans that have closed.";
    let cancelled = rows.iter().any(|(_, row)| unpolled(row).is_some()).then_some(
        "Unpolled runs from a last poll to the drop, as when cancelled, and is in no other column.",
    );
    let legend = [legend].into_iter().chain(cancelled).map(str::to_owned);
    page.notes(&legend.chain(notes.finish()).collect::<Vec<_>>())
}

fn lifetime(row: &Row) -> u64 {
    row.durations.total_ns().saturating_add(row.waited_ns())
}

fn unpolled(row: &Row) -> Option<u64> {
    let share = text::share(row.unpolled_ns as f64, lifetime(row) as f64);
    let is_long = row.unpolled_ns / row.drops.max(1) >= LEAST_UNPOLLED_NS;
    (is_long && share >= LEAST_UNPOLLED_SHARE).then_some(row.unpolled_ns)
}

fn cells(row: &Row) -> Vec<String> {
    let (busy, idle) = (row.durations.total_ns(), row.idle_ns);
    let per_call = [busy, idle].map(|time| time.checked_div(row.calls));
    let quantiles = [0.5, 0.9, 0.99, 1.0].map(|share| row.latencies.quantile_ns(share));
    let times = [Some(busy), Some(idle), unpolled(row)]
        .into_iter()
        .chain(per_call)
        .chain([row.durations.max_ns()])
        .chain(quantiles);
    let counts = [row.calls, row.enters.saturating_sub(row.drops)].map(text::count);
    counts
        .into_iter()
        .chain(times.map(|time| time.map(text::duration).unwrap_or_default()))
        .collect()
}
