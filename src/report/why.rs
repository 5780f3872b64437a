//! The why view: what the rows with the most self time did with it.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::analysis::Analysis;
use super::callers::{Calls, FEWEST_SAMPLES};
use super::document::{Block, Detail, Document, Item};
use super::named_tree::location;
use super::options::Options;
use super::render::plain;
use super::self_time::{SelfTime, cores_elsewhere};
use super::text::{self, share};
use super::throughput::Throughput;
use super::{memory, notes, waits};
use crate::base::sorting::Sorting;
use crate::profile::{Figure, Function, Profile, Row};

/// Unless the threshold is 0, the view has at most this many rows, and half as many threads.
const MOST_ROWS: usize = 10;
/// The same in a report whose views were not chosen.
const USUAL_ROWS: usize = 4;

/// Writes, for the rows with the most self time, how much of it was computing, blocked and queued
/// for a core. It adds their allocations, counts and functions, if the profile has those. Then come
/// the functions of the sampled threads that worked for no row, and who held the heap.
///
/// # Errors
///
/// Only those of `out`.
pub fn why(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(_: &Analysis<'_>) -> bool {
    true
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let mut document = items(analysis, options, MOST_ROWS, |row| row.self_ns > 0);
    let memory = memory::document(analysis, options);
    if !memory.blocks.is_empty() {
        document.gap();
        document.append(memory);
    }
    document.notes(hints(profile).chain(notes::on_profile(profile)));
    document
}

/// Whether a report whose views were not chosen has this one, which it does for the samples.
pub(super) fn is_usual(profile: &Profile) -> bool {
    let outside = profile.outside.iter().map(|thread| &thread.functions);
    profile.rows.iter().map(|row| &row.functions).chain(outside).any(|it| has_samples(it))
}

/// The view in such a report: only a few rows and threads that have samples.
pub(super) fn usual(analysis: &Analysis<'_>, options: &Options) -> Document {
    items(analysis, options, USUAL_ROWS, |row| has_samples(&row.functions))
}

fn has_samples(functions: &[Function]) -> bool {
    Function::samples_of(functions) >= FEWEST_SAMPLES
}

/// An item for each of the `most` largest rows that are wanted, and for some threads in no span.
fn items(
    analysis: &Analysis<'_>,
    options: &Options,
    most: usize,
    is_wanted: fn(&Row) -> bool,
) -> Document {
    let Analysis { profile, rows, .. } = *analysis;
    let mut shown: Vec<_> = (0..rows.len()).filter(|&row| is_wanted(&rows[row])).collect();
    shown.order_by_key(|&row| Reverse(rows[row].self_ns));
    if options.threshold > 0.0 {
        let total = Figure::SelfTime.total(rows).unwrap_or(0) as f64;
        let matters = |row: &&usize| share(rows[**row].self_ns as f64, total) >= options.threshold;
        shown.truncate(shown.iter().take_while(matters).count().clamp(1, most));
    }

    let is_passed_over = |row: &Row| {
        !is_wanted(row) && shown.last().is_some_and(|&last| row.self_ns > rows[last].self_ns)
    };
    let kind = if rows.iter().any(is_passed_over) { "sampled " } else { "" };
    let title = match shown.len() {
        0 if is_usual(profile) => "Why: the threads in no span".to_owned(),
        0 => return Document::titled("Why: no row has any self time"),
        1 => format!("Why: the {kind}row with the most self time"),
        rows => format!("Why: the {} {kind}rows with the most self time", text::count(rows as u64)),
    };
    let mut document = Document::titled(title);
    document.gap();
    for index in shown {
        let row = &rows[index];
        let facts = [time(row, analysis.self_time(index))]
            .into_iter()
            .chain(waits::listed(row))
            .chain(allocations(row))
            .chain(memory::held(row));
        let mut details: Vec<_> = facts.chain(counts(row)).map(Detail::Fact).collect();
        details
            .extend(Calls::new(&row.stacks, &row.functions).details(row.has_unspanned_workers()));
        document.push(Block::Item(Item {
            row: Some(index),
            name: analysis.tree.with_ancestors(index),
            aside: location(row).unwrap_or_default(),
            details,
        }));
    }
    let threads = profile.outside.iter().filter(|it| has_samples(&it.functions));
    for thread in threads.take(if options.threshold > 0.0 { most / 2 } else { usize::MAX }) {
        let cpu = format!("{} of CPU time, for no row", text::duration(thread.unclaimed_ns()));
        let mut details = vec![Detail::Fact(cpu)];
        details.extend(Calls::new(&thread.stacks, &thread.functions).details(false));
        let aside = "outside spans".to_owned();
        document.push(Block::Item(Item { row: None, name: thread.label().into(), aside, details }));
    }
    document
}

pub(super) fn time(row: &Row, parts: Option<SelfTime>) -> String {
    let whole = format!("self {}", text::duration(row.self_ns));
    let Some(SelfTime { computing, blocked, queued, off_cpu }) = parts else { return whole };
    let blocks = row.self_blocks.filter(|&blocks| blocks > 1);
    let times = blocks.map(|blocks| format!(" ({} times)", text::count(blocks)));
    let kinds = [
        (computing, "computing".to_owned()),
        (blocked, format!("blocked{}", times.unwrap_or_default())),
        (queued, "queued for a core".to_owned()),
        (off_cpu, "off CPU".to_owned()),
    ];
    let shares = kinds.into_iter().filter_map(|(time, kind)| {
        let percent = share(time as f64, row.self_ns as f64).round();
        (percent > 0.0).then(|| format!("{percent}% {kind}"))
    });
    let others = cores_of_pool(row, blocked + off_cpu);
    let others = others.map(|cores| format!(", while other threads keep {cores:.2} cores busy"));
    let children = row.self_child_cpu_ns.filter(|&cpu| cpu > 0).map(|cpu| {
        format!("; it waits for child processes, which use {} of CPU time", text::duration(cpu))
    });
    let remarks: String = others.into_iter().chain(children).collect();
    format!("{whole}: {}{remarks}", shares.collect::<Vec<_>>().join(", "))
}

/// The cores that other threads keep busy, if the row is mostly `held_up` meanwhile. This is how
/// waiting for a pool looks, when its work has no spans.
pub(super) fn cores_of_pool(row: &Row, held_up: u64) -> Option<f64> {
    let is_mostly_waiting = held_up > row.self_ns / 2 && row.self_ns > row.user_ns / 2;
    cores_elsewhere(row).filter(|&cores| is_mostly_waiting && cores >= 0.5)
}

pub(super) fn allocations(row: &Row) -> Option<String> {
    let count = row.self_allocs.filter(|&count| count > 0)?;
    let each = (row.calls > 1 && count >= row.calls)
        .then(|| format!(", {} a call", text::count(count / row.calls)));
    let bytes = text::size(row.self_alloc_bytes.unwrap_or(0));
    let count = text::counted(count, "allocation", "allocations");
    Some(format!("{count} of {bytes} in all{}", each.unwrap_or_default()))
}

pub(super) fn counts(row: &Row) -> impl Iterator<Item = String> {
    row.counts.iter().map(|(name, &amount)| {
        let ways =
            Throughput::ALL.into_iter().zip([("", ""), (" at ", ""), (", or ", " on the device")]);
        let parts = ways.filter_map(|(way, (before, after))| {
            Some(format!("{before}{}{after}", way.of(row, name, amount)?.1))
        });
        parts.collect()
    })
}

/// How to measure what the profile lacks.
fn hints(profile: &Profile) -> impl Iterator<Item = String> {
    let outside = || profile.outside.iter().flat_map(|thread| &thread.functions);
    let functions = || profile.rows.iter().flat_map(|row| &row.functions).chain(outside());
    let mut in_program = functions().filter(|function| !function.name.ends_with(']')).peekable();
    let hints = [
        (
            in_program.peek().is_some() && in_program.all(|function| function.file.is_none()),
            "For inlined functions and their lines, build with `debug = true`.",
        ),
        (
            functions().next().is_none(),
            "For the functions that ran, build with the `sample` feature and set TIMETREE_SAMPLE=on.",
        ),
        (
            profile.rows.iter().all(|row| row.self_allocs.is_none()),
            "For allocations, make `tracing_timetree::Allocator` the global allocator.",
        ),
    ];
    hints.into_iter().filter(|hint| hint.0).map(|hint| hint.1.to_owned())
}
