//! Accounts for the CPU time that is in no row.

use super::totals::Totals;
use crate::base::clock::Time;
use crate::base::platform;
use crate::base::sorting::Sorting;
use crate::profile::{Figure, OTHER, OutsideTime, ProcessUsage, Row, pool_of};

/// Linux keeps this many bytes of a thread's name.
pub(super) const CUT_LENGTH: usize = 15;

/// What the process has used since it started.
pub(super) fn process_so_far(time: &Time) -> Option<ProcessUsage> {
    let cpu_ns = time.process_cpu()?;
    Some(match time.injected() {
        Some(_) => ProcessUsage { cpu_ns, ..ProcessUsage::default() },
        None => ProcessUsage {
            cpu_ns,
            children_cpu_ns: platform::children_cpu(),
            peak_rss_bytes: platform::peak_rss(),
        },
    })
}

/// What the process used between two readings of [`process_so_far`].
pub(super) fn process_between(before: ProcessUsage, after: ProcessUsage) -> ProcessUsage {
    let children = after.children_cpu_ns.zip(before.children_cpu_ns);
    ProcessUsage {
        cpu_ns: after.cpu_ns.saturating_sub(before.cpu_ns),
        children_cpu_ns: children.map(|(after, before)| after.saturating_sub(before)),
        ..after
    }
}

/// Lists the CPU time that each thread used in no span. Whatever else the process used goes to
/// `(other)`. `sampled` has the samples of those threads by pool, with no times.
pub(super) fn outside(
    totals: &Totals,
    rows: &[Row],
    sampled: Vec<OutsideTime>,
) -> Vec<OutsideTime> {
    let Some(process) = totals.process.filter(|_| totals.has_cpu || rows.is_empty()) else {
        return Vec::new();
    };
    let entry = |thread: &str, cpu_ns| OutsideTime {
        thread: thread.to_owned(),
        cpu_ns,
        ..Default::default()
    };
    let named = totals.cpu_by_name.outside_spans().filter(|&(name, _)| name != OTHER);
    let mut all: Vec<_> = named.map(|(name, cpu)| entry(name, cpu)).collect();
    let in_rows = Figure::Cpu.total(rows).unwrap_or(0);
    let known = all.iter().map(|each| each.cpu_ns).fold(in_rows, u64::saturating_add);
    all.push(entry(OTHER, process.cpu_ns.saturating_sub(known)));

    for sampled in sampled {
        let same = all.iter().find(|each| pool_of(&each.thread) == sampled.thread);
        let thread = same.map_or(OTHER, |each| &each.thread).to_owned();
        all.push(OutsideTime { thread, ..sampled });
    }
    complete_names(&mut all);
    OutsideTime::tidy(&mut all);
    all.retain(|each| each.cpu_ns > 0);
    all
}

/// Adds the critical times and the gains of threads in no span, which may have used no CPU time.
pub(super) fn add_critical(all: &mut Vec<OutsideTime>, threads: Vec<OutsideTime>) {
    all.extend(threads);
    complete_names(all);
    OutsideTime::tidy(all);
}

/// Completes the thread names that Linux has cut short. The whole name is known only for a thread
/// that has made a span, so the other threads of its pool borrow it.
fn complete_names(all: &mut [OutsideTime]) {
    let mut names: Vec<_> = all.iter().map(|each| each.thread.clone()).collect();
    names.order();
    for each in all.iter_mut().filter(|each| each.thread.len() == CUT_LENGTH) {
        let is_whole = |name: &&String| name.len() > CUT_LENGTH && name.starts_with(&each.thread);
        if let Some(whole) = names.iter().find(is_whole) {
            each.thread.clone_from(whole);
        }
    }
}
