//! Works out each row's wall time from the bursts of one window, and how long it waited for
//! workers.
//!
//! A profile may merge rows long after their bursts are gone. So this also measures the overlap
//! within the two sets of rows that are merged most often: a set of twins, and all the rows of one
//! site.

use super::bursts::{
    ThreadBurst, busy, counted_burst, coverage, has_overflow, merged, on_track, wall_together,
};
use super::coverage::Coverage;
use super::overlap::Overlapping;
use super::totals::{RowTotals, Totals};
use super::unfilled::UnfilledWaits;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::record::{Burst, BurstKind, Track};
use crate::tree::Rows;

pub(super) fn add_wall_times(rows: &Rows, bursts: &mut [ThreadBurst], totals: &mut Totals) {
    // Each thread logs a row's bursts in order, and a stable sort only has to merge such runs.
    bursts.order_by_key(|burst| (burst.first_of_site, burst.first_twin));
    let open_starts = totals.open_starts.clone().unwrap_or_default();
    for of_site in bursts.chunk_by_mut(|a, b| a.first_of_site == b.first_of_site) {
        let sets_of_twins = of_site.chunk_by_mut(|a, b| a.first_twin == b.first_twin);
        let apart = sets_of_twins.map(|twins| add_twins(twins, &open_starts, totals)).sum();
        if of_site.iter().any(|burst| burst.logged.row != of_site[0].logged.row) {
            add_overlap(rows, of_site, apart, totals);
        }
    }
}

/// Adds the times of a set of twins, and returns the sum of their walls.
fn add_twins(bursts: &mut [ThreadBurst], open_starts: &[Nanos], totals: &mut Totals) -> Nanos {
    bursts.order_by_key(|burst| (burst.logged.row, burst.logged.burst.end));
    let each_twin = bursts.chunk_by(|a, b| a.logged.row == b.logged.row);
    let apart: Nanos = each_twin
        .map(|bursts| add_row(bursts, open_starts, totals.row(bursts[0].logged.row)))
        .sum();
    if bursts[0].logged.row != bursts[bursts.len() - 1].logged.row {
        bursts.order_by_key(|burst| burst.logged.burst.end);
        let together = coverage(bursts, Track::Inside).total();
        totals.row(bursts[0].first_twin).twins_overlap += apart.saturating_sub(together);
    }
    apart
}

/// Notes how far the rows of one site overlap. `apart` is the sum of their walls.
fn add_overlap(rows: &Rows, bursts: &mut [ThreadBurst], apart: Nanos, totals: &mut Totals) {
    let first_of_site = bursts[0].first_of_site;
    if rows.has_several_threads(first_of_site) {
        let counted = counted_burst(bursts, Track::Inside, BurstKind::CountedForSite);
        let together = wall_together(rows, bursts, counted);
        totals.row(first_of_site).site_overlap = apart.saturating_sub(together);
    }
    let has_groupings = on_track(bursts, Track::Grouped).next().is_some();
    if totals.row(first_of_site).site_overlap == 0 && !has_groupings {
        return;
    }
    bursts.order_by_key(|burst| burst.logged.row);
    for bursts in bursts.chunk_by(|a, b| a.logged.row == b.logged.row) {
        let row = totals.row(bursts[0].logged.row);
        let track = if row.is_grouping() { Track::Grouped } else { Track::Inside };
        let overlapping = Overlapping::new(bursts, track, row.own_or_grouped_wall());
        totals.kept_bursts += overlapping.burst_count();
        totals.row(bursts[0].logged.row).overlapping = Some(Box::new(overlapping));
    }
}

/// Sets the times of one row, whose bursts are in order of their ends, and returns its wall time.
fn add_row(bursts: &[ThreadBurst], open_starts: &[Nanos], totals: &mut RowTotals) -> Nanos {
    let workers = coverage(bursts, Track::Workers);
    let (waited, unfilled) = waits(bursts, &workers, open_starts);
    totals.waited = waited;
    totals.unfilled = unfilled;
    totals.workers_wall = match totals.open_work_since {
        Some(_) => coverage_with_open_work(bursts).total(),
        None => workers.total(),
    };
    totals.grouped = coverage(bursts, Track::Grouped).total();
    totals.wall = coverage(bursts, Track::Inside).total();
    totals.wall
}

/// Splits the waits in a row into the time in which workers ran for the row, and the rest.
///
/// ```text
/// owner      [ wait ........................ ]
/// workers         [ work ..... ]   [ work ]
/// filled          [............]   [......]
/// ```
fn waits(
    bursts: &[ThreadBurst],
    workers: &Coverage,
    open_starts: &[Nanos],
) -> (Nanos, UnfilledWaits) {
    let mut unfilled = UnfilledWaits::default();
    if !has_overflow(bursts, Track::Workers) && !has_overflow(bursts, Track::Waiting) {
        let mut waited: Nanos = 0;
        for wait in on_track(bursts, Track::Waiting) {
            let filled = workers.within(wait.start, wait.end).min(wait.busy);
            waited = waited.saturating_add(filled);
            unfilled.add(Burst { busy: wait.busy - filled, ..wait }, 0, workers, open_starts);
        }
        return (waited, unfilled);
    }
    // A log has overflowed, so it is not known just when the waits and the work were. Two figures
    // are still certain, and the larger counts. One is how far the workers' wall counter rose
    // during the waits. The other is the overlap that cannot be avoided: 6 ms of waits and 7 ms of
    // work within 10 ms must share at least 3 ms.
    let waits = merged(bursts, Track::Waiting);
    let both = waits.merge(merged(bursts, Track::Workers));
    let room = both.end - both.start;
    let counted = busy(bursts, Track::Waiting, BurstKind::Counted);
    let waited = counted.max((waits.busy.min(room) + workers.total()).saturating_sub(room));
    let between_waits = (waits.end - waits.start).saturating_sub(waits.busy);
    let rest = Burst { busy: waits.busy.saturating_sub(waited), ..waits };
    unfilled.add(rest, between_waits, workers, open_starts);
    (waited, unfilled)
}

/// The time that the row's workers cover, counting the entries that are still open.
fn coverage_with_open_work(bursts: &[ThreadBurst]) -> Coverage {
    let work = bursts.iter().map(|burst| burst.logged).filter(|logged| {
        logged.track == Track::Workers && (logged.kind.is_work() || logged.kind == BurstKind::Open)
    });
    let mut work: Vec<_> = work.map(|logged| logged.burst).collect();
    work.extend(counted_burst(bursts, Track::Workers, BurstKind::Counted));
    work.order_by_key(|burst| burst.end);
    Coverage::of(work)
}
