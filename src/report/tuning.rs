//! The tuning view: a table of candidates for each problem, with `*` on the fastest.

use std::cmp::Ordering;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::options::{Options, Order};
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::{FAINT, HOT, PLAIN, STRONG};
use super::{notes, text};
use crate::profile::{Profile, Row};

const PROBLEM: &str = "timing.tune";
const PICK: &str = "timing.pick";
const FEASIBLE: &str = "timing.feasible";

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
    for (index, table) in tables.into_iter().enumerate() {
        if index > 0 {
            page.blank()?;
        }
        table.write(profile, &mut page)?;
    }
    let legend = "* the fastest, by mean time per run".to_owned();
    page.notes(&[legend].into_iter().chain(notes::on_profile(profile)).collect::<Vec<_>>())
}

/// The rows of one call site and one problem, under one parent.
struct Candidates<'a>(Vec<&'a Row>);

fn tables(profile: &Profile) -> Vec<Candidates<'_>> {
    let mut tables: Vec<Candidates<'_>> = Vec::new();
    let mut index_of = FxHashMap::default();
    for row in profile.rows.iter().filter(|row| !row.fields.is_empty()) {
        let key = (row.parent, &row.file, row.line, span_name(row), field(row, PROBLEM));
        let index = *index_of.entry(key).or_insert(tables.len());
        tables.resize_with(tables.len().max(index + 1), || Candidates(Vec::new()));
        tables[index].0.push(row);
    }
    // A span that is split by problem, and holds the candidates, is a heading and not a contest.
    let headings: Vec<_> =
        tables.iter().filter_map(|table| profile.rows.get(table.0[0].parent?)).collect();
    let is_heading = |row: &&Row| {
        field(row, PROBLEM).is_none() && headings.iter().any(|&heading| std::ptr::eq(heading, *row))
    };
    tables.retain(|table| !table.0.iter().any(is_heading));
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
    fn write(&self, profile: &Profile, page: &mut Page<'_>) -> io::Result<()> {
        let on_device = self.0.iter().any(|row| row.gpu_ns.is_some());
        let mut candidates: Vec<_> =
            self.0.iter().map(|row| Candidate::new(row, on_device)).collect();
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
        let columns: Vec<_> = fields
            .iter()
            .chain(&["Runs", "Mean", "× best"])
            .map(|title| Column::titled(title))
            .collect();
        let lines: Vec<_> =
            candidates.iter().map(|candidate| candidate.line(&fields, best)).collect();
        page.sentence(&self.title(profile, on_device), STRONG)?;
        page.table(&columns, "", &lines)?;
        match &page.options.order {
            Order::Field(name) if !fields.iter().any(|field| field.eq_ignore_ascii_case(name)) => {
                page.notes(&[format!("There is no field `{name}` to order by.")])
            }
            _ => Ok(()),
        }
    }

    fn title(&self, profile: &Profile, on_device: bool) -> String {
        let first = self.0[0];
        let problem = field(first, PROBLEM)
            .filter(|&problem| problem != "true")
            .map(|problem| format!(" {problem}"));
        let parent = first
            .parent
            .and_then(|parent| profile.rows.get(parent))
            .map(|parent| format!(" in {}", parent.name));
        format!(
            "Tuning: {}{}{}, {}, {} time",
            span_name(first),
            problem.unwrap_or_default(),
            parent.unwrap_or_default(),
            text::counted(self.0.len() as u64, "candidate", "candidates"),
            if on_device { "device" } else { "host" },
        )
    }

    /// The fields of any candidate, in first-seen order.
    fn fields(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for (name, _) in self.0.iter().flat_map(|row| &row.fields) {
            if ![PROBLEM, PICK, FEASIBLE].contains(&name.as_str())
                && !names.contains(&name.as_str())
            {
                names.push(name.as_str());
            }
        }
        names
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
        let remarks: Vec<_> =
            remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1).collect();
        let style = match self.mean_ns {
            _ if is_best => HOT,
            Some(_) => PLAIN,
            None => FAINT,
        };
        let cells: Vec<_> = values.chain(times.map(Option::unwrap_or_default)).collect();
        Line { marks: remarks.join(" "), style, ..Line::new(cells, "") }
    }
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
