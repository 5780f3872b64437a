//! A ranking of any metric, by category and by entry.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::document::{Cell, Column, Document, Line, Nesting, Table, Tone};
use super::options::Options;
use super::render::plain;
use super::text;
use crate::base::sorting::Sorting;

/// A table stops after the row that takes the running share past this percentage.
const ENOUGH_SHARE: f64 = 99.0;
const MOST_ROWS: usize = 100;
/// How many of its entries a category names, unless that would leave out only one.
const NAMED_ENTRIES: usize = 5;

const COLUMNS: [Column; 3] = [Column::new("Amount"), Column::new("Share"), Column::new("Σ")];

/// Ranks the entries of any metric, and the categories that they fall in.
///
/// Rows are largest first, each with its share of the total and a running sum of the shares
/// that starts from what is not accounted for. A table stops once that passes 99%, or at 100
/// rows, and one last row carries the rest.
///
/// ```
/// use tracing_timetree::report::{MetricEntry, MetricTable, Options};
///
/// let mut table = MetricTable::new("bytes", "buffers");
/// table.add(MetricEntry::new("layer 0 weights", 6_000.0).with_category("weights"));
/// table.add(MetricEntry::new("attention scores", 3_000.0).with_category("activations"));
///
/// let mut text = Vec::new();
/// table.write(10_000.0, &Options::default(), &mut text)?;
/// assert!(String::from_utf8_lossy(&text).contains("1,000 (10.00%) not accounted for"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a table shows nothing until it is written or logged"]
pub struct MetricTable {
    metric: String,
    entries_name: String,
    entries: Vec<MetricEntry>,
    tables: MetricTables,
    all_rows: bool,
}

/// One amount in a [`MetricTable`].
#[derive(Clone, Debug)]
#[must_use = "an entry does nothing until it is added to a table"]
pub struct MetricEntry {
    text: String,
    short_text: Option<String>,
    category: String,
    value: f64,
    /// The row of a profile that it links to on the HTML page.
    row: Option<usize>,
}

/// Which rankings a [`MetricTable`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricTables {
    /// The categories, each with its largest entries.
    Categories,
    /// The entries.
    Entries,
    /// The categories, then the entries.
    Both,
}

impl MetricEntry {
    /// An entry with no category. A value that is not finite counts as zero.
    pub fn new(text: impl Into<String>, value: f64) -> Self {
        let value = if value.is_finite() { value } else { 0.0 };
        Self { text: text.into(), short_text: None, category: String::new(), value, row: None }
    }

    /// The text to show under the entry's category, in place of the full one.
    pub fn with_short_text(self, short_text: impl Into<String>) -> Self {
        Self { short_text: Some(short_text.into()), ..self }
    }

    /// The category that the entry falls in.
    pub fn with_category(self, category: impl Into<String>) -> Self {
        Self { category: category.into(), ..self }
    }

    pub(super) fn with_row(self, row: Option<usize>) -> Self {
        Self { row, ..self }
    }
}

impl Extend<MetricEntry> for MetricTable {
    fn extend<I: IntoIterator<Item = MetricEntry>>(&mut self, entries: I) {
        self.entries.extend(entries);
    }
}

impl MetricTable {
    /// An empty table. `metric` is the unit, such as "bytes", and `entries` is what is being
    /// ranked, in the plural, such as "buffers".
    pub fn new(metric: impl Into<String>, entries: impl Into<String>) -> Self {
        Self {
            metric: metric.into(),
            entries_name: entries.into(),
            entries: Vec::new(),
            tables: MetricTables::Both,
            all_rows: false,
        }
    }

    /// Picks the rankings to show. The default is both.
    pub fn with_tables(self, tables: MetricTables) -> Self {
        Self { tables, ..self }
    }

    /// Whether to show every row, and every entry of each category.
    pub fn with_all_rows(self, all_rows: bool) -> Self {
        Self { all_rows, ..self }
    }

    /// Adds an entry.
    pub fn add(&mut self, entry: MetricEntry) {
        self.entries.push(entry);
    }

    /// Writes the table. What the entries lack of `expected_total` is shown as not accounted
    /// for, and is negative if they exceed it. Of `options`, width and colour apply.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write(
        &self,
        expected_total: f64,
        options: &Options,
        mut out: impl Write,
    ) -> io::Result<()> {
        plain::write(&self.document("Total", expected_total), options, &mut out)
    }

    /// Sends the table to `tracing`, one event at INFO for each line.
    pub fn log(&self, expected_total: f64) {
        let mut text = Vec::new();
        if self.write(expected_total, &Options::default(), &mut text).is_ok() {
            for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
                tracing::info!(target: "tracing_timetree", "{line}");
            }
        }
    }

    pub(super) fn document(&self, title: &str, total: f64) -> Document {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.order_by(|a, b| b.value.total_cmp(&a.value).then_with(|| a.text.cmp(&b.text)));
        let scale = Scale::new(total, &entries);
        let mut document = Document::titled(format!(
            "{title}: {} {}, {} ({}) not accounted for; {}: {}",
            scale.amount(scale.total).text(),
            self.metric,
            scale.amount(scale.unaccounted).text(),
            scale.share(scale.unaccounted).text(),
            self.entries_name,
            text::count(entries.len() as u64),
        ));
        if entries.is_empty() {
            return document;
        }
        if self.tables != MetricTables::Entries {
            let table =
                Table::new(COLUMNS, "By category", self.rank(&scale, &categories(&entries)));
            document.table(Table { nesting: Nesting::Examples, ..table });
        }
        if self.tables != MetricTables::Categories {
            let ranked = entries.iter().map(|entry| Ranked {
                name: &entry.text,
                value: entry.value,
                row: entry.row,
                parts: Vec::new(),
            });
            let lines = self.rank(&scale, &ranked.collect::<Vec<_>>());
            document.table(Table::new(COLUMNS, format!("All {}", self.entries_name), lines));
        }
        document
    }

    fn rank(&self, scale: &Scale, ranked: &[Ranked<'_>]) -> Vec<Line> {
        let cells = |value: f64, running: f64| {
            let sum = Cell::Number(running, scale.share(running).text());
            [scale.amount(value), scale.share(value), sum]
        };
        let mut lines = Vec::new();
        let mut running = scale.unaccounted;
        let mut rest = ranked;
        while let Some((next, later)) = rest.split_first() {
            running += next.value;
            lines.push(Line { row: next.row, ..Line::new(cells(next.value, running), next.name) });
            lines.extend(self.parts(scale, &next.parts));
            rest = later;
            let is_enough = text::share(running, scale.total) > ENOUGH_SHARE;
            if !self.all_rows && (is_enough || ranked.len() - rest.len() == MOST_ROWS) {
                break;
            }
        }
        if !rest.is_empty() {
            let value = rest.iter().map(|row| row.value).sum();
            lines.push(Line::fold(cells(value, running + value), rest.len()));
        }
        lines
    }

    /// The lines for the entries of one category.
    fn parts(&self, scale: &Scale, entries: &[&MetricEntry]) -> impl Iterator<Item = Line> {
        let shows_all = self.all_rows || entries.len() <= NAMED_ENTRIES + 1;
        let (named, rest) = entries.split_at(if shows_all { entries.len() } else { NAMED_ENTRIES });
        let cells = |value| [scale.amount(value), scale.share(value)];
        let rest = (!rest.is_empty())
            .then(|| Line::fold(cells(rest.iter().map(|entry| entry.value).sum()), rest.len()));
        let named = named.iter().map(move |entry| {
            let name = entry.short_text.as_ref().unwrap_or(&entry.text);
            Line { row: entry.row, ..Line::new(cells(entry.value), name) }
        });
        named.chain(rest).map(|line| Line { depth: 1, tone: Tone::Faint, ..line })
    }
}

/// A row of either ranking.
struct Ranked<'a> {
    name: &'a str,
    value: f64,
    row: Option<usize>,
    parts: Vec<&'a MetricEntry>,
}

/// The categories of `entries`. Both are largest first.
fn categories<'a>(entries: &[&'a MetricEntry]) -> Vec<Ranked<'a>> {
    let mut by_name = FxHashMap::default();
    for &entry in entries {
        let name = if entry.category.is_empty() { "(no category)" } else { &entry.category };
        let category = by_name.entry(name).or_insert(Ranked {
            name,
            value: 0.0,
            row: None,
            parts: Vec::new(),
        });
        category.value += entry.value;
        category.parts.push(entry);
    }
    let mut categories: Vec<_> = by_name.into_values().collect();
    categories.order_by(|a, b| b.value.total_cmp(&a.value).then(a.name.cmp(b.name)));
    categories
}

/// What amounts are measured against, and how finely they are shown.
struct Scale {
    total: f64,
    unaccounted: f64,
    decimals: usize,
}

impl Scale {
    fn new(total: f64, entries: &[&MetricEntry]) -> Self {
        let sum: f64 = entries.iter().map(|entry| entry.value).sum();
        let total = if total.is_finite() { total } else { sum };
        let is_whole = entries
            .iter()
            .map(|entry| entry.value)
            .chain([total])
            .all(|value| value.fract() == 0.0);
        // Enough for the total to have five figures.
        let decimals = (4.0 - total.abs().max(sum.abs()).log10().floor()).clamp(0.0, 9.0) as usize;
        Self { total, unaccounted: total - sum, decimals: if is_whole { 0 } else { decimals } }
    }

    fn amount(&self, value: f64) -> Cell {
        Cell::Number(value, text::number(value, self.decimals))
    }

    fn share(&self, value: f64) -> Cell {
        Cell::FineShare(text::share(value, self.total))
    }
}
