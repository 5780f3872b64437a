//! The part of the why view that says who held the heap.

use std::cmp::Reverse;

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, LineKind, Name, Table, Tone};
use super::options::Options;
use super::text::{share, size};
use crate::base::sorting::Sorting;
use crate::profile::{Heap, Profile, Row};

const COLUMNS: [Column; 4] = [
    Column::answer("At peak"),
    Column::new("%"),
    Column::new("Retained"),
    Column::spare("Error", 1),
];

/// Unless the threshold is 0, the table has at most this many holders.
const MOST_HOLDERS: usize = 10;
/// A smaller heap is not worth a word.
const LEAST_HEAP: u64 = 1 << 20;
/// An error is shown if it is this percentage of the figure.
const LEAST_ERROR: f64 = 1.0;

/// The profile's heap, if it is worth showing.
fn heap_of(profile: &Profile) -> Option<&Heap> {
    profile.heap.as_ref().filter(|heap| heap.peak_bytes >= LEAST_HEAP)
}

/// The table of the largest holders. It is empty if there is no heap.
pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let Some(heap) = heap_of(analysis.profile) else { return Document::default() };
    let outside: Vec<_> = analysis.profile.outside_memory_rows().collect();
    let rows = analysis.rows.iter().enumerate().map(|(index, row)| (Some(index), row));
    let mut holders: Vec<_> = rows.chain(outside.iter().map(|row| (None, row))).collect();
    holders.retain(|(_, row)| {
        largest(row) > 0 && share(largest(row) as f64, heap.peak_bytes as f64) >= options.threshold
    });
    holders.order_by_key(|(_, row)| Reverse(largest(row)));
    holders.truncate(if options.threshold > 0.0 { MOST_HOLDERS } else { usize::MAX });

    let cells = |peak: Option<u64>, retained: Option<u64>, error: Option<u64>| {
        let part = Cell::of(peak, |peak| Cell::share(peak, heap.peak_bytes));
        let error =
            Cell::of(error, |error| Cell::Number(error as f64, format!("±{}", size(error))));
        [Cell::of(peak, Cell::Size), part, Cell::of(retained, Cell::Size), error]
    };
    let mut lines: Vec<_> = (holders.iter())
        .map(|&(index, row)| {
            let name = index.map_or(Name::from(&row.name), |row| analysis.tree.with_ancestors(row));
            Line {
                row: index,
                marks: if row.growth_bytes.is_some() { " (growing)" } else { "" }.to_owned(),
                ..Line::new(cells(row.self_peak_bytes, row.self_retained_bytes, margin(row)), name)
            }
        })
        .collect();
    let left = |whole: u64, part: fn(&Row) -> Option<u64>| {
        let parts = holders.iter().filter_map(|(_, row)| part(row));
        Some(parts.fold(whole, u64::saturating_sub)).filter(|&left| left > heap.peak_bytes / 200)
    };
    let peak = left(heap.peak_bytes, |row| row.self_peak_bytes);
    let retained = left(heap.retained_bytes, |row| row.self_retained_bytes);
    if peak.or(retained).is_some() {
        lines.push(Line {
            kind: LineKind::Rest,
            ..Line::new(cells(peak, retained, None), "Smaller holders")
        });
    }
    let retained = Some(heap.retained_bytes).filter(|&bytes| bytes > heap.peak_bytes / 200);
    let total = Line::new(cells(Some(heap.peak_bytes), retained, None), "Heap");
    lines.push(Line { kind: LineKind::Total, tone: Tone::Strong, ..total });

    let mut document =
        Document::titled("Memory: who held the heap at its peak, and who still does");
    document.table(Table::new(COLUMNS, "Allocated by", lines));
    document.notes(note(analysis.profile));
    document
}

fn largest(row: &Row) -> u64 {
    row.self_peak_bytes.max(row.self_retained_bytes).unwrap_or(0)
}

/// Twice the standard error of the row's figures, unless that is next to nothing.
fn margin(row: &Row) -> Option<u64> {
    let margin = row.heap_error_bytes.saturating_mul(2);
    (share(margin as f64, largest(row) as f64) >= LEAST_ERROR).then_some(margin)
}

/// Sets the heap's peak against the process's.
pub(super) fn note(profile: &Profile) -> Option<String> {
    let heap = heap_of(profile)?;
    let resident = size(profile.process?.peak_rss_bytes?);
    let rest = match heap.unseen_bytes? {
        0 => format!("Not all of that was in use: the process had {resident} resident at most."),
        unseen => format!(
            "The allocator did not see {} of the process's {resident}, such as code, stacks, spare pages and what C libraries allocate.",
            size(unseen)
        ),
    };
    Some(format!("The heap's peak was about {}. {rest}", size(heap.peak_bytes)))
}

/// What the row held, for a list of facts about it.
pub(super) fn held(row: &Row) -> Option<String> {
    let peak = row.self_peak_bytes.map(|bytes| format!("about {} at the heap's peak", size(bytes)));
    let retained = row.self_retained_bytes.map(|bytes| format!("about {} at the end", size(bytes)));
    let both = peak.into_iter().chain(retained).reduce(|a, b| format!("{a}, and {b}"))?;
    Some(format!("holds {both}"))
}
