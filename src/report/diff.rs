//! The report of a diff: the verdict, the rows that explain the change, and then every row.

use std::cmp::Reverse;

use super::document::{Block, Cell, Column, Document, Line, LineKind, Name, Table, Tone};
use super::named_tree::NamedTree;
use super::options::Options;
use super::outline::{Outline, Shown};
use super::{notes, per_call, text, workload};
use crate::base::sorting::Sorting;
use crate::profile::{Change, Compared, Diff, Metric, ProcessChange, Scope, Unit};

pub(super) const COLUMNS: [Column; 5] = [
    Column::spare("Base", 2),
    Column::new("New"),
    Column::answer("Change"),
    Column::new("%"),
    Column::spare("Noise", 1),
];

const MOST_CAUSES: usize = 10;

/// Makes the sentences and lines of a diff's report.
pub(crate) struct DiffView<'a> {
    pub(super) diff: &'a Diff,
    pub(super) tree: NamedTree<'a>,
}

impl<'a> DiffView<'a> {
    pub(crate) fn new(diff: &'a Diff) -> Self {
        Self { diff, tree: NamedTree::new(&diff.rows) }
    }

    pub(crate) fn document(&self, options: &Options) -> Document {
        let diff = self.diff;
        let matters = |row: usize| {
            diff.compared[row].share_of_spans >= options.threshold
                || diff.regressed(row)
                || diff.regression_per_call(row).is_some()
                || self.starts_a_difference_in_shape(row)
        };
        let mut lines = Outline::of_whole(&self.tree, None).lines(matters, |shown| match shown {
            Shown::Row(row) => self.row(row),
            Shown::Folded(rows) => Line::fold([], rows.len()),
        });
        let has_folded = lines.iter().any(|line| line.kind == LineKind::Fold);
        lines.extend(self.totals());

        let mut document = self.summary(options);
        document.gap();
        document.heading(format!("Each row's {}:", diff.metric.about().noun));
        document.table(Table::new(COLUMNS, "Name", lines));
        let folded = has_folded.then(|| notes::FOLDED.to_owned());
        document.notes(self.legend().into_iter().chain(folded));
        document
    }

    /// All but the tree.
    pub(crate) fn summary(&self, options: &Options) -> Document {
        let Self { diff, tree } = self;
        let mut document = Document::titled(self.title());
        let caveats = [
            (self.diff.has_means, "A file of merged runs counts as one run, their mean."),
            (
                self.diff.total.noise.is_none(),
                "With one run on a side, a change cannot be told from noise: give several.",
            ),
            (
                self.diff.may_be_cut_short,
                "A new run ended inside a span, so it may have been cut short.",
            ),
            (
                self.diff.is_incomplete,
                "A run has threads that could not be read in time, so some of its calls are missing.",
            ),
            (
                self.diff.ignores_outside,
                "Some runs lack the CPU time outside spans, so only that in spans is compared.",
            ),
        ];
        let process = diff.process.and_then(|process| self.process(process));
        let caveats = caveats.into_iter().filter(|caveat| caveat.0).map(|it| it.1.to_owned());
        let differences =
            per_call::calls_differ(diff, tree).into_iter().chain(workload::differs(diff, tree));
        for sentence in process.into_iter().chain(caveats).chain(differences) {
            document.sentence(sentence);
        }
        self.add_verdict(&mut document);
        if diff.is_in_rounds {
            let rounds = text::counted(diff.runs[0] as u64, "round", "rounds");
            document.sentence(match diff.is_clear() {
                true => format!("The verdict is clear after {rounds}."),
                false => format!("The verdict is not clear after {rounds}: more runs would tell."),
            });
        }
        document.gap();

        let same_work = workload::chosen(diff, tree, options).map(|(row, name)| Line {
            row: Some(row),
            ..self.line(diff.change_for_same_work(row), diff.regressed(row), name)
        });
        let per_call = per_call::chosen(diff, tree, options).map(|(each, name)| Line {
            row: Some(each.row),
            ..self.line(each.change, diff.is_regression(each), name)
        });
        let tables =
            [("For the same work:", Vec::from_iter(same_work)), ("Per call:", per_call.collect())];
        for (title, lines) in tables.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            document.heading(title);
            document.table(Table::new(COLUMNS, "Name", lines));
            document.gap();
        }

        let what = self.own_noun();
        let causes = self.causes(options);
        if causes.is_empty() {
            document.heading(format!("Largest changes in {what}: none stands out"));
        } else {
            document.heading(format!("Largest changes in {what}:"));
            document.table(Table::new(COLUMNS, "Name", causes));
        }
        document
    }

    /// What the part of a row's figure that is not its children's is called.
    pub(super) fn own_noun(&self) -> String {
        let own = self.diff.metric.own_figure().about();
        match own.scope {
            Scope::Inclusive if !self.diff.metric.figure().is_of_one_call() => {
                format!("own {}", own.noun)
            }
            _ => own.noun.to_owned(),
        }
    }

    pub(super) fn title(&self) -> String {
        let Diff { metric, runs: [base, new], total, .. } = *self.diff;
        let [from, to] = [total.base, total.new]
            .map(|amount| text::amount(metric.about().unit, amount.unwrap_or(0)));
        let remarks = [
            percent(total).map(|percent| format!(", {percent}")),
            (total.noise.is_some() && !total.stands_out()).then(|| ", within noise".to_owned()),
        ];
        let runs = match base == new {
            true => format!("{} a side", text::counted(base as u64, "run", "runs")),
            false => format!("{base} and {new} runs"),
        };
        let remarks: String = remarks.into_iter().flatten().collect();
        format!("Diff: {} from {from} to {to}{remarks} ({runs})", metric.about().noun)
    }

    /// A sentence on how the whole process has changed, leaving out what the title has said.
    fn process(
        &self,
        ProcessChange { cpu, children_cpu, peak_rss }: ProcessChange,
    ) -> Option<String> {
        let figures = [
            ("CPU time", Some(cpu).filter(|_| self.diff.metric != Metric::Cpu), Unit::Nanoseconds),
            ("CPU time of child processes", Some(children_cpu), Unit::Nanoseconds),
            (
                "peak memory",
                Some(peak_rss).filter(|_| self.diff.metric != Metric::PeakBytes),
                Unit::Bytes,
            ),
        ];
        let parts = figures.into_iter().filter_map(|(noun, change, unit)| {
            let (base, new) = change?.base.zip(change?.new).filter(|(base, new)| base != new)?;
            Some(format!("{noun} from {} to {}", text::amount(unit, base), text::amount(unit, new)))
        });
        Some(format!("The process: {}.", parts.reduce(|all, part| format!("{all}, {part}"))?))
    }

    fn add_verdict(&self, document: &mut Document) {
        let diff = self.diff;
        let Some(limit) = diff.limit else { return };
        if let Some(run) = diff.refused_run() {
            let verdict =
                format!("Refused: no spans were timed in new run {run}, so it cannot pass.");
            return document.push(Block::Sentence(verdict, Tone::Hot));
        }
        let count = |test: fn(&Diff, usize) -> bool| {
            (0..diff.rows.len()).filter(|&row| test(diff, row)).count() as u64
        };
        let [gated, in_doubt] = [Diff::is_gated, Diff::is_in_doubt].map(count);
        let gated = text::counted(gated, "row", "rows");
        let gated = format!("the {gated} with at least {}% of the run", diff.min_share);
        let beyond = if diff.total.noise.is_some() { " plus noise" } else { "" };
        let is_scaled =
            (0..diff.rows.len()).any(|row| diff.is_gated(row) && diff.scale_of(row) != 1.0);
        let over = format!(
            "by over {limit}%{beyond}{}",
            if is_scaled { ", for the same work" } else { "" }
        );
        let per_call = count(|diff, row| diff.regression_per_call(row).is_some());
        let (verdict, tone) = match (diff.total_regressed(), count(Diff::regressed)) {
            (false, 0) if per_call > 0 => {
                let rows = text::counted(per_call, "row", "rows");
                (format!("Regression: per call, {rows} grew {over}."), Tone::Hot)
            }
            (false, 0) => (format!("Pass: the Total and {gated} did not grow {over}."), Tone::Good),
            (true, 0) => (format!("Regression: the Total grew {over}."), Tone::Hot),
            (total, rows) => {
                let total = if total { "the Total and " } else { "" };
                let rows = text::count(rows);
                (format!("Regression: {total}{rows} of {gated} grew {over}."), Tone::Hot)
            }
        };
        document.push(Block::Sentence(verdict, tone));
        if tone == Tone::Good && in_doubt > 0 {
            let rows = text::counted(in_doubt, "row is", "rows are");
            let advice = if diff.is_in_rounds { "" } else { ": more runs would tell" };
            document.sentence(format!("{rows} too noisy to judge{advice}."));
        }
    }

    /// The rows whose own part changed most, leaving out what is noise or next to nothing.
    fn causes(&self, options: &Options) -> Vec<Line> {
        let diff = self.diff;
        let in_spans = diff.total.base.unwrap_or(0).saturating_sub(diff.rest.base.unwrap_or(0));
        let least = in_spans as f64 * options.threshold / 100.0;
        let rows =
            diff.compared.iter().enumerate().map(|(row, compared)| (Some(row), compared.own));
        let mut causes: Vec<_> = rows
            .chain([(None, diff.rest)])
            .filter(|(_, own)| own.stands_out() && own.growth().abs() as f64 >= least)
            .collect();
        causes.order_by_key(|(_, own)| Reverse(own.growth().abs()));
        causes.truncate(if options.threshold == 0.0 { usize::MAX } else { MOST_CAUSES });
        let lines = causes.into_iter().map(|(row, own)| {
            let name = row.map_or("Rest".into(), |row| self.tree.with_ancestors(row));
            let line = self.line(own, false, name);
            Line { marks: shape(own).unwrap_or_default().to_owned(), row, ..line }
        });
        lines.collect()
    }

    /// Whether the row was added or removed, and not just along with its parent.
    fn starts_a_difference_in_shape(&self, row: usize) -> bool {
        let Compared { change, .. } = self.diff.compared[row];
        let above =
            self.diff.rows[row].parent.and_then(|parent| shape(self.diff.compared[parent].change));
        shape(change).is_some() && change.growth() != 0 && above.is_none()
    }

    pub(super) fn row(&self, row: usize) -> Line {
        let diff = self.diff;
        let origin = self.tree.origin(row);
        let line = self.line(diff.compared[row].change, diff.regressed(row), &diff.rows[row].name);
        if !diff.regressed(row) && diff.regression_per_call(row).is_some() {
            return Line {
                marks: format!("{origin} (regression per call)"),
                tone: Tone::Hot,
                ..line
            };
        }
        Line { marks: format!("{origin}{}", line.marks), ..line }
    }

    pub(super) fn totals(&self) -> Vec<Line> {
        let Diff { rest, total, .. } = *self.diff;
        let mut lines = Vec::new();
        if rest.base.max(rest.new) > Some(0) {
            lines.push(Line { kind: LineKind::Rest, ..self.line(rest, false, "Rest") });
        }
        let total = self.line(total, self.diff.total_regressed(), "Total");
        lines.push(Line { kind: LineKind::Total, tone: Tone::Strong, ..total });
        lines
    }

    pub(super) fn legend(&self) -> Option<String> {
        let legend =
            "Figures are means. Noise is the margin of the change, from the spread of the runs.";
        self.diff.total.noise.map(|_| legend.to_owned())
    }

    fn line(&self, change: Change, regressed: bool, name: impl Into<Name>) -> Line {
        let unit = self.diff.metric.about().unit;
        let is_known = change.stands_out() && change.noise.is_some();
        let [up, down] = match unit {
            Unit::Nanoseconds => [" (slower)", " (faster)"],
            Unit::Count | Unit::Bytes => [" (more)", " (fewer)"],
        };
        let (mark, tone) = match change.growth() {
            _ if regressed => (" (regression)", Tone::Hot),
            1.. if is_known => (up, Tone::Hot),
            _ if is_known => (down, Tone::Good),
            _ => ("", Tone::Plain),
        };
        let marks = match shape(change) {
            Some(shape) if regressed => format!("{shape}{mark}"),
            shape => shape.unwrap_or(mark).to_owned(),
        };
        Line { marks, tone, ..Line::new(cells(change, unit), name) }
    }
}

fn cells(change: Change, unit: Unit) -> [Cell; 5] {
    let growth = change.growth() as f64;
    let size = u64::try_from(change.growth().abs()).unwrap_or(u64::MAX);
    let relative = growth / change.base.unwrap_or(0).max(1) as f64;
    let margin = |noise| Cell::Number(noise as f64, format!("±{}", text::amount(unit, noise)));
    [
        Cell::of(change.base, |base| Cell::amount(unit, base)),
        Cell::of(change.new, |new| Cell::amount(unit, new)),
        Cell::Number(growth, format!("{}{}", sign(change), text::amount(unit, size))),
        Cell::of(percent(change), |text| Cell::Number(relative, text)),
        Cell::of(change.noise, margin),
    ]
}

fn shape(change: Change) -> Option<&'static str> {
    match (change.base, change.new) {
        (None, _) => Some(" (added)"),
        (_, None) => Some(" (removed)"),
        _ => None,
    }
}

fn sign(change: Change) -> &'static str {
    ["-", "", "+"][(change.growth().signum() + 1) as usize]
}

fn percent(change: Change) -> Option<String> {
    let base = change.new.and(change.base).filter(|&base| base > 0)?;
    let share = text::share(change.growth().abs() as f64, base as f64);
    if share >= 1000.0 {
        return Some(format!("×{}", text::number(share / 100.0 + 1.0, 0)));
    }
    let sign = if share < 0.05 { "" } else { sign(change) };
    Some(format!("{sign}{}%", text::number(share, 1)))
}
