//! What is learnt when a span that was entered more than once closes.

use super::Sheet;
use crate::record::HOME;
use crate::record::clock::Nanos;
use crate::record::rows::Rows;
use crate::record::span::{Basis, Origin, Span};

/// An instrumented future enters its span once more when it is dropped. Nothing marks that
/// entry, so a span's last one is taken for it if it is shorter than this.
const LONGEST_DROP: Nanos = 250_000;

impl Sheet {
    pub(crate) fn close(&mut self, rows: &Rows, span: &Span) {
        let (life, Some(last_row)) = (span.life(), span.row()) else { return };
        let was_dropped = span.last_exit().saturating_sub(life.last_entry) < LONGEST_DROP;
        let end = if was_dropped { life.exit_before } else { span.last_exit() };
        let [first, last] = [life.first_row, last_row].map(|row| self.tallies.for_row(rows, row));
        self.histograms
            .record(&mut self.tallies[first].latencies, end.saturating_sub(life.first_entry));
        if !was_dropped {
            return;
        }
        let counts = &mut self.tallies[last].counts;
        counts.drops += 1;
        counts.unpolled =
            counts.unpolled.saturating_add(life.last_entry.saturating_sub(life.exit_before));

        // A task whose polls were inferred to have different parents has outlived one of them.
        let is_parentless_task = span.basis() == Some(Basis::Inferred)
            && span.origin() == Origin::Contextual
            && span.creator() != HOME;
        if is_parentless_task && first != last {
            let holder = rows.common_ancestor(rows.parent(life.first_row), rows.parent(last_row));
            for (tally, row) in [(first, life.first_row), (last, last_row)] {
                if rows.get(row).key.inferred {
                    self.tallies[tally].counts.held_by(holder, rows);
                }
            }
        }
    }
}
