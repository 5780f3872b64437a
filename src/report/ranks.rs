//! The ranks view: how each row's wall time varies over the processes of a merged profile.

use std::io::{self, Write};

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table, Tone};
use super::notes::Notes;
use super::options::Options;
use super::outline::{Outline, Shown};
use super::render::plain;
use super::text;
use crate::profile::{Merged, Profile, Row, Spread};

const COLUMNS: [Column; 6] = [
    Column::spare("Min", 1),
    Column::new("Mean"),
    Column::new("Max"),
    Column::new("Imbalance"),
    Column::answer("Slowest"),
    Column::spare("In", 2),
];

/// The widest that the name of a process may be. It is the end of a file's name that differs.
const PROCESS_WIDTH: usize = 24;

/// Writes the least, mean and greatest wall time of each row over the processes of a
/// [merged](crate::Merger) profile, the slowest process, and the imbalance: greatest over mean.
///
/// # Errors
///
/// Only those of `out`.
pub fn ranks(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.profile.merged.is_some()
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let Analysis { profile, rows, ref tree, .. } = *analysis;
    let Some(merged) = &profile.merged else {
        return Document::titled("Ranks: this is one process; merge the profiles of several");
    };
    let threshold = options.threshold(profile);
    let mut notes = Notes::new(profile);
    let matters = |row: usize| rows[row].wall_ns >= threshold.host_ns;
    let mut lines = Outline::of_whole(tree, options.sort).lines(matters, |shown| match shown {
        Shown::Row(index) => {
            let row = &rows[index];
            let cells = row.spread.as_ref().map(|spread| cells(merged, spread));
            Line {
                marks: tree.origin(index).to_owned(),
                row: Some(index),
                tone: if lag_ns(merged, row).is_some() { Tone::Hot } else { Tone::Plain },
                ..Line::new(cells.unwrap_or_default(), &row.name)
            }
        }
        Shown::Folded(folded) => {
            let spreads = folded.iter().filter_map(|&row| rows[row].spread.as_ref());
            let mean = spreads.map(|spread| merged.mean_ns(spread)).fold(0, u64::saturating_add);
            notes.fold([Cell::Empty, Cell::Time(mean)], folded.len())
        }
    });
    lines.push(Line::rest(cells(merged, &merged.rest)));
    lines.push(Line::total(cells(merged, &merged.elapsed)));

    let mut document = Document::titled(format!("Ranks: wall time over {}", counted(merged)));
    document.table(Table::new(COLUMNS, "Name", lines));
    let is_partial =
        |row: &Row| row.spread.as_ref().is_some_and(|spread| spread.count < merged.elapsed.count);
    let legend = [
        Some("Imbalance is the longest time over the mean; 1.00 is even."),
        rows.iter()
            .any(is_partial)
            .then_some("In: how many ran the row. The others count as zero."),
        profile.ranks().map(|_| "A rank's profile does not say when it waited for another, so no gain is predicted."),
    ];
    let legend = legend.into_iter().flatten().map(str::to_owned);
    document.notes(legend.chain(notes.finish()));
    document
}

fn cells(merged: &Merged, spread: &Spread) -> [Cell; 6] {
    let Spread { min_ns, max_ns, .. } = merged.counting_all(spread);
    let mean = merged.mean_ns(spread);
    let slowest = || text::fit_end(&text::printable(&spread.slowest), PROCESS_WIDTH);
    [
        Cell::Time(min_ns),
        Cell::Time(mean),
        Cell::Time(max_ns),
        Cell::of((mean > 0).then(|| max_ns as f64 / mean as f64), Cell::Ratio),
        Cell::of((max_ns > min_ns).then(slowest), Cell::Text),
        Cell::of((spread.count < merged.elapsed.count).then_some(spread.count), Cell::Count),
    ]
}

/// How far the slowest process is behind the mean in this row, if that is 1.4 times the mean and
/// a tenth of the run.
pub(super) fn lag_ns(merged: &Merged, row: &Row) -> Option<u64> {
    let spread = row.spread.as_ref()?;
    let mean = merged.mean_ns(spread);
    let lag = spread.max_ns.saturating_sub(mean);
    (lag > 0 && lag as f64 >= 0.4 * mean as f64 && lag >= merged.elapsed.max_ns / 10).then_some(lag)
}

/// What the processes were, and so what their wall time means.
pub(super) fn processes(merged: &Merged) -> String {
    if merged.runs > 1 && merged.runs != merged.elapsed.count {
        return format!("{} in {} runs added up", counted(merged), text::count(merged.runs));
    }
    match (merged.elapsed.count, merged.are_side_by_side()) {
        (1, _) => counted(merged),
        (_, true) => format!("{} side by side", counted(merged)),
        (_, false) => format!("{} added up", counted(merged)),
    }
}

fn counted(merged: &Merged) -> String {
    let count = merged.elapsed.count;
    let (one, many) = if merged.are_side_by_side() && merged.ranks.len() as u64 == count {
        ("rank", "ranks")
    } else if merged.runs == 0 || merged.runs == count {
        ("run", "runs")
    } else {
        ("process", "processes")
    };
    text::counted(count, one, many)
}
