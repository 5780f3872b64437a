//! The tree of one call, which is printed as the call ends.

use super::document::{Cell, Column, Document, Line, Table, Tone};
use super::named_tree::NamedTree;
use super::outline::{Outline, Shown};
use super::slowest::identity;
use super::text;
use crate::profile::{Call, Row};

const COLUMNS: [Column; 5] = [
    Column::answer("Time"),
    Column::new("%"),
    Column::spare("Busy", 1),
    Column::spare("Idle", 1),
    Column::spare("Calls", 2),
];

/// `name` is that of the call's row. Steps under `threshold` percent of the call are folded.
pub(crate) fn document(name: &str, call: &Call, threshold: f64) -> Document {
    let rows = as_rows(name, call);
    let tree = NamedTree::new(&rows);
    let has_waits = rows.iter().any(|row| row.idle_ns > 0);
    let cells = |of: &[usize]| {
        let sum = |figure: fn(&Row) -> u64| {
            of.iter().map(|&row| figure(&rows[row])).fold(0, u64::saturating_add)
        };
        let [time, idle] = [sum(|row| row.wall_ns), sum(|row| row.idle_ns)];
        let part = |time: u64| Cell::of(has_waits.then_some(time), Cell::Time);
        let share = Cell::share(time, call.duration_ns);
        [Cell::Time(time), share, part(time - idle), part(idle), Cell::Count(sum(|row| row.calls))]
    };
    let matters =
        |row: usize| text::share(rows[row].wall_ns as f64, call.duration_ns as f64) >= threshold;
    let lines = Outline::of_whole(&tree, None).lines(matters, |shown| match shown {
        Shown::Row(row) => Line {
            tone: if row == 0 { Tone::Strong } else { Tone::Plain },
            ..Line::new(cells(&[row]), format!("{}{}", rows[row].name, tree.origin(row)))
        },
        Shown::Folded(folded) => Line::fold(cells(&folded), folded.len()),
    });

    let took = text::duration(call.duration_ns);
    let ended = if call.cancelled { "was cancelled after" } else { "took" };
    let mut document = Document::titled(format!("Slow call: `{name}` {ended} {took}"));
    document.sentence(identity(call));
    document.table(Table::new(COLUMNS, "Name", lines));
    document.gap();
    document
}

/// A row for the call and one for each step, whose wall time is its busy and idle time together.
fn as_rows(name: &str, call: &Call) -> Vec<Row> {
    let row = |name: &str, parent, calls, busy_ns: u64, idle_ns| Row {
        name: name.to_owned(),
        parent,
        calls,
        wall_ns: busy_ns.saturating_add(idle_ns),
        idle_ns,
        ..Row::default()
    };
    let steps = call.steps.iter().map(|step| {
        let parent = step.parent.map_or(0, |parent| parent + 1);
        Row {
            line: step.line,
            ..row(&step.name, Some(parent), step.calls, step.busy_ns, step.idle_ns)
        }
    });
    std::iter::once(row(name, None, 1, call.busy_ns, call.idle_ns)).chain(steps).collect()
}
