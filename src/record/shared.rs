//! What all the threads of one layer share.

use std::sync::Arc;

use super::burst::Track;
use super::late::Late;
use super::wall_counter::WallCounter;
use crate::base::clock::{Clock, Time};
use crate::base::lazy_array::LazyArray;
use crate::base::thread::{HOME, Thread};
use crate::place::PlacementState;
use crate::tree::{CallsiteFilter, Limits, RowId, Rows, Sites, Splits};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub clock: Option<Arc<dyn Clock>>,
    pub limits: Limits,
    pub splits: Vec<String>,
    pub skip_home_inference: bool,
    /// Picks the call sites that are timed on the device without asking for it.
    pub on_device: Option<CallsiteFilter>,
}

pub(crate) struct Shared {
    pub time: Time,
    pub sites: Sites,
    pub places: PlacementState,
    pub late: Late,
    wall_counters: LazyArray<RowCounters>,
}

/// On a cache line of their own, so that the threads in one row do not slow those in another.
#[derive(Debug, Default)]
#[repr(align(64))]
struct RowCounters {
    inside: WallCounter,
    inside_site: WallCounter,
    grouped: WallCounter,
    workers: WallCounter,
}

impl Shared {
    /// The calling thread becomes the home thread.
    pub(super) fn new(settings: Settings) -> Self {
        let home = Arc::new(Thread::new(HOME, std::thread::current().name()));
        Self {
            time: Time::new(settings.clock),
            sites: Sites::new(Splits::new(settings.splits), settings.on_device, &settings.limits),
            places: PlacementState::new(home, &settings.limits, !settings.skip_home_inference),
            late: Late::default(),
            wall_counters: LazyArray::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> &Rows {
        &self.places.rows
    }

    /// Twins share their counter for [`Track::Inside`], since they are usually shown as one row.
    /// A wait is set against the counter of the workers that it may be for.
    pub(super) fn wall_counter(&self, row: RowId, track: Track) -> &WallCounter {
        match track {
            Track::Inside => &self.wall_counters.get(self.rows().get(row).first_twin.0).inside,
            Track::Grouped => &self.wall_counters.get(row.0).grouped,
            Track::Workers | Track::Waiting => &self.wall_counters.get(row.0).workers,
        }
    }

    /// The counter for the time inside any row of the same site, wherever in the tree.
    pub(super) fn site_wall_counter(&self, row: RowId, track: Track) -> Option<&WallCounter> {
        let first = || self.rows().get(row).first_of_site;
        (track == Track::Inside && row != RowId::ROOT)
            .then(|| &self.wall_counters.get(first().0).inside_site)
    }
}
