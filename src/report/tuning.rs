//! The tuning view: a table of candidates for each problem, with `*` on the fastest.

use std::cmp::Ordering;
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::Names;
use super::options::{Options, Order};
use super::origins::Origins;
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::{FAINT, HOT, PLAIN, STRONG};
use super::{notes, text};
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
    let mut page = Page { out: &mut out, options };
    let tables = tables(profile);
    if tables.is_empty() {
        return page.sentence(
            "Tuning: no candidates; give their span a timing.tune field, or use TIMETREE_SPLIT",
            STRONG,
        );
    }
    let names = Names::new(&profile.rows);
    let labels =
        tables.iter().map(|table| (table.first, (span_name(table.rows[0]), table.rows[0].parent)));
    let origins = Origins::by_label(&profile.rows, labels);
    for (index, table) in tables.iter().enumerate() {
        if index > 0 {
            page.blank()?;
        }
        table.write(&table.title(&names, &origins), &mut page)?;
    }
    let legend = "* the fastest, by mean time per run".to_owned();
    page.notes(&[legend].into_iter().chain(notes::on_profile(profile)).collect::<Vec<_>>())
}

/// The rows of one call site and one problem, under one parent.
struct Candidates<'a> {
    /// The index of the first of them in the profile.
    first: usize,
    rows: Vec<&'a Row>,
}

fn tables(profile: &Profile) -> Vec<Candidates<'_>> {
    let mut tables: Vec<Candidates<'_>> = Vec::new();
    let mut index_of = FxHashMap::default();
    for (first, row) in profile.rows.iter().enumerate().filter(|(_, row)| !row.fields.is_empty()) {
        let key = (row.parent, row.call_site(), span_name(row), field(row, PROBLEM));
        let index = *index_of.entry(key).or_insert(tables.len());
        tables.resize_with(tables.len().max(index + 1), || Candidates { first, rows: Vec::new() });
        tables[index].rows.push(row);
    }
    // A span that is split by problem, and holds the candidates, is a heading and not a contest.
    let parents: FxHashSet<_> = tables.iter().filter_map(|table| table.rows[0].parent).collect();
    let headings = parents.into_iter().filter_map(|parent| profile.rows.get(parent));
    let headings: FxHashSet<_> =
        headings.filter(|row| field(row, PROBLEM).is_none()).map(std::ptr::from_ref).collect();
    tables
        .retain(|table| !table.rows.iter().any(|&row| headings.contains(&std::ptr::from_ref(row))));
    tables
}

/// One line of a table.
struct Candidate<'a> {
    row: &'a Row,
    runs: u64,
    /// Absent if it is infeasible or was not measured.
    mean_ns: Option<u64>,
}

impl<'a> Candidates<'a> {
    fn write(&self, title: &str, page: &mut Page<'_>) -> io::Result<()> {
        let on_device = self.is_on_device();
        let mut candidates: Vec<_> =
            self.rows.iter().map(|row| Candidate::new(row, on_device)).collect();
        let best = candidates
            .iter()
            .filter(|candidate| candidate.mean_ns.is_some())
            .min_by_key(|candidate| candidate.mean_ns);
        let best = best.and_then(|best| Some((best.row, best.mean_ns?)));
        match &page.options.order {
            Order::Time => {
                candidates.sort_by_key(|candidate| (candidate.mean_ns.is_none(), candidate.mean_ns))
            }
            Order::FirstSeen => {}
            Order::Field(name) => {
                candidates.sort_by(|a, b| compare(field(a.row, name), field(b.row, name)))
            }
        }

        let fields = self.fields();
        let in_columns = &fields[..fields.len().min(MOST_FIELDS)];
        let columns: Vec<_> = in_columns
            .iter()
            .chain(&["Runs", "Mean", "× best"])
            .map(|title| Column::titled(title))
            .collect();
        let lines: Vec<_> =
            candidates.iter().map(|candidate| candidate.line(in_columns, best)).collect();
        page.sentence(title, STRONG)?;
        page.table(&columns, "", &lines)?;
        match &page.options.order {
            Order::Field(name) if !fields.iter().any(|field| field.eq_ignore_ascii_case(name)) => {
                page.notes(&[format!("There is no field `{name}` to order by.")])
            }
            _ => Ok(()),
        }
    }

    fn is_on_device(&self) -> bool {
        self.rows.iter().any(|row| row.gpu_ns.is_some())
    }

    fn title(&self, names: &Names<'_>, origins: &Origins) -> String {
        let first = self.rows[0];
        let problem = field(first, PROBLEM)
            .filter(|&problem| problem != "true")
            .map(|problem| format!(" {problem}"));
        let parent = first
            .parent
            .filter(|&parent| parent < self.first)
            .map(|parent| format!(" in {}", names.of(parent)));
        format!(
            "Tuning: {}{}{}{}, {}, {} time",
            span_name(first),
            origins.of(self.first),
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
    fn new(row: &'a Row, on_device: bool) -> Self {
        // An entry whose device time was lost must not make its candidate look faster.
        let (runs, total) = match (&row.gpu, on_device) {
            (Some(gpu), _) => (gpu.durations.count(), row.gpu_ns),
            (None, true) => (row.calls, row.gpu_ns),
            (None, false) => {
                (row.calls, row.durations.mean_ns().map(|mean| mean.saturating_mul(row.enters)))
            }
        };
        let mean_ns = total.and_then(|total| total.checked_div(runs)).filter(|_| is_feasible(row));
        Self { row, runs, mean_ns }
    }

    fn line(&self, fields: &[&str], best: Option<(&Row, u64)>) -> Line {
        let values =
            fields.iter().map(|name| field(self.row, name).map(shorten).unwrap_or_default());
        let ratio = self
            .mean_ns
            .zip(best)
            .map(|(mean, (_, best))| format!("{:.2}", mean.max(1) as f64 / best.max(1) as f64));
        let times =
            [self.mean_ns.map(|_| text::count(self.runs)), self.mean_ns.map(text::duration), ratio];
        let is_best = best.is_some_and(|(best, _)| std::ptr::eq(best, self.row));
        let remarks = [
            (is_best, "*"),
            (field(self.row, PICK) == Some("true"), "model's pick"),
            (!is_feasible(self.row), "infeasible"),
            (is_feasible(self.row) && self.mean_ns.is_none(), "not measured"),
        ];
        let remarks = remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1);
        let style = match self.mean_ns {
            _ if is_best => HOT,
            Some(_) => PLAIN,
            None => FAINT,
        };
        let cells: Vec<_> = values.chain(times.map(Option::unwrap_or_default)).collect();
        let without_column = parameters(self.row).filter(|(name, _)| !fields.contains(name));
        let without_column = without_column.map(|(name, value)| format!("{name}={value}"));
        let marks: Vec<_> = remarks.map(str::to_owned).chain(without_column).collect();
        Line { marks: marks.join(" "), style, ..Line::new(cells, "") }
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

/// A value for a cell. A float with every digit of its precision gets three decimals.
fn shorten(value: &str) -> String {
    let has_many_decimals = value.split_once('.').is_some_and(|(_, decimals)| decimals.len() > 6);
    match value.parse::<f64>() {
        Ok(number) if has_many_decimals && (0.01..1e9).contains(&number.abs()) => {
            format!("{number:.3}")
        }
        Ok(number) if has_many_decimals => format!("{number:.3e}"),
        _ => text::printable(value).into_owned(),
    }
}
