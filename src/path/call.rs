//! The critical path of one call, from the times at which the spans under it began and ended.
//!
//! The path runs back from the call's end. It goes into the child that ended last, then into the
//! one that ended last before that one began, and so on. The time between them is the parent's own.
//!
//! ```text
//! request    [                                  ]
//! auth         [====]
//! price              [=====================]
//! reviews            [          ]
//! path       ..[====].[====================]....
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::SAVED_PART;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::span::SpanId;
use crate::tree::{RowId, Rows};

/// One event has led to another if that follows within this time, as when a task's end wakes its
/// parent.
const WAKE_UP: Nanos = 1_000_000;
/// On a busy machine a parent may be polled this late, or a quarter of the task's duration if that
/// is less. Such a poll counts only if nothing else explains it.
const LATE_WAKE_UP: Nanos = 5_000_000;

/// A call is replayed for only this many of its rows. The others have too little of its time to let
/// another path take over.
const MOST_REPLAYS: usize = 32;

/// A span that has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallSpan {
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub row: RowId,
    pub start: Nanos,
    pub end: Nanos,
    /// Whether it ran apart from its parent's polls, so that the parent may not have awaited it.
    pub is_spawned: bool,
    /// Whether it waited between two polls. If not, it kept its thread from start to end.
    pub has_waited: bool,
}

/// What has happened under one call.
#[derive(Debug, Default)]
pub(crate) struct CallTrace {
    pub spans: Vec<CallSpan>,
    /// The starts of the polls of those spans that may be waiting for a spawned task.
    pub polls: Vec<(SpanId, Nanos)>,
}

/// The figures of one row under a call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Share {
    /// The durations of its spans, added up.
    pub lasted: f64,
    pub critical: f64,
    pub gain: f64,
}

/// The figures of each row that had a span under one call, in the order of the rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallPath(Vec<(RowId, Share)>);

/// The spans of a call. The call's own comes first, and a parent comes before its children.
struct CallTree(Vec<Node>);

#[derive(Clone)]
struct Node {
    span: CallSpan,
    /// Whether its parent is known to have waited for it.
    is_awaited: bool,
    /// In the order of their starts.
    children: Range<usize>,
}

impl CallPath {
    pub(crate) fn of(call: CallSpan, trace: CallTrace, rows: &Rows) -> Self {
        let tree = CallTree::new(call, trace);
        let mut path = Self::default();
        for Node { span, .. } in &tree.0 {
            path.share(span.row).lasted += span.duration() as f64;
        }
        for (row, time) in tree.critical_times() {
            path.share(row).critical += time as f64;
            for above in rows.upwards(row).take_while(|&above| above >= call.row) {
                path.share(above).gain += SAVED_PART * time as f64;
            }
        }
        let mut largest: Vec<_> = path.iter().filter(|(_, share)| share.gain > 0.0).collect();
        largest.order_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
        for (faster, _) in largest.into_iter().take(MOST_REPLAYS) {
            let after = tree.duration_if_faster(|row| rows.contains(faster, row));
            path.share(faster).gain = call.duration() as f64 - after;
        }
        path
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (RowId, Share)> {
        self.0.iter().copied()
    }

    pub(crate) fn share(&mut self, row: RowId) -> &mut Share {
        let index = self.0.partition_point(|&(known, _)| known < row);
        if self.0.get(index).is_none_or(|&(known, _)| known != row) {
            self.0.insert(index, (row, Share::default()));
        }
        &mut self.0[index].1
    }
}

impl CallSpan {
    pub(crate) fn duration(&self) -> Nanos {
        self.end.saturating_sub(self.start)
    }
}

impl CallTree {
    fn new(call: CallSpan, CallTrace { mut spans, polls }: CallTrace) -> Self {
        spans.push(CallSpan { parent: None, ..call });
        spans.order_by_key(|span| (span.id, span.start));
        let wakings = Wakings::new(polls, &spans);
        // Ids are used again, so a parent is the latest span with its id that had begun.
        let find = |id: SpanId, moment: Nanos| {
            let index = spans.partition_point(|span| (span.id, span.start) <= (id, moment));
            index.checked_sub(1).filter(|&index| spans[index].id == id)
        };
        let parent_of = |&index: &usize| find(spans[index].parent?, spans[index].start);

        // A task may outlast the span that spawned it, and be awaited by one further up.
        let mut by_parent: Vec<_> = (0..spans.len())
            .filter_map(|index| {
                let above = std::iter::successors(parent_of(&index), parent_of).take(spans.len());
                let mut nodes =
                    above.map(|parent| (parent, Node::new(spans[index], &spans[parent], &wakings)));
                nodes.find_map(|(parent, node)| Some((parent, index, node?)))
            })
            .collect();
        by_parent.order_by_key(|(parent, _, node)| (*parent, node.span.start, node.span.end));

        let mut nodes = vec![Node { span: call, is_awaited: true, children: 0..0 }];
        let mut indexes = Vec::from_iter(find(call.id, call.start));
        let mut next = 0;
        while let Some(&index) = indexes.get(next) {
            let first = by_parent.partition_point(|child| child.0 < index);
            let start = nodes.len();
            for (_, index, node) in by_parent[first..].iter().take_while(|child| child.0 == index) {
                nodes.push(node.clone());
                indexes.push(*index);
            }
            nodes[next].children = start..nodes.len();
            next += 1;
        }
        let mut tree = Self(nodes);
        tree.cut_off_delayed_steps();
        tree.cut_off_at_parents();
        tree
    }

    /// The futures of a `join!` share one task, so none is polled while another computes. One that
    /// ends straight afterwards was only waiting for its turn, and is cut off where that began.
    fn cut_off_delayed_steps(&mut self) {
        // For each span that ended with a stretch of computing, when that began.
        let mut busy_since = vec![None; self.0.len()];
        for index in (0..self.0.len()).rev() {
            let Node { span, children, .. } = self.0[index].clone();
            let inline = children.filter(|&child| !self.0[child].span.is_spawned);
            let mut stretches: Vec<(Nanos, Nanos)> = (inline.clone())
                .filter_map(|child| Some((self.0[child].span.end, busy_since[child]?)))
                .filter(|&(end, start): &(Nanos, Nanos)| end.saturating_sub(start) >= WAKE_UP)
                .collect();
            stretches.order();
            let stretch_before = |moment: Nanos| {
                let ended = &stretches[..stretches.partition_point(|it| it.0 <= moment)];
                ended.last().filter(|&&(end, _)| moment - end <= WAKE_UP).map(|&(_, start)| start)
            };
            busy_since[index] =
                if span.has_waited { stretch_before(span.end) } else { Some(span.start) };
            for child in inline.collect::<Vec<_>>() {
                let step = &mut self.0[child].span;
                if busy_since[child].is_none()
                    && let Some(start) = stretch_before(step.end).filter(|&it| it >= step.start)
                {
                    step.end = start;
                }
            }
        }
    }

    /// Cuts off whatever is under a span that has been cut off.
    fn cut_off_at_parents(&mut self) {
        for index in 0..self.0.len() {
            let Node { span: parent, children, .. } = self.0[index].clone();
            for Node { span, .. } in &mut self.0[children] {
                span.end = span.end.min(parent.end);
                span.start = span.start.min(span.end);
            }
        }
    }

    /// The row and the own time of each span that is on the critical path.
    fn critical_times(&self) -> Vec<(RowId, Nanos)> {
        let mut times = Vec::new();
        let mut pending = vec![&self.0[0]];
        while let Some(Node { span, children, .. }) = pending.pop() {
            let mut children: Vec<_> = self.0[children.clone()].iter().collect();
            children.order_by_key(|child| (Reverse(child.span.end), child.span.start));
            let mut own = span.duration();
            let mut reached = span.end;
            for child in children {
                if child.is_awaited && child.span.end <= reached {
                    reached = child.span.start;
                    own -= child.span.duration();
                    pending.push(child);
                }
            }
            times.push((span.row, own));
        }
        times
    }

    /// How long the call would take if the rows that pass `is_faster` were.
    fn duration_if_faster(&self, is_faster: impl Fn(RowId) -> bool) -> f64 {
        let mut durations = vec![0.0; self.0.len()];
        for (index, node) in self.0.iter().enumerate().rev() {
            durations[index] = match is_faster(node.span.row) {
                true => node.span.duration() as f64 * (1.0 - SAVED_PART),
                false => self.replay(node, &durations),
            };
        }
        durations[0]
    }

    /// How long a span would take if its children had these `durations`.
    ///
    /// Whatever it did at some moment is taken to need all the children that had ended by then.
    /// It may have needed only one of them, so this errs towards too small a gain.
    fn replay(&self, parent: &Node, durations: &[f64]) -> f64 {
        if parent.children.is_empty() {
            return parent.span.duration() as f64;
        }
        let mut running = BinaryHeap::new();
        let mut new_starts = Vec::with_capacity(parent.children.len());
        // The child that it waited for last, and the new time by which all such children are done.
        let mut last_awaited: Option<&CallSpan> = None;
        let mut awaited_done = 0.0_f64;
        let mut others_done = 0.0_f64;
        let starts = parent.children.clone().map(|child| (Some(child), self.0[child].span.start));
        for (starting, moment) in starts.chain([(None, parent.span.end)]) {
            while let Some(&Reverse((end, child))) = running.peek()
                && end <= moment
            {
                running.pop();
                let Node { span, is_awaited, .. } = &self.0[child];
                let done: f64 = new_starts[child - parent.children.start] + durations[child];
                if *is_awaited {
                    last_awaited = Some(span);
                    awaited_done = awaited_done.max(done);
                } else {
                    others_done = others_done.max(done);
                }
            }
            let since = last_awaited.map_or(parent.span.start, |child| child.end);
            let mut new_moment = awaited_done + moment.saturating_sub(since) as f64;
            // A parent that awaits its tasks one by one is not woken by those that end early.
            if last_awaited.is_some_and(|child| child.is_spawned) {
                new_moment = new_moment.max(others_done);
            }
            new_starts.push(new_moment);
            running.extend(starting.map(|child| Reverse((self.0[child].span.end, child))));
        }
        new_starts[parent.children.len()]
    }
}

impl Node {
    /// The span as a child of `parent`, unless it outlasted that. A task that woke its parent is cut
    /// off there.
    fn new(mut span: CallSpan, parent: &CallSpan, wakings: &Wakings) -> Option<Self> {
        let woken_at = span.is_spawned.then(|| wakings.by(&span, parent.id)).flatten();
        span.end = woken_at.map_or(span.end, |poll| span.end.min(poll));
        let is_awaited = !span.is_spawned || woken_at.is_some();
        let fits = span.start >= parent.start && (!span.is_spawned || span.end <= parent.end);
        fits.then_some(Self { span, is_awaited, children: 0..0 })
    }
}

/// When the spans of a call were polled, and what else than a task may have woken them.
struct Wakings {
    /// Each span's id and the start of a poll, in order.
    polls: Vec<(SpanId, Nanos)>,
    /// For each step that waited and was not spawned, its parent, its end and its start, in order.
    steps: Vec<(SpanId, Nanos, Nanos)>,
}

impl Wakings {
    fn new(mut polls: Vec<(SpanId, Nanos)>, spans: &[CallSpan]) -> Self {
        let steps = spans.iter().filter(|span| span.has_waited && !span.is_spawned);
        let mut steps: Vec<_> =
            steps.filter_map(|span| Some((span.parent?, span.end, span.start))).collect();
        polls.order();
        steps.order();
        Self { polls, steps }
    }

    /// The poll of `parent` that the end of `task` has caused, if there is one.
    fn by(&self, task: &CallSpan, parent: SpanId) -> Option<Nanos> {
        let quarter = task.duration() / 4;
        // A task that sends its result wakes the parent a moment before its own span ends.
        let earliest = task.end - WAKE_UP.min(quarter);
        let &(polled, poll) =
            self.polls.get(self.polls.partition_point(|&it| it < (parent, earliest)))?;
        let next_step =
            self.steps.get(self.steps.partition_point(|it| (it.0, it.1) < (parent, poll)));
        let awaits_a_step =
            next_step.is_some_and(|&(of, _, start)| of == parent && start < task.end);
        let lateness = if awaits_a_step { WAKE_UP } else { quarter.clamp(WAKE_UP, LATE_WAKE_UP) };
        (polled == parent && poll <= task.end.saturating_add(lateness)).then_some(poll)
    }
}
