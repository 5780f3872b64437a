//! The state of one live span. Any thread that holds the span may read and write it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use super::ThreadNumber;
use super::clock::Nanos;
use super::presence::{Entries, Presence};
use super::rows::RowId;
use super::sites::SiteId;

/// The subscriber's id for a span, which is never zero.
pub(crate) type SpanId = u64;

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
pub(crate) enum Basis {
    /// By its explicit parent, or by the span that the thread was in.
    Nested,
    /// By its parent at creation.
    Handed,
    /// By inference, or for want of any parent.
    Inferred,
}

/// What a span hangs from: the span that it last ran under, or else was created under. Either
/// half may be unknown, and the span may have closed since.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parent {
    pub span: Option<SpanId>,
    pub row: Option<RowId>,
}

/// Something about a span that takes its events off the usual path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// It adopts other threads' parentless spans.
    Parallel = 1,
    /// It was parallel at some entry.
    Adopting = 2,
    /// It is timed on the device too.
    Gpu = 4,
    /// Device work may depend on its exits.
    Watched = 8,
    /// It belongs in a tuning table, even if it is never entered.
    Candidate = 16,
}

const NO_ROW: u32 = u32::MAX;

/// The times of a span that has been entered more than once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    pub first_entry: Nanos,
    pub first_row: RowId,
    pub last_entry: Nanos,
    /// The exit before the last entry.
    pub exit_before: Nanos,
}

#[derive(Debug, Default)]
pub(crate) struct Span {
    first_entry: AtomicU64,
    first_row: AtomicU32,
    last_entry: AtomicU64,
    exit_before: AtomicU64,
    entries: Entries,
    last_exit: AtomicU64,
    parent: AtomicU64,
    parent_row: AtomicU32,
    row: AtomicU32,
    site: AtomicU32,
    creator: AtomicU32,
    origin: AtomicU8,
    basis: AtomicU8,
    marks: AtomicU8,
    among_peers: AtomicBool,
}

impl Span {
    #[inline]
    pub(crate) fn init(&self, site: SiteId, marks: u8, creator: ThreadNumber) {
        self.entries.reset();
        self.row.store(NO_ROW, Relaxed);
        self.set_site(site);
        self.creator.store(creator, Relaxed);
        self.marks.store(marks, Relaxed);
        self.set_among_peers(false);
    }

    /// The second half of [`Self::init`].
    #[inline]
    pub(crate) fn set_origin(&self, origin: Origin, parent: Parent) {
        self.origin.store(origin as u8, Relaxed);
        self.set_parent(parent);
    }

    #[inline]
    pub(crate) fn presence(&self) -> Presence {
        self.entries.presence()
    }

    /// Counts one more thread inside, and returns how things stood before.
    #[inline]
    pub(crate) fn arrive(&self, thread: ThreadNumber) -> Presence {
        self.entries.arrive(thread)
    }

    /// Counts one thread fewer inside: `thread`, or if that is not known, any.
    #[inline]
    pub(crate) fn leave(&self, now: Nanos, thread: Option<ThreadNumber>) {
        self.last_exit.store(now, Relaxed);
        self.entries.leave(thread);
    }

    #[inline]
    pub(crate) fn note_first_entry(&self, now: Nanos, row: RowId) {
        self.first_entry.store(now, Relaxed);
        self.first_row.store(row.0, Relaxed);
    }

    /// Notes the start of a later stint, and returns the time since the one before.
    #[inline]
    pub(crate) fn note_return(&self, now: Nanos) -> Nanos {
        self.last_entry.store(now, Relaxed);
        self.exit_before.store(self.last_exit(), Relaxed);
        now.saturating_sub(self.last_exit())
    }

    /// Meaningful after a second stint.
    pub(crate) fn life(&self) -> Life {
        Life {
            first_entry: self.first_entry.load(Relaxed),
            first_row: RowId(self.first_row.load(Relaxed)),
            last_entry: self.last_entry.load(Relaxed),
            exit_before: self.exit_before.load(Relaxed),
        }
    }

    /// Meaningful once the span has been entered and left.
    #[inline]
    pub(crate) fn last_exit(&self) -> Nanos {
        self.last_exit.load(Relaxed)
    }

    /// The row of the latest entry, or the one that a child has needed it to have.
    #[inline]
    pub(crate) fn row(&self) -> Option<RowId> {
        known(self.row.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_row(&self, row: RowId, basis: Basis, parent: Parent) {
        self.row.store(row.0, Relaxed);
        self.basis.store(basis as u8, Relaxed);
        self.set_parent(parent);
    }

    #[inline]
    pub(crate) fn basis(&self) -> Option<Basis> {
        self.row().map(|_| match self.basis.load(Relaxed) {
            0 => Basis::Nested,
            1 => Basis::Handed,
            _ => Basis::Inferred,
        })
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        match self.origin.load(Relaxed) {
            0 => Origin::Contextual,
            1 => Origin::Explicit,
            _ => Origin::Root,
        }
    }

    #[inline]
    pub(crate) fn parent(&self) -> Parent {
        let span = Some(self.parent.load(Relaxed)).filter(|&id| id != 0);
        Parent { span, row: known(self.parent_row.load(Relaxed)) }
    }

    #[inline]
    fn set_parent(&self, parent: Parent) {
        self.parent.store(parent.span.unwrap_or(0), Relaxed);
        self.parent_row.store(parent.row.map_or(NO_ROW, |row| row.0), Relaxed);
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

    #[inline]
    pub(crate) fn is_marked(&self) -> bool {
        self.marks.load(Relaxed) != 0
    }

    pub(crate) fn has(&self, mark: Mark) -> bool {
        self.marks.load(Relaxed) & mark as u8 != 0
    }

    pub(crate) fn set(&self, mark: Mark, on: bool) {
        match on {
            true => self.marks.fetch_or(mark as u8, Relaxed),
            false => self.marks.fetch_and(!(mark as u8), Relaxed),
        };
    }

    /// Whether the thread that began this stint is just one of several that were given the
    /// span, and not an owner that the others work for.
    #[inline]
    pub(crate) fn is_among_peers(&self) -> bool {
        self.among_peers.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_among_peers(&self, among_peers: bool) {
        self.among_peers.store(among_peers, Relaxed);
    }
}

#[inline]
fn known(row: u32) -> Option<RowId> {
    (row != NO_ROW).then_some(RowId(row))
}
