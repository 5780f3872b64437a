//! The shapes of program for which the layer is known to break the manual's rules.
//!
//! Each function loosens one check for one shape. Delete it when its fault is fixed.

use super::{Entry, Guess, Model};

impl Model {
    /// Whether the entry outlasts its inferred parent, and a snapshot comes before its end. The
    /// layer may then count it as a worker of the parent that it outlasted, which breaks the
    /// manual's rule that snapshots change no summed time. The self time of `w` in
    /// `main enter w#0; b enter w#1; snapshot; +2; main exit w#0; b exit w#1` is 2, and not 4.
    pub(super) fn may_be_judged_early(&self, entry: &Entry, guess: &Guess) -> bool {
        self.snapshots.iter().any(|&moment| entry.lasts_over(moment)) && self.outlasts(entry, guess)
    }

    /// A row that moves and merges can get more wall time than any thread spent in it. It takes a
    /// call site that is nested in itself, or a grouping whose parent is inferred, like `z` in
    /// `+2; main enter z#0; main enter w#1; a new z#2; a enter w#9 parent=z#2; +2; a exit w#9; +2`.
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
