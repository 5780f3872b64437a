//! Ties an entry to its parent, when that is not simply the span that its thread was in.
//!
//! A worker's job, a spawned task and stolen work all have a link. Their parent may end before they
//! do, so the link is checked again until the entry ends. An entry with no link never looks at
//! another thread.

use super::inference::InferredParent;
use super::state::PlacementState;
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::span::{Presence, Span, SpanId};
use crate::tree::{RowFlag, RowId, Rows};

/// Where an entry is in the tree, and whether its parent has stayed entered so far.
///
/// ```text
/// ancestor         the nearest row above whose span has been entered, or the root
/// └─ …             groupings, whose spans have never been entered
///    └─ parent     the innermost grouping. Usually there is none, and this is the ancestor
///       └─ the entry's row
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub parent: RowId,
    pub ancestor: RowId,
    /// The row that the thread is working for. At first it is the row of the span that the link
    /// watches. If that span was inferred, and ends before the entry does, this moves up to the
    /// deepest row that has stayed entered.
    pub enclosing: RowId,
    /// The second guess: the deepest row that the home thread has stayed in during the entry. It is
    /// used only if the ancestor was guessed on another thread than the home thread.
    pub(super) home: RowId,
    pub relation: Relation,
    /// Whether the ancestor's span has been entered at any time during the entry.
    pub(super) overlaps: bool,
    /// Whether there has been any time during the entry when no thread was in the ancestor's span.
    pub(super) detached: bool,
    pub(super) watch: Watch,
}

/// How the entry's thread relates to the thread that is in the ancestor's span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    /// The entry's thread has the ancestor's span entered itself.
    Owner,
    /// The entry's thread is not in the ancestor's span, and works for whichever thread is.
    Worker,
    /// Another thread is already in the entry's own span, and the entry's thread works for that
    /// one.
    Joiner,
}

/// What [`Link::check`] looks at.
#[derive(Clone, Copy, Debug)]
#[repr(u64)] // Whole words, so that copying one straight after writing it does not stall.
pub(super) enum Watch {
    /// Nothing, since nothing can change.
    Nothing,
    /// The ancestor's span, and which of its periods it was in when the entry began.
    Span {
        id: SpanId,
        period: u64,
    },
    Inferred(InferredParent),
}

impl Link {
    /// A link to `row`, whose span is `id`. `presence` is that span's, as the entry begins.
    #[inline(always)]
    pub(super) fn to_span(row: RowId, id: SpanId, presence: Presence, relation: Relation) -> Self {
        Self {
            relation,
            overlaps: presence.is_entered(),
            watch: Watch::Span { id, period: presence.period() },
            ..Self::to_row(row, !presence.is_entered())
        }
    }

    /// A link to `row`, which is the row of the inferred `parent` or one above it.
    #[inline(always)]
    pub(super) fn inferred(row: RowId, parent: InferredParent) -> Self {
        Self {
            enclosing: parent.row,
            overlaps: true,
            watch: Watch::Inferred(parent),
            ..Self::to_row(row, false)
        }
    }

    /// A link to a row whose span is no longer entered.
    pub(crate) fn detached(row: RowId) -> Self {
        Self::to_row(row, true)
    }

    /// A link to a row that has no span to watch.
    #[inline(always)]
    pub(super) fn to_row(row: RowId, detached: bool) -> Self {
        Self {
            parent: row,
            ancestor: row,
            enclosing: row,
            home: RowId::ROOT,
            relation: Relation::Worker,
            overlaps: false,
            detached,
            watch: Watch::Nothing,
        }
    }

    /// Looks again at whether the ancestor is entered, and updates the link.
    ///
    /// `thread` began the entry in `row` at `start`. Call this only while the entry is open, since
    /// a parent that ended after the entry did would look as if it had been outlasted.
    #[inline(always)]
    pub(crate) fn check(
        &mut self,
        state: &PlacementState,
        thread: ThreadNumber,
        row: RowId,
        start: Nanos,
    ) {
        if self.detached && state.rows.has(row, RowFlag::SpanSharedByThreads) {
            self.watch_inferred_parent(state, start);
        }
        match self.watch {
            Watch::Nothing => {}
            Watch::Span { id, period } => match state.spans.get(id).map(|span| span.presence()) {
                Some(presence) => {
                    self.overlaps |= presence.period() != period;
                    self.detached |= presence.period() != period || !presence.is_entered();
                }
                None => self.detached = true,
            },
            Watch::Inferred(parent) => {
                self.enclosing =
                    state.inference.enclosing(&state.rows, parent, self.enclosing, (thread, start));
                if parent.is_guess() && self.enclosing < self.ancestor {
                    state.rows.set(row, RowFlag::Outlasted);
                }
                if parent.is_away_from_home() {
                    self.home =
                        state.inference.stacks.home.enclosing(&state.rows, self.home, start);
                }
            }
        }
    }

    /// A quick test that [`Self::check`] would change nothing. If it says no, run the full check.
    #[inline(always)]
    pub(crate) fn is_unchanged(&self, state: &PlacementState, row: RowId) -> bool {
        let may_be_shared = self.detached && state.rows.has(row, RowFlag::SpanSharedByThreads);
        !may_be_shared
            && match self.watch {
                Watch::Nothing => true,
                Watch::Span { id, period } => {
                    state.spans.get(id).map(Span::presence).map_or(self.detached, |presence| {
                        presence.period() == period && (self.detached || presence.is_entered())
                    })
                }
                Watch::Inferred(parent) => {
                    self.enclosing == parent.row
                        && self.enclosing >= self.ancestor
                        && !parent.is_away_from_home()
                        && state.inference.is_still_entered(parent)
                }
            }
    }

    /// Makes the link watch the parent that would have been inferred, in place of the span's own.
    ///
    /// A library may create a span once while it loads, and have all threads enter it later. The
    /// span that it was created in then says nothing about where it runs. With the evidence that
    /// the link gathers from here on, [`Moves`](super::moves::Moves) may put the row under the
    /// right phase.
    #[cold]
    fn watch_inferred_parent(&mut self, state: &PlacementState, start: Nanos) {
        if !self.is_inferred() {
            let inference = &state.inference;
            // A thread that is under the link's own parent is running the same library, so it is
            // not the one that handed the work out.
            let away =
                inference.stacks.owners().filter(|_| inference.guesses).filter_map(|stack| {
                    let (level, entry) = stack.innermost()?;
                    let is_other = !state.rows.contains(self.parent, entry.row);
                    is_other.then(|| InferredParent::guess(stack, level, entry))
                });
            let latest = || away.chain(inference.home()).max_by_key(|parent| parent.entry);
            let parent = inference.parallel().or_else(latest).unwrap_or(InferredParent::UNKNOWN);
            self.watch = Watch::Inferred(parent.if_entered_by(start));
            self.enclosing = parent.row;
            self.overlaps = true;
            state.rows.set_upwards(parent.row, RowFlag::HasWorkers);
        }
    }

    /// Whether the link is of the usual kind, which the short cuts can handle: there are no
    /// groupings above the entry, and it has not joined another thread in its span.
    #[inline(always)]
    pub(crate) fn is_simple(&self) -> bool {
        self.parent == self.ancestor && self.relation != Relation::Joiner
    }

    pub(crate) fn is_inferred(&self) -> bool {
        matches!(self.watch, Watch::Inferred(_))
    }

    /// If the entry is work for another thread, the row that it is work for. `row` is the entry's
    /// own.
    #[inline(always)]
    pub(crate) fn may_work_for(&self, row: RowId) -> Option<RowId> {
        match self.relation {
            Relation::Owner => None,
            Relation::Worker => Some(self.enclosing).filter(|&row| row != RowId::ROOT),
            Relation::Joiner => Some(row),
        }
    }

    /// As [`Self::may_work_for`], but only if some thread has been in that row during the entry,
    /// and so may have waited for it.
    #[inline(always)]
    pub(crate) fn works_for(&self, row: RowId) -> Option<RowId> {
        self.may_work_for(row).filter(|_| self.overlaps || self.relation == Relation::Joiner)
    }

    /// A number that tells the entries of the ancestor apart. There is none if the ancestor has not
    /// been entered during this entry.
    #[inline(always)]
    pub(crate) fn ancestor_entry(&self) -> Option<u64> {
        self.overlaps.then_some(match self.watch {
            Watch::Nothing => 0,
            Watch::Span { id, period } => id ^ period.rotate_left(24),
            Watch::Inferred(parent) => parent.entry,
        })
    }

    /// Flags the rows that an entry of `row` with this link affects. The threads in those rows then
    /// know that they have workers, and start to log their waits.
    #[cold]
    pub(crate) fn flag_rows(&self, rows: &Rows, row: RowId) {
        // A joiner, or a worker whose span is recursion of its parent, works for its own row.
        if self.may_work_for(row) == Some(row) {
            rows.set_upwards(row, RowFlag::HasWorkers);
        } else if self.relation == Relation::Worker {
            rows.set(row, RowFlag::RunByWorker);
            // All the rows above are flagged too, since the entry may outlast its parent and turn
            // out to work for any of them.
            rows.set_upwards(self.enclosing, RowFlag::HasWorkers);
        }
    }
}
