//! Decides whether a span waited for a child of its own, from what else happened as the child ended.

use super::trace::CallSpan;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::span::SpanId;

/// How long after the end of `task` its parent may be polled, on a busy machine. Such a poll counts
/// only if nothing else explains it.
///
/// A woken thread often queues for a few milliseconds, and now and then for far longer. The longer
/// the task has run, the less likely is it to end just before the poll by chance.
fn late_wake_up(task: &CallSpan) -> Nanos {
    const USUAL: Nanos = 5_000_000;
    USUAL.clamp(task.duration() / 10, task.duration() / 4)
}

pub(super) struct Wakings {
    /// Each span's id and the start of a poll, in order.
    polls: Vec<(SpanId, Nanos)>,
    /// The futures that waited, and were not spawned. They are in the order of their parents, and
    /// then of their last polls.
    steps: Vec<CallSpan>,
}

impl Wakings {
    pub(super) fn new(mut polls: Vec<(SpanId, Nanos)>, spans: &[CallSpan]) -> Self {
        let mut steps = spans.to_vec();
        steps.retain(|span| span.has_waited && !span.is_spawned);
        steps.order_by_key(|step| (step.parent, step.last_poll));
        polls.order();
        Self { polls, steps }
    }

    /// The poll of `parent` that the end of a spawned `task` has caused, if there is one.
    pub(super) fn poll_for(&self, task: &CallSpan, parent: SpanId) -> Option<Nanos> {
        // A task that sends its result wakes the parent a moment before its own span ends.
        let next = self.polls.partition_point(|&poll| poll < (parent, task.end - task.moment()));
        let &(_, poll) = self.polls.get(next).filter(|poll| poll.0 == parent)?;
        let awaits_a_step = self.next_step(parent, poll).is_some_and(|step| step.start < task.end);
        let lateness = if awaits_a_step { 0 } else { late_wake_up(task) };
        (poll <= task.woken_by().max(task.end.saturating_add(lateness))).then_some(poll)
    }

    /// Whether the step was dropped because another had just finished, as in a `select!`. That one's
    /// last poll then came between this one's and its drop.
    pub(super) fn has_lost_a_race(&self, step: &CallSpan, parent: SpanId) -> bool {
        let earliest = step.last_poll.saturating_add(1).max(step.end - step.moment());
        let winner = self.next_step(parent, earliest);
        step.has_waited && winner.is_some_and(|winner| winner.last_poll <= step.end)
    }

    /// The first step of `parent` to have its last poll at or after `moment`.
    fn next_step(&self, parent: SpanId, moment: Nanos) -> Option<&CallSpan> {
        let next =
            self.steps.partition_point(|it| (it.parent, it.last_poll) < (Some(parent), moment));
        self.steps.get(next).filter(|step| step.parent == Some(parent))
    }
}
