//! What is learnt when a span that was entered more than once closes.

use super::table::RowTable;
use crate::base::clock::Nanos;
use crate::place::task_enclosing_row;
use crate::span::Span;
use crate::tree::Rows;

/// An instrumented future enters its span once more when it is dropped. Nothing marks that
/// entry, so a span's last one is taken for it if it is shorter than this.
const LONGEST_DROP: Nanos = 250_000;

pub(super) fn record_close(rows: &Rows, table: &mut RowTable, span: &Span) {
    let (history, Some(last_row)) = (span.history(), span.row()) else { return };
    let [first, last] = [history.first_row, last_row].map(|row| table.index_of(row));
    let was_dropped = history.last_exit.saturating_sub(history.last_entry) < LONGEST_DROP;
    let end = if was_dropped { history.exit_before_last_entry } else { history.last_exit };
    let (numbers, histograms) = table.with_histograms(first);
    histograms.record(&mut numbers.latencies, end.saturating_sub(history.first_entry));
    if !was_dropped {
        return;
    }
    let sums = &mut table[last].sums;
    sums.drops += 1;
    sums.unpolled = sums.unpolled.saturating_add(history.last_entry.saturating_sub(end));
    let Some(enclosing) = task_enclosing_row(rows, span) else { return };
    for (index, row) in [(first, history.first_row), (last, last_row)] {
        if rows.get(row).key.inferred {
            table[index].evidence.note_enclosing(rows, enclosing);
        }
    }
}
