//! The latency view: how long async spans took, and how much of that they waited.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::names::with_ancestors;
use super::table::{Column, FAINT, Line, Page, STRONG};
use super::{Options, notes, text};
use crate::{Profile, Row};

const COLUMNS: [Column; 11] = [
    Column::new("Calls"),
    Column::spare("Polls", 2),
    Column::spare("Busy", 4),
    Column::spare("Idle", 4),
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

/// Writes, for each async row, its calls and polls, its busy and idle time, its longest poll,
/// and the quantiles of the time from a span's first entry to its last exit.
///
/// Async rows are those with several closed spans that were entered more than once, or if there
/// are none, those with idle time. The entry that a future makes when it is dropped is left out.
///
/// # Errors
///
/// Only those of `out`.
pub fn latency(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let those = |is_async: fn(&Row) -> bool| {
        profile.rows.iter().filter(|row| is_async(row)).collect::<Vec<_>>()
    };
    let mut rows = those(|row| row.latencies.count() > 1);
    if rows.is_empty() {
        rows = those(|row| row.idle_ns > 0);
    }
    let mut page = Page { out: &mut out, options };
    if rows.is_empty() {
        return page.sentence("Latency: no span was entered more than once", STRONG);
    }
    rows.sort_by_key(|row| Reverse(row.durations.total_ns().saturating_add(row.idle_ns)));
    let shown = if options.threshold == 0.0 || rows.len() <= MOST_ROWS + 1 {
        rows.len()
    } else {
        MOST_ROWS
    };
    let (shown, folded) = rows.split_at(shown);

    let mut notes = notes::Notes::new(profile);
    let mut lines: Vec<_> =
        shown.iter().map(|row| Line::new(cells(row), with_ancestors(&profile.rows, row))).collect();
    if !folded.is_empty() {
        let mut sum = Row::default();
        for row in folded {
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
    page.notes(&[legend.to_owned()].into_iter().chain(notes.finish()).collect::<Vec<_>>())
}

fn cells(row: &Row) -> Vec<String> {
    let (busy, idle) = (row.durations.total_ns(), row.idle_ns);
    let per_call = [busy, idle].map(|time| time.checked_div(row.calls));
    let quantiles = [0.5, 0.9, 0.99, 1.0].map(|share| row.latencies.quantile_ns(share));
    let times = [Some(busy), Some(idle)]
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
