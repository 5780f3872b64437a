//! The state of one live span. Any thread that holds the span may read and write it.

use std::num::NonZero;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use tracing_core::Level;

use super::presence::{Presence, SharedPresence};
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::tree::{RowId, SiteId, SpanFlag};

/// The subscriber's id for a span, which is never zero.
pub(crate) type SpanId = u64;

/// Identifies one call of a span that `TIMETREE_SLOWEST` follows.
pub(crate) type CallId = NonZero<u32>;

/// How a span got its parent when it was created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// From whichever span was current, if any.
    Contextual,
    /// From `parent: &span`.
    Explicit,
    /// `parent: None`.
    Root,
}

/// How a span got the row that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlacedBy {
    /// It was entered with an explicit parent, or inside another span.
    Nesting,
    /// It went under the span that it was created in.
    Creation,
    /// It had no parent, so it went under an inferred one or to the top level.
    Inference,
}

/// A span's parent, and that parent's row. It is the span that it last ran under, or before its
/// first entry the one that it was created under. Either part may be unknown, and the parent may
/// have closed since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parent {
    pub span: Option<SpanId>,
    pub row: Option<RowId>,
}

const NO_ROW: u32 = u32::MAX;
const ORIGIN_BITS: u8 = 0b11;

/// When a span's first and last entries were.
///
/// ```text
/// [ first entry ]  ...  [ entry ]          [ last entry ]
/// ^ first_entry                 ^          ^ last_entry ^ last_exit
///                               exit_before_last_entry
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct History {
    pub first_entry: Nanos,
    pub first_row: RowId,
    pub exit_before_last_entry: Nanos,
    pub last_entry: Nanos,
    pub last_exit: Nanos,
}

/// One live span.
///
/// Row ids are stored with `Release`, so that a thread that reads one can also see the row.
///
/// The fields that every poll changes come first, and share a cache line with the slot's id. A task
/// that moves to another core then has to take only that line from the core that it left.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Span {
    pub presence: SharedPresence,
    exit_before_last_entry: AtomicU64,
    last_entry: AtomicU64,
    last_exit: AtomicU64,
    first_entry: AtomicU64,
    parent: AtomicU64,
    first_row: AtomicU32,
    parent_row: AtomicU32,
    row: AtomicU32,
    site: AtomicU32,
    /// Its site before any field was read. Only our own subscriber needs this.
    pub(super) bare_site: AtomicU32,
    creator: AtomicU32,
    call: AtomicU32,
    /// Two values share this byte, since a byte for each would take the span past two cache lines.
    /// The [`ORIGIN_BITS`] have its [`Origin`]. The other bits have the [`verbosity`] up to which
    /// spans are timed inside this one because of a filter directive, or zero.
    origin_and_verbosity: AtomicU8,
    placed_by: AtomicU8,
    flags: AtomicU8,
    is_ownerless: AtomicBool,
    /// See `SpanCounts`.
    pub(super) counts: [AtomicU64; 2],
}

impl Span {
    /// Sets up a new span. [`Self::set_origin`] must follow.
    #[inline]
    pub(crate) fn init(&self, site: SiteId, flags: u8, creator: ThreadNumber) {
        self.presence.reset();
        self.row.store(NO_ROW, Release);
        self.set_site(site);
        self.creator.store(creator, Relaxed);
        self.flags.store(flags, Relaxed);
        self.set_ownerless(false);
    }

    #[inline]
    pub(crate) fn set_origin(&self, origin: Origin, parent: Parent) {
        self.origin_and_verbosity.store(origin as u8, Relaxed);
        self.set_parent(parent);
    }

    #[inline]
    pub(crate) fn presence(&self) -> Presence {
        self.presence.load()
    }

    /// Notes that `thread` is no longer inside.
    #[inline]
    pub(crate) fn leave(&self, now: Nanos, thread: ThreadNumber) {
        self.last_exit.store(now, Relaxed);
        self.presence.leave(thread);
    }

    #[inline]
    pub(crate) fn note_first_entry(&self, now: Nanos, row: RowId) {
        self.first_entry.store(now, Relaxed);
        self.first_row.store(row.0, Release);
    }

    /// Notes an entry that begins a later period than the first. Returns how long the span was idle
    /// before it.
    #[inline]
    pub(crate) fn note_later_entry(&self, now: Nanos) -> Nanos {
        let last_exit = self.last_exit.load(Relaxed);
        self.last_entry.store(now, Relaxed);
        self.exit_before_last_entry.store(last_exit, Relaxed);
        now.saturating_sub(last_exit)
    }

    /// Notes that the span is about to close. Its history is of no use afterwards.
    pub(crate) fn note_closing(&self) {
        self.first_row.store(RowId::ROOT.0, Release);
    }

    /// This is only for a span that has been entered.
    pub(crate) fn is_closing(&self) -> bool {
        self.first_row.load(Acquire) == RowId::ROOT.0
    }

    /// A slot is not cleared for a new span. So until the event that a field names has happened,
    /// the field has whatever an earlier span left there.
    pub(crate) fn history(&self) -> History {
        History {
            first_entry: self.first_entry.load(Relaxed),
            first_row: RowId(self.first_row.load(Acquire)),
            exit_before_last_entry: self.exit_before_last_entry.load(Relaxed),
            last_entry: self.last_entry.load(Relaxed),
            last_exit: self.last_exit.load(Relaxed),
        }
    }

    /// The row of the latest entry. A span that was never entered gets one when a child needs it.
    #[inline]
    pub(crate) fn row(&self) -> Option<RowId> {
        known(self.row.load(Acquire))
    }

    #[inline]
    pub(crate) fn set_row(&self, row: RowId, placed_by: PlacedBy, parent: Parent) {
        self.row.store(row.0, Release);
        self.placed_by.store(placed_by as u8, Relaxed);
        self.set_parent(parent);
    }

    /// As [`Self::set_row`], but it writes nothing if the span is in that place already.
    #[inline(always)]
    pub(crate) fn update_row(&self, row: RowId, placed_by: PlacedBy, parent: Parent) {
        let is_there = self.row.load(Relaxed) == row.0
            && self.placed_by.load(Relaxed) == placed_by as u8
            && self.parent() == parent;
        if !is_there {
            self.set_row(row, placed_by, parent);
        }
    }

    #[inline]
    pub(crate) fn placed_by(&self) -> Option<PlacedBy> {
        self.row().map(|_| match self.placed_by.load(Relaxed) {
            0 => PlacedBy::Nesting,
            1 => PlacedBy::Creation,
            _ => PlacedBy::Inference,
        })
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        match self.origin_and_verbosity.load(Relaxed) & ORIGIN_BITS {
            0 => Origin::Contextual,
            1 => Origin::Explicit,
            _ => Origin::Root,
        }
    }

    #[inline]
    pub(crate) fn parent(&self) -> Parent {
        let span = Some(self.parent.load(Relaxed)).filter(|&id| id != 0);
        Parent { span, row: known(self.parent_row.load(Acquire)) }
    }

    #[inline]
    fn set_parent(&self, parent: Parent) {
        self.parent.store(parent.span.unwrap_or(0), Relaxed);
        self.parent_row.store(parent.row.map_or(NO_ROW, |row| row.0), Release);
    }

    #[inline]
    pub(crate) fn site(&self) -> SiteId {
        SiteId(self.site.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_site(&self, site: SiteId) {
        self.site.store(site.0, Relaxed);
    }

    #[inline]
    pub(crate) fn creator(&self) -> ThreadNumber {
        self.creator.load(Relaxed)
    }

    /// The call that the span belongs to. That is its own if it is [followed](SpanFlag::Followed),
    /// and otherwise the one that it runs under, if any. This is set only if some spans are
    /// followed.
    #[inline]
    pub(crate) fn call(&self) -> Option<CallId> {
        NonZero::new(self.call.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_call(&self, call: Option<CallId>) {
        self.call.store(call.map_or(0, NonZero::get), Relaxed);
    }

    #[inline]
    pub(crate) fn has_flags(&self) -> bool {
        self.flags.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn has(&self, flag: SpanFlag) -> bool {
        self.flags.load(Relaxed) & flag as u8 != 0
    }

    pub(crate) fn set(&self, flag: SpanFlag, on: bool) {
        if on {
            self.flags.fetch_or(flag as u8, Relaxed);
        } else {
            self.flags.fetch_and(!(flag as u8), Relaxed);
        }
    }

    /// Turns on timing for the spans up to `level`, on any thread that is inside this one.
    pub(crate) fn time_inside(&self, level: Level) {
        self.origin_and_verbosity.fetch_max(verbosity(level) | self.origin() as u8, Relaxed);
    }

    pub(crate) fn times_inside(&self, level: Level) -> bool {
        verbosity(level) <= self.origin_and_verbosity.load(Relaxed)
    }

    pub(crate) fn forget_counts(&self) {
        self.counts.iter().for_each(|count| count.store(0, Relaxed));
    }

    /// Whether the span has no owner. That is so if the first thread to enter it in this period did
    /// not create it, and was in no other span. Threads that enter it meanwhile are then that
    /// thread's equals, and not workers that it waits for.
    #[inline]
    pub(crate) fn is_ownerless(&self) -> bool {
        self.is_ownerless.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_ownerless(&self, is_ownerless: bool) {
        if self.is_ownerless() != is_ownerless {
            self.is_ownerless.store(is_ownerless, Relaxed);
        }
    }
}

/// A number that rises with the level, and leaves the [`ORIGIN_BITS`] clear.
fn verbosity(level: Level) -> u8 {
    let rank = match level {
        Level::ERROR => 1,
        Level::WARN => 2,
        Level::INFO => 3,
        Level::DEBUG => 4,
        Level::TRACE => 5,
    };
    rank << ORIGIN_BITS.count_ones()
}

#[inline]
fn known(row: u32) -> Option<RowId> {
    (row != NO_ROW).then_some(RowId(row))
}
