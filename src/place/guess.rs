//! Guesses which span a worker is working for, at the moment that it enters a span with no parent.
//! When a profile is made, `checks` decides whether the guess was right.
//!
//! Any thread that is in a span may have handed the work out. The best guess is a thread that is
//! itself running the worker's call site, as the caller of a `par_iter` is. Among equals, it is the
//! span that began last.

use super::inference::{Inference, InferredParent};
use super::link::{Link, Watch};
use super::recursion::is_left_behind;
use super::row_cache::RowCache;
use super::stack::PublicStack;
use crate::tree::{RowFlag, RowId, RowKey, Rows, SiteId};

/// How many of a thread's innermost entries are tried as the parent.
const MOST_LEVELS: usize = 16;
/// On average, a worker looks at no more than this many stacks for each entry.
const STACKS_PER_ENTRY: u32 = 4;

/// What one thread remembers of its latest search, so that it need not search for every entry.
#[derive(Default)]
pub(super) struct Guesser {
    /// The site that the search was for, and how many listings there had been.
    searched: (SiteId, u64),
    /// The index of the listed stack that had the best parent, if any had one.
    found: Option<u32>,
    /// How many more entries may use that result before the thread searches again.
    reuses: u32,
    /// The row and the site that [`beside`] was last given for the home thread, and its result.
    beside: Option<((RowId, SiteId), RowId)>,
}

/// An entry on another thread's stack that the worker may be working for.
#[derive(Clone, Copy)]
struct PossibleParent {
    parent: InferredParent,
    /// Whether its thread is inside a span of the worker's site.
    shares_site: bool,
}

impl PossibleParent {
    /// The possible parent with the greatest rank is the best guess.
    fn rank(&self) -> (bool, u64, RowId) {
        (self.shares_site, self.parent.entry, self.parent.row)
    }
}

impl Guesser {
    /// Guesses a parent for a span of `site` that a thread in no span is entering. It takes the
    /// better of the home thread's span and the best span on the listed stacks.
    #[inline(never)]
    pub(super) fn guess(
        &mut self,
        inference: &Inference,
        rows: &Rows,
        cache: &mut RowCache,
        site: SiteId,
    ) -> Option<Link> {
        let key = |parent| RowKey { parent, site, inferred: true };
        let has_room = inference.has_room_for_guesses(rows);
        // If an entry of the row has outlasted this parent, the profile will move the row anyway, so
        // there is no point in making the same guess again. Once guesses have used up their share of
        // the rows, this thread may only repeat those that are in its cache, which need no new row.
        let is_ruled_out = |cache: &RowCache, parent| match cache.find(rows, key(parent)) {
            Some(row) => rows.has(row, RowFlag::Outlasted),
            None => !has_room,
        };
        let home = self.at_home(inference, rows, site);
        loop {
            let away = self.search(inference, rows, site, &|parent| is_ruled_out(cache, parent));
            let Some(away) = away else { return home };
            let at_home = home.filter(|link| {
                let Watch::Inferred(parent) = link.watch else { return false };
                let at_home = PossibleParent { parent, shares_site: link.parent != parent.row };
                at_home.rank() >= away.rank() && !is_ruled_out(cache, link.parent)
            });
            // Only the best guess gets a row. One that was added before it was needed would be older
            // than the phase that its entries turn out to belong to, and could not move under that.
            let best = at_home.map_or(away.parent.row, |link| link.parent);
            cache.find_or_add(rows, key(best));
            if is_ruled_out(cache, best) {
                // Another thread has disproved it. The cache now has the row, so it is not tried again.
                self.reuses = 0;
                continue;
            } else if at_home.is_some() {
                return home;
            }
            inference.stacks.get(away.parent.stack()).note_worker();
            let second_guess = home.map_or(RowId::ROOT, |link| link.parent);
            return Some(Link { home: second_guess, ..Link::inferred(best, away.parent) });
        }
    }

    /// The best parent on the listed stacks, or else on the one that a recent search found.
    fn search(
        &mut self,
        inference: &Inference,
        rows: &Rows,
        site: SiteId,
        is_ruled_out: &dyn Fn(RowId) -> bool,
    ) -> Option<PossibleParent> {
        let stacks = &inference.stacks;
        let search = (site, stacks.listings());
        let parent_on = |stack| possible_parent_on(stack, rows, site, is_ruled_out);
        if self.reuses > 0 && self.searched == search {
            let reused = self.found.and_then(|stack| parent_on(stacks.get(stack)));
            // If the stack that the last search found no longer offers a parent, search them all again.
            if reused.is_some() == self.found.is_some() {
                self.reuses -= 1;
                return reused;
            }
        }
        let best = stacks.owners().filter_map(parent_on).max_by_key(PossibleParent::rank);
        self.searched = search;
        self.found = best.map(|best| best.parent.stack());
        self.reuses = stacks.listed().count_ones() / STACKS_PER_ENTRY;
        best.inspect(|best| note_if_outlasted(inference, rows, best.parent))
    }

    /// Links a span of `site` to the span that the home thread is in, if it is in one.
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
            _ => {
                let row = beside(rows, parent.row, site);
                self.beside = Some(((parent.row, site), row));
                row
            }
        };
        Some(Link::inferred(row, parent))
    }
}

/// Flags the row of a guessed parent, if that has outlasted the parent that was guessed for it in
/// turn. Its own thread finds this out only at its next event, which may come too late for the spans
/// that are placed under it meanwhile.
fn note_if_outlasted(inference: &Inference, rows: &Rows, parent: InferredParent) {
    let stack = inference.stacks.get(parent.stack());
    let Some((_, outermost)) = stack.entries().next() else { return };
    let key = rows.get(outermost.row).key;
    let has_lost_parent = key.inferred && !inference.stacks.is_any_in(rows, key.parent);
    // This is asked afterwards, since the entry may have ended just before its parent did.
    if has_lost_parent && inference.is_still_entered(parent) {
        rows.set(outermost.row, RowFlag::Outlasted);
    }
}

/// The innermost entry on a stack that can be the parent of a span of `site`.
fn possible_parent_on(
    stack: &PublicStack,
    rows: &Rows,
    site: SiteId,
    is_ruled_out: &dyn Fn(RowId) -> bool,
) -> Option<PossibleParent> {
    let (_, innermost) = stack.innermost()?;
    let deepest = beside(rows, innermost.row, site);
    let mut entries = stack.entries().rev().take(MOST_LEVELS);
    let (level, entry) =
        entries.find(|(_, entry)| entry.row <= deepest && !is_ruled_out(entry.row))?;
    let parent = InferredParent::guess(stack, level, entry);
    Some(PossibleParent { parent, shares_site: deepest != innermost.row })
}

/// The row to put a span of `site` under, given that its owner is in `row`.
///
/// If the owner is itself inside a span of that site, the two threads are sharing the same work.
/// The worker's span then goes beside the owner's, and not under it.
fn beside(rows: &Rows, row: RowId, site: SiteId) -> RowId {
    let same_site = rows.upwards(row).find(|&above| rows.site(above) == site);
    let shared = same_site.filter(|&above| !is_left_behind(rows, above, row));
    shared.map_or(row, |above| rows.parent(above))
}
