//! The critical view: the rows, and the threads in no span, by what making them faster would save.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::analysis::Analysis;
use super::critical_path::CriticalPath;
use super::document::{Block, Cell, Column, Document, Line, Table};
use super::notes::Notes;
use super::options::Options;
use super::render::plain;
use super::sort::Sort;
use super::text;
use crate::base::sorting::Sorting;
use crate::profile::{PathOf, Profile};

/// Unless the threshold is 0, the view has at most this many lines.
const MOST_LINES: usize = 30;

/// Writes each row's gain, which is what would be saved if the row and all under it were twice as
/// fast, and its own time on the critical path. Threads that work in no span are listed too.
///
/// # Errors
///
/// Only those of `out`.
pub fn critical(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.path.is_some()
}

/// A row, or threads in no span.
struct Entry {
    row: Option<usize>,
    label: String,
    critical: u64,
    gain: u64,
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let Some(path) = &analysis.path else {
        return Document::titled(format!(
            "Critical path: not known, since {}",
            why_unknown(profile)
        ));
    };
    let by_critical = options.sort == Some(Sort::Critical);
    let mut entries = entries(profile);
    entries.order_by_key(|it| {
        Reverse(if by_critical { (it.critical, it.gain) } else { (it.gain, it.critical) })
    });
    entries.retain(|entry| options.threshold == 0.0 || entry.gain.max(entry.critical) > 0);
    let all = entries.len();
    if options.threshold > 0.0 {
        let percent = |it: &Entry| text::share(it.gain.max(it.critical) as f64, path.whole as f64);
        entries.retain(|entry| percent(entry) >= options.threshold);
        entries.truncate(MOST_LINES);
    }
    let mut notes = Notes::new(profile);
    let mut lines: Vec<_> = entries.iter().map(|entry| line(analysis, path, entry)).collect();
    if all > lines.len() {
        lines.push(notes.fold([], all - lines.len()));
    }

    let (title, whole, legend) = match path.of {
        PathOf::Run => ("Critical path of the run", "run", "how much sooner the run would end"),
        PathOf::Requests => {
            ("Critical paths of the requests", "request", "how much a mean request would save")
        }
    };
    let mut document = Document::default();
    let (order, sorted_by) = if by_critical { ("critical", "Critical") } else { ("gain", "Gain") };
    // The times that are shown are for one call, and so are out of order if there are several requests.
    let is_by_sums = profile.rows.iter().filter(|row| row.request_ns.is_some()).count() > 1;
    let order = format!("{order}{}", if is_by_sums { " over all calls" } else { "" });
    document.push(Block::Heading { text: title.to_owned(), order: Some(order) });
    let columns = [
        Column::answer("Gain"),
        Column::new("Gain %"),
        Column::spare("Critical", 1),
        Column::new("Critical %"),
    ];
    document.table(Table {
        sorted_by: (!is_by_sums).then_some(sorted_by),
        ..Table::new(columns, "Name", lines)
    });
    let legends = [
        format!("Gain is {legend} if the row, with all under it, were twice as fast."),
        format!("Critical is the row's self time that the {whole} had to wait for."),
    ];
    document.notes(legends.into_iter().chain(notes.finish()));
    document
}

/// The end of a sentence on why the profile has no critical path.
fn why_unknown(profile: &Profile) -> &'static str {
    if profile.ranks().is_some() {
        "a rank's profile does not say when it waited for another; report on one rank"
    } else if profile.has_neighbours() {
        "a process's profile does not say when it waited for another; report on one process"
    } else if profile.merged.is_some() {
        "one of the merged runs lacks it"
    } else if profile.is_service() {
        "no request was traced from its start to its end"
    } else {
        "threads overlapped, and the layer had too few looks at them, or none"
    }
}

fn entries(profile: &Profile) -> Vec<Entry> {
    let rows = profile.rows.iter().enumerate().filter_map(|(index, row)| {
        let (critical, gain) = row.critical_ns.zip(row.gain_ns)?;
        Some(Entry { row: Some(index), label: String::new(), critical, gain })
    });
    let threads = profile.outside.iter().filter_map(|each| {
        let (critical, gain) = each.critical_ns.zip(each.gain_ns)?;
        Some(Entry { row: None, label: format!("{}, in no span", each.label()), critical, gain })
    });
    rows.chain(threads).collect()
}

/// Under a request, the times are those of a mean call.
fn line(analysis: &Analysis<'_>, path: &CriticalPath, entry: &Entry) -> Line {
    let whole = entry.row.map_or(path.whole, |row| path.whole_of(analysis.profile, row));
    let calls = entry.row.map_or(1, |row| analysis.calls_of_path(row));
    let cells = [entry.gain, entry.critical]
        .map(|time| [Cell::Time(time / calls), Cell::share(time, whole)]);
    match entry.row {
        Some(row) => {
            Line { row: Some(row), ..Line::new(cells.concat(), analysis.tree.with_ancestors(row)) }
        }
        None => Line::new(cells.concat(), &entry.label),
    }
}
