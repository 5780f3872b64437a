//! The critical path of one call, from the times at which the spans under it began and ended.
//!
//! The path runs back from the call's end. It goes into the child that ended last, then into the
//! one that ended last before that one began, and so on. The time between them is the parent's own.
//! `wakings` says which children were awaited at all, and `turns` which waits were for other spans.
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
use super::trace::{CallSpan, CallTrace};
use super::turns::{Turn, Turns};
use super::wakings::Wakings;
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::span::SpanId;
use crate::tree::{RowId, Rows};

/// A call is replayed for only this many of its rows. The others have too little of its time to let
/// another path take over.
const MOST_REPLAYS: usize = 32;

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

struct CallTree {
    /// The spans of a call. The call's own comes first, and a parent comes before its children.
    nodes: Vec<Node>,
    turns: Turns,
}

#[derive(Clone)]
struct Node {
    span: CallSpan,
    /// Whether its parent is known to have waited for it.
    is_awaited: bool,
    /// The index of the outermost span whose polls it shares.
    task: usize,
    /// In the order of their starts.
    children: Range<usize>,
}

impl CallPath {
    pub(crate) fn of(call: CallSpan, trace: CallTrace, rows: &Rows) -> Self {
        let tree = CallTree::new(call, trace);
        let mut path = Self::default();
        for Node { span, .. } in &tree.nodes {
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

        let mut nodes = vec![Node { span: call, is_awaited: true, task: 0, children: 0..0 }];
        let mut indexes = Vec::from_iter(find(call.id, call.start));
        let mut next = 0;
        while let Some(&index) = indexes.get(next) {
            let first = by_parent.partition_point(|child| child.0 < index);
            let start = nodes.len();
            for (_, index, node) in by_parent[first..].iter().take_while(|child| child.0 == index) {
                let parent = &nodes[next];
                // A task that woke its parent is cut off there, and so is all that is under it.
                let end = node.span.end.min(parent.span.end);
                let span = CallSpan { start: node.span.start.min(end), end, ..node.span };
                let task =
                    if span.has_waited && !span.is_spawned { parent.task } else { nodes.len() };
                nodes.push(Node { span, task, ..node.clone() });
                indexes.push(*index);
            }
            nodes[next].children = start..nodes.len();
            next += 1;
        }
        Self { turns: turns(&nodes), nodes }
    }

    /// The row and the own time of each span that is on the critical path.
    fn critical_times(&self) -> Vec<(RowId, Nanos)> {
        let mut times = Vec::new();
        let mut pending = vec![&self.nodes[0]];
        while let Some(Node { span, children, task, .. }) = pending.pop() {
            let mut children: Vec<_> = self.nodes[children.clone()].iter().collect();
            // The row settles a tie, which would otherwise depend on the ids that the spans were given.
            children.order_by_key(|it| (Reverse(it.span.end), it.span.start, Reverse(it.span.row)));
            let first_step = pending.len();
            let mut reached = span.end;
            let mut gaps = Vec::new();
            for child in children {
                if child.is_awaited && child.span.end <= reached {
                    gaps.push(child.span.end..reached);
                    reached = child.span.start;
                    pending.push(child);
                }
            }
            gaps.push(span.start..reached);
            let turns = gaps.into_iter().flat_map(|gap| self.turns.at_end_of(span, *task, gap));
            pending.extend(turns.map(|turn| &self.nodes[self.turns.all[turn].node]));
            let in_steps: Nanos = pending[first_step..].iter().map(|it| it.span.duration()).sum();
            times.push((span.row, span.duration().saturating_sub(in_steps)));
        }
        times
    }

    /// How long the call would take if the rows that pass `is_faster` were.
    fn duration_if_faster(&self, is_faster: impl Fn(RowId) -> bool) -> f64 {
        let mut durations = vec![0.0; self.nodes.len()];
        // The turns' durations before each of them, added up: as they were, and as they would be.
        let mut sums = vec![[0.0; 2]; self.turns.all.len() + 1];
        // Any wait may end with a turn. So the first pass only finds the turns' new durations.
        for _ in 0..if self.turns.all.is_empty() { 1 } else { 2 } {
            for (index, node) in self.nodes.iter().enumerate().rev() {
                let speed_up = if is_faster(node.span.row) { 1.0 - SAVED_PART } else { 1.0 };
                let new_gap = |gap: Range<Nanos>| {
                    let Range { start, end } =
                        self.turns.at_end_of(&node.span, node.task, gap.clone());
                    let [old, new] = [0, 1].map(|which| sums[end][which] - sums[start][which]);
                    (gap.end.saturating_sub(gap.start) as f64 - old) * speed_up + new
                };
                durations[index] = self.replay(node, &durations, new_gap);
            }
            for (index, turn) in self.turns.all.iter().enumerate() {
                let [old, new] = sums[index];
                sums[index + 1] = [old + turn.span.duration() as f64, new + durations[turn.node]];
            }
        }
        durations[0]
    }

    /// How long a span would take if its children had these `durations`. `new_gap` gives the new
    /// length of a time in which it awaited none of them.
    ///
    /// Whatever it did at some moment is taken to need all the children that had ended by then.
    /// It may have needed only one of them, so this errs towards too small a gain.
    fn replay(
        &self,
        parent: &Node,
        durations: &[f64],
        new_gap: impl Fn(Range<Nanos>) -> f64,
    ) -> f64 {
        if parent.children.is_empty() {
            return new_gap(parent.span.start..parent.span.end);
        }
        let mut running = BinaryHeap::new();
        let mut new_starts = Vec::with_capacity(parent.children.len());
        // The child that it waited for last, and the new time by which all such children are done.
        let mut last_awaited: Option<&CallSpan> = None;
        let mut awaited_done = 0.0_f64;
        let mut others_done = 0.0_f64;
        let starts =
            parent.children.clone().map(|child| (Some(child), self.nodes[child].span.start));
        for (starting, moment) in starts.chain([(None, parent.span.end)]) {
            while let Some(&Reverse((end, child))) = running.peek()
                && end <= moment
            {
                running.pop();
                let Node { span, is_awaited, .. } = &self.nodes[child];
                let done: f64 = new_starts[child - parent.children.start] + durations[child];
                if *is_awaited {
                    last_awaited = Some(span);
                    awaited_done = awaited_done.max(done);
                } else {
                    others_done = others_done.max(done);
                }
            }
            let since = last_awaited.map_or(parent.span.start, |child| child.end);
            let mut new_moment = awaited_done + new_gap(since..moment);
            // A parent that awaits its tasks one by one is not woken by those that end early.
            if last_awaited.is_some_and(|child| child.is_spawned) {
                new_moment = new_moment.max(others_done);
            }
            new_starts.push(new_moment);
            running.extend(starting.map(|child| Reverse((self.nodes[child].span.end, child))));
        }
        new_starts[parent.children.len()]
    }
}

impl Node {
    /// The span as a child of `parent`, unless it outlasted that. A task that woke its parent is cut
    /// off there.
    fn new(mut span: CallSpan, parent: &CallSpan, wakings: &Wakings) -> Option<Self> {
        let is_awaited = if !span.is_spawned {
            !wakings.has_lost_a_race(&span, parent.id)
        } else if let Some(poll) = wakings.poll_for(&span, parent.id) {
            span.end = span.end.min(poll);
            true
        } else {
            false
        };
        let fits = span.start >= parent.start && (!span.is_spawned || span.end <= parent.end);
        fits.then_some(Self { span, is_awaited, task: 0, children: 0..0 })
    }
}

/// The spans that never waited, and ran inside a poll of a future that did.
fn turns(nodes: &[Node]) -> Turns {
    let futures = nodes.iter().filter(|node| node.span.has_waited);
    let steps = futures.flat_map(|future| future.children.clone().map(|step| (future.task, step)));
    let turns = steps.map(|(task, node)| Turn { task, node, span: nodes[node].span });
    Turns::new(turns.filter(|turn| !turn.span.has_waited && !turn.span.is_spawned).collect())
}
