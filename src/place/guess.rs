//! Guesses which thread's span a worker works for. `checks` later decides whether it was right.
//!
//! Any thread that is in a span may have handed the work out. The best guess is a thread that is
//! running the same site itself, and after that the span that began last.

use super::inference::{Inference, InferredParent};
use super::link::Link;
use super::stack::PublicStack;
use crate::tree::{RowCache, RowFlag, RowId, RowKey, Rows, SiteId};

/// How many of a thread's innermost entries are tried as the parent.
const MOST_LEVELS: usize = 16;
/// On average, a worker looks at no more than this many stacks for each entry.
const STACKS_PER_ENTRY: u32 = 4;

/// What one thread remembers of its latest search.
#[derive(Default)]
pub(super) struct Guesser {
    /// The site that it was for, and which stacks were listed then.
    searched: (SiteId, u64),
    /// The stack that it found, other than the home thread's.
    found: Option<u32>,
    /// For how many more entries that answer will do.
    reuses: u32,
    /// The home thread's row and the site that were last looked at, and what [`beside`] gave.
    beside: Option<((RowId, SiteId), RowId)>,
}

#[derive(Clone, Copy)]
struct Candidate {
    parent: InferredParent,
    /// Whether its thread is inside a span of the worker's site.
    shares_site: bool,
}

impl Candidate {
    fn rank(&self) -> (bool, u64, RowId) {
        (self.shares_site, self.parent.entry, self.parent.row)
    }
}

impl Guesser {
    /// The link for a span of `site` on a thread that is in no span.
    #[inline(never)]
    pub(super) fn guess(
        &mut self,
        inference: &Inference,
        (rows, cache): (&Rows, &mut RowCache),
        site: SiteId,
    ) -> Option<Link> {
        // One entry that outlasts its parent is enough to move a row, so such a guess is not made again.
        // Once there is no room, nor is any that this thread has not made before.
        let mut is_ruled_out = |parent| {
            let key = RowKey { parent, site, inferred: true };
            let row = match rows.has_room_for_guesses() {
                true => Some(cache.find_or_add(rows, key)),
                false => cache.get(key),
            };
            row.is_none_or(|row| rows.has(row, RowFlag::Outlasted))
        };
        let (stacks, listed) = (&inference.stacks, inference.stacks.listed());
        let mut on = |stack| candidate_on(stack, rows, site, &mut is_ruled_out);
        let away = if self.reuses > 0 && self.searched == (site, listed) {
            self.reuses -= 1;
            self.found.and_then(|stack| on(stacks.get(stack)))
        } else {
            let best = stacks.owners().filter_map(on).max_by_key(Candidate::rank);
            let (found, reuses) =
                (best.map(|best| best.parent.stack()), listed.count_ones() / STACKS_PER_ENTRY);
            (self.searched, self.found, self.reuses) = ((site, listed), found, reuses);
            best
        };

        let home = self.at_home(inference, rows, site);
        let Some(away) = away else { return home };
        let is_better = |(link, parent): (Link, InferredParent)| {
            let home = Candidate { parent, shares_site: link.parent != parent.row };
            home.rank() >= away.rank() && !is_ruled_out(link.parent)
        };
        if home.zip(inference.home()).is_some_and(is_better) {
            return home;
        }
        stacks.get(away.parent.stack()).note_followed();
        let home = home.map_or(RowId::ROOT, |link| link.parent);
        Some(Link { home, ..Link::inferred(away.parent.row, away.parent) })
    }

    /// The link for a span of `site` to the span that the home thread is in.
    #[inline(always)]
    pub(super) fn at_home(
        &mut self,
        inference: &Inference,
        rows: &Rows,
        site: SiteId,
    ) -> Option<Link> {
        let parent = inference.home()?;
        let row = match self.beside {
            Some((before, row)) if before == (parent.row, site) => row,
            _ => self.beside.insert(((parent.row, site), beside(rows, parent.row, site))).1,
        };
        Some(Link::inferred(row, parent))
    }
}

/// The innermost entry on a stack that can be the parent of a span of `site`.
fn candidate_on(
    stack: &PublicStack,
    rows: &Rows,
    site: SiteId,
    is_ruled_out: &mut impl FnMut(RowId) -> bool,
) -> Option<Candidate> {
    let (_, innermost) = stack.innermost()?;
    let deepest = beside(rows, innermost.row, site);
    let mut entries = stack.entries().rev().take(MOST_LEVELS);
    let (level, entry) =
        entries.find(|(_, entry)| entry.row <= deepest && !is_ruled_out(entry.row))?;
    let parent = InferredParent::guess(stack, level, entry);
    Some(Candidate { parent, shares_site: deepest != innermost.row })
}

/// The row to put a span of `site` under, given that its owner is in `row`.
///
/// If the owner is itself inside a span of that site, the two threads are sharing the same work.
/// The worker's span then goes beside the owner's, and not under it.
fn beside(rows: &Rows, row: RowId, site: SiteId) -> RowId {
    let mut above = row;
    while above != RowId::ROOT {
        let key = rows.get(above).key;
        if key.site == site {
            return key.parent;
        }
        above = key.parent;
    }
    row
}
