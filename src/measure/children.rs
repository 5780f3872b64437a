//! Decides which thread waited for a child process.
//!
//! The system adds a child's CPU time to one total for the whole process, at the moment when some
//! thread reaps it. So a thread claims what that total rose by while it was blocked, unless other
//! threads were seen to be the ones with children.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::base::clock::Nanos;

#[derive(Default)]
pub(crate) struct ChildProcesses {
    /// How often the process has been seen with children.
    sightings: AtomicU64,
    /// The total, as far as threads have claimed it.
    claimed: AtomicU64,
}

/// The latest of those sightings in which one thread had a child, or zero.
#[derive(Default)]
pub(crate) struct LastSighting(AtomicU64);

impl ChildProcesses {
    /// Notes that the process has children, and which of the threads do. One thread calls this.
    pub(crate) fn note_sighting<'a>(&self, parents: impl Iterator<Item = &'a LastSighting>) {
        let sighting = self.sightings.load(Relaxed) + 1;
        parents.for_each(|parent| parent.0.store(sighting, Relaxed));
        self.sightings.store(sighting, Release);
    }
}

/// One thread's share.
pub(crate) struct OwnChildren {
    all: Arc<ChildProcesses>,
    pub last_sighting: Arc<LastSighting>,
    /// The total and the number of sightings at this thread's previous reading.
    before: Option<(Nanos, u64)>,
    cpu: Nanos,
}

impl OwnChildren {
    pub(crate) fn new(all: Arc<ChildProcesses>) -> Self {
        Self { all, last_sighting: Arc::default(), before: None, cpu: 0 }
    }

    /// The CPU time of the children that this thread has waited for so far. `total` is that of all
    /// children, and `has_blocked` says whether the thread has since it last asked.
    pub(super) fn read(&mut self, total: Nanos, has_blocked: bool) -> Nanos {
        let sightings = self.all.sightings.load(Acquire);
        let own = self.last_sighting.0.load(Relaxed);
        if let Some((total_before, sightings_before)) = self.before.replace((total, sightings))
            && total > total_before
            && has_blocked
            && (own > sightings_before || own >= sightings)
        {
            let claimed = self.all.claimed.fetch_max(total, Relaxed);
            self.cpu += total.saturating_sub(claimed.max(total_before));
        }
        self.cpu
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_threads() -> (Arc<ChildProcesses>, [OwnChildren; 2]) {
        let all = Arc::<ChildProcesses>::default();
        let mut threads = [(); 2].map(|()| OwnChildren::new(Arc::clone(&all)));
        assert_eq!(threads.each_mut().map(|thread| thread.read(100, true)), [0, 0]);
        (all, threads)
    }

    #[test]
    fn a_child_that_nobody_saw_goes_once_to_a_thread_that_was_blocked() {
        let (_, [mut a, mut b]) = two_threads();
        assert_eq!([a.read(105, false), b.read(105, true)], [0, 5]);
        assert_eq!([a.read(107, true), b.read(107, true)], [2, 5]);
    }

    #[test]
    fn a_thread_that_merely_slept_meanwhile_claims_nothing() {
        let (all, [mut sleeper, mut parent]) = two_threads();
        all.note_sighting([&*parent.last_sighting].into_iter());
        assert_eq!([sleeper.read(130, true), parent.read(130, true)], [0, 30]);
        // The next child belongs to a thread that makes no spans.
        all.note_sighting([].into_iter());
        assert_eq!([sleeper.read(170, true), parent.read(170, true)], [0, 30]);
    }

    #[test]
    fn a_parent_keeps_its_claim_when_another_thread_has_a_child_after_it() {
        let (all, [mut first, mut second]) = two_threads();
        all.note_sighting([&*first.last_sighting, &*second.last_sighting].into_iter());
        all.note_sighting([&*second.last_sighting].into_iter());
        assert_eq!([first.read(120, true), second.read(170, true)], [20, 50]);
    }
}
