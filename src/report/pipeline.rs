//! The pipeline view: the tree, then Rest and Total.

use std::io::{self, Write};

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table, Tone};
use super::latency::matters_to_latency;
use super::notes::{self, Notes};
use super::options::Options;
use super::outline::{Outline, Shown};
use super::render::plain;
use super::sort::Sort;
use super::throughput::Throughput;
use super::{memory, outside, text};
use crate::profile::{Figure, Profile, Row, outermost};

/// What a column shows.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Figure(Figure),
    /// Wall time as a percentage of the run.
    Share,
    /// Critical time as a percentage of the run.
    Critical,
    Kernels,
    Cores,
    Throughput(Throughput),
}

/// The columns that the view always has, if there is something in them.
const COLUMNS: [Content; 13] = [
    Content::Figure(Figure::Wall),
    Content::Share,
    Content::Critical,
    Content::Figure(Figure::User),
    Content::Figure(Figure::SelfTime),
    Content::Figure(Figure::Gpu),
    Content::Kernels,
    Content::Cores,
    Content::Figure(Figure::Calls),
    Content::Figure(Figure::Enters),
    Content::Throughput(Throughput::Total),
    Content::Throughput(Throughput::Rate),
    Content::Throughput(Throughput::DeviceRate),
];

const CRITICAL: &str = "Critical is the part of the run that waited for the row's self time.";

/// A row stands out if its self time is over this percentage of the total. Where work overlaps,
/// only its critical time counts.
const HOT_SHARE: f64 = 10.0;
/// A service's usual report has the tree if rows outside its requests ran for this percentage of it.
const WORTH_A_TREE: f64 = 5.0;

/// Writes the tree of rows, in first-seen order unless they are sorted, then the Rest and the Total.
/// If much CPU time was in no span, a second table says which threads used it.
///
/// # Errors
///
/// Only those of `out`.
pub fn pipeline(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(_: &Analysis<'_>) -> bool {
    true
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    // A terminal is narrow, so a counter has a column only if it explains the order of the rows.
    let sorted_by = options.sort.and_then(Sort::figure);
    let counters = Figure::counters_in(analysis.rows).chain([Figure::Gain]);
    let mut view = Pipeline::new(analysis, counters.filter(|&it| sorted_by == Some(it)));
    let outline = Outline::of_whole(&analysis.tree, options.sort);
    let mut lines = outline.lines(matters(analysis, options), |shown| match shown {
        Shown::Row(row) => view.row(row),
        Shown::Folded(rows) => view.folded(&rows),
    });
    lines.extend(view.totals());

    let mut document = Document::titled(title(analysis.profile));
    document.table(Table::new(view.columns(), "Name", lines));
    document.append(outside::document(analysis, options));
    document.notes(view.finish());
    document
}

/// The view in a report whose views were not chosen. In a service, the latency view has been through
/// the requests already. So the tree is left out, unless other rows have time worth showing.
pub(super) fn usual(analysis: &Analysis<'_>, options: &Options) -> Document {
    let Analysis { profile, rows, is_service, .. } = *analysis;
    let in_latency = outermost(rows, Row::has_latency);
    let others = rows.iter().zip(in_latency).filter(|(_, root)| root.is_none());
    let elsewhere = text::share(
        others.map(|(row, _)| row.running_ns() as f64).sum(),
        profile.elapsed_ns as f64,
    );
    if !is_service
        || elsewhere >= WORTH_A_TREE
        || profile.total_gpu_ns().is_some()
        || options.threshold == 0.0
    {
        return document(analysis, options);
    }
    let mut document = Document::titled(title(profile));
    document.append(outside::document(analysis, options));
    document.notes(memory::note(profile).into_iter().chain(notes::cost(profile)));
    document
}

/// Says whether the row with an index must be shown, and not folded away.
pub(super) fn matters(analysis: &Analysis<'_>, options: &Options) -> impl Fn(usize) -> bool {
    let rows = analysis.rows;
    let threshold = options.threshold(analysis.profile);
    // In a service, a row that keeps no thread busy may still be what its requests wait for.
    let for_latency = analysis.is_service.then(|| matters_to_latency(rows, options));
    move |row| {
        let is_awaited = for_latency.as_ref().is_some_and(|matters| matters[row]);
        threshold.is_met_by(&rows[row]) || rows[row].open || is_awaited
    }
}

pub(super) fn title(profile: &Profile) -> String {
    let rank = profile.rank.map(|rank| match &profile.host {
        Some(host) => format!("rank {rank} on {host}"),
        None => format!("rank {rank}"),
    });
    let processes = profile.merged.as_ref().map(super::ranks::processes);
    let elapsed = format!("{} elapsed", text::duration(profile.elapsed_ns));
    let cores = profile.available_cores.map(|cores| text::counted(cores.into(), "core", "cores"));
    let process = profile.process.unwrap_or_default();
    let cpu = (process.cpu_ns > 0).then(|| format!("{} of CPU", text::duration(process.cpu_ns)));
    let cpu = cpu.into_iter().chain(cores).reduce(|cpu, cores| format!("{cpu} on {cores}"));
    let children = process.children_cpu_ns.filter(|&cpu| cpu > 0);
    let children = children.map(|cpu| format!("{} in child processes", text::duration(cpu)));
    let peak = process.peak_rss_bytes.map(|bytes| format!("{} at the peak", text::size(bytes)));
    let parts = [profile.program.clone(), rank, processes, Some(elapsed), cpu, children, peak];
    format!("Timing: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Makes the lines of the view.
pub(super) struct Pipeline<'a> {
    analysis: &'a Analysis<'a>,
    columns: Vec<Content>,
    notes: Notes<'a>,
    total_user: u64,
    shows_critical: bool,
    shows_user: bool,
    shows_self: bool,
    shows_enters: bool,
}

impl<'a> Pipeline<'a> {
    /// Each of the `further` figures gets a column at the end, unless it has one already.
    pub(super) fn new(analysis: &'a Analysis<'a>, further: impl Iterator<Item = Figure>) -> Self {
        let Analysis { profile, rows, .. } = *analysis;
        let total_user = profile.total_user_ns();
        let further = further.map(Content::Figure).filter(|content| !COLUMNS.contains(content));
        let further: Vec<_> = further.collect();
        // One column of critical time is enough.
        let shows_critical = analysis.path.as_ref().is_some_and(|path| path.has_overlap)
            && !further.contains(&Content::Figure(Figure::Critical));
        Self {
            analysis,
            columns: COLUMNS.into_iter().chain(further).collect(),
            notes: Notes::new(profile),
            total_user,
            shows_critical,
            shows_user: text::differ(total_user, profile.elapsed_ns)
                || rows.iter().any(|row| text::differ(row.user_ns, row.wall_ns)),
            shows_self: rows.iter().any(|row| text::differ(row.self_ns, row.wall_ns)),
            shows_enters: rows.iter().any(|row| row.enters != row.calls),
        }
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        let column = |&content| match content {
            Content::Figure(Figure::User) => Column::of_figure(Figure::User, 2),
            Content::Figure(Figure::Calls) => Column::of_figure(Figure::Calls, 3),
            Content::Figure(figure) => Column::of_figure(figure, 0),
            Content::Share => Column::new("%"),
            Content::Critical => Column::new("Critical"),
            Content::Kernels => Column::spare("Kernels", 4),
            Content::Cores => Column::spare("Cores", 1),
            Content::Throughput(way) => way.column(),
        };
        self.columns.iter().map(column).collect()
    }

    /// The notes on the lines that were made.
    pub(super) fn finish(self) -> Vec<String> {
        let profile = self.analysis.profile;
        let critical = self.shows_critical.then(|| CRITICAL.to_owned());
        let on_profile =
            [critical, notes::waits(self.analysis), memory::note(profile), notes::cost(profile)];
        self.notes.finish().into_iter().chain(on_profile.into_iter().flatten()).collect()
    }

    pub(super) fn row(&mut self, index: usize) -> Line {
        let row = &self.analysis.rows[index];
        let (own, whole) = match row.critical_ns.filter(|_| self.shows_critical) {
            Some(critical) => (critical, self.analysis.profile.elapsed_ns),
            None => (row.self_ns, self.total_user),
        };
        let is_hot = text::share(own as f64, whole as f64) > HOT_SHARE;
        Line {
            marks: format!("{}{}", self.analysis.tree.origin(index), self.notes.after(row)),
            tone: if is_hot { Tone::Hot } else { Tone::Plain },
            row: Some(index),
            ..Line::new(self.cells(row), format!("{}{}", self.notes.before(row), row.name))
        }
    }

    fn folded(&mut self, rows: &[usize]) -> Line {
        let mut sum = self.analysis.tree.stand_in(self.analysis.profile, rows);
        // The rate of one row's work over the time of them all would mean nothing.
        sum.counts.clear();
        let cells = self.cells(&sum);
        self.notes.fold(cells, rows.len())
    }

    pub(super) fn totals(&self) -> [Line; 2] {
        let profile = self.analysis.profile;
        let rest = self.summary(|figure| match figure {
            Figure::Wall => Some(profile.rest_ns),
            Figure::User => Some(profile.rest_user_ns()),
            _ => None,
        });
        let total = self.summary(|figure| match figure {
            Figure::Wall => Some(profile.elapsed_ns),
            Figure::User => Some(self.total_user),
            Figure::SelfTime | Figure::Calls | Figure::Enters => None,
            Figure::Critical | Figure::Gain => None,
            _ if figure.is_of_one_call() => None,
            _ => figure.total(&profile.rows),
        });
        [Line::rest(rest), Line::total(total)]
    }

    /// The cells of a line under the tree, which has only the figures that `amount` gives.
    fn summary(&self, amount: impl Fn(Figure) -> Option<u64>) -> Vec<Cell> {
        let cells = self.columns.iter().map(|&content| match content {
            Content::Figure(figure) => self.figure_cell(figure, amount(figure)),
            Content::Share => self.share_cell(amount(Figure::Wall)),
            Content::Critical | Content::Kernels | Content::Cores | Content::Throughput(_) => {
                Cell::default()
            }
        });
        cells.collect()
    }

    fn cells(&self, row: &Row) -> Vec<Cell> {
        self.columns.iter().map(|&content| self.cell(content, row)).collect()
    }

    fn cell(&self, content: Content, row: &Row) -> Cell {
        match content {
            // A row that only stands for others was never entered, so it has no calls to show.
            Content::Figure(Figure::Calls | Figure::Enters) if row.enters == 0 => Cell::default(),
            Content::Figure(figure) => self.figure_cell(figure, figure.of_row(row)),
            Content::Share => self.share_cell(Some(row.wall_ns)),
            Content::Critical => self.share_cell(row.critical_ns.filter(|_| self.shows_critical)),
            Content::Throughput(way) => way.cell(row),
            Content::Kernels => {
                Cell::of(row.gpu.as_ref().and_then(|gpu| gpu.total.kernels), Cell::Count)
            }
            Content::Cores => Cell::of(row.cores, Cell::Ratio),
        }
    }

    /// The cell is empty if its whole column would only repeat another.
    fn figure_cell(&self, figure: Figure, amount: Option<u64>) -> Cell {
        let is_shown = match figure {
            Figure::User => self.shows_user,
            Figure::SelfTime => self.shows_self,
            Figure::Enters => self.shows_enters,
            _ => true,
        };
        Cell::of(amount.filter(|_| is_shown), |amount| Cell::amount(figure.about().unit, amount))
    }

    fn share_cell(&self, wall_ns: Option<u64>) -> Cell {
        Cell::of(wall_ns, |wall_ns| Cell::share(wall_ns, self.analysis.profile.elapsed_ns))
    }
}
