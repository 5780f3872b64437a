//! The slowest view: each kept call, beside its row's mean call.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::analysis::Analysis;
use super::comparison::{Comparison, Part, Spent};
use super::document::{Block, Cell, Column, Document, Line, Table, Tone};
use super::named_tree::{NamedTree, location_in_brackets};
use super::notes::Notes;
use super::options::Options;
use super::outline::{Outline, Shown};
use super::render::plain;
use super::text;
use crate::base::sorting::Sorting;
use crate::profile::{Call, Profile, Row};

const COLUMNS: [Column; 6] = [
    Column::answer("Time"),
    Column::new("On path"),
    Column::new("Mean"),
    Column::spare("Busy", 1),
    Column::spare("Idle", 1),
    Column::spare("Calls", 2),
];

/// Unless the threshold is 0, the view has the calls of at most this many rows.
const MOST_ROWS: usize = 10;

/// Writes the calls that `TIMETREE_SLOWEST` has kept. Each has its fields and its own tree, beside
/// the row's mean call, and leads with the step that explains the difference.
///
/// # Errors
///
/// Only those of `out`.
pub fn slowest(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.rows.iter().any(|row| !row.slowest.is_empty())
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let Analysis { profile, rows, ref tree, .. } = *analysis;
    let mut shown: Vec<_> = (0..rows.len()).filter(|&row| !rows[row].slowest.is_empty()).collect();
    if shown.is_empty() {
        let advice = "name their spans when the program runs, as in TIMETREE_SLOWEST=request";
        return Document::titled(format!("Slowest: no calls were kept; {advice}"));
    }
    shown.order_by_key(|&row| Reverse(rows[row].slowest[0].duration_ns));
    let most = if options.threshold > 0.0 { MOST_ROWS } else { usize::MAX };
    let left_out = shown.split_off(shown.len().min(most));

    let mut notes = Notes::new(profile);
    let mut has_overlap = false;
    let mut document = Document::default();
    for index in shown {
        let mut of_row = Document::titled(title(&rows[index], &tree.in_words(index)));
        for (rank, call) in (1..).zip(&rows[index].slowest) {
            let comparison = Comparison::new(tree, index, call);
            has_overlap |= comparison.has_overlap();
            let mut of_call = Document::default();
            of_call.sentence(format!("{rank}. {}", comparison.sentence()));
            of_call.sentence(identity(call));
            of_call.table(Table::new(
                COLUMNS,
                "Name",
                lines(rows, &comparison, options, &mut notes),
            ));
            of_row.gap();
            of_row.push(Block::Group(of_call));
        }
        document.gap();
        document.push(Block::Group(of_row));
    }
    let legend = "Time is busy plus idle. Mean is the same in the row's mean call.".to_owned();
    let more = (!left_out.is_empty()).then(|| notes.more(left_out.len()) + " rows have kept calls");
    let on_path =
        has_overlap.then(|| "On path is the part of Time that the call waited for.".to_owned());
    document.notes([legend].into_iter().chain(on_path).chain(more).chain(notes.finish()));
    document
}

fn title(row: &Row, name: &str) -> String {
    let place = location_in_brackets(row);
    let kept = row.slowest.len() as u64;
    let calls = text::counted(row.calls.max(kept), "call", "calls");
    format!("Slowest: {} of {calls} of {name}{place}, each against the mean", text::count(kept))
}

/// Which call it was, and when and where it began.
pub(super) fn identity(call: &Call) -> String {
    let fields = call.fields.iter().map(|(name, value)| format!("`{name}={value}`, "));
    let process = call.process.as_ref().map(|process| format!(" of {process}")).unwrap_or_default();
    let fields: String = fields.collect();
    let start = text::duration(call.start_ns);
    format!("   {fields}begun {start} into the run on `{}`{process}", call.thread)
}

fn lines(
    rows: &[Row],
    comparison: &Comparison<'_>,
    options: &Options,
    notes: &mut Notes<'_>,
) -> Vec<Line> {
    let parts = &comparison.parts;
    let culprit = comparison.culprit();
    let labels = parts.iter().map(|part| Row { parent: part.parent, ..rows[part.row].labels() });
    let whole = parts[0].spent.time() as f64;
    let matters = |place: usize| {
        let time = parts[place].spent.time().max(parts[place].mean.time());
        text::share(time as f64, whole) >= options.threshold || culprit == Some(place)
    };
    let has_waits = parts.iter().any(|part| part.spent.idle > 0);
    let has_overlap = comparison.has_overlap();
    let labels: Vec<_> = labels.collect();
    let tree = NamedTree::new(&labels);
    Outline::of_whole(&tree, None).lines(matters, |shown| match shown {
        Shown::Row(place) => {
            let Part { row, spent, mean, critical, .. } = parts[place];
            let on_path = critical.filter(|&time| has_overlap && time > 0);
            Line {
                marks: tree.origin(place).to_owned(),
                tone: if culprit == Some(place) { Tone::Hot } else { Tone::Plain },
                row: Some(row),
                ..Line::new(cells(spent, on_path, mean, has_waits), &rows[row].name)
            }
        }
        Shown::Folded(places) => {
            let sum = |of: fn(&Part) -> Spent| places.iter().map(|&it| of(&parts[it])).sum();
            let cells = cells(sum(|part| part.spent), None, sum(|part| part.mean), has_waits);
            notes.fold(cells, places.len())
        }
    })
}

/// In a call with no waits, busy and idle time would only repeat the whole.
fn cells(spent: Spent, on_path: Option<u64>, mean: Spent, has_waits: bool) -> [Cell; 6] {
    let time = |time: u64, is_shown: bool| Cell::of(is_shown.then_some(time), Cell::Time);
    [
        time(spent.time(), true),
        Cell::of(on_path, Cell::Time),
        time(mean.time(), true),
        time(spent.busy, has_waits),
        time(spent.idle, has_waits),
        Cell::Count(spent.calls as u64),
    ]
}
