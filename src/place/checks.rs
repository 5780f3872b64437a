//! Checks each guessed parent against what the parent's thread did while the work ran.
//!
//! A thread that hands work out then does one of three things: it takes a share of that work, it
//! waits for it, or it runs the other half of a fork such as `rayon::join`. A span on any thread
//! but the home thread keeps its guessed children only if it shows one of the three. A span on the
//! home thread is trusted further: it keeps them unless there are signs against it.
//!
//! In this file the *owner* is what was observed of the parent row, and the *work* is what was
//! observed of the guessed row.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::observed::{Observations, Observed};
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::tree::RowId;

/// The most time that it takes to hand a job to another thread and to get the result back, if a
/// core is free.
const HANDOVER: Nanos = 1_000_000;
/// The most time that we allow a woken thread to have queued for a core.
const TURN: Nanos = 10_000_000;

/// The parent that a guessed row has once it has passed the checks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checked {
    pub parent: RowId,
    /// Whether the row got there by way of its second guess. That is the span that the home thread
    /// was in when a span of another thread was chosen as the first guess, or the phase that
    /// `strays` has found.
    pub is_second_guess: bool,
}

/// Finds a parent for every guessed row. A row is tried under its guessed parent, and then under
/// each row above that, until it passes. Every row passes under the root.
///
/// Parents are visited from the highest id to the lowest, so children come before their parents.
/// The rows that fail under a child are thus tried together with the parent's own guessed rows.
pub(super) fn check_guesses(all: &Observations<'_>) -> FxHashMap<RowId, Checked> {
    let checker = Checker::new(all);
    // Each has a parent, a row that is to be tried under it, and whether the row came by way of its
    // second guess.
    let mut pending = BinaryHeap::<(RowId, RowId, bool)>::new();
    for (row, _) in all.iter().filter(|&(row, _)| all.is_guessed(row)) {
        let (parent, is_second) = checker.or_second_guess(row, all.enclosing_parent(row));
        pending.push((parent, row, is_second));
    }
    let mut checked = FxHashMap::default();
    while let Some(&(parent, ..)) = pending.peek() {
        let mut rows = Vec::new();
        while pending.peek().is_some_and(|next| next.0 == parent) {
            rows.extend(pending.pop());
        }
        let workers = checker.workers(parent, rows.iter().map(|&(_, row, _)| row));
        for (_, row, is_second_guess) in rows {
            if parent == RowId::ROOT || checker.passes(parent, row, &workers) {
                checked.insert(row, Checked { parent, is_second_guess });
                continue;
            }
            // The row has failed, so it moves up. Its second guess is considered on the way, unless
            // that is the parent that has just failed, or lies under it.
            let home = all.of(row).evidence.second_guess(all.rows);
            let has_tried_home = home.is_some_and(|home| all.rows.contains(parent, home));
            let above = all.enclosing_parent(parent);
            let (above, is_second) = if has_tried_home {
                (above, is_second_guess)
            } else {
                checker.or_second_guess(row, above)
            };
            pending.push((above, row, is_second));
        }
    }
    checked
}

/// A summary of all the guessed rows that are tried under one parent.
struct Workers {
    /// How many jobs they ran, and so how often the parent's thread may have had to wake up. A row
    /// that only one thread runs counts as at most one job for each entry of the parent.
    jobs: u64,
    /// The threads that are the only ones to run the call site of one of these rows. Each stage of
    /// a pipeline has such a thread.
    dedicated_threads: FxHashSet<ThreadNumber>,
    /// When the first of them began.
    start: Nanos,
    /// When the last of them ended.
    end: Nanos,
    /// How long their threads were queued for a core.
    queued: Nanos,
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

    /// Chooses where to try `row` next: under `parent`, or under its second guess. The flag is true
    /// for the second guess.
    ///
    /// The second guess is the row that the home thread stayed in throughout all entries of `row`.
    /// It wins in two cases:
    ///
    /// - It lies under `parent`, and so is the more precise answer.
    /// - It lies above `parent`, but `parent` or a row between them has outlasted it. Moving up
    ///   from `parent` would then skip it.
    fn or_second_guess(&self, row: RowId, parent: RowId) -> (RowId, bool) {
        let all = self.all;
        let Some(home) = all.of(row).evidence.second_guess(all.rows) else {
            return (parent, false);
        };
        // A parent's id must be less than its child's.
        if home >= row || home == parent {
            return (parent, false);
        }
        let is_under_parent = all.rows.contains(parent, home);
        let mut way_up = std::iter::successors(Some(parent), |&row| {
            (row > home).then(|| all.enclosing_parent(row))
        });
        let would_be_skipped = all.rows.contains(home, parent) && way_up.all(|row| row != home);
        if is_under_parent || would_be_skipped { (home, true) } else { (parent, false) }
    }

    fn workers(&self, parent: RowId, rows: impl Iterator<Item = RowId>) -> Workers {
        let owner = self.all.of(parent);
        let mut workers = Workers {
            jobs: 0,
            dedicated_threads: FxHashSet::default(),
            start: owner.end,
            end: 0,
            queued: 0,
        };
        for row in rows {
            let Observed { enters, start, end, queued, .. } = self.all.of(row);
            let only_thread = self.all.only_thread(row);
            workers.start = workers.start.min(start);
            workers.end = workers.end.max(end);
            workers.queued = workers.queued.saturating_add(queued);
            workers.jobs += if only_thread.is_some() { enters.min(owner.enters) } else { enters };
            workers.dedicated_threads.extend(only_thread);
        }
        workers
    }

    /// Whether `row` may stay under `parent`.
    fn passes(&self, parent: RowId, row: RowId, workers: &Workers) -> bool {
        let all = self.all;
        let owner = all.of(parent);
        let work = all.of(row);
        let took_a_share = all.rows.has_certain_child(parent, all.rows.site(row));
        if took_a_share {
            return true;
        }
        let ran_on_one_thread = all.only_thread(row).is_some();
        let is_repeated = work.enters > owner.enters.max(1);
        let blocked_rarely = blocked_rarely(&owner, workers.jobs);

        // The home thread's spans are trusted, and so are groupings, which have no thread to judge.
        // They lose only a row that one thread ran at most once for each entry of the parent, and
        // only if the two look like stages of one pipeline or halves of one fork.
        if owner.runners.include_home() || !owner.was_entered {
            if !ran_on_one_thread || is_repeated {
                return true;
            }
            let is_pipeline = !blocked_rarely && workers.dedicated_threads.len() > 1;
            return !is_pipeline && !self.is_half_of_fork(parent, &work);
        }

        // If the threads that wait are also the ones that do the work, they are only taking turns,
        // as they do at a lock.
        let is_fan_out = !ran_on_one_thread && is_repeated;
        let has_waited =
            waited(&owner, &work, workers, is_fan_out) && !all.share_threads(parent, row);
        blocked_rarely && (has_waited || self.forked(parent, &work))
    }

    /// Whether the parent's thread began a child of its own at the same time as `work`, once in
    /// each of its entries. That is what `rayon::join` looks like:
    ///
    /// ```text
    /// parent's thread   [ parent [ child ......... ] ]
    /// another thread             [ work ...... ]
    /// ```
    ///
    /// It does not count if the parent, or a row above it, is itself a guessed worker. The parent
    /// may then be one half of a fork further up, and `work` the other half.
    fn forked(&self, parent: RowId, work: &Observed) -> bool {
        let all = self.all;
        let is_worker = |row| all.is_guessed(row) && all.enclosing_parent(row) != RowId::ROOT;
        self.longest_child.get(&parent).is_some_and(|child| {
            runs_beside(child, work)
                && child.enters == all.of(parent).enters
                && !all.rows.upwards(parent).any(is_worker)
        })
    }

    /// Whether `row` and `work` are the two halves of a fork, and so are siblings.
    ///
    /// The signs are that `row` has no children and never blocked, that it ran beside `work`, and
    /// that it took over four fifths of its own parent's time.
    fn is_half_of_fork(&self, row: RowId, work: &Observed) -> bool {
        let half = self.all.of(row);
        let above = self.all.of(self.all.rows.parent(row));
        let only_computed = half.blocks == Some(0) || half.off_cpu == 0;
        let has_children = self.longest_child.contains_key(&row);
        only_computed
            && !has_children
            && runs_beside(&half, work)
            && half.wall > above.wall / 5 * 4
            && above.was_entered
    }
}

/// Whether the owner's thread blocked in order to wait for `work`, and has left its span since.
///
/// A thread that sleeps for reasons of its own also overlaps other threads' spans, by chance. So
/// the workers must have been running for much of the time that it was off the processor. In a
/// fan-out, where several threads share many jobs, half of that time is enough. Otherwise it takes
/// nine tenths, and the wait must also end when the workers do.
fn waited(owner: &Observed, work: &Observed, workers: &Workers, is_fan_out: bool) -> bool {
    let is_filled = if is_fan_out {
        owner.waited >= owner.off_cpu / 2
    } else {
        owner.waited >= owner.off_cpu / 10 * 9
            && owner.blocks.is_some()
            && was_woken_by(owner, workers)
    };
    let has_blocked = owner.blocks != Some(0) && owner.blocked() > work.wall / 2;
    is_filled && has_blocked && owner.has_ended
}

/// Whether the owner's wait ended when its workers did. This tells a true parent from a sibling
/// that waits a little longer for something else.
///
/// The moment at which a thread wakes is not recorded, so either of two signs will do: the owner's
/// span ended straight after the workers, or its thread was blocked for just as long as the workers
/// took to start and to run.
fn was_woken_by(owner: &Observed, workers: &Workers) -> bool {
    let per_entry = |time: Nanos| time / owner.enters.max(1);
    // On a busy machine, the last worker may lose its core before it has woken the owner.
    let [owners_turn, workers_turn] =
        [owner.queued, workers.queued].map(|it| per_entry(it).min(TURN));
    let slack = HANDOVER + owners_turn + workers_turn;
    let ended_with_them = owner.end.saturating_sub(workers.end) <= slack;

    let blocked = per_entry(owner.blocked());
    let work = per_entry(owner.workers_wall);
    let lead_in = workers.start.saturating_sub(owner.start);
    let blocked_for_as_long = work <= blocked + slack && blocked <= lead_in + work + slack;
    ended_with_them || blocked_for_as_long
}

/// Whether `half` and `work` ran side by side, as the halves of a fork do. They began at about the
/// same time, and `half` ran at least as often, for at least half as long, and hardly blocked.
fn runs_beside(half: &Observed, work: &Observed) -> bool {
    let began_together = half.start.abs_diff(work.start) < half.wall / half.enters.max(1) / 4;
    began_together
        && work.enters <= half.enters
        && half.wall >= work.wall / 2
        && blocked_rarely(half, 0)
}

/// Whether a row's threads blocked no more often than it takes to start and join this many jobs. A
/// stage of a pipeline fails this test, since it blocks for every item. If the system does not
/// count blocks, the answer is yes.
fn blocked_rarely(owner: &Observed, jobs: u64) -> bool {
    owner.blocks.is_none_or(|blocks| blocks <= 2 * (owner.enters.max(1) + jobs))
}
