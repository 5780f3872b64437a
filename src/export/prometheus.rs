//! Prometheus's text format, with series for each name of a row.
//!
//! A counter must never go down. But a row's place can change from one snapshot to the next, and
//! its wall and self time with it. So rows are added up by name, wherever they are in the tree,
//! and only figures that do not depend on a row's place are written.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};

use crate::profile::{Distribution, Profile, Row};
use crate::report::text;

/// The first so many names are written. The rest are not added up, since that sum could go down.
const MOST_NAMES: usize = 500;
/// The histograms' upper bounds, in microseconds.
const BOUNDS: [u64; 18] = [
    10, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000, 60_000_000,
];

/// A name, its help text, and how to read it from a row.
type Family<T> = (&'static str, &'static str, fn(&Row) -> T);

const COUNTERS: [Family<Option<f64>>; 4] = [
    ("calls_total", "Spans that have been entered.", |row| Some(row.calls as f64)),
    ("busy_seconds_total", "Time in the entries that have ended, over all threads.", |row| {
        Some(seconds(row.durations.total_ns()))
    }),
    ("allocations_total", "Allocations, leaving out those of child spans.", |row| {
        Some(row.self_allocs? as f64)
    }),
    ("allocated_bytes_total", "Bytes allocated, leaving out those of child spans.", |row| {
        Some(row.self_alloc_bytes? as f64)
    }),
];

const HISTOGRAMS: [Family<Distribution>; 2] = [
    ("entry_seconds", "Durations of entries. Each poll of a future is one.", |row| {
        row.durations.clone()
    }),
    ("latency_seconds", "Time from first entry to last exit, as of a future.", |row| {
        row.latencies.clone()
    }),
];

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut names = by_name(profile);
    let omitted = names.split_off(names.len().min(MOST_NAMES)).len();
    for (name, help, read) in COUNTERS {
        heading(out, name, "counter", help)?;
        for (labels, row) in &names {
            read(row).map_or(Ok(()), |value| sample(out, name, labels, value))?;
        }
    }
    heading(out, "work_total", "counter", "Sums of the timing.count fields of closed spans.")?;
    for (labels, row) in &names {
        for (unit, amount) in &row.counts {
            sample(out, "work_total", &format!("{labels},unit={unit}"), amount)?;
        }
    }
    for (name, help, read) in HISTOGRAMS {
        heading(out, name, "histogram", help)?;
        names.iter().try_for_each(|(labels, row)| histogram(out, name, labels, &read(row)))?;
    }
    heading(out, "omitted_spans", "gauge", "Span names that are left out, past the limit.")?;
    sample(out, "omitted_spans", &process_labels(profile), omitted)
}

/// The labels of each name, and the sum of its rows. The names of its counts are quoted already.
fn by_name(profile: &Profile) -> Vec<(String, Row)> {
    let (mut names, mut positions) = (Vec::new(), HashMap::new());
    let process = process_labels(profile);
    for row in &profile.rows {
        let labels = format!("{process},span={},target={}", quoted(&row.name), quoted(&row.target));
        let position = *positions.entry(labels).or_insert_with_key(|labels| {
            names.push((labels.clone(), Row::default()));
            names.len() - 1
        });
        let sum = &mut names[position].1;
        let counts = row.counts.iter().map(|(name, &amount)| (quoted(name), amount)).collect();
        sum.add_own(&Row { counts, functions: Vec::new(), ..row.clone() });
        sum.durations.merge(&row.durations);
        sum.latencies.merge(&row.latencies);
    }
    names
}

/// Keeps the files of several processes apart, when one collector reads them all.
fn process_labels(profile: &Profile) -> String {
    let rank = profile.rank.map(|rank| format!(",rank=\"{rank}\"")).unwrap_or_default();
    format!("program={}{rank}", quoted(profile.program.as_deref().unwrap_or("")))
}

fn histogram(out: &mut dyn Write, name: &str, labels: &str, all: &Distribution) -> io::Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let bounded =
        BOUNDS.map(|micros| (seconds(micros * 1_000).to_string(), all.up_to(micros * 1_000)));
    for (bound, count) in bounded.into_iter().chain([("+Inf".to_owned(), all.count())]) {
        sample(out, &format!("{name}_bucket"), &format!("{labels},le=\"{bound}\""), count)?;
    }
    sample(out, &format!("{name}_sum"), labels, seconds(all.total_ns()))?;
    sample(out, &format!("{name}_count"), labels, all.count())
}

fn heading(out: &mut dyn Write, name: &str, kind: &str, help: &str) -> io::Result<()> {
    writeln!(out, "# HELP timetree_{name} {help}\n# TYPE timetree_{name} {kind}")
}

fn sample(out: &mut dyn Write, name: &str, labels: &str, value: impl Display) -> io::Result<()> {
    writeln!(out, "timetree_{name}{{{labels}}} {value}")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text::printable(text).replace('\\', "\\\\").replace('"', "\\\""))
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}
