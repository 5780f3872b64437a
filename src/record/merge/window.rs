//! Turns the sheets of one collection into totals.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::balance::{Share, balance};
use super::coverage::Coverage;
use super::totals::{HomeTime, Totals};
use crate::record::clock::Nanos;
use crate::record::local::Thread;
use crate::record::rows::{Fact, Row, RowId, Rows};
use crate::record::sheet::{Burst, Sheet, Track};
use crate::record::{HOME, ThreadNumber};

/// How far past the moment of a collection each family's wall time has been counted. A busy
/// thread's sheet ends a little after that moment, where an idle one's next sheet may begin.
pub(super) type Overruns = FxHashMap<RowId, Nanos>;

pub(super) struct Window<'a> {
    rows: &'a Rows,
    totals: Totals,
    bursts: Vec<Logged>,
    shares: Vec<Share>,
}

#[derive(Clone, Copy)]
struct Logged {
    clan: RowId,
    family: RowId,
    row: RowId,
    thread: ThreadNumber,
    track: Track,
    burst: Burst,
}

impl<'a> Window<'a> {
    pub(super) fn new(rows: &'a Rows) -> Self {
        Self { rows, totals: Totals::default(), bursts: Vec::new(), shares: Vec::new() }
    }

    pub(super) fn add(&mut self, thread: &Arc<Thread>, sheet: &Sheet) {
        let rows = self.rows;
        self.totals.has_cpu |= sheet.has_cpu_clock();
        self.totals.readings += sheet.readings;
        let follows_process = sheet.follows_process();
        for tally in sheet.tallies.iter() {
            if thread.number == HOME {
                self.totals.home_calls += tally.counts.calls;
            }
            let totals = self.totals.row(tally.row);
            totals.counts.add(&tally.counts, rows);
            totals.durations.merge(&sheet.distribution(&tally.durations));
            totals.latencies.merge(&sheet.distribution(&tally.latencies));
            totals.guests.record(thread, tally.guest);
            if follows_process {
                totals.home.add(HomeTime {
                    starts: tally.inside.starts,
                    busy: 0,
                    surplus: tally.surplus,
                });
            }
        }
        for (row, track, burst) in sheet.bursts() {
            let Row { clan, family, .. } = *rows.get(row);
            self.bursts.push(Logged { clan, family, row, thread: thread.number, track, burst });
            if matches!(track, Track::Inside | Track::Grouped) {
                self.totals.row(row).extend(Some((burst.start, burst.end)));
            }
            if track == Track::Inside {
                let totals = self.totals.row(row);
                if follows_process {
                    totals.home.busy += burst.busy;
                }
                let shared_top_level = rows.get(row).depth == 1 && rows.is_shared(row);
                if shared_top_level || rows.knows(row, Fact::Worked) {
                    totals.workers.record(thread, burst.busy);
                    let parent = rows.get(rows.parent(row)).family;
                    self.shares.push(Share { parent, thread: thread.number, burst });
                }
            }
        }
    }

    /// The totals of a collection made at `now`.
    pub(super) fn finish(mut self, now: Nanos, overruns: &mut Overruns) -> Totals {
        let counted = std::mem::take(overruns);
        let mut bursts = std::mem::take(&mut self.bursts);
        for Logged { family, burst, .. } in
            bursts.iter_mut().filter(|logged| logged.track == Track::Inside)
        {
            let start = counted
                .get(family)
                .map_or(burst.start, |&until| until.clamp(burst.start, burst.end));
            *burst =
                Burst { start, busy: burst.busy.saturating_sub(start - burst.start), ..*burst };
            if burst.end > now {
                let until = overruns.entry(*family).or_default();
                *until = burst.end.max(*until);
            }
        }
        // Each thread logs a family's bursts in order, and a stable sort only merges such runs.
        bursts.sort_by_key(|logged| (logged.clan, logged.family));
        bursts.chunk_by_mut(|a, b| a.clan == b.clan).for_each(|clan| self.add_clan(clan));
        self.shares.sort_by_key(|share| (share.parent, share.burst.start));
        for shares in self.shares.chunk_by(|a, b| a.parent == b.parent) {
            self.totals.row(shares[0].parent).balance = Some(balance(shares));
        }
        self.totals
    }

    fn add_clan(&mut self, bursts: &mut [Logged]) {
        let Logged { clan, family, .. } = bursts[0];
        let families = bursts.chunk_by_mut(|a, b| a.family == b.family);
        let apart: Nanos = families.map(|bursts| self.add_family(bursts)).sum();
        let may_overlap =
            self.rows.is_shared(clan) && bursts.iter().any(|logged| logged.family != family);
        self.totals.row(clan).clan_wall = if may_overlap { clan_wall(bursts) } else { apart };
    }

    /// Returns the wall time of the family's rows together.
    fn add_family(&mut self, bursts: &mut [Logged]) -> Nanos {
        bursts.sort_by_key(|logged| logged.burst.end);
        let Logged { family, row: first, .. } = bursts[0];
        if bursts.iter().all(|logged| logged.row == first) {
            return self.add_row(first, bursts);
        }
        let together = coverage(bursts, Track::Inside).total();
        bursts.sort_by_key(|logged| logged.row);
        let members = bursts.chunk_by(|a, b| a.row == b.row);
        let apart: Nanos = members.map(|bursts| self.add_row(bursts[0].row, bursts)).sum();
        self.totals.row(family).overlap += apart.saturating_sub(together);
        together
    }

    /// Returns the row's wall time.
    fn add_row(&mut self, row: RowId, bursts: &[Logged]) -> Nanos {
        let totals = self.totals.row(row);
        let visits = coverage(bursts, Track::Visiting);
        let waits = on_track(bursts, Track::Waiting)
            .map(|wait| visits.within(wait.start, wait.end).min(wait.busy));
        totals.waited = waits.fold(0, Nanos::saturating_add);
        totals.visited = visits.total();
        totals.grouped = coverage(bursts, Track::Grouped).total();
        totals.wall = coverage(bursts, Track::Inside).total();
        totals.wall
    }
}

/// The wall time of a clan's rows together. Where one thread's bursts in different rows
/// interleave, their hull is fitted too, so that they are not laid over each other.
fn clan_wall(bursts: &mut [Logged]) -> Nanos {
    bursts.sort_by_key(|logged| (logged.thread, logged.burst.start));
    let mut all: Vec<Burst> = on_track(bursts, Track::Inside).collect();
    for thread in bursts.chunk_by(|a, b| a.thread == b.thread) {
        let mut hulls: Vec<Burst> = on_track(thread, Track::Inside).collect();
        hulls.dedup_by(|next, hull| {
            let interleaves = next.start < hull.end;
            if interleaves {
                hull.end = hull.end.max(next.end);
                hull.busy = (hull.busy + next.busy).min(hull.end - hull.start);
            }
            interleaves
        });
        all.append(&mut hulls);
    }
    all.sort_by_key(|burst| burst.end);
    Coverage::of(all).total()
}

fn coverage(bursts: &[Logged], track: Track) -> Coverage {
    Coverage::of(on_track(bursts, track))
}

fn on_track(bursts: &[Logged], track: Track) -> impl Iterator<Item = Burst> {
    bursts.iter().filter(move |logged| logged.track == track).map(|logged| logged.burst)
}
