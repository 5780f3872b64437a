//! The tuning view: a table of candidates for each problem, with `*` on the fastest.

use std::cmp::Ordering;
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use super::document::{Block, Cell, Column, Document, Line, Table, Tone};
use super::named_tree::NamedTree;
use super::options::{Options, Order};
use super::origins::Origins;
use super::render::plain;
use super::{notes, text};
use crate::base::sorting::Sorting;
use crate::profile::{Profile, Row};

const PROBLEM: &str = "timing.tune";
const PICK: &str = "timing.pick";
const FEASIBLE: &str = "timing.feasible";
/// At most this many fields get a column. Otherwise a table whose candidates each have another
/// field would grow with the square of their number.
const MOST_FIELDS: usize = 32;

/// Writes a table for each span whose rows differ by their fields: a line for each candidate,
/// a column for each field, the runs, the mean time of one, and `*` on the fastest.
///
/// | Field | Meaning |
/// |---|---|
/// | `timing.tune = %problem` | Every other field is a column. Each problem gets its own table |
/// | `timing.pick = true` | The cost model would have chosen this candidate |
/// | `timing.feasible = false` | It cannot run. So too if its span is never entered |
///
/// Rows that `TIMETREE_SPLIT` has split are listed too. Times are the device's if any candidate
/// in the table has some, and else the host's.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// let data = vec![1_u64; 4096];
/// for chunk in [16, 256] {
///     let _span = tracing::info_span!("sum", timing.tune = data.len(), chunk).entered();
///     let sum: u64 = data.chunks(chunk).map(|chunk| chunk.iter().sum::<u64>()).sum();
/// }
/// let profile = guard.handle().take();
/// tracing_timetree::report::tuning(&profile, &Default::default(), std::io::stdout())?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Only those of `out`.
pub fn tuning(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.rows.iter().any(|row| row.fields.iter().any(|(name, _)| name == PROBLEM))
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let tables = tables(profile);
    if tables.is_empty() {
        return Document::titled(
            "Tuning: no candidates; give their span a timing.tune field, or use TIMETREE_SPLIT",
        );
    }
    let labels = tables
        .iter()
        .map(|table| (table.indexes[0], (span_name(table.rows[0]), table.rows[0].parent)));
    let origins = Origins::by_label(&profile.rows, labels);
    let mut document = Document::default();
    for table in &tables {
        let title = table.title(&analysis.tree, &origins);
        document.gap();
        document.push(Block::Group(table.document(title, &options.order)));
    }
    let legend = "* the fastest, by mean time per run".to_owned();
    document.notes([legend].into_iter().chain(notes::on_profile(profile)));
    document
}

/// The rows of one call site and one problem, under one parent.
#[derive(Default)]
struct Candidates<'a> {
    /// The index of each of `rows` in the profile.
    indexes: Vec<usize>,
    rows: Vec<&'a Row>,
}

fn tables(profile: &Profile) -> Vec<Candidates<'_>> {
    let mut tables: Vec<Candidates<'_>> = Vec::new();
    let mut index_of = FxHashMap::default();
    for (index, row) in profile.rows.iter().enumerate().filter(|(_, row)| !row.fields.is_empty()) {
        let key = (row.parent, row.call_site(), span_name(row), field(row, PROBLEM));
        let table = *index_of.entry(key).or_insert(tables.len());
        if table == tables.len() {
            tables.push(Candidates::default());
        }
        tables[table].indexes.push(index);
        tables[table].rows.push(row);
    }
    // A span that is split by problem, and holds the candidates, is a heading and not a contest.
    let parents: FxHashSet<_> = tables.iter().filter_map(|table| table.rows[0].parent).collect();
    let is_heading =
        |&row: &usize| parents.contains(&row) && field(&profile.rows[row], PROBLEM).is_none();
    tables.retain(|table| !table.indexes.iter().any(is_heading));
    tables
}

/// One line of a table.
struct Candidate<'a> {
    /// Of its row, in the profile.
    index: usize,
    row: &'a Row,
    runs: u64,
    /// Absent if it is infeasible or was not measured.
    mean_ns: Option<u64>,
}

impl<'a> Candidates<'a> {
    fn document(&self, title: String, order: &Order) -> Document {
        let on_device = self.is_on_device();
        let rows = self.indexes.iter().zip(&self.rows);
        let mut candidates: Vec<_> =
            rows.map(|(&index, row)| Candidate::new(index, row, on_device)).collect();
        let best = candidates
            .iter()
            .filter(|candidate| candidate.mean_ns.is_some())
            .min_by_key(|candidate| candidate.mean_ns);
        let best = best.and_then(|best| Some((best.index, best.mean_ns?)));
        match order {
            Order::Time => candidates
                .order_by_key(|candidate| (candidate.mean_ns.is_none(), candidate.mean_ns)),
            Order::FirstSeen => {}
            Order::Field(name) => {
                candidates.order_by(|a, b| compare(field(a.row, name), field(b.row, name)))
            }
        }

        let fields = self.fields();
        let in_columns = &fields[..fields.len().min(MOST_FIELDS)];
        // The fields say which candidate a line is, so they are kept longest.
        let mut columns: Vec<_> = in_columns
            .iter()
            .map(|name| Column { is_answer: true, ..Column::titled(name) })
            .collect();
        columns.extend([Column::new("Runs"), Column::answer("Mean"), Column::new("× best")]);
        let lines: Vec<_> =
            candidates.iter().map(|candidate| candidate.line(in_columns, best)).collect();
        let mut document = Document::titled(title);
        document.table(Table::new(columns, "", lines));
        if let Order::Field(name) = order
            && !fields.iter().any(|field| field.eq_ignore_ascii_case(name))
        {
            document.notes([format!("There is no field `{name}` to order by.")]);
        }
        document
    }

    fn is_on_device(&self) -> bool {
        self.rows.iter().any(|row| row.gpu_ns.is_some())
    }

    fn title(&self, tree: &NamedTree<'_>, origins: &Origins) -> String {
        let first = self.rows[0];
        let problem = field(first, PROBLEM)
            .filter(|&problem| problem != "true")
            .map(|problem| format!(" {problem}"));
        let parent = first
            .parent
            .filter(|&parent| parent < self.indexes[0])
            .map(|parent| format!(" in {}", tree.name(parent)));
        format!(
            "Tuning: {}{}{}{}, {}, {} time",
            span_name(first),
            origins.of(self.indexes[0]),
            problem.unwrap_or_default(),
            parent.unwrap_or_default(),
            text::counted(self.rows.len() as u64, "candidate", "candidates"),
            if self.is_on_device() { "device" } else { "host" },
        )
    }

    /// The fields of any candidate, in first-seen order.
    fn fields(&self) -> Vec<&'a str> {
        let mut seen = FxHashSet::default();
        let names = self.rows.iter().flat_map(|row| parameters(row)).map(|(name, _)| name);
        names.filter(|&name| seen.insert(name)).collect()
    }
}

impl<'a> Candidate<'a> {
    fn new(index: usize, row: &'a Row, on_device: bool) -> Self {
        // An entry whose device time was lost must not make its candidate look faster.
        let (runs, total) = match (&row.gpu, on_device) {
            (Some(gpu), _) => (gpu.durations.count(), row.gpu_ns),
            (None, true) => (row.calls, row.gpu_ns),
            (None, false) => {
                (row.calls, row.durations.mean_ns().map(|mean| mean.saturating_mul(row.enters)))
            }
        };
        let mean_ns = total.and_then(|total| total.checked_div(runs)).filter(|_| is_feasible(row));
        Self { index, row, runs, mean_ns }
    }

    /// `best` is the index and the mean time of the fastest candidate.
    fn line(&self, fields: &[&str], best: Option<(usize, u64)>) -> Line {
        let values = fields.iter().map(|name| Cell::of(field(self.row, name), value_cell));
        let ratio =
            self.mean_ns.zip(best).map(|(mean, (_, best))| mean.max(1) as f64 / best.max(1) as f64);
        let times = [
            Cell::of(self.mean_ns.and(Some(self.runs)), Cell::Count),
            Cell::of(self.mean_ns, Cell::Time),
            Cell::of(ratio, Cell::Ratio),
        ];
        let is_best = best.is_some_and(|(best, _)| best == self.index);
        let remarks = [
            (is_best, "*"),
            (field(self.row, PICK) == Some("true"), "model's pick"),
            (!is_feasible(self.row), "infeasible"),
            (is_feasible(self.row) && self.mean_ns.is_none(), "not measured"),
        ];
        let remarks = remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1);
        let tone = match self.mean_ns {
            _ if is_best => Tone::Best,
            Some(_) => Tone::Plain,
            None => Tone::Faint,
        };
        let cells: Vec<_> = values.chain(times).collect();
        let without_column = parameters(self.row).filter(|(name, _)| !fields.contains(name));
        let without_column = without_column.map(|(name, value)| format!("{name}={value}"));
        let marks: Vec<_> = remarks.map(str::to_owned).chain(without_column).collect();
        Line { marks: marks.join(" "), tone, row: Some(self.index), ..Line::new(cells, "") }
    }
}

/// The names and values of the fields that describe the candidate itself.
fn parameters(row: &Row) -> impl Iterator<Item = (&str, &str)> {
    let fields = row.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    fields.filter(|(name, _)| ![PROBLEM, PICK, FEASIBLE].contains(name))
}

fn is_feasible(row: &Row) -> bool {
    field(row, FEASIBLE) != Some("false")
        && (row.enters > 0 || row.wall_ns > 0 || row.gpu_ns.is_some())
}

fn field<'a>(row: &'a Row, name: &str) -> Option<&'a str> {
    row.fields.iter().find(|field| field.0.eq_ignore_ascii_case(name)).map(|field| field.1.as_str())
}

/// The row's name without its fields.
fn span_name(row: &Row) -> &str {
    row.name.split_once('{').map_or(&row.name, |(name, _)| name)
}

/// Numbers by size, then text, then what is absent.
fn compare(a: Option<&str>, b: Option<&str>) -> Ordering {
    let number = |value: Option<&str>| value?.parse::<f64>().ok();
    match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        (x, y) => (x.is_none(), a.is_none(), a).cmp(&(y.is_none(), b.is_none(), b)),
    }
}

/// A field's value. A float with every digit of its precision gets three decimals.
fn value_cell(value: &str) -> Cell {
    let Ok(number) = value.parse::<f64>() else { return Cell::Text(value.to_owned()) };
    let has_many_decimals = value.split_once('.').is_some_and(|(_, decimals)| decimals.len() > 6);
    let text = match has_many_decimals {
        true if (0.01..1e9).contains(&number.abs()) => format!("{number:.3}"),
        true => format!("{number:.3e}"),
        false => value.to_owned(),
    };
    Cell::Number(number, text)
}
