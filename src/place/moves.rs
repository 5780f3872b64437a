//! Decides, for one profile, which parent each row is shown under.

use rustc_hash::FxHashMap;

use super::evidence::Evidence;
use crate::base::clock::Nanos;
use crate::tree::{RowFlag, RowId, Rows, SiteId};

/// What was recorded of a row, as far as it bears on the row's place.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Observed {
    pub evidence: Evidence,
    pub calls: u64,
    pub enters: u64,
    pub wall: Nanos,
    /// Whether any of its spans was entered during the profile.
    pub was_entered: bool,
}

/// Where a row is shown, and with which marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Its id is always less than the row's.
    pub parent: RowId,
    pub inferred: bool,
    pub detached: bool,
    /// A row that this one's threads were recorded as working for, wrongly as it turns out.
    pub disproved_parent: Option<RowId>,
}

pub(crate) struct Moves<'a> {
    rows: &'a Rows,
    observed: FxHashMap<RowId, Observed>,
    /// For each site, the wall time of its rows that are at the top level or must move there.
    top_level: FxHashMap<SiteId, Nanos>,
    lone: FxHashMap<SiteId, LoneWork>,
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
        let observed: FxHashMap<_, _> = observed.filter(|(row, _)| *row != RowId::ROOT).collect();
        let (mut top_level, mut lone) = (FxHashMap::default(), FxHashMap::<_, LoneWork>::default());
        for (&row, seen) in &observed {
            let key = rows.get(row).key;
            if enclosing_parent(rows, row, seen) == RowId::ROOT {
                *top_level.entry(key.site).or_default() += seen.wall;
            }
            if !rows.has_several_threads(row)
                && (seen.evidence.guessed || key.parent == RowId::ROOT)
            {
                let (lone, parent) = (lone.entry(key.site).or_default(), observed.get(&key.parent));
                lone.rows += 1;
                if let Some(parent) = parent {
                    (lone.enters, lone.wall) = (lone.enters + seen.enters, lone.wall + seen.wall);
                    lone.parents_enters += parent.enters.max(1);
                    lone.parents_wall += parent.wall;
                }
            }
        }
        Self { rows, observed, top_level, lone }
    }

    pub(crate) fn position(&self, row: RowId) -> Position {
        let (key, seen) = (self.rows.get(row).key, &self.seen(row));
        if let Some(parent) = self.phase_of_shared_span(row, seen) {
            return Position { parent, inferred: true, detached: false, disproved_parent: None };
        }
        // A site that mostly runs at the top level, such as a server's requests, has nothing to
        // do with whatever the home thread happens to be in.
        let evidence = &seen.evidence;
        let is_mostly_top_level =
            self.top_level.get(&key.site).is_some_and(|&wall| wall > seen.wall);
        let is_background = self.lone.get(&key.site).is_some_and(LoneWork::is_background);
        let parent =
            match key.inferred && evidence.guessed && (is_mostly_top_level || is_background) {
                true => RowId::ROOT,
                false => enclosing_parent(self.rows, row, seen),
            };

        let outlived_parent =
            evidence.enclosing.is_some_and(|row| !self.rows.contains(parent, row));
        let ran_before_parent = evidence.under_grouping && self.seen(parent).was_entered;
        let is_nested = parent != RowId::ROOT;
        Position {
            parent,
            inferred: is_nested && key.inferred,
            detached: is_nested && (evidence.detached || outlived_parent || ran_before_parent),
            disproved_parent: match parent == key.parent {
                true => evidence.enclosing.filter(|_| evidence.detached),
                false => Some(key.parent),
            },
        }
    }

    /// A library may create a span once, in a program's loading phase, for several threads to run
    /// in a later phase. Its row then belongs under the parent that was inferred when it ran.
    fn phase_of_shared_span(&self, row: RowId, seen: &Observed) -> Option<RowId> {
        let (rows, parent, phase) = (self.rows, self.rows.parent(row), seen.evidence.enclosing?);
        let created_once = self.seen(parent).calls <= 1;
        let never_ran_there = seen.evidence.detached_starts == seen.enters;
        let is_other_phase =
            phase < row && !rows.contains(phase, parent) && !rows.contains(parent, phase);
        let is_shared = rows.has(row, RowFlag::SpanSharedByThreads);
        (is_shared && created_once && never_ran_there && is_other_phase).then_some(phase)
    }

    fn seen(&self, row: RowId) -> Observed {
        self.observed.get(&row).copied().unwrap_or_default()
    }
}

/// The row's parent. If that was inferred, the nearest row from there up that was entered
/// throughout all of the row's entries.
fn enclosing_parent(rows: &Rows, row: RowId, seen: &Observed) -> RowId {
    let key = rows.get(row).key;
    let enclosing = seen.evidence.enclosing.filter(|_| key.inferred);
    enclosing.map_or(key.parent, |enclosing| rows.common_ancestor(enclosing, key.parent))
}
