//! Adds up the log into the figures that `docs/numbers.md` defines.

use std::collections::{BTreeMap, BTreeSet};

use super::moves::Moves;
use super::{Entry, Model, Path};

/// What a whole profile should say.
#[derive(Debug, Default)]
pub struct Figures {
    pub rows: BTreeMap<Path, RowFigures>,
    /// How many inferred rows moved, and how many of those joined a larger top-level row.
    pub moved: usize,
    pub joined: usize,
    /// How many moved because another call site of their thread had.
    pub followed: usize,
    /// Whether the place of any row depended on which of two wall times is longer.
    pub compared_walls: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RowFigures {
    pub own: Totals,
    pub inferred: bool,
    /// The part of the innermost time that self time must leave out, and the most that it may.
    pub certain_waits: u64,
    pub possible_waits: u64,
    /// How long each thread was in the row.
    pub by_thread: BTreeMap<usize, u64>,
    /// The time in which some thread was in the row, or in anything under it.
    pub union: u64,
    /// Whether a row that moved is part of it.
    pub has_moved: bool,
}

/// The figures that do not depend on where an entry is placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: u64,
    pub enters: u64,
    /// The time as a thread's innermost span, summed over threads.
    pub innermost: u64,
    /// The part of that in which the thread was computing.
    pub cpu: u64,
}

impl Model {
    /// The figures of every row, unless the manual allows more than one tree.
    pub fn figures(&self) -> Option<Figures> {
        let moves = self.moves()?;
        let mut rows = BTreeMap::<Path, RowFigures>::new();
        for (path, own) in self.totals_by(|entry| moves.path(&entry.place)) {
            (1..path.len()).for_each(|depth| _ = rows.entry(path[..depth].to_vec()).or_default());
            rows.entry(path).or_default().own = own;
        }
        let places: BTreeSet<_> = self.entries.iter().map(|entry| &entry.place[..]).collect();
        for place in &places {
            let row = rows.entry(moves.path(place)).or_default();
            row.inferred |= place[place.len() - 1].inferred && moves.parent_depth(place) > 0;
            row.has_moved |= (1..=place.len()).any(|depth| moves.has_moved(&place[..depth]));
        }
        for (place, waits) in self.waits(&moves) {
            let row = rows.entry(moves.path(place)).or_default();
            row.certain_waits += waits.certain;
            row.possible_waits += waits.possible;
        }
        self.add_times(&moves, &mut rows);
        let moved = places.iter().filter(|place| moves.has_moved(place)).count();
        Some(Figures {
            rows,
            moved,
            joined: moves.joined,
            followed: moves.followed,
            compared_walls: moves.compared_walls,
        })
    }

    pub fn totals_by_name(&self) -> BTreeMap<&'static str, Totals> {
        self.totals_by(|entry| self.spans[entry.span].name)
    }

    pub fn elapsed(&self) -> u64 {
        self.slices.iter().map(|slice| slice.time).sum()
    }

    /// The time in which no thread was in any span.
    pub fn rest(&self) -> u64 {
        let slices = self.slices.iter();
        let idle =
            slices.filter(|slice| slice.threads.iter().all(|thread| thread.stack.is_empty()));
        idle.map(|slice| slice.time).sum()
    }

    /// The most threads that were in spans at once.
    pub fn most_threads(&self) -> u64 {
        let slices = self.slices.iter().map(|slice| slice.threads.iter());
        let busy = slices.map(|threads| threads.filter(|thread| !thread.stack.is_empty()).count());
        busy.max().unwrap_or(0) as u64
    }

    /// The time in which some thread was in a row with this name, or in anything under one.
    pub fn time_in_name(&self, name: &str) -> u64 {
        let is_in = |&entry: &usize| self.entries[entry].place.iter().any(|row| row.name == name);
        let slices = self.slices.iter();
        let busy = slices.filter(|slice| slice.threads.iter().flat_map(|it| &it.stack).any(is_in));
        busy.map(|slice| slice.time).sum()
    }

    fn totals_by<K: Ord>(&self, key: impl Fn(&Entry) -> K) -> BTreeMap<K, Totals> {
        let mut all = BTreeMap::<K, Totals>::new();
        for entry in &self.entries {
            let totals = all.entry(key(entry)).or_default();
            totals.calls += u64::from(entry.is_call);
            totals.enters += 1;
        }
        for slice in &self.slices {
            for thread in &slice.threads {
                let Some(entry) = self.innermost(thread) else { continue };
                let totals = all.entry(key(entry)).or_default();
                totals.innermost += slice.time;
                totals.cpu += if thread.computes { slice.time } else { 0 };
            }
        }
        all
    }

    /// Adds the times that bound each row's wall.
    fn add_times(&self, moves: &Moves, rows: &mut BTreeMap<Path, RowFigures>) {
        let paths: Vec<_> = self.entries.iter().map(|entry| moves.path(&entry.place)).collect();
        for slice in &self.slices {
            for (number, thread) in slice.threads.iter().enumerate() {
                let running = self.running(thread).map(|entry| moves.path(&entry.place));
                for path in running.collect::<BTreeSet<_>>() {
                    *rows.entry(path).or_default().by_thread.entry(number).or_default() +=
                        slice.time;
                }
            }
            let entered = slice.threads.iter().flat_map(|thread| &thread.stack);
            let entered = entered.map(|&entry| &paths[entry]);
            let above = entered.flat_map(|path| (1..=path.len()).map(|depth| &path[..depth]));
            for path in above.collect::<BTreeSet<_>>() {
                rows.entry(path.to_vec()).or_default().union += slice.time;
            }
        }
    }
}
