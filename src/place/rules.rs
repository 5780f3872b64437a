//! Picks the row for an entry. The rules are numbered as in `docs/threads.md`.

use std::sync::Arc;

use smallvec::SmallVec;

use super::guess::Guesser;
use super::inference::InferredParent;
use super::link::{Link, Relation};
use super::listing::Listing;
use super::row_cache::RowCache;
use super::stack::{LevelAndMove, OpenEntry, PublicStack, StackMove};
use super::state::PlacementState;
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, Thread, ThreadNumber};
use crate::span::{Origin, Parent, PlacedBy, Presence, Span, SpanId};
use crate::tree::{RowFlag, RowId, RowKey, Rows, SiteId, SpanFlag};

/// How many nested groupings an entry's time is added to. Any above those get their wall time
/// from their children when the profile is made.
const MOST_GROUPINGS: usize = 32;

/// Places the entries of one thread.
///
/// For each entry, ask [`Self::is_in`], and if the answer is no, [`Self::place`].
/// Then call [`Self::entered`], and at its end [`Self::exited`].
pub(crate) struct Placer {
    thread: ThreadNumber,
    stack: Arc<PublicStack>,
    cache: RowCache,
    guesser: Guesser,
    listing: Listing,
}

impl Placer {
    pub(crate) fn new(state: &PlacementState, thread: Arc<Thread>) -> Self {
        Self {
            thread: thread.number,
            stack: state.inference.stacks.start_thread(thread),
            cache: RowCache::default(),
            guesser: Guesser::default(),
            listing: Listing::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn thread(&self) -> ThreadNumber {
        self.thread
    }

    #[inline(always)]
    pub(crate) fn stack(&self) -> &Arc<PublicStack> {
        &self.stack
    }

    /// The span that the thread is in.
    #[inline(always)]
    pub(crate) fn current(&self) -> Option<Parent> {
        self.stack.current()
    }

    /// Rule 1: whether the thread has the span entered already.
    #[inline(always)]
    pub(crate) fn is_in(&self, id: SpanId, span: &Span) -> bool {
        span.presence().is_entered() && self.stack.has(id)
    }

    /// A short cut for [`Self::place`], for the commonest case: the entry goes under the span that
    /// the thread is in, and its row is in the cache. Returns the row and the entry's level on the
    /// stack, which is below `SHALLOW`.
    #[inline(always)]
    pub(crate) fn nest_in_known_row(&self, span: &Span) -> Option<(RowId, u32)> {
        let (level, top) = self.stack.shallow_top().filter(|(_, top)| nests(span, top.span))?;
        let row = self.cache.get(RowKey { parent: top.row, site: span.site(), inferred: false })?;
        span.set_row(row, PlacedBy::Nesting, Parent { span: Some(top.span), row: Some(top.row) });
        Some((row, level + 1))
    }

    /// Rules 2 to 6: returns the entry's row and its link. There is no link for a plain child of
    /// the span that the thread is in, or for a span that has no parent and goes to the top level.
    #[inline(always)]
    pub(crate) fn place(&mut self, state: &PlacementState, span: &Span) -> (RowId, Option<Link>) {
        let top = self.stack.innermost();
        if let Some((_, top)) = top.filter(|(_, top)| nests(span, top.span)) {
            // Rule 4: under the span that the thread is in.
            let row = self.assign_row(state, span, PlacedBy::Nesting, Some(top.span), top.row);
            return (row, None);
        }
        let is_in_no_span = top.is_none();
        if !span.presence().is_entered() {
            span.set_ownerless(is_in_no_span && span.creator() != self.thread);
        } else if let Some(row) = span.row().filter(|_| is_in_no_span) {
            // Rule 2: the row that another thread has the span entered in.
            let link = self.link(state, span.parent());
            let relation = if span.is_ownerless() { link.relation } else { Relation::Joiner };
            return (row, Some(Link { relation, ..link }));
        }
        match (span.origin(), span.parent().span, span.placed_by()) {
            // Rule 3: under the explicit parent.
            (Origin::Explicit, Some(parent), _) => {
                self.under(state, span, PlacedBy::Nesting, parent)
            }
            // Rule 5: the row that it had last time, or else under the span that it was created in.
            (Origin::Contextual, _, Some(PlacedBy::Nesting)) => {
                (span.row().unwrap_or(RowId::ROOT), Some(self.link(state, span.parent())))
            }
            (Origin::Contextual, Some(parent), _) => {
                self.under(state, span, PlacedBy::Creation, parent)
            }
            // Rule 6: under an inferred parent, or at the top level.
            _ => {
                let link = self.infer(state, span);
                let above = link.map_or(RowId::ROOT, |link| link.parent);
                (self.assign_row(state, span, PlacedBy::Inference, None, above), link)
            }
        }
    }

    /// The link for a span that has no parent, unless it belongs at the top level.
    #[inline(always)]
    fn infer(&mut self, state: &PlacementState, span: &Span) -> Option<Link> {
        let inference = &state.inference;
        let rows = &state.rows;
        if let Some(parent) = inference.parallel() {
            return (parent.row != RowId::ROOT).then(|| Link::inferred(parent.row, parent));
        }
        if self.may_search(state, span) {
            return self.guesser.guess(inference, rows, &mut self.cache, span.site());
        }
        self.guesser.at_home(inference, rows, span.site())
    }

    /// Whether [`Self::place`] may search the listed stacks for the span's parent. A search affects
    /// the next one, so such an entry must be placed only once.
    ///
    /// They are searched only for a span that may be a pool's job. A span on the home thread is taken
    /// not to be one, and a span that has been entered before is taken for an async task.
    #[inline(always)]
    pub(crate) fn may_search(&self, state: &PlacementState, span: &Span) -> bool {
        let may_be_job = !span.presence().was_ever_entered() && self.thread != HOME;
        let has_no_parent = || span.origin() == Origin::Root || span.parent().span.is_none();
        may_be_job
            && state.inference.stacks.listed() != 0
            && state.inference.guesses
            && has_no_parent()
    }

    /// Prepares for an entry of `site` by a thread that is in no span. Says whether workers will be
    /// able to find the entry, which they can unless it is expected to be brief or the list is
    /// full.
    #[inline(always)]
    pub(crate) fn begin_outermost(&mut self, state: &PlacementState, site: SiteId) -> bool {
        self.thread == HOME || self.listing.begin(&state.inference.stacks, &self.stack, site)
    }

    /// Notes that the entry has begun. `before` is the span's presence just before the entry.
    #[inline(always)]
    pub(crate) fn entered(
        &self,
        state: &PlacementState,
        entry: OpenEntry,
        span: &Span,
        before: Presence,
    ) {
        let OpenEntry { span: id, row, .. } = entry;
        self.stack.push(entry);
        if before.is_entered()
            && span.is_ownerless()
            && span.placed_by() == Some(PlacedBy::Creation)
        {
            state.rows.set(row, RowFlag::SpanSharedByThreads);
        }
        if span.has(SpanFlag::Parallel) {
            span.set(SpanFlag::EnteredAsParallel, true);
            state.inference.enter_parallel(&state.rows, &self.stack, id, row);
        }
    }

    /// Notes that this thread has ended its entry at `level`.
    #[inline(always)]
    pub(crate) fn exited(
        &mut self,
        state: &PlacementState,
        id: SpanId,
        span: &Span,
        level: usize,
        now: Nanos,
    ) {
        self.remove(state, level, now);
        state.note_exit(id, span, self.thread, now);
    }

    /// A short cut for [`Self::exited`], if the entry is the innermost of several and its span has
    /// no flags.
    #[inline(always)]
    pub(crate) fn exited_nested(&self, span: &Span, level: usize, now: Nanos) {
        self.stack.truncate(level as u32);
        span.leave(now, self.thread);
    }

    /// A short cut for [`Self::exited`], if the entry is the thread's only one and its span has no
    /// flags. It began at `start`.
    #[inline(always)]
    pub(crate) fn exited_outermost(
        &mut self,
        state: &PlacementState,
        span: &Span,
        start: Nanos,
        now: Nanos,
    ) {
        self.exited_nested(span, 0, now);
        self.listing.end(&state.inference.stacks, &self.stack, now - start);
    }

    /// If the thread has set frames aside or brought them back, does the same on its public stack.
    #[inline(always)]
    pub(crate) fn mirror(&self, moved: Option<StackMove>) {
        if let Some(moved) = moved {
            self.stack.mirror(moved);
        }
    }

    /// Takes an entry off the stack, since another thread has ended it.
    pub(crate) fn forget(&mut self, state: &PlacementState, (level, moved): LevelAndMove) {
        self.mirror(moved);
        self.remove(state, level, 0);
    }

    #[inline(always)]
    fn remove(&mut self, state: &PlacementState, level: usize, now: Nanos) {
        if let Some(start) = self.stack.remove(level as u32) {
            self.listing.end(&state.inference.stacks, &self.stack, now.saturating_sub(start));
        }
    }

    /// Notes that the thread has ended. The spans that it still has entered stay on its stack.
    pub(crate) fn end(&mut self, state: &PlacementState) {
        self.listing.end(&state.inference.stacks, &self.stack, 0);
        state.inference.end_thread(&state.rows, self.thread);
    }

    /// The row that an entered span would have had if its site had been `site`. A field that is
    /// recorded just after the entry can change a span's site.
    pub(crate) fn row_beside(
        &mut self,
        state: &PlacementState,
        span: &Span,
        site: SiteId,
    ) -> RowId {
        let Parent { span: parent, row: above } = span.parent();
        self.row_under(state, site, parent, above.unwrap_or(RowId::ROOT))
    }

    /// Moves the thread's innermost entry to `row`. It must be the first entry of `span`.
    pub(crate) fn moved(&mut self, span: &Span, row: RowId) {
        if let Some((level, entry)) = self.stack.innermost() {
            self.stack.remove(level);
            self.stack.push(OpenEntry { row, ..entry });
            span.set_row(row, span.placed_by().unwrap_or(PlacedBy::Nesting), span.parent());
            span.note_first_entry(entry.start, row);
        }
    }

    /// The row for a time that was measured elsewhere: under the span that the thread is in.
    pub(crate) fn row_under_current(&mut self, state: &PlacementState, site: SiteId) -> RowId {
        let parent = self.stack.innermost().map_or(RowId::ROOT, |(_, top)| top.row);
        self.cache.find_or_add(&state.rows, RowKey { parent, site, inferred: false })
    }

    /// Places `span` under the span `parent`, which is not the one that the thread is in.
    #[inline(always)]
    fn under(
        &mut self,
        state: &PlacementState,
        span: &Span,
        placed_by: PlacedBy,
        parent: SpanId,
    ) -> (RowId, Option<Link>) {
        // In the usual case the thread is a worker in no span, and the parent has been entered. One
        // look at the parent is then enough.
        if self.stack.innermost().is_none()
            && let Some(above) = state.spans.get(parent)
            && let presence = above.presence()
            && let Some(row) = above.row()
            && presence.was_ever_entered()
        {
            let link = Link::to_span(row, parent, presence, Relation::Worker);
            return (self.assign_row(state, span, placed_by, Some(parent), row), Some(link));
        }
        let above = self.row_of(state, parent).or(span.parent().row).unwrap_or(RowId::ROOT);
        let row = self.assign_row(state, span, placed_by, Some(parent), above);
        (row, Some(self.link(state, Parent { span: Some(parent), row: Some(above) })))
    }

    /// Gives `span` its row under the row `above`. `parent` is the span of that row, and is absent
    /// if the parent was inferred or is the root.
    #[inline(always)]
    fn assign_row(
        &mut self,
        state: &PlacementState,
        span: &Span,
        placed_by: PlacedBy,
        parent: Option<SpanId>,
        above: RowId,
    ) -> RowId {
        let row = self.row_under(state, span.site(), parent, above);
        span.update_row(row, placed_by, Parent { span: parent, row: Some(above) });
        row
    }

    #[inline(always)]
    fn row_under(
        &mut self,
        state: &PlacementState,
        site: SiteId,
        parent: Option<SpanId>,
        above: RowId,
    ) -> RowId {
        let inferred = parent.is_none() && above != RowId::ROOT;
        self.cache.find_or_add(&state.rows, RowKey { parent: above, site, inferred })
    }

    /// A parent's row: that of its latest entry, or else its place at creation.
    fn row_of(&mut self, state: &PlacementState, id: SpanId) -> Option<RowId> {
        if let Some((_, entry)) = self.stack.find(id) {
            return Some(entry.row);
        }
        let span = state.spans.get(id)?;
        span.row().or_else(|| Some(self.place_groupings(state, span)))
    }

    /// Gives a row to a span that has never been entered, and to each such span above it. Returns
    /// the row of `span`.
    #[cold]
    fn place_groupings<'a>(&mut self, state: &'a PlacementState, mut span: &'a Span) -> RowId {
        let mut groupings = SmallVec::<[&Span; 8]>::new();
        let mut row = loop {
            groupings.push(span);
            let parent = span.parent();
            // Ids are reused, so a chain of parents that have closed could lead round in a circle.
            let is_circle = groupings.len() >= state.spans.capacity();
            let above = parent.span.and_then(|id| state.spans.get(id)).filter(|_| !is_circle);
            match (state.parent_row(span), above) {
                (Some(row), _) => break row,
                (None, Some(above)) => span = above,
                (None, None) => {
                    let inferred =
                        state.inference.parallel_or_home().filter(|_| span.creator() != HOME);
                    break inferred.map_or(RowId::ROOT, |parent| parent.row);
                }
            }
        };
        for span in groupings.into_iter().rev() {
            row = self.assign_row(state, span, PlacedBy::Creation, span.parent().span, row);
        }
        row
    }

    /// The link for an entry under `parent`. Its ancestor is the nearest span from there upwards
    /// that has been entered.
    #[inline(always)]
    fn link(&self, state: &PlacementState, parent: Parent) -> Link {
        let parent_row = parent.row.unwrap_or(RowId::ROOT);
        let mut above = parent;
        for _ in 0..=MOST_GROUPINGS {
            match self.direct_link(state, above) {
                Ok(link) => return Link { parent: parent_row, ..link },
                Err(grouping) => above = grouping.parent(),
            }
        }
        Link { parent: parent_row, ..Link::to_row(above.row.unwrap_or(RowId::ROOT), false) }
    }

    /// The link to `above`. If `above` is a grouping, this returns its span as the error, so that
    /// the caller can try the next span up.
    #[inline(always)]
    fn direct_link<'a>(&self, state: &'a PlacementState, above: Parent) -> Result<Link, &'a Span> {
        let row = above.row.unwrap_or(RowId::ROOT);
        let Some(id) = above.span else {
            let inferred = || {
                let parent = state.inference.parallel_or_home();
                let parent = parent.filter(|parent| state.rows.contains(row, parent.row));
                parent.unwrap_or(InferredParent::UNKNOWN)
            };
            return Ok(if row == RowId::ROOT {
                Link::to_row(row, false)
            } else {
                Link { enclosing: row, ..Link::inferred(row, inferred()) }
            });
        };
        let is_owner = self.stack.find(id).is_some_and(|(_, entry)| entry.row == row);
        // The span may have closed since, or been entered in another row.
        let Some(span) = state.spans.get(id).filter(|span| is_owner || span.row() == Some(row))
        else {
            return Ok(Link::detached(row));
        };
        let presence = span.presence();
        if !presence.was_ever_entered() {
            return Err(span);
        }
        let relation = if is_owner { Relation::Owner } else { Relation::Worker };
        Ok(Link::to_span(row, id, presence, relation))
    }
}

/// Whether a span goes under `current`, which its thread is in. That is rule 4, and also rule 3 if
/// that span is the explicit parent.
#[inline(always)]
fn nests(span: &Span, current: SpanId) -> bool {
    span.origin() != Origin::Explicit || span.parent().span == Some(current)
}

/// For a task that has outlived an inferred parent, the deepest row that can have enclosed all of
/// its polls.
///
/// A task with no parent gets one inferred for each poll, and each poll may fit inside its own. The
/// sign that the task as a whole did not is that its first and last polls were in different rows.
pub(crate) fn task_enclosing_row(rows: &Rows, span: &Span) -> Option<RowId> {
    let first = span.history().first_row;
    let last = span.row()?;
    let has_no_parent = span.placed_by() == Some(PlacedBy::Inference)
        && span.origin() == Origin::Contextual
        && span.creator() != HOME;
    (has_no_parent && first != last)
        .then(|| rows.common_ancestor(rows.parent(first), rows.parent(last)))
}
