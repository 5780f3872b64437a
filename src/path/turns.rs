//! Finds the waits in which a future was only waiting for its turn.
//!
//! The futures of a `join!` share one task, so none is polled while another computes. A wait that ends
//! just as the task stops computing is taken to have been over when that computing began. Its time
//! then belongs to the spans that computed.
//!
//! ```text
//! first     [ wait ][parse]
//! second    [ wait         ][parse]
//! path      [======][=====][=====]
//! ```

use std::ops::Range;

use super::trace::CallSpan;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;

/// A span that kept its task to itself from start to end.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// The index of the task's outermost span, and of this one, in the call's tree.
    pub task: usize,
    pub node: usize,
    pub span: CallSpan,
}

pub(super) struct Turns {
    /// In the order of their tasks, and then of their times.
    pub all: Vec<Turn>,
    /// For each, the first of the turns that lead up to it with no pause.
    firsts: Vec<usize>,
}

impl Turns {
    pub(super) fn new(mut all: Vec<Turn>) -> Self {
        all.order_by_key(|turn| (turn.task, turn.span.end, turn.span.start));
        let mut firsts = Vec::with_capacity(all.len());
        for (index, turn) in all.iter().enumerate() {
            let follows = |&before: &usize| all[before].leads_to(turn.task, turn.span.start);
            firsts
                .push(index.checked_sub(1).filter(follows).map_or(index, |before| firsts[before]));
        }
        Self { all, firsts }
    }

    /// The turns that a `wait` of `future` ended with, as a range of [`Self::all`].
    pub(super) fn at_end_of(
        &self,
        future: &CallSpan,
        task: usize,
        wait: Range<Nanos>,
    ) -> Range<usize> {
        let end = self.all.partition_point(|turn| (turn.task, turn.span.end) <= (task, wait.end));
        let last = end.checked_sub(1).filter(|&last| self.all[last].leads_to(task, wait.end));
        let first = last.map_or(end, |last| self.firsts[last]);
        let first =
            first + self.all[first..end].partition_point(|turn| turn.span.start < wait.start);
        // Beside a loop that yields, it is polled after each turn, and was not ready until the last.
        let was_polled_between = future.entries > (end - first) as u64 + 1 && end - first > 1;
        if was_polled_between { end - 1..end } else { first..end }
    }
}

impl Turn {
    /// Whether something that `task` did at this moment came straight after the turn.
    fn leads_to(&self, task: usize, moment: Nanos) -> bool {
        let pause = moment.checked_sub(self.span.end);
        self.task == task && pause.is_some_and(|pause| pause <= self.span.moment())
    }
}
