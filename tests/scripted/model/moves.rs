//! Checks each inferred parent when the profile is taken, and moves the rows that were misplaced.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Guess, HOME, Level, Model, Path, Place, Reason, common_ancestor};

/// Where the inferred rows end up.
#[derive(PartialEq)]
pub struct Moves {
    /// How many of the levels above each inferred row stay above it.
    depths: BTreeMap<Place, usize>,
    /// The rows that joined a larger top-level row.
    pub joined: usize,
    /// The rows that moved because another call site of their thread had.
    pub followed: usize,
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
    /// The moves, unless the manual allows more than one tree.
    pub(super) fn moves(&self) -> Option<Moves> {
        let [eager, reluctant] = [Reading::Eager, Reading::Reluctant].map(|how| self.moves_by(how));
        let is_open = self.is_ambiguous
            || eager.depths != reluctant.depths
            || self.may_run_in_the_background()
            || self.may_be_a_fork_or_a_stage();
        (!is_open).then_some(eager)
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

    fn entries_in<'a>(&'a self, place: &'a [Level]) -> impl Iterator<Item = &'a Entry> + Clone {
        self.entries.iter().filter(move |entry| entry.place == place)
    }

    /// The rows at the top level or under a guess whose call site only one thread runs, other than
    /// the home thread. With each comes that thread.
    fn lone_rows(&self) -> BTreeMap<&Place, usize> {
        let lone = self.entries.iter().filter(|entry| {
            let is_guess = matches!(&entry.reason, Reason::Inferred(guess) if guess.by_home);
            (entry.place.len() == 1 || (is_guess && is_inferred(&entry.place)))
                && entry.thread != HOME
                && self.named(self.name_of(entry)).all(|other| other.thread == entry.thread)
        });
        lone.map(|entry| (&entry.place, entry.thread)).collect()
    }

    /// Whether a lone thread runs a call site in several rows, and three times for each entry of
    /// their parents. It is then a heartbeat or not by wall times that the model only has bounds for.
    fn may_run_in_the_background(&self) -> bool {
        let lone = self.lone_rows();
        lone.keys().any(|place| {
            let same = || lone.keys().filter(|other| name(other) == name(place));
            let guessed = || same().filter(|place| place.len() > 1);
            let entries: usize = guessed().map(|place| self.entries_in(place).count()).sum();
            let parents = guessed().map(|place| self.entries_in(&place[..place.len() - 1]).count());
            same().count() > 1 && entries > 0 && entries >= 3 * parents.sum::<usize>()
        })
    }

    /// Whether a lone thread runs a row once for each parent, and it may be taken for half of a fork
    /// or for a stage of a pipeline. That depends on wall times, and on how often a thread has blocked.
    fn may_be_a_fork_or_a_stage(&self) -> bool {
        let (lone, held) = (self.lone_rows(), self.held_depths(Reading::Eager));
        let parents = lone.iter().filter_map(|(&place, &thread)| {
            let parent = &place[..*held.get(place)?];
            (!parent.is_empty()).then_some((place, parent, thread))
        });
        parents.clone().any(|(place, parent, thread)| {
            let is_repeated = self.entries_in(place).count() > self.entries_in(parent).count();
            let may_be_stage = parents.clone().any(|other| other.1 == parent && other.2 != thread);
            !is_repeated && (may_be_stage || self.may_be_half_of_a_fork(parent))
        })
    }

    /// Whether a row is under another, has no children of its own, and may never have blocked.
    fn may_be_half_of_a_fork(&self, place: &[Level]) -> bool {
        let is_child = |entry: &Entry| {
            entry.place[..entry.place.len() - 1] == *place && !is_inferred(&entry.place)
        };
        let threads = self.slices.iter().flat_map(|slice| &slice.threads);
        let mut in_it = threads
            .filter(|thread| self.innermost(thread).is_some_and(|entry| entry.place == place))
            .peekable();
        place.len() > 1
            && !self.entries.iter().any(is_child)
            && in_it.peek().is_some()
            && in_it.all(|thread| thread.computes)
    }

    /// For each inferred row, how many levels lead to the nearest ancestor that held all its entries.
    fn held_depths(&self, reading: Reading) -> BTreeMap<Place, usize> {
        let mut depths = BTreeMap::new();
        for entry in self.entries.iter().filter(|entry| is_inferred(&entry.place)) {
            let Reason::Inferred(guess) = &entry.reason else { continue };
            let depth = depths.entry(entry.place.clone()).or_insert(entry.place.len() - 1);
            *depth = self.held_depth(entry, guess, reading).min(*depth);
        }
        depths
    }

    /// A lone thread's row goes no deeper than where its other call sites have moved to.
    fn follow_threads(&self, moves: &mut Moves) {
        let lone = self.lone_rows();
        let independent: Vec<_> = lone
            .iter()
            .filter(|(place, _)| place.len() == 1 || moves.has_moved(place))
            .map(|(place, thread)| (name(place), thread, &place[..moves.parent_depth(place)]))
            .collect();
        for (&place, thread) in lone.iter().filter(|(place, _)| place.len() > 1) {
            let others =
                independent.iter().filter(|other| other.0 != name(place) && other.1 == thread);
            let before = &place[..moves.parent_depth(place)];
            let parent = others.fold(before, |parent, other| common_ancestor(parent, other.2));
            moves.followed += usize::from(parent != before);
            moves.depths.insert(place.clone(), parent.len());
        }
    }

    fn moves_by(&self, reading: Reading) -> Moves {
        let depths = self.held_depths(reading);
        let mut moves = Moves { depths, joined: 0, followed: 0, compared_walls: false };
        let by_home =
            |entry: &&Entry| matches!(&entry.reason, Reason::Inferred(guess) if guess.by_home);
        let guessed = self.entries.iter().filter(by_home).map(|entry| &entry.place);
        let guessed_by_home: BTreeSet<_> = guessed.filter(|place| is_inferred(place)).collect();

        let places: BTreeSet<_> = self.entries.iter().map(|entry| &entry.place).collect();
        let top_level: Vec<_> =
            places.into_iter().filter(|place| moves.parent_depth(place) == 0).collect();
        self.follow_threads(&mut moves);

        // A row under the home thread's span joins a top-level row that has more time.
        for place in guessed_by_home.into_iter().filter(|place| !top_level.contains(place)) {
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

fn name(place: &[Level]) -> Option<&'static str> {
    place.last().map(|level| level.name)
}

fn is_inferred(place: &[Level]) -> bool {
    place.last().is_some_and(|level| level.inferred)
}
