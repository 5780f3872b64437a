//! Checks each guessed parent against what the parent's thread did meanwhile.
//!
//! A thread that hands work out does one of three things: it takes a share of that work, waits
//! for it, or runs the other half of a fork. A span on the home thread keeps its workers unless
//! the signs are against it. A span on any other thread must show one of the three.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::observed::{Observations, Observed};
use crate::base::thread::ThreadNumber;
use crate::tree::RowId;

/// The parent that a guessed row is left with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checked {
    pub parent: RowId,
    /// Whether that is the home thread's span, which was passed over for another thread's.
    pub is_second_guess: bool,
}

/// Tries each guessed row under its parent, and then under the rows above, until one passes.
pub(super) fn check_guesses(all: &Observations<'_>) -> FxHashMap<RowId, Checked> {
    let checker = Checker::new(all);
    // The rows that are to be tried under each parent, and whether that is their second guess.
    let mut pending = BTreeMap::<RowId, Vec<(RowId, bool)>>::new();
    for (row, _) in all.iter().filter(|&(row, _)| all.is_guessed(row)) {
        let (parent, is_second) = checker.or_second_guess(row, all.enclosing_parent(row));
        pending.entry(parent).or_default().push((row, is_second));
    }
    let mut checked = FxHashMap::default();
    while let Some((parent, rows)) = pending.pop_last() {
        let workers = checker.workers(parent, rows.iter().map(|&(row, _)| row));
        for (row, is_second_guess) in rows {
            if parent == RowId::ROOT || checker.passes(parent, row, &workers) {
                checked.insert(row, Checked { parent, is_second_guess });
                continue;
            }
            let home = all.of(row).evidence.home;
            let has_tried_home = home.is_some_and(|home| all.rows.contains(parent, home));
            let (above, is_second) = match all.enclosing_parent(parent) {
                above if has_tried_home => (above, is_second_guess),
                above => checker.or_second_guess(row, above),
            };
            pending.entry(above).or_default().push((row, is_second));
        }
    }
    checked
}

/// All the rows that are tried under one parent.
#[derive(Default)]
struct Workers {
    /// For how many of their entries the parent's thread may have had to wake up.
    jobs: u64,
    /// The threads that have a site to themselves, as each stage of a pipeline does.
    lone_threads: FxHashSet<ThreadNumber>,
}

struct Checker<'a> {
    all: &'a Observations<'a>,
    /// For each row, its longest child that was not inferred.
    longest_child: FxHashMap<RowId, Observed>,
}

impl<'a> Checker<'a> {
    fn new(all: &'a Observations<'a>) -> Self {
        let mut longest_child = FxHashMap::<RowId, Observed>::default();
        for (row, seen) in all.iter().filter(|&(row, _)| !all.rows.get(row).key.inferred) {
            let longest = longest_child.entry(all.rows.parent(row)).or_default();
            if (seen.wall, seen.enters) > (longest.wall, longest.enters) {
                *longest = *seen;
            }
        }
        Self { all, longest_child }
    }

    /// The home thread's span that held the row, if it is a better guess than `parent`, or else
    /// `parent`. It is better than the rows above it, and than any that outlasted it.
    fn or_second_guess(&self, row: RowId, parent: RowId) -> (RowId, bool) {
        let all = self.all;
        let is_better = |&home: &RowId| {
            let mut held_by = std::iter::successors(Some(parent), |&row| {
                (row > home).then(|| all.enclosing_parent(row))
            });
            let outlasted = all.rows.contains(home, parent) && held_by.all(|row| row != home);
            home < row && home != parent && (all.rows.contains(parent, home) || outlasted)
        };
        all.of(row).evidence.home.filter(is_better).map_or((parent, false), |home| (home, true))
    }

    fn workers(&self, parent: RowId, rows: impl Iterator<Item = RowId>) -> Workers {
        let (owner, mut workers) = (self.all.of(parent), Workers::default());
        for row in rows {
            let (enters, lone_thread) = (self.all.of(row).enters, self.all.lone_thread(row));
            workers.jobs += if lone_thread.is_some() { enters.min(owner.enters) } else { enters };
            workers.lone_threads.extend(lone_thread);
        }
        workers
    }

    fn passes(&self, parent: RowId, row: RowId, workers: &Workers) -> bool {
        let (all, owner, work) = (self.all, self.all.of(parent), self.all.of(row));
        let is_shared = all.rows.has_certain_child(parent, all.rows.site(row));
        let (is_lone, is_repeated) =
            (all.lone_thread(row).is_some(), work.enters > owner.enters.max(1));
        let is_calm = is_calm(&owner, workers.jobs);
        if owner.runners.include_home() || !owner.was_entered {
            let is_stage = !is_calm && workers.lone_threads.len() > 1;
            let is_against = is_stage || self.is_half_of_fork(parent, &work);
            return is_shared || !is_lone || is_repeated || !is_against;
        }
        // Threads that both wait and do the work are only taking turns, as they do at a lock.
        let has_waited =
            waited(&owner, &work, !is_lone && is_repeated) && !all.share_threads(parent, row);
        is_shared || (is_calm && (has_waited || self.forked(parent, &work)))
    }

    /// Whether the parent's thread began a child of its own together with `work`, as it does in
    /// `join`. A parent that works for another thread may instead be the other half of that fork.
    fn forked(&self, parent: RowId, work: &Observed) -> bool {
        let all = self.all;
        let is_worker = |row| all.is_guessed(row) && all.enclosing_parent(row) != RowId::ROOT;
        self.longest_child.get(&parent).is_some_and(|child| {
            runs_beside(child, work)
                && child.enters == all.of(parent).enters
                && !all.rows.upwards(parent).any(is_worker)
        })
    }

    /// Whether `row` and `work` are two halves of a fork: the row's thread only computed, beside
    /// `work`, and did little else in the row above.
    fn is_half_of_fork(&self, row: RowId, work: &Observed) -> bool {
        let (half, above) = (self.all.of(row), self.all.of(self.all.rows.parent(row)));
        let only_computed = half.blocks == Some(0) || half.off_cpu == 0;
        let has_children = self.longest_child.contains_key(&row);
        only_computed
            && !has_children
            && runs_beside(&half, work)
            && half.wall > above.wall / 5 * 4
            && above.was_entered
    }
}

/// Whether the owner's thread blocked for `work`, and has since gone on.
///
/// A thread that sleeps for reasons of its own holds other threads' spans too, by chance. So the
/// workers must fill the wait: half of it if many threads shared many jobs, and else nearly all.
fn waited(owner: &Observed, work: &Observed, is_fan_out: bool) -> bool {
    let is_filled = match is_fan_out {
        true => owner.waited >= owner.off_cpu / 2,
        false => owner.waited >= owner.off_cpu / 10 * 9 && owner.blocks.is_some(),
    };
    let has_blocked = owner.blocks != Some(0) && owner.off_cpu > work.wall / 2;
    is_filled && has_blocked && owner.has_ended
}

/// Whether `work` began at about the same time as `half`, which then went on without a break.
fn runs_beside(half: &Observed, work: &Observed) -> bool {
    let began_together = half.start.abs_diff(work.start) < half.wall / half.enters.max(1) / 4;
    began_together && work.enters <= half.enters && half.wall >= work.wall / 2 && is_calm(half, 0)
}

/// Whether a row's threads blocked no more often than it takes to start and join this many jobs.
/// A stage of a pipeline wakes up for every item.
fn is_calm(owner: &Observed, jobs: u64) -> bool {
    owner.blocks.is_none_or(|blocks| blocks <= 2 * (owner.enters.max(1) + jobs))
}
