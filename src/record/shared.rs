//! What all the threads of one layer share.

use std::sync::Arc;

use super::burst::Track;
use super::detail::calls::Calls;
use super::detail::slice_fields::SliceFields;
use super::detail::slices::Slices;
use super::detail::slow_queue::SlowQueue;
use super::detail::thread::SharedDetail;
use super::late::Late;
use super::tracer::Tracer;
use super::wall_counter::WallCounter;
use crate::base::clock::{Clock, Nanos, Time};
use crate::base::lazy_array::LazyArray;
use crate::base::thread::{HOME, Thread, current_name};
use crate::measure::{HeapWatch, counts_allocations};
use crate::place::PlacementState;
use crate::span::{SpanCounts, SpanTable};
use crate::tree::{CallsiteFilter, Limits, RowId, Rows, Sites, SpanFlag, Splits};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub clock: Option<Arc<dyn Clock>>,
    pub limits: Limits,
    pub splits: Vec<String>,
    pub skip_guesses: bool,
    pub samples: bool,
    /// Whether to sample if that can be done, with no remark if it cannot.
    pub samples_if_possible: bool,
    /// Whether to start the watcher. If this is absent, it starts once there is a second thread.
    pub watches: Option<bool>,
    pub has_timeline: bool,
    pub watches_heap: bool,
    /// The least duration of a followed call that is printed as it ends. If no spans are followed by
    /// name, this applies to those at the top level.
    pub prints_calls_over: Option<Nanos>,
    /// Whether the recorder gives spans their ids, as it does for our own subscriber.
    pub numbers_spans: bool,
    /// Gives a flag to the spans of some call sites, as if they had its field.
    pub flags: Vec<(SpanFlag, CallsiteFilter)>,
}

/// The fields of calls may take the timeline's limit on memory divided by this, in addition to it.
const SHARE_OF_FIELDS: usize = 8;

impl Settings {
    /// The place for followed calls, if any are to be followed.
    fn calls(&self) -> Option<Calls> {
        let are_named = self.flags.iter().any(|(flag, _)| *flag == SpanFlag::Followed);
        (are_named || self.prints_calls_over.is_some()).then(|| {
            let mut calls = Calls::new(self.limits.slowest);
            let bytes = self.limits.timeline_bytes / SHARE_OF_FIELDS;
            calls.are_top_level = !are_named;
            calls.to_print = self.prints_calls_over.map(SlowQueue::new);
            calls.slice_fields = self.has_timeline.then(|| SliceFields::new(bytes));
            calls
        })
    }
}

pub(crate) struct Shared {
    pub time: Time,
    pub sites: Sites,
    pub places: PlacementState,
    pub late: Late,
    pub detail: SharedDetail,
    pub tracer: Tracer,
    pub counts: SpanCounts,
    pub counts_allocations: bool,
    /// Absent unless the program has our allocator, and no other layer is watching the heap.
    pub heap: Option<HeapWatch>,
    wall_counters: LazyArray<RowCounters>,
}

/// The wall counters of one row. They have a cache line of their own, so that the threads in one
/// row do not slow those in another.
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
        let home = Arc::new(Thread::new(HOME, current_name()));
        let detail = SharedDetail {
            slices: settings.has_timeline.then(|| Slices::new(settings.limits.timeline_bytes)),
            calls: settings.calls(),
        };
        let follows_calls = detail.calls.is_some();
        let time = Time::new(settings.clock);
        let counts_allocations = counts_allocations();
        let watches_heap = counts_allocations && settings.watches_heap;
        Self {
            heap: watches_heap.then(|| HeapWatch::begin(&time)).flatten(),
            time,
            sites: Sites::new(Splits::new(settings.splits), settings.flags, &settings.limits),
            places: PlacementState::new(
                home,
                &settings.limits,
                !settings.skip_guesses,
                SpanTable::new(settings.numbers_spans),
            ),
            late: Late::default(),
            detail,
            tracer: Tracer::new(follows_calls),
            counts: SpanCounts::default(),
            counts_allocations,
            wall_counters: LazyArray::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> &Rows {
        &self.places.rows
    }

    /// The wall counters that time on a track raises: the row's, and then perhaps its site's.
    /// Twins share a counter for their time inside, since they are usually shown as one row.
    pub(super) fn wall_counters(
        &self,
        row: RowId,
        track: Track,
    ) -> impl Iterator<Item = &WallCounter> {
        let info = self.rows().get(row);
        let of = |row: RowId| self.wall_counters.get(row.0);
        let own = match track {
            Track::Inside => Some(&of(info.first_twin).inside),
            Track::Grouped => Some(&of(row).grouped),
            Track::Workers => Some(&of(row).workers),
            Track::Joined | Track::Waiting => None,
        };
        let has_site = track == Track::Inside && row != RowId::ROOT;
        own.into_iter().chain(has_site.then(|| &of(info.first_of_site).inside_site))
    }

    /// The values of the [wall counters](Self::wall_counters) at `moment`. A counter that the track
    /// does not have reads as zero.
    pub(super) fn wall_counters_at(&self, row: RowId, track: Track, moment: Nanos) -> [Nanos; 2] {
        let mut counters = self.wall_counters(row, track);
        std::array::from_fn(|_| counters.next().map_or(0, |counter| counter.at(moment)))
    }
}
