//! The bursts of several threads, and the wall time that they come to.

use rustc_hash::FxHashSet;

use super::coverage::Coverage;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::base::thread::ThreadNumber;
use crate::record::{Burst, BurstKind, LoggedBurst, Track};
use crate::tree::{RowId, RowInfo, Rows};

/// A burst, with the keys by which `wall` sorts and groups it.
#[derive(Clone, Copy)]
pub(super) struct ThreadBurst {
    pub first_of_site: RowId,
    pub first_twin: RowId,
    thread: ThreadNumber,
    pub logged: LoggedBurst,
}

impl ThreadBurst {
    pub(super) fn new(rows: &Rows, thread: ThreadNumber, logged: LoggedBurst) -> Self {
        let RowInfo { first_of_site, first_twin, .. } = *rows.get(logged.row);
        Self { first_of_site, first_twin, thread, logged }
    }
}

/// The time that one track's bursts cover. They must be in order of their ends.
pub(super) fn coverage(bursts: &[ThreadBurst], track: Track) -> Coverage {
    Coverage::of(on_track(bursts, track).chain(counted_burst(bursts, track, BurstKind::Counted)))
}

/// An extra burst that makes up for logs that overflowed, if any did. It spans the whole track, and
/// its busy time is what the threads added to the wall counter.
///
/// The bursts that overflowed were merged, and no longer say when their threads were busy. Without
/// this burst, threads that took turns would look as if they had worked at the same time.
pub(super) fn counted_burst(
    bursts: &[ThreadBurst],
    track: Track,
    kind: BurstKind,
) -> Option<Burst> {
    let all = has_overflow(bursts, track).then(|| merged(bursts, track))?;
    Some(Burst { busy: busy(bursts, track, kind).min(all.end - all.start), ..all })
}

/// The wall time of several rows together. `counted` is the [`counted_burst`] of them all, if there
/// is one.
///
/// A thread that goes back and forth between two of the rows has two bursts that overlap, although
/// the work in them did not. Laying those over each other would count only the longer. So each such
/// group also gets one burst with the time of them all:
///
/// ```text
/// row a      [ busy 3 of 8    ]
/// row b        [ busy 4 of 8    ]
/// added      [ busy 7 of 9      ]
/// ```
///
/// That is not done for a row that lies under another of the rows, since a thread can be in both at
/// once.
pub(super) fn wall_together(rows: &Rows, bursts: &[ThreadBurst], counted: Option<Burst>) -> Nanos {
    let members: FxHashSet<RowId> = bursts.iter().map(|burst| burst.logged.row).collect();
    let is_outermost =
        |row: &RowId| !rows.upwards(*row).skip(1).any(|above| members.contains(&above));
    let outermost: FxHashSet<RowId> = members.iter().copied().filter(is_outermost).collect();
    let mut by_thread = bursts.to_vec();
    by_thread.retain(|burst| outermost.contains(&burst.logged.row));
    by_thread.order_by_key(|burst| (burst.thread, burst.logged.burst.start));

    let mut all: Vec<Burst> = on_track(bursts, Track::Inside).chain(counted).collect();
    for of_thread in by_thread.chunk_by(|a, b| a.thread == b.thread) {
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
    all.order_by_key(|burst| burst.end);
    Coverage::of(all).total()
}

pub(super) fn has_overflow(bursts: &[ThreadBurst], track: Track) -> bool {
    busy(bursts, track, BurstKind::Overflow) > 0
}

/// The busy time of all the bursts of one kind on one track.
pub(super) fn busy(bursts: &[ThreadBurst], track: Track, kind: BurstKind) -> Nanos {
    let picked =
        bursts.iter().filter(|burst| (burst.logged.track, burst.logged.kind) == (track, kind));
    picked.map(|burst| burst.logged.burst.busy).fold(0, Nanos::saturating_add)
}

/// One burst that spans a track, and has the busy time of all its work.
pub(super) fn merged(bursts: &[ThreadBurst], track: Track) -> Burst {
    on_track(bursts, track).fold(Burst::default(), Burst::merge)
}

/// The bursts of a track that [record work](BurstKind::is_work).
pub(super) fn on_track(bursts: &[ThreadBurst], track: Track) -> impl Iterator<Item = Burst> {
    let logged = bursts.iter().map(|burst| burst.logged);
    logged
        .filter(move |logged| logged.track == track && logged.kind.is_work())
        .map(|logged| logged.burst)
}
