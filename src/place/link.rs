//! Ties an entry to a parent that is not simply the span that its thread was in. A worker's job,
//! a spawned task and stolen work all have a link, and no other entry looks at other threads.

use super::inference::InferredParent;
use super::state::PlacementState;
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::span::{Presence, Span, SpanId};
use crate::tree::{RowFlag, RowId, Rows};

/// How an entry hangs in the tree, and how well that has held up so far.
///
/// ```text
/// ancestor         the nearest row above whose span has been entered, or the root
/// └─ …             groupings, whose spans have never been entered
///    └─ parent     the last of those. Usually there are none, and this is the ancestor
///       └─ the entry's row
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub parent: RowId,
    pub ancestor: RowId,
    /// The row that the thread works for. It starts as the ancestor. If that was inferred and
    /// ends before the entry does, this moves up to the deepest row that has stayed entered.
    pub enclosing: RowId,
    /// If the ancestor was guessed on another thread, the home thread's deepest row that has
    /// stayed entered. That is the next best guess.
    pub(super) home: RowId,
    pub relation: Relation,
    /// Whether the ancestor's span has been entered at any time during the entry.
    pub(super) overlaps: bool,
    /// Whether there has been a time during the entry when it was not.
    pub(super) detached: bool,
    pub(super) watch: Watch,
}

/// What the entry's thread is to the threads above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    /// It has the ancestor's span entered itself.
    Owner,
    /// It works for the thread that has.
    Worker,
    /// It has entered a span that another thread is in already, and works for that thread.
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
    /// To a row whose span is `id`, which stood as `presence` says when the entry began.
    #[inline(always)]
    pub(super) fn to_span(row: RowId, id: SpanId, presence: Presence, relation: Relation) -> Self {
        Self {
            relation,
            overlaps: presence.is_entered(),
            watch: Watch::Span { id, period: presence.period() },
            ..Self::to_row(row, !presence.is_entered())
        }
    }

    /// To `row`, which is the row of `parent` or one above it.
    #[inline(always)]
    pub(super) fn inferred(row: RowId, parent: InferredParent) -> Self {
        Self {
            enclosing: parent.row,
            overlaps: true,
            watch: Watch::Inferred(parent),
            ..Self::to_row(row, false)
        }
    }

    /// To a row whose span is no longer entered.
    pub(crate) fn detached(row: RowId) -> Self {
        Self::to_row(row, true)
    }

    /// To a row that has no span to watch.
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

    /// Looks again at whether the ancestor is entered. The entry, which `thread` began in `row` at `start`,
    /// must not have ended.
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

    /// Whether it is plain at a glance that [`Self::check`] would change nothing.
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

    /// A library may create a span once while it loads, and have all threads enter it later. Its
    /// parent then says nothing of where it runs. So from here on the link follows the parent
    /// that would have been inferred, and [`Moves`](super::moves::Moves) may put the row there.
    #[cold]
    fn watch_inferred_parent(&mut self, state: &PlacementState, start: Nanos) {
        if !matches!(self.watch, Watch::Inferred(_)) {
            let inference = &state.inference;
            // The threads that are under the link's own parent are running the same library.
            let away =
                inference.stacks.owners().filter(|_| inference.guesses).filter_map(|stack| {
                    let (level, entry) = stack.innermost()?;
                    let is_other = !state.rows.contains(self.parent, entry.row);
                    is_other.then(|| InferredParent::guess(stack, level, entry))
                });
            let latest = || away.chain(inference.home()).max_by_key(|parent| parent.entry);
            let parent = inference.parallel().or_else(latest).unwrap_or(InferredParent::UNKNOWN);
            self.watch = Watch::Inferred(parent.if_entered_by(start));
            (self.enclosing, self.overlaps) = (parent.row, true);
            state.rows.set_upwards(parent.row, RowFlag::HasWorkers);
        }
    }

    /// Whether it ties an entry of its own directly to the parent, with no groupings in between.
    #[inline(always)]
    pub(crate) fn is_simple(&self) -> bool {
        self.parent == self.ancestor && self.relation != Relation::Joiner
    }

    /// The row that the entry is done for, if it is done for another thread. `row` is its own.
    #[inline(always)]
    pub(crate) fn may_work_for(&self, row: RowId) -> Option<RowId> {
        match self.relation {
            Relation::Owner => None,
            Relation::Worker => Some(self.enclosing).filter(|&row| row != RowId::ROOT),
            Relation::Joiner => Some(row),
        }
    }

    /// The same, but only if a thread has been in that row meanwhile, and so may have waited.
    #[inline(always)]
    pub(crate) fn works_for(&self, row: RowId) -> Option<RowId> {
        self.may_work_for(row).filter(|_| self.overlaps || self.relation == Relation::Joiner)
    }

    /// An id for the ancestor's current entry, if it is entered.
    #[inline(always)]
    pub(crate) fn ancestor_entry(&self) -> Option<u64> {
        self.overlaps.then_some(match self.watch {
            Watch::Nothing => 0,
            Watch::Span { id, period } => id ^ period.rotate_left(24),
            Watch::Inferred(parent) => parent.entry,
        })
    }

    /// Sets the flags by which other threads learn that `row` has an entry such as this one.
    #[cold]
    pub(crate) fn flag_rows(&self, rows: &Rows, row: RowId) {
        // A joiner, or a worker whose span is recursion of its parent, works for its own row.
        if self.may_work_for(row) == Some(row) {
            rows.set_upwards(row, RowFlag::HasWorkers);
        } else if self.relation == Relation::Worker {
            rows.set(row, RowFlag::RunByWorker);
            // Upwards, since an inferred entry may turn out to work for any row above.
            rows.set_upwards(self.enclosing, RowFlag::HasWorkers);
        }
    }
}
