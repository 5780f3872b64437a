//! Decides, for one profile, which parent each row is shown under.

use rustc_hash::FxHashMap;

use super::checks::{Checked, check_guesses};
use super::observed::{Observations, Observed};
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, ThreadNumber};
use crate::tree::{RowFlag, RowId, Rows, SiteId};

/// Where a row is shown, and with which marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Its id is always less than the row's.
    pub parent: RowId,
    pub inferred: bool,
    pub detached: bool,
    /// A row that this one's threads were recorded as working for, wrongly as it turns out.
    /// That goes for the rows above it too, as far as they are not above the parent.
    pub disproved_parent: Option<RowId>,
    /// Whether its threads were not recorded as working for the parent, even by way of a child.
    pub is_unrecorded_worker: bool,
}

pub(crate) struct Moves<'a> {
    all: Observations<'a>,
    checked: FxHashMap<RowId, Checked>,
    /// For each site, the wall time of its rows that are at the top level or must move there.
    top_level: FxHashMap<SiteId, Nanos>,
    lone: FxHashMap<SiteId, LoneWork>,
    /// For each thread, the sites that it alone ran without working for the home thread's span,
    /// and the row that held them instead.
    independent: FxHashMap<ThreadNumber, FxHashMap<SiteId, RowId>>,
}

/// The rows of a site that only one thread runs, and their guessed parents, each summed.
#[derive(Default)]
struct LoneWork {
    rows: u64,
    enters: u64,
    wall: Nanos,
    parents_enters: u64,
    parents_wall: Nanos,
}

impl LoneWork {
    /// A thread in the background, such as a heartbeat, runs whatever the home thread is in, and
    /// again and again for a small part of that time. Work that a span waits for does not.
    fn is_background(&self) -> bool {
        self.rows > 1 && self.enters >= 3 * self.parents_enters && self.wall < self.parents_wall / 2
    }
}

impl<'a> Moves<'a> {
    pub(crate) fn new(rows: &'a Rows, observed: impl Iterator<Item = (RowId, Observed)>) -> Self {
        let all = Observations::new(rows, observed);
        let (checked, (top_level, lone, independent)) = (check_guesses(&all), Default::default());
        let mut moves = Self { all, checked, top_level, lone, independent };
        for (row, seen) in moves.all.iter() {
            let (key, parent) = (rows.get(row).key, moves.checked_parent(row));
            if parent == RowId::ROOT {
                *moves.top_level.entry(key.site).or_default() += seen.wall;
            }
            let has_no_parent = moves.all.is_guessed(row) || key.parent == RowId::ROOT;
            let Some(thread) = moves.all.lone_thread(row).filter(|_| has_no_parent) else {
                continue;
            };
            let lone = moves.lone.entry(key.site).or_default();
            lone.rows += 1;
            // Leaving the span of another worker, which was only a first guess, says nothing.
            let guess = if seen.evidence.home.is_some() { parent } else { key.parent };
            if guess != RowId::ROOT {
                let guess = moves.all.of(guess);
                (lone.enters, lone.wall) = (lone.enters + seen.enters, lone.wall + seen.wall);
                lone.parents_enters += guess.enters.max(1);
                lone.parents_wall += guess.wall;
            }
            if thread != HOME && (parent == RowId::ROOT || parent != guess) {
                let sites = moves.independent.entry(thread).or_default();
                let holder = sites.entry(key.site).or_insert(parent);
                *holder = rows.common_ancestor(*holder, parent);
            }
        }
        moves
    }

    pub(crate) fn position(&self, row: RowId) -> Position {
        let rows = self.all.rows;
        let (key, seen) = (rows.get(row).key, &self.all.of(row));
        if let Some(parent) = self.phase_of_shared_span(row, seen) {
            return Position {
                parent,
                inferred: true,
                detached: false,
                disproved_parent: None,
                is_unrecorded_worker: false,
            };
        }
        let (parent, evidence) = (self.parent(row), &seen.evidence);
        let is_second_guess = self.checked.get(&row).is_some_and(|checked| checked.is_second_guess);
        let outlived_parent =
            !is_second_guess && evidence.enclosing.is_some_and(|row| !rows.contains(parent, row));
        let ran_before_parent = evidence.under_grouping && self.all.of(parent).was_entered;
        let is_nested = parent != RowId::ROOT;
        Position {
            parent,
            inferred: is_nested && key.inferred,
            detached: is_nested && (evidence.detached || outlived_parent || ran_before_parent),
            disproved_parent: match parent == key.parent {
                true => evidence.enclosing.filter(|_| evidence.detached),
                false => Some(key.parent),
            },
            is_unrecorded_worker: is_second_guess,
        }
    }

    fn checked_parent(&self, row: RowId) -> RowId {
        self.checked.get(&row).map_or_else(|| self.all.enclosing_parent(row), |found| found.parent)
    }

    /// The row's parent, in the light of what its site and its thread did elsewhere.
    fn parent(&self, row: RowId) -> RowId {
        let (rows, site, parent) =
            (self.all.rows, self.all.rows.site(row), self.checked_parent(row));
        if !self.all.is_guessed(row) {
            return parent;
        }
        // A site that mostly runs at the top level, such as a server's requests, has nothing to
        // do with whatever another thread happens to be in.
        let is_mostly_top_level =
            self.top_level.get(&site).is_some_and(|&wall| wall > self.all.of(row).wall);
        if is_mostly_top_level || self.lone.get(&site).is_some_and(LoneWork::is_background) {
            return RowId::ROOT;
        }
        // A thread that runs one of its steps whatever the others are in runs all of them so.
        let steps = self.all.lone_thread(row).and_then(|thread| self.independent.get(&thread));
        let others = steps.into_iter().flatten().filter(|(other, _)| **other != site);
        others.fold(parent, |parent, (_, &holder)| rows.common_ancestor(parent, holder))
    }

    /// A library may create a span once, in a program's loading phase, for several threads to run
    /// in a later phase. Its row then belongs under the parent that was inferred when it ran.
    fn phase_of_shared_span(&self, row: RowId, seen: &Observed) -> Option<RowId> {
        let (rows, parent, phase) =
            (self.all.rows, self.all.rows.parent(row), seen.evidence.enclosing?);
        let created_once = self.all.of(parent).calls <= 1;
        let never_ran_there = seen.evidence.detached_starts == seen.enters;
        let is_other_phase =
            phase < row && !rows.contains(phase, parent) && !rows.contains(parent, phase);
        let is_shared = rows.has(row, RowFlag::SpanSharedByThreads);
        (is_shared && created_once && never_ran_there && is_other_phase).then_some(phase)
    }
}
