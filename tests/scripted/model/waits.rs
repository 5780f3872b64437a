//! The time that self time leaves out: a thread is blocked while its workers run.
//!
//! The manual does not say who counts as a thread's worker in every case, so there are two
//! answers. In a plain fork and join they are the same.

use std::collections::BTreeMap;

use super::moves::{Moves, Reading};
use super::{Entry, Model, Place, Reason, Thread};

#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    /// The blocked time in which a thread surely had a worker running.
    pub certain: u64,
    /// The most that can be left out.
    pub possible: u64,
}

/// The time between two events of one thread. The layer learns how long the thread was blocked in
/// it, but not when, so it may take the blocked part to be the part in which the workers ran.
#[derive(Default)]
struct Gap {
    blocked: u64,
    with_workers: u64,
}

impl Model {
    /// The waits of each row in which some thread was innermost.
    pub(super) fn waits(&self, moves: &Moves) -> BTreeMap<&Place, Waits> {
        let mut waits = BTreeMap::<_, Waits>::new();
        let mut gaps = BTreeMap::<_, Gap>::new();
        for slice in &self.slices {
            for (number, thread) in slice.threads.iter().enumerate() {
                let Some(waiter) = self.innermost(thread) else { continue };
                let others = slice.threads.iter().enumerate().filter(|other| other.0 != number);
                let others = others.map(|(_, other)| other);
                let mut running = others.clone().flat_map(|other| self.running(other));
                let gap = gaps.entry((&waiter.place, thread.last_event)).or_default();
                if running.any(|other| self.may_work_for(other, waiter)) {
                    gap.with_workers += slice.time;
                }
                if thread.computes {
                    continue;
                }
                gap.blocked += slice.time;
                // With recursion, the thread is in several spans of the row, and waits in them all.
                let spans = || self.running(thread).filter(|entry| entry.place == waiter.place);
                let jobs = || others.clone().filter_map(|other| self.present_job(other));

                let has_worker = |span| jobs().any(|job| self.surely_works_for(job, span, moves));
                if spans().any(has_worker) && !spans().any(|span| self.joins_a_row(span)) {
                    waits.entry(&waiter.place).or_default().certain += slice.time;
                }
            }
        }
        for ((place, _), gap) in gaps {
            waits.entry(place).or_default().possible += gap.blocked.min(gap.with_workers);
        }
        waits
    }

    /// The innermost of a thread's running entries that is not simply nested in the one before.
    fn present_job<'a>(&'a self, thread: &'a Thread) -> Option<&'a Entry> {
        self.running(thread).filter(|entry| !matches!(entry.reason, Reason::Inside(_))).last()
    }

    /// Whether the worker was put in or under the waiter's row for some other thread's sake.
    fn may_work_for(&self, worker: &Entry, waiter: &Entry) -> bool {
        match &worker.reason {
            Reason::TopLevel => false,
            Reason::Inside(outer) => self.may_work_for(&self.entries[*outer], waiter),
            Reason::Inferred(guess) => {
                let depth =
                    self.held_depth(&self.until_interrupted(worker), guess, Reading::Reluctant);
                guess.parent[..depth].starts_with(&waiter.place)
            }
            Reason::Shared | Reason::ChildOf(_) | Reason::AsBefore => {
                worker.place.starts_with(&waiter.place)
            }
        }
    }

    /// The part of an entry before its thread first takes up work for another parent. The manual
    /// lets that part count as work for any row that has held it.
    fn until_interrupted(&self, entry: &Entry) -> Entry {
        let interrupts = |other: &&Entry| {
            other.thread == entry.thread
                && entry.lasts_over(other.moments.0)
                && matches!(other.reason, Reason::ChildOf(_))
        };
        let end =
            self.entries.iter().find(interrupts).map_or(entry.moments.1, |other| other.moments.0);
        Entry { moments: (entry.moments.0, end), ..entry.clone() }
    }

    /// Whether the waiter's own span is the one that the worker shares, names or is inferred under.
    fn surely_works_for(&self, worker: &Entry, waiter: &Entry, moves: &Moves) -> bool {
        match &worker.reason {
            Reason::TopLevel | Reason::Inside(_) | Reason::AsBefore => false,
            Reason::Shared => {
                let is_owner = self.spans[waiter.span].creator == waiter.thread;
                worker.span == waiter.span && is_owner && self.is_entered_once(waiter)
            }
            Reason::ChildOf(parent) => {
                let began_inside = waiter.moments.0 < worker.moments.0;
                // A thread that has entered the parent itself may be working for itself.
                let in_parent = |own: &Entry| {
                    own.thread == worker.thread
                        && own.span == *parent
                        && own.lasts_over(worker.moments.0)
                };
                *parent == waiter.span
                    && began_inside
                    && self.is_entered_once(waiter)
                    && !self.entries.iter().any(in_parent)
            }
            Reason::Inferred(guess) => {
                let depth = self.held_depth(worker, guess, Reading::Reluctant);
                let stays_under = !moves.has_moved(&worker.place)
                    || moves.parent_depth(&worker.place) == waiter.place.len();
                guess.parent[..depth] == waiter.place
                    && guess.threads.contains(&waiter.thread)
                    && waiter.holds(worker)
                    && stays_under
                    && !self.may_not_count(worker, waiter, moves)
            }
        }
    }

    /// The manual does not say whether a span that went beside the home thread's still works for
    /// that thread. The layer takes it to, unless some other row moves out from under the waiter,
    /// or the span's row also holds a child that may be detached.
    fn may_not_count(&self, worker: &Entry, waiter: &Entry, moves: &Moves) -> bool {
        let is_under = |entry: &Entry| entry.place[..entry.place.len() - 1] == waiter.place;
        let moved_out = |other: &Entry| is_under(other) && moves.has_moved(&other.place);
        let may_detach = |other: &Entry| {
            other.place == worker.place && matches!(other.reason, Reason::ChildOf(_))
        };
        !is_under(worker) && self.entries.iter().any(|other| moved_out(other) || may_detach(other))
    }

    /// Whether every other entry of the span only joined this one, so that the span has one row
    /// and one thread that is in charge of it.
    fn is_entered_once(&self, entry: &Entry) -> bool {
        let of_span = self.entries.iter().filter(|other| other.span == entry.span);
        of_span.filter(|other| !matches!(other.reason, Reason::Shared)).count() == 1
    }

    /// Whether the entry may be a worker in the very row of the thread that it works for. The other
    /// workers of that row are then not its own.
    fn joins_a_row(&self, entry: &Entry) -> bool {
        match &entry.reason {
            Reason::Shared | Reason::AsBefore => true,
            Reason::ChildOf(parent) => self.spans[*parent].name == self.spans[entry.span].name,
            Reason::Inferred(guess) => guess.parent.starts_with(&entry.place),
            Reason::Inside(outer) => {
                let outer = &self.entries[*outer];
                outer.place == entry.place && self.joins_a_row(outer)
            }
            Reason::TopLevel => false,
        }
    }
}
