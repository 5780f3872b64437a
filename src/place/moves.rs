//! Decides, for one profile, which parent each row is shown under.
//!
//! `checks` has judged each guess by what the parent's thread did. This adds what the row's call
//! site and its thread did in the rest of the tree. Recorded rows never change, so a later profile
//! with more evidence may decide otherwise.

use rustc_hash::FxHashMap;

use super::checks::{Checked, check_guesses};
use super::observed::{Observations, Observed};
use super::strays::return_to_their_phases;
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, ThreadNumber};
use crate::tree::{RowFlag, RowId, Rows, SiteId};

/// Where a row is shown, and with which marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Placement {
    /// The row that it is shown under, whose id is always less than its own.
    pub parent: RowId,
    pub inferred: bool,
    pub detached: bool,
    /// The row that this row's threads were recorded as working for, if that has proved wrong.
    ///
    /// Waits in that row were put down to work that was not done for it. The same may be true of
    /// its ancestors, up to the first one that is `parent` or lies above `parent`.
    pub disproved_parent: Option<RowId>,
    /// Whether the row came to `parent` by way of its second guess. Its time was then recorded as
    /// work for the first guess, so none of the waits in `parent` have been put down to it yet.
    pub is_unrecorded_worker: bool,
}

pub(crate) struct Moves<'a> {
    all: Observations<'a>,
    checked: FxHashMap<RowId, Checked>,
    /// For each site, the wall time of its rows that are at the top level or must move there.
    top_level: FxHashMap<SiteId, Nanos>,
    /// The sites that only one thread runs, with no parent but a guessed one.
    one_thread_sites: FxHashMap<SiteId, OneThreadSite>,
    /// For each thread but the home thread, those of its `one_thread_sites` that ran at the top
    /// level or have moved away from their guess. With each is the common ancestor of the parents
    /// that those rows have now.
    independent: FxHashMap<ThreadNumber, FxHashMap<SiteId, RowId>>,
}

/// Sums over the rows of a site that only one thread runs, and over their guessed parents.
#[derive(Default)]
struct OneThreadSite {
    rows: u64,
    enters: u64,
    wall: Nanos,
    parents_enters: u64,
    parents_wall: Nanos,
}

impl OneThreadSite {
    /// Whether the site looks like a background thread's, such as a heartbeat. That runs under
    /// whichever span happens to be entered, again and again, and for a small part of the span's
    /// time. Work that a span waits for does not.
    fn is_background(&self) -> bool {
        self.rows > 1 && self.enters >= 3 * self.parents_enters && self.wall < self.parents_wall / 2
    }
}

impl<'a> Moves<'a> {
    pub(crate) fn new(rows: &'a Rows, observed: impl Iterator<Item = (RowId, Observed)>) -> Self {
        let all = Observations::new(rows, observed);
        let mut checked = check_guesses(&all);
        return_to_their_phases(&all, &mut checked);
        let mut moves = Self {
            checked,
            all,
            top_level: FxHashMap::default(),
            one_thread_sites: FxHashMap::default(),
            independent: FxHashMap::default(),
        };
        for (row, seen) in moves.all.iter() {
            let key = rows.get(row).key;
            let parent = moves.checked_parent(row);
            if parent == RowId::ROOT {
                *moves.top_level.entry(key.site).or_default() += seen.wall;
            }
            let has_no_parent = moves.all.is_guessed(row) || key.parent == RowId::ROOT;
            let Some(thread) = moves.all.only_thread(row).filter(|_| has_no_parent) else {
                continue;
            };
            let site = moves.one_thread_sites.entry(key.site).or_default();
            site.rows += 1;
            // A first guess on another thread than the home thread is often just a fellow worker.
            // That it failed says nothing about this thread, so the checked parent stands in for
            // it.
            let guess = if seen.evidence.home.is_some() { parent } else { key.parent };
            if guess != RowId::ROOT {
                let guess = moves.all.of(guess);
                site.enters += seen.enters;
                site.wall += seen.wall;
                site.parents_enters += guess.enters.max(1);
                site.parents_wall += guess.wall;
            }
            if thread != HOME && (parent == RowId::ROOT || parent != guess) {
                let sites = moves.independent.entry(thread).or_default();
                let common = sites.entry(key.site).or_insert(parent);
                *common = rows.common_ancestor(*common, parent);
            }
        }
        moves
    }

    pub(super) fn placement(&self, row: RowId) -> Placement {
        let rows = self.all.rows;
        let key = rows.get(row).key;
        let seen = &self.all.of(row);
        if let Some(parent) = self.phase_of_shared_span(row, seen) {
            return Placement {
                parent,
                inferred: true,
                detached: false,
                disproved_parent: None,
                is_unrecorded_worker: false,
            };
        }
        let parent = self.parent(row);
        let evidence = &seen.evidence;
        let is_second_guess = self.checked.get(&row).is_some_and(|checked| checked.is_second_guess);
        let outlived_parent = !is_second_guess
            && evidence.enclosing(rows).is_some_and(|row| !rows.contains(parent, row));
        let ran_before_parent = evidence.under_grouping && self.all.of(parent).was_entered;
        let is_nested = parent != RowId::ROOT;
        Placement {
            parent,
            inferred: is_nested && key.inferred,
            detached: is_nested && (evidence.detached || outlived_parent || ran_before_parent),
            // A row that stays in place has a disproved parent only if it is detached, and was
            // recorded as working for an inferred one all the same.
            disproved_parent: if parent == key.parent {
                evidence.enclosing(rows).filter(|_| evidence.detached)
            } else {
                Some(key.parent)
            },
            is_unrecorded_worker: is_second_guess,
        }
    }

    /// The row's parent according to `checks`.
    fn checked_parent(&self, row: RowId) -> RowId {
        self.checked.get(&row).map_or_else(|| self.all.enclosing_parent(row), |found| found.parent)
    }

    /// The row's checked parent, moved further up if what its site or its thread did elsewhere
    /// speaks against the guess.
    fn parent(&self, row: RowId) -> RowId {
        let rows = self.all.rows;
        let site = rows.site(row);
        let parent = self.checked_parent(row);
        if !self.all.is_guessed(row) {
            return parent;
        }
        // A site that mostly runs at the top level, such as a server's requests, has nothing to
        // do with whatever another thread happens to be in.
        let is_mostly_top_level =
            self.top_level.get(&site).is_some_and(|&wall| wall > self.all.of(row).wall);
        let is_background =
            self.one_thread_sites.get(&site).is_some_and(OneThreadSite::is_background);
        if is_mostly_top_level || is_background {
            return RowId::ROOT;
        }
        // Say that a consumer thread runs `receive` and then `store`. If `store` has proved
        // independent of the producer's span, then so is `receive`, even if it always happened to
        // fit inside that span. So the row moves at least as far up as its thread's other sites
        // have.
        let sites = self.all.only_thread(row).and_then(|thread| self.independent.get(&thread));
        let others = sites.into_iter().flatten().filter(|(other, _)| **other != site);
        others.fold(parent, |parent, (_, &their_parent)| rows.common_ancestor(parent, their_parent))
    }

    /// The phase that a library's shared span really ran in, if `row` is such a span's.
    ///
    /// A library may create a span once, while the program is in `load`, for several threads to
    /// enter during `infer`. The row was recorded under `load`, but belongs under `infer`, which is
    /// the parent that was inferred when it ran.
    fn phase_of_shared_span(&self, row: RowId, seen: &Observed) -> Option<RowId> {
        let rows = self.all.rows;
        let parent = rows.parent(row);
        let phase = seen.evidence.enclosing(rows)?;
        let created_once = self.all.of(parent).calls <= 1;
        let never_ran_there = seen.evidence.detached_starts == seen.enters;
        let is_other_phase =
            phase < row && !rows.contains(phase, parent) && !rows.contains(parent, phase);
        let is_shared = rows.has(row, RowFlag::SpanSharedByThreads);
        (is_shared && created_once && never_ran_there && is_other_phase).then_some(phase)
    }
}
