//! Finds how much the rows of one site overlap, so that the time counts once if a profile merges
//! them.
//!
//! Which rows merge is not known until a profile is made. So if a site's rows overlap during a
//! window, each of them keeps its bursts. Once there are too many bursts, the old ones are dropped,
//! and the rows are assumed to have overlapped in those as much as they could. A merged wall time
//! can therefore be too short, but never too long.

use super::bursts::{ThreadBurst, wall_together};
use crate::base::clock::Nanos;
use crate::record::Track;
use crate::tree::Rows;

/// How many bursts are kept, of all rows together, unless a single window has more.
pub(super) const MOST_KEPT: usize = 16_384;

/// A row's time in the windows in which the rows of its site overlapped.
#[derive(Clone, Default)]
pub(super) struct Overlapping {
    bursts: Vec<ThreadBurst>,
    /// The wall time of those bursts.
    kept: Nanos,
    /// The wall time of those that have been dropped.
    dropped: Nanos,
}

impl Overlapping {
    /// Keeps the row's bursts of one `track`, which is the track that its `wall` time comes from.
    /// They are all relabelled as [`Track::Inside`], so that a grouping's can be compared with any
    /// other row's.
    pub(super) fn new(bursts: &[ThreadBurst], track: Track, wall: Nanos) -> Self {
        let mut bursts = bursts.to_vec();
        bursts.retain(|burst| burst.logged.track == track && burst.logged.kind.is_work());
        bursts.iter_mut().for_each(|burst| burst.logged.track = Track::Inside);
        bursts.shrink_to_fit();
        Self { bursts, kept: wall, dropped: 0 }
    }

    pub(super) fn burst_count(&self) -> usize {
        self.bursts.len()
    }

    pub(super) fn add_later(&mut self, later: &Self) {
        self.bursts.extend(&later.bursts);
        self.kept += later.kept;
        self.dropped += later.dropped;
    }

    pub(super) fn drop_bursts(&mut self) {
        *self = Self { dropped: self.dropped + self.kept, ..Self::default() };
    }

    /// The most that these rows can have overlapped: the sum of their wall times, less the least
    /// wall time that they can have together.
    pub(super) fn overlap(rows: &Rows, members: &[&Self]) -> Nanos {
        let bursts: Vec<_> = members.iter().flat_map(|member| &member.bursts).copied().collect();
        let kept = members.iter().map(|member| member.kept);
        let dropped = members.iter().map(|member| member.dropped);
        let apart: Nanos = kept.clone().chain(dropped.clone()).sum();
        let kept_together = kept.fold(wall_together(rows, &bursts, None), Nanos::max);
        apart.saturating_sub(kept_together + dropped.max().unwrap_or(0))
    }
}
