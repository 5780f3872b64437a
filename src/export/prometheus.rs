//! Prometheus's text format, with series for each name of a row.
//!
//! A counter must never go down. But a row's place can change from one snapshot to the next, and
//! its wall and self time with it. So rows are added up by name, wherever they are in the tree,
//! and only figures that do not depend on a row's place are written.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::base::sorting::in_key_order;
use crate::profile::{Distribution, Profile, Row, pool_of};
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

/// `file` is the name of the file that `out` leads to, if any.
pub(super) fn write(
    profile: &Profile,
    file: Option<&OsStr>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let process = process_labels(profile, file);
    let mut names = by_name(profile, &process);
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
    heap(profile, &names, &process, out)?;
    whole_process(profile, &process, out)?;
    heading(out, "omitted_spans", "gauge", "Span names that are left out, past the limit.")?;
    sample(out, "omitted_spans", &process, omitted)
}

/// `names` are those of [`by_name`], and `labels` those of the process.
fn heap(
    profile: &Profile,
    names: &[(String, Row)],
    labels: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Some(heap) = &profile.heap else { return Ok(()) };
    heading(out, "retained_bytes", "gauge", "Live memory that the span allocated, from samples.")?;
    for (labels, row) in names {
        sample(out, "retained_bytes", labels, row.self_retained_bytes.unwrap_or(0))?;
    }
    heading(out, "heap_bytes", "gauge", "Live memory in the whole heap, from samples.")?;
    sample(out, "heap_bytes", labels, heap.retained_bytes)?;
    heading(out, "heap_peak_bytes", "gauge", "The most live memory that the heap has had.")?;
    sample(out, "heap_peak_bytes", labels, heap.peak_bytes)
}

fn whole_process(profile: &Profile, labels: &str, out: &mut dyn Write) -> io::Result<()> {
    let Some(process) = profile.process else { return Ok(()) };
    let own = Some(seconds(process.cpu_ns));
    let children = process.children_cpu_ns.map(seconds);
    let peak = process.peak_rss_bytes.map(|bytes| bytes as f64);
    let families = [
        ("cpu_seconds_total", "counter", "CPU time of the whole process.", own),
        ("children_cpu_seconds_total", "counter", "CPU time of ended child processes.", children),
        ("peak_rss_bytes", "gauge", "The most memory that the process has had resident.", peak),
    ];
    for (name, kind, help, value) in families {
        if let Some(value) = value {
            heading(out, name, kind, help)?;
            sample(out, name, labels, value)?;
        }
    }
    // It is the difference of two clocks that are read a moment apart, so it can fall a little.
    heading(out, "outside_cpu_seconds", "gauge", "CPU time so far in no span, by thread.")?;
    let mut by_thread = FxHashMap::<_, u64>::default();
    for each in &profile.outside {
        let sum = by_thread.entry(quoted(&pool_of(&each.thread))).or_default();
        *sum = sum.saturating_add(each.cpu_ns);
    }
    in_key_order(by_thread).into_iter().try_for_each(|(thread, cpu)| {
        sample(out, "outside_cpu_seconds", &format!("{labels},thread={thread}"), seconds(cpu))
    })
}

/// The labels of each name, and the sum of its rows. The names of its counts are quoted already.
fn by_name(profile: &Profile, process: &str) -> Vec<(String, Row)> {
    let mut names = Vec::new();
    let mut positions = FxHashMap::default();
    for row in &profile.rows {
        let labels = format!("{process},span={},target={}", quoted(&row.name), quoted(&row.target));
        let position = *positions.entry(labels).or_insert_with_key(|labels| {
            names.push((labels.clone(), Row::default()));
            names.len() - 1
        });
        let sum = &mut names[position].1;
        let counts = row.counts.iter().map(|(name, &amount)| (quoted(name), amount)).collect();
        sum.add_own(&Row { counts, functions: Vec::new(), stacks: Vec::new(), ..row.clone() });
        sum.durations.merge(&row.durations);
        sum.latencies.merge(&row.latencies);
    }
    names
}

/// A collector reads all the files in a folder, and no two of them may have the same series. Their
/// names are sure to differ, and unlike a process id they can stay the same after a restart.
fn process_labels(profile: &Profile, file: Option<&OsStr>) -> String {
    let rank = profile.rank.map(|rank| format!(",rank=\"{rank}\"")).unwrap_or_default();
    let file = file.map(|name| format!(",file={}", quoted(&name.to_string_lossy())));
    let program = quoted(profile.program.as_deref().unwrap_or(""));
    format!("program={program}{rank}{}", file.unwrap_or_default())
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
