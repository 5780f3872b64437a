//! Where in the tree an entry goes. The rules are numbered as in `docs/threads.md`.

use smallvec::SmallVec;

use super::adopters::Adoption;
use super::presence::Presence;
use super::rows::{RowId, RowKey};
use super::sheet::{Graft, Role, Sheet, TallyId, Tie, Verdict};
use super::sites::SiteId;
use super::span::{Basis, Origin, Parent, Span, SpanId};
use super::{HOME, Shared, ThreadNumber};

/// How many groupings in a row an entry is timed under. Any above take their children's wall.
const MOST_GROUPINGS: usize = 32;

/// Places the entries of one thread.
pub(crate) struct Placer<'a> {
    pub shared: &'a Shared,
    pub sheet: &'a mut Sheet,
    pub thread: ThreadNumber,
}

type Place = ((TallyId, RowId), Option<Graft>);

impl<'a> Placer<'a> {
    /// Places an entry under the span that the thread is in, if that is where it goes: rule 4,
    /// and rule 3 where it comes to the same.
    #[inline(always)]
    pub(crate) fn nest(&mut self, span: &Span) -> Option<(TallyId, RowId)> {
        let top = self.sheet.frames().last()?;
        let nests = span.origin() != Origin::Explicit || span.parent().span == Some(top.span);
        let (id, row) = (top.span, top.row);
        nests.then(|| self.child(span, Basis::Nested, Some(id), row))
    }

    /// Places any other entry of a span that this thread does not have entered (rule 1).
    #[inline(always)]
    pub(crate) fn place(&mut self, span: &Span) -> Place {
        let (origin, parent) = (span.origin(), span.parent());
        let in_no_span = self.sheet.frames().is_empty();
        if !span.presence().is_entered() {
            span.set_among_peers(in_no_span && span.creator() != self.thread);
        } else if let Some(row) = span.row().filter(|_| in_no_span) {
            return self.join(span, row); // Rule 2
        }
        match (origin, parent.span, span.basis()) {
            (Origin::Explicit, Some(id), _) => self.under(span, Basis::Nested, id), // Rule 3
            (Origin::Contextual, _, Some(Basis::Nested)) => self.again(span),       // Rule 5
            (Origin::Contextual, Some(id), _) => self.under(span, Basis::Handed, id),
            _ => self.infer(span), // Rule 6
        }
    }

    /// The row that another thread has the span entered in.
    fn join(&mut self, span: &Span, row: RowId) -> Place {
        let mut graft = self.graft(span.parent());
        if !span.is_among_peers() {
            graft.role = Role::Guest;
        }
        ((self.sheet.tallies.for_row(&self.shared.rows, row), row), Some(graft))
    }

    /// The row that the span had last time.
    fn again(&mut self, span: &Span) -> Place {
        let row = span.row().unwrap_or(RowId::ROOT);
        ((self.sheet.tallies.for_row(&self.shared.rows, row), row), Some(self.graft(span.parent())))
    }

    #[inline(always)]
    fn under(&mut self, span: &Span, basis: Basis, parent: SpanId) -> Place {
        if self.sheet.frames().is_empty()
            && let Some(host) = self.shared.spans.get(parent)
            && let (presence, Some(row)) = (host.presence(), host.row())
            && presence.was_ever_entered()
        {
            // The usual case of what follows, with one look at the parent.
            let graft = tied(row, parent, presence, Role::Worker);
            return (self.child(span, basis, Some(parent), row), Some(graft));
        }
        let row = self.row_of(parent).or(span.parent().row).unwrap_or(RowId::ROOT);
        let own = self.child(span, basis, Some(parent), row);
        (own, Some(self.graft(Parent { span: Some(parent), row: Some(row) })))
    }

    #[inline(always)]
    fn infer(&mut self, span: &Span) -> Place {
        let adoption = self.shared.adopters.infer();
        let parent = adoption.map_or(RowId::ROOT, |adoption| self.adopter(adoption, span.site()));
        let own = self.child(span, Basis::Inferred, None, parent);
        (own, adoption.map(|adoption| adopted(parent, adoption, adoption.row)))
    }

    /// The parent for a span of `site`. If the home thread is itself in such a span, the two
    /// threads are doing the same work, and belong side by side however deep it has got.
    #[inline(always)]
    fn adopter(&self, adoption: Adoption, site: SiteId) -> RowId {
        let mut row = if adoption.is_by_home() { adoption.row } else { RowId::ROOT };
        while row != RowId::ROOT {
            let key = self.shared.rows.get(row).key;
            if key.site == site {
                return key.parent;
            }
            row = key.parent;
        }
        adoption.row
    }

    #[inline(always)]
    fn child(
        &mut self,
        span: &Span,
        basis: Basis,
        parent: Option<SpanId>,
        row: RowId,
    ) -> (TallyId, RowId) {
        let inferred = parent.is_none() && row != RowId::ROOT;
        let key = RowKey { parent: row, site: span.site(), inferred };
        let (tally, own_row) = self.sheet.tallies.for_key(&self.shared.rows, key);
        span.set_row(own_row, basis, Parent { span: parent, row: Some(row) });
        (tally, own_row)
    }

    /// A parent's row: that of its latest entry, or else its position at creation.
    #[inline(always)]
    fn row_of(&mut self, id: SpanId) -> Option<RowId> {
        if let Some(level) = self.sheet.position(id) {
            return Some(self.sheet.frames()[level].row);
        }
        let span = self.shared.spans.get(id)?;
        span.row().or_else(|| Some(self.place_groupings(span)))
    }

    /// Gives a row to a span that has never been entered, and to each such ancestor.
    #[cold]
    fn place_groupings(&mut self, mut span: &'a Span) -> RowId {
        let spans = &self.shared.spans;
        let mut chain = SmallVec::<[&Span; 8]>::new();
        let mut row = loop {
            chain.push(span);
            let parent = span.parent();
            // The bound only matters if stale ids have made a cycle.
            let above =
                parent.span.and_then(|id| spans.get(id)).filter(|_| chain.len() < spans.capacity());
            match (parent.row.or_else(|| above?.row()), above) {
                (Some(row), _) => break row,
                (None, Some(above)) => span = above,
                (None, None) => {
                    let adoption = self.shared.adopters.infer().filter(|_| span.creator() != HOME);
                    break adoption.map_or(RowId::ROOT, |adoption| adoption.row);
                }
            }
        };
        for span in chain.into_iter().rev() {
            (_, row) = self.child(span, Basis::Handed, span.parent().span, row);
        }
        row
    }

    /// How an entry under `parent` hangs in the tree: climbs through groupings to the host.
    #[inline(always)]
    fn graft(&self, parent: Parent) -> Graft {
        let parent_row = parent.row.unwrap_or(RowId::ROOT);
        let mut link = parent;
        for _ in 0..=MOST_GROUPINGS {
            match self.host(link) {
                Ok(graft) => return graft.under(parent_row),
                Err(grouping) => link = grouping.parent(),
            }
        }
        Graft::untied(link.row.unwrap_or(RowId::ROOT), false).under(parent_row)
    }

    /// The graft for an entry directly under `link`, or else the grouping that `link` is.
    #[inline(always)]
    fn host(&self, link: Parent) -> Result<Graft, &Span> {
        let row = link.row.unwrap_or(RowId::ROOT);
        let Some(id) = link.span else {
            return Ok(match row {
                RowId::ROOT => Graft::untied(row, false),
                _ => adopted(row, self.shared.adopters.infer().unwrap_or(Adoption::UNKNOWN), row),
            });
        };
        let owned = self.sheet.frames().iter().any(|frame| (frame.span, frame.row) == (id, row));
        let Some(span) = self.shared.spans.get(id).filter(|span| owned || span.row() == Some(row))
        else {
            return Ok(Graft::untied(row, true));
        };
        let presence = span.presence();
        if !presence.was_ever_entered() {
            return Err(span);
        }
        Ok(tied(row, id, presence, if owned { Role::Owner } else { Role::Worker }))
    }
}

#[inline(always)]
fn tied(row: RowId, id: SpanId, host: Presence, role: Role) -> Graft {
    let verdict =
        Verdict { holder: row, overlaps: host.is_entered(), detached: !host.is_entered() };
    Graft::new(row, Tie::Span { id, stint: host.stint() }, role, verdict)
}

#[inline]
fn adopted(parent: RowId, adoption: Adoption, holder: RowId) -> Graft {
    Graft::new(
        parent,
        Tie::Adoption(adoption),
        Role::Worker,
        Verdict { holder, overlaps: true, detached: false },
    )
}
