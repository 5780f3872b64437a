//! The table of CPU time that no span covers, under the tree.

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table};
use super::options::Options;
use super::text::share;
use crate::base::sorting::Sorting;
use crate::profile::sum;

/// Every program does a little outside its spans. The table is for those that do more than this
/// percentage of their work there, and more than this many nanoseconds.
const LEAST_SHARE: f64 = 5.0;
const LEAST_TIME: u64 = 5_000_000;
/// Unless the threshold is 0, there are no more lines than this, and one for the others.
const MOST_LINES: usize = 8;

/// One line of the table.
struct Part {
    label: String,
    cpu: u64,
    critical: Option<u64>,
}

/// It is empty if that time is too little to mention. Where work overlaps, it also has the threads
/// that were on the critical path, even if they only slept.
pub(crate) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let mut document = Document::default();
    let Some(whole) = profile.process.map(|process| process.cpu_with_children_ns()) else {
        return document;
    };
    let percent = |cpu: u64, critical: Option<u64>| {
        let of_run = share(critical.unwrap_or(0) as f64, profile.elapsed_ns as f64);
        share(cpu as f64, whole as f64).max(of_run)
    };
    let mut parts = parts(analysis);
    parts.order_by(|a, b| percent(b.cpu, b.critical).total_cmp(&percent(a.cpu, a.critical)));
    let threshold = options.threshold;
    let mut shown = parts.len();
    if threshold > 0.0 {
        let (cpu, critical) = sums(&parts);
        let the_layers = profile.outside.iter().find(|each| each.is_the_layers());
        let cpu = cpu.saturating_sub(the_layers.map_or(0, |each| each.cpu_ns));
        let is_large =
            cpu.max(critical.unwrap_or(0)) >= LEAST_TIME && percent(cpu, critical) >= LEAST_SHARE;
        let matters = |part: &&Part| is_large && percent(part.cpu, part.critical) >= threshold;
        shown = parts.iter().take_while(matters).count().min(MOST_LINES);
    }
    if shown == 0 {
        return document;
    }

    let cells = |cpu: u64, critical: Option<u64>| {
        let critical = Cell::of(critical, |critical| Cell::share(critical, profile.elapsed_ns));
        [Cell::Time(cpu), Cell::share(cpu, whole), critical]
    };
    let (shown, others) = parts.split_at(shown);
    let line = |part: &Part| Line::new(cells(part.cpu, part.critical), &part.label);
    let mut lines: Vec<_> = shown.iter().map(line).collect();
    let (cpu, critical) = sums(others);
    if !others.is_empty() && percent(cpu, critical) >= threshold {
        lines.push(Line::fold(cells(cpu, critical), others.len()));
    }
    let columns = [Column::new("CPU"), Column::new("% of CPU"), Column::new("Critical")];
    document.table(Table::new(columns, "Outside spans", lines));
    document
}

fn parts(analysis: &Analysis<'_>) -> Vec<Part> {
    let profile = analysis.profile;
    let part = |(label, cpu)| Part { label, cpu, critical: None };
    let mut parts: Vec<_> = profile.outside_parts().map(part).collect();
    let has_overlap = analysis.path.as_ref().is_some_and(|path| path.has_overlap);
    for each in profile
        .outside
        .iter()
        .filter(|each| has_overlap && each.critical_ns > Some(profile.elapsed_ns / 2_000))
    {
        let label = each.label();
        match parts.iter_mut().find(|part| part.label == label) {
            Some(part) => part.critical = each.critical_ns,
            None => parts.push(Part { label, cpu: 0, critical: each.critical_ns }),
        }
    }
    parts
}

/// The CPU time and the critical time of some parts.
fn sums(parts: &[Part]) -> (u64, Option<u64>) {
    let add = |(cpu, critical): (u64, _), it: &Part| {
        (cpu.saturating_add(it.cpu), sum(critical, it.critical))
    };
    parts.iter().fold((0, None), add)
}
