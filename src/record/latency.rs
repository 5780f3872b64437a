//! What is learnt when a span that was entered more than once closes.

use super::delays::{Delays, REAL_WAIT};
use super::detail::ended::Life;
use super::endings::Ending;
use super::table::RowTable;
use crate::place::task_enclosing_row;
use crate::span::{History, Span, SpanId};
use crate::tree::Rows;

/// A span that closed after a late and brief last entry, as a cancelled future does. Each thread
/// remembers its latest one, in case the span's parent turns out to have been cancelled with it.
#[derive(Clone, Copy)]
pub(super) struct LateChild {
    parent: SpanId,
    history: History,
}

impl LateChild {
    pub(super) fn of(span: &Span, ending: Ending) -> Option<Self> {
        let history = span.history();
        let is_brief = history.last_exit.saturating_sub(history.last_entry) < REAL_WAIT;
        (ending == Ending::Late && is_brief)
            .then_some(Self { parent: span.parent().span?, history })
    }

    /// Whether this is a child of the span `id` that was polled in that span's last entry, and
    /// dropped after that entry had ended.
    fn was_awaited_by(self, id: SpanId, parent: History) -> bool {
        let last_entry = parent.last_entry..=parent.last_exit;
        self.parent == id
            && last_entry.contains(&self.history.exit_before_last_entry)
            && self.history.last_entry > parent.last_exit
    }
}

/// The life of a span that is closing.
///
/// It runs to the span's last exit, whether that entry was a poll or a drop. So it does not depend
/// on guessing which it was, and a future that hung until it was cancelled has all of that time.
///
/// A future that enters its span by hand makes no entry when it is cancelled. But an instrumented
/// future that it was awaiting does, and the life then runs to the drop of that `child`:
///
/// ```text
/// span    [ poll      ]
/// child     [ poll ]···········[drop]
/// life    |-------------------------|     cut off
/// ```
pub(super) fn life_of(
    id: SpanId,
    span: &Span,
    delays: Delays,
    child: Option<LateChild>,
) -> Option<Life> {
    let history = span.history();
    let life = Life::of(span)?;
    let ending = Ending::of(history, span.presence().period(), delays);
    let awaited = child.filter(|child| child.was_awaited_by(id, history));
    Some(match awaited {
        Some(child) if ending != Ending::Prompt => {
            let end = child.history.last_exit;
            Life { end, ending: Ending::CutOff, last_wait: end.saturating_sub(life.end), ..life }
        }
        _ => Life { ending, ..life },
    })
}

/// Records the span's latency, and how it ended.
pub(super) fn record_close(rows: &Rows, table: &mut RowTable, span: &Span, life: Life) {
    let first_row = life.row;
    let last_row = span.row().unwrap_or(first_row);
    let first = table.index_of(first_row);
    let last = table.index_of(last_row);
    table.rare_mut(last).0.endings.last_entries += 1;
    table[first].idle = table[first].idle.saturating_add(life.last_wait);
    let (rare, histograms) = table.rare_mut(first);
    rare.endings.count(life.ending);
    histograms.record(&mut rare.latencies, life.duration());
    if life.ending == Ending::Prompt
        && let Some(enclosing) = task_enclosing_row(rows, span)
    {
        for (index, row) in [(first, first_row), (last, last_row)] {
            if rows.get(row).key.inferred {
                table[index].evidence.note_enclosing(rows, enclosing);
            }
        }
    }
}
