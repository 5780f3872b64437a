//! The shapes of program for which the layer is known to break the manual's rules.
//!
//! Each function loosens one check for one shape. Delete it when its fault is fixed.

use super::{Entry, Guess, HOME, Model, Reason};

impl Model {
    /// Programs of this shape get no tree from the model. A span that is inferred under a
    /// `timing.parallel` span stays there after outlasting it, if its own thread is the home thread
    /// or has entered a parallel span too. `x` should move to the top level in
    /// `b enter w parallel; main enter x; +1; b exit w; +1; main exit x`.
    pub(super) fn may_hold_itself(&self) -> bool {
        self.entries.iter().any(|entry| {
            let Reason::Inferred(guess) = &entry.reason else { return false };
            let own = self.entries.iter().filter(|own| own.thread == entry.thread);
            let mut so_far = own.filter(|own| own.moments.0 < entry.moments.1);
            !guess.by_home
                && self.outlasts(entry, guess)
                && (entry.thread == HOME || so_far.any(|own| self.spans[own.span].parallel))
        })
    }

    /// Whether the entry outlasts its inferred parent, and a snapshot comes before its end. The
    /// layer may then count it as a worker of the parent that it outlasted, which breaks the
    /// manual's rule that snapshots change no summed time. The self time of `w` in
    /// `main enter w#0; b enter w#1; snapshot; +2; main exit w#0; b exit w#1` is 2, and not 4.
    pub(super) fn may_be_judged_early(&self, entry: &Entry, guess: &Guess) -> bool {
        self.snapshots.iter().any(|&moment| entry.lasts_over(moment)) && self.outlasts(entry, guess)
    }

    /// A span that goes beside the home thread's top-level span counts as a worker for the home
    /// thread's rows. Its own thread shares those rows, so it has its own waits left out. The user
    /// time of `x` in `main enter x#0; main enter y#1; b enter x#2; b enter y#3; +2` is 0.
    pub(super) fn may_be_its_own_worker(&self, entry: &Entry, waiter: &Entry) -> bool {
        let Reason::Inferred(guess) = &entry.reason else { return false };
        let is_beside_the_top = entry.place.len() == 1 && guess.parent.len() > 1;
        is_beside_the_top && guess.parent.starts_with(&waiter.place)
    }

    /// When a job's thread steals another job without pausing it, as in recursion, the first job's
    /// time so far no longer counts as a worker's. The self time of `f` is 5, and not 3, in
    /// `main enter f#0; a enter f#1 parent=f#0; +2; a run f#2 1 parent=f#0; a exit f#1`.
    pub(super) fn may_be_forgotten(&self, job: &Entry) -> bool {
        self.entries.iter().any(|stolen| {
            let Reason::ChildOf(parent) = stolen.reason else { return false };
            let is_recursion = self.spans[parent].name == self.spans[stolen.span].name;
            let parent_row = &stolen.place[..stolen.place.len() - usize::from(!is_recursion)];
            stolen.thread == job.thread
                && job.moments.0 < stolen.moments.0
                && job.lasts_over(stolen.moments.0)
                && parent_row.starts_with(&job.place)
        })
    }

    /// A row that moves and merges can get more wall time than any thread spent in it, and the Rest
    /// shrinks to match. It takes a call site that is nested in itself, or a grouping whose parent
    /// is inferred. The wall of `z` is 6, and not 4, in `main run z#0 2; +2; main enter z#1;
    /// main enter w; main enter z#2; a enter z#3; +2; main exit z#2`.
    pub fn may_overstate_a_wall(&self) -> bool {
        let nests_in_itself = |name| {
            let times =
                |entry: &Entry| entry.place.iter().filter(|level| level.name == name).count();
            self.entries.iter().any(|entry| times(entry) > 1)
        };
        let mut inferred = self
            .entries
            .iter()
            .filter_map(|entry| entry.place.last().filter(|level| level.inferred));
        self.may_infer_a_grouping || inferred.any(|level| nests_in_itself(level.name))
    }
}
