//! What must be true of any guessed parent, on whichever thread. This needs no knowledge of the tree.

use super::{Entry, HOME, Model, Reason};

impl Model {
    /// The most entries called `child` that may be shown directly under rows called `parent`, in a
    /// program whose spans name no parents and are entered once.
    pub fn most_entries_under(&self, parent: &str, child: &str) -> u64 {
        let may_be_under = |entry: &&Entry| {
            // The layer goes by the clock, so a span that began at the same time may be the parent.
            let holds =
                |owner: &Entry| owner.began <= entry.began && owner.moments.1 >= entry.moments.1;
            self.named(parent).any(|owner| holds(owner) && self.may_own(owner, entry))
        };
        let entries = self.named(child);
        entries.filter(|entry| may_be_under(entry) || self.may_join_an_ended_twin(entry)).count()
            as u64
    }

    /// A row is never repeated under itself. So an entry goes back to the row of an ended one of its
    /// name, if the span that it is guessed to work for began under that one.
    fn may_join_an_ended_twin(&self, entry: &Entry) -> bool {
        let ended = self.named(self.name_of(entry)).filter(|twin| twin.moments.1 < entry.moments.0);
        let mut under: Vec<_> = ended.collect();
        for later in self.entries.iter().take_while(|later| later.moments.0 < entry.moments.0) {
            if under.iter().any(|above| above.lasts_over(later.moments.0)) {
                under.push(later);
            }
        }
        under.iter().any(|above| above.lasts_over(entry.moments.0))
    }

    /// Whether an entry of this name is nested in a span on its own thread, while another is open.
    pub fn recurses(&self, name: &str) -> bool {
        self.named(name).any(|inner| {
            matches!(inner.reason, Reason::Inside(_))
                && self.named(name).any(|outer| {
                    outer.moments.0 < inner.moments.0 && outer.lasts_over(inner.moments.0)
                })
        })
    }

    fn may_own(&self, owner: &Entry, entry: &Entry) -> bool {
        owner.thread == entry.thread
            || self.named(self.name_of(owner)).any(|it| self.hands_out_work(it))
    }

    /// Whether its thread is above suspicion, or may have taken a share, forked or waited.
    fn hands_out_work(&self, owner: &Entry) -> bool {
        let has_child = self.entries.iter().any(|it| it.thread == owner.thread && owner.holds(it));
        let has_blocked =
            self.slices.iter().map(|slice| &slice.threads[owner.thread]).any(|thread| {
                !thread.computes
                    && self.innermost(thread).is_some_and(|it| it.moments == owner.moments)
            });
        owner.thread == HOME || self.spans[owner.span].parallel || has_child || has_blocked
    }
}
