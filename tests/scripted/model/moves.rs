//! Checks each inferred parent when the profile is taken, and moves the rows that were misplaced.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Guess, HOME, Level, Model, Path, Place, Reason, Slice};

/// Where the inferred rows end up.
#[derive(PartialEq)]
pub struct Moves {
    /// How many of the levels above each inferred row stay above it.
    depths: BTreeMap<Place, usize>,
    /// The rows that joined a larger top-level row.
    pub joined: usize,
    /// Whether the place of any row depended on which of two wall times is longer.
    pub compared_walls: bool,
}

/// The manual does not say what it takes for an ancestor to have held an entry, nor exactly what
/// wall times are compared. These are the two extremes.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// Rows move as readily as the manual allows.
    Eager,
    /// Rows move only when they must.
    Reluctant,
}

impl Moves {
    /// The path at which a row is shown.
    pub fn path(&self, place: &[Level]) -> Path {
        let Some(level) = place.last() else { return Path::new() };
        let mut path = self.path(&place[..self.parent_depth(place)]);
        path.push(level.name);
        path
    }

    pub fn has_moved(&self, place: &[Level]) -> bool {
        self.parent_depth(place) + 1 < place.len()
    }

    /// How many levels of its place a row's parent has in the end.
    pub fn parent_depth(&self, place: &[Level]) -> usize {
        self.depths.get(place).copied().unwrap_or(place.len() - 1)
    }
}

impl Model {
    /// The moves, unless the manual allows more than one tree or a known fault changes it.
    pub(super) fn moves(&self) -> Option<Moves> {
        let [eager, reluctant] = [Reading::Eager, Reading::Reluctant].map(|how| self.moves_by(how));
        let is_open = self.is_ambiguous
            || self.may_outlast_while_paused()
            || self.may_run_in_the_background();
        let is_open =
            is_open || self.may_follow_its_thread(&eager) || self.may_be_a_fork_or_a_stage();
        (!is_open && eager.depths == reluctant.depths).then_some(eager)
    }

    /// How many levels of an entry's inferred parent lead to the nearest row that held the entry.
    pub(super) fn held_depth(&self, entry: &Entry, guess: &Guess, reading: Reading) -> usize {
        let holds = |holder: &Entry, row: &[Level]| match reading {
            Reading::Eager => {
                holder.place == row && guess.threads.contains(&holder.thread) && holder.holds(entry)
            }
            // A span that began later still counts if the clock had not moved in between.
            Reading::Reluctant => {
                holder.place.starts_with(row)
                    && (holder.thread != entry.thread || holder.moments.0 < entry.moments.0)
                    && holder.began <= entry.began
                    && holder.moments.0 < entry.moments.1
                    && holder.moments.1 >= entry.moments.1
            }
        };
        let held = |row| self.entries.iter().any(|holder| holds(holder, row));
        (1..=guess.parent.len()).rfind(|&depth| held(&guess.parent[..depth])).unwrap_or(0)
    }

    pub(super) fn outlasts(&self, entry: &Entry, guess: &Guess) -> bool {
        self.held_depth(entry, guess, Reading::Eager) < guess.parent.len()
    }

    /// Whether a call site has one thread, and enough guessed entries to be taken for a heartbeat.
    /// That depends on wall times that the model only has bounds for.
    fn may_run_in_the_background(&self) -> bool {
        self.entries.iter().any(|entry| {
            let name = self.spans[entry.span].name;
            let same = || self.entries.iter().filter(|other| self.spans[other.span].name == name);
            let guessed = same()
                .filter(|other| matches!(&other.reason, Reason::Inferred(guess) if guess.by_home));
            guessed.count() >= 3
                && same().all(|other| other.thread == entry.thread)
                && same().any(|other| other.place != entry.place)
        })
    }

    /// The entries with no parent of the call sites that one thread runs, other than the home thread.
    fn lone_entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().filter(|entry| {
            let name = self.spans[entry.span].name;
            let mut same = self.entries.iter().filter(|other| self.spans[other.span].name == name);
            (entry.place.len() == 1 || matches!(entry.reason, Reason::Inferred(_)))
                && entry.thread != HOME
                && same.all(|other| other.thread == entry.thread)
        })
    }

    /// Whether a row may move because another call site of its thread works for nobody.
    fn may_follow_its_thread(&self, moves: &Moves) -> bool {
        let is_independent =
            |entry: &&Entry| entry.place.len() == 1 || moves.has_moved(&entry.place);
        self.lone_entries().filter(is_independent).any(|entry| {
            self.lone_entries().any(|other| {
                other.thread == entry.thread
                    && self.spans[other.span].name != self.spans[entry.span].name
                    && moves.parent_depth(&other.place) > 0
            })
        })
    }

    /// Whether a lone thread's row may be taken for half of a fork, or for a stage of a pipeline.
    /// That depends on wall times, and on how often a thread has blocked.
    fn may_be_a_fork_or_a_stage(&self) -> bool {
        let inferred = self.lone_entries().filter(|entry| entry.place.len() > 1);
        inferred.clone().any(|entry| {
            let parent = &entry.place[..entry.place.len() - 1];
            let is_in_parent = |slice: &&Slice| {
                self.innermost(&slice.threads[HOME]).is_some_and(|home| home.place == parent)
            };
            let mut slices = self.slices.iter().filter(is_in_parent).peekable();
            let only_computes =
                slices.peek().is_some() && slices.all(|slice| slice.threads[HOME].computes);
            (parent.len() > 1 && only_computes)
                || inferred.clone().any(|other| other.thread != entry.thread)
        })
    }

    /// The manual does not say whether an entry outlasts its parent if it is paused meanwhile.
    fn may_outlast_while_paused(&self) -> bool {
        self.entries.iter().any(|entry| {
            let Reason::Inferred(guess) = &entry.reason else { return false };
            let pauses_it = |other: &Entry| {
                other.thread == entry.thread
                    && entry.lasts_over(other.moments.0)
                    && !other.place.starts_with(&entry.place)
            };
            self.entries.iter().any(pauses_it) && self.outlasts(entry, guess)
        })
    }

    fn moves_by(&self, reading: Reading) -> Moves {
        let mut moves = Moves { depths: BTreeMap::new(), joined: 0, compared_walls: false };
        let mut guessed_by_home = BTreeSet::new();

        // A row moves up to the nearest ancestor that held all its entries.
        for entry in &self.entries {
            let Reason::Inferred(guess) = &entry.reason else { continue };
            if entry.place.last().is_some_and(|level| level.inferred) {
                let depth =
                    moves.depths.entry(entry.place.clone()).or_insert(entry.place.len() - 1);
                *depth = self.held_depth(entry, guess, reading).min(*depth);
                guessed_by_home.extend(guess.by_home.then_some(&entry.place));
            }
        }

        // A row under the home thread's span joins a top-level row that has more time.
        let places: BTreeSet<_> = self.entries.iter().map(|entry| &entry.place).collect();
        let top_level: Vec<_> =
            places.into_iter().filter(|place| moves.parent_depth(place) == 0).collect();
        for place in guessed_by_home.into_iter().filter(|place| !top_level.contains(place)) {
            let name = |place: &Place| place.last().map(|level| level.name);
            let twins: Vec<_> =
                top_level.iter().copied().filter(|twin| name(twin) == name(place)).collect();
            let joins = match reading {
                Reading::Eager => {
                    let twins: u64 = twins.iter().map(|twin| self.wall(&[twin]).1).sum();
                    twins > self.wall(&[place]).0
                }
                Reading::Reluctant => self.wall(&twins).0 > self.wall(&[place]).1,
            };
            moves.compared_walls |= !twins.is_empty();
            if joins {
                moves.depths.insert(place.clone(), 0);
                moves.joined += 1;
            }
        }
        moves
    }

    /// The least and the most wall time that these rows can have together. The two are equal if
    /// the rows only ever ran as their threads' outermost spans, and were never paused.
    fn wall(&self, places: &[&Place]) -> (u64, u64) {
        let (mut union, mut by_thread, mut is_exact) = (0, vec![0; self.threads.len()], true);
        let belongs = |entry: &Entry| places.contains(&&entry.place);
        for slice in &self.slices {
            let mut any_runs = false;
            for (thread, time) in slice.threads.iter().zip(&mut by_thread) {
                let runs = self.running(thread).any(belongs);
                let level = thread.stack.iter().position(|&entry| belongs(&self.entries[entry]));
                is_exact &= level.is_none_or(|level| level == 0 && runs);
                *time += if runs { slice.time } else { 0 };
                any_runs |= runs;
            }
            union += if any_runs { slice.time } else { 0 };
        }
        (if is_exact { union } else { by_thread.into_iter().max().unwrap_or(0) }, union)
    }
}
