//! Works out from the bursts of one window each row's wall time, and how long it waited for workers.
//!
//! Rows can be merged in a later profile, when their bursts are gone. So this also finds the wall
//! time of each set of rows that might be: twins, and all the rows of one site.

use super::coverage::Coverage;
use super::totals::{RowTotals, Totals};
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::record::{Burst, BurstKind, LoggedBurst, Track};
use crate::tree::{RowId, RowInfo, Rows};

/// A burst, with what it is grouped by.
#[derive(Clone, Copy)]
pub(super) struct ThreadBurst {
    first_of_site: RowId,
    first_twin: RowId,
    thread: ThreadNumber,
    logged: LoggedBurst,
}

impl ThreadBurst {
    pub(super) fn new(rows: &Rows, thread: ThreadNumber, logged: LoggedBurst) -> Self {
        let RowInfo { first_of_site, first_twin, .. } = *rows.get(logged.row);
        Self { first_of_site, first_twin, thread, logged }
    }
}

pub(super) fn add_wall_times(rows: &Rows, bursts: &mut [ThreadBurst], totals: &mut Totals) {
    // Each thread logs a row's bursts in order, and a stable sort only has to merge such runs.
    bursts.sort_by_key(|burst| (burst.first_of_site, burst.first_twin));
    for of_site in bursts.chunk_by_mut(|a, b| a.first_of_site == b.first_of_site) {
        let ThreadBurst { first_of_site, first_twin, .. } = of_site[0];
        let sets_of_twins = of_site.chunk_by_mut(|a, b| a.first_twin == b.first_twin);
        let apart: Nanos = sets_of_twins.map(|twins| add_twins(twins, totals)).sum();
        let may_overlap = rows.has_several_threads(first_of_site)
            && of_site.iter().any(|burst| burst.first_twin != first_twin);
        totals.row(first_of_site).site_wall = if may_overlap { site_wall(of_site) } else { apart };
    }
}

/// Adds the times of a set of twins, and returns their wall time together.
fn add_twins(bursts: &mut [ThreadBurst], totals: &mut Totals) -> Nanos {
    bursts.sort_by_key(|burst| (burst.logged.row, burst.logged.burst.end));
    let each_twin = bursts.chunk_by(|a, b| a.logged.row == b.logged.row);
    let apart: Nanos =
        each_twin.map(|bursts| add_row(bursts, totals.row(bursts[0].logged.row))).sum();
    if bursts[0].logged.row == bursts[bursts.len() - 1].logged.row {
        return apart;
    }
    bursts.sort_by_key(|burst| burst.logged.burst.end);
    let together = coverage(bursts, Track::Inside).total();
    totals.row(bursts[0].first_twin).twins_overlap += apart.saturating_sub(together);
    together
}

/// Sets the times of one row, whose bursts are in order of their ends, and returns its wall time.
fn add_row(bursts: &[ThreadBurst], totals: &mut RowTotals) -> Nanos {
    let workers = coverage(bursts, Track::Workers);
    totals.waited = waited(bursts, &workers);
    totals.workers_wall = workers.total();
    totals.grouped = coverage(bursts, Track::Grouped).total();
    totals.wall = coverage(bursts, Track::Inside).total();
    totals.wall
}

/// The time that threads waited in a row while workers ran for it.
fn waited(bursts: &[ThreadBurst], workers: &Coverage) -> Nanos {
    if !has_overflow(bursts, Track::Workers) && !has_overflow(bursts, Track::Waiting) {
        let covered = on_track(bursts, Track::Waiting)
            .map(|wait| workers.within(wait.start, wait.end).min(wait.busy));
        return covered.fold(0, Nanos::saturating_add);
    }
    // It is not known when the waits and the work were, so only what is certain counts: the work
    // that was counted during the waits, or else the waits plus the work, less the time they spanned.
    let waits = merged(bursts, Track::Waiting);
    let both = waits.merge(merged(bursts, Track::Workers));
    let room = both.end - both.start;
    let counted = busy(bursts, Track::Waiting, BurstKind::Counted);
    counted.max((waits.busy.min(room) + workers.total()).saturating_sub(room))
}

/// The time that one track's bursts cover. They must be in order of their ends.
fn coverage(bursts: &[ThreadBurst], track: Track) -> Coverage {
    Coverage::of(on_track(bursts, track).chain(counted_burst(bursts, track, BurstKind::Counted)))
}

/// If any log overflowed, one more burst that spans the track and holds what was added to its wall
/// counter. Without it, the overflows of threads that took turns would be laid over each other.
fn counted_burst(bursts: &[ThreadBurst], track: Track, kind: BurstKind) -> Option<Burst> {
    let all = has_overflow(bursts, track).then(|| merged(bursts, track))?;
    Some(Burst { busy: busy(bursts, track, kind).min(all.end - all.start), ..all })
}

/// The wall time of all of a site's rows together.
///
/// One thread can go back and forth between two of the rows, which gives it two bursts that
/// overlap although the work did not. A burst that spans both makes sure that they add up.
fn site_wall(bursts: &mut [ThreadBurst]) -> Nanos {
    bursts.sort_by_key(|burst| (burst.thread, burst.logged.burst.start));
    let mut all: Vec<Burst> = on_track(bursts, Track::Inside).collect();
    for of_thread in bursts.chunk_by(|a, b| a.thread == b.thread) {
        let mut spanning: Vec<Burst> = on_track(of_thread, Track::Inside).collect();
        spanning.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                *kept = kept.merge(*next);
                kept.busy = kept.busy.min(kept.end - kept.start);
            }
            overlaps
        });
        all.append(&mut spanning);
    }
    all.extend(counted_burst(bursts, Track::Inside, BurstKind::CountedForSite));
    all.sort_by_key(|burst| burst.end);
    Coverage::of(all).total()
}

fn has_overflow(bursts: &[ThreadBurst], track: Track) -> bool {
    busy(bursts, track, BurstKind::Overflow) > 0
}

fn busy(bursts: &[ThreadBurst], track: Track, kind: BurstKind) -> Nanos {
    let picked =
        bursts.iter().filter(|burst| (burst.logged.track, burst.logged.kind) == (track, kind));
    picked.map(|burst| burst.logged.burst.busy).fold(0, Nanos::saturating_add)
}

fn merged(bursts: &[ThreadBurst], track: Track) -> Burst {
    on_track(bursts, track).fold(Burst::default(), Burst::merge)
}

fn on_track(bursts: &[ThreadBurst], track: Track) -> impl Iterator<Item = Burst> {
    let logged = bursts.iter().map(|burst| burst.logged);
    logged
        .filter(move |logged| logged.track == track && logged.kind.is_work())
        .map(|logged| logged.burst)
}
