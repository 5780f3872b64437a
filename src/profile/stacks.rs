//! The call stacks of a row's samples, as one tree.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::amount::is_default;
use super::function::Function;
use super::remainder::OTHER;
use crate::base::sorting::Sorting;

/// Stands for the callers of a stack that could not be unwound.
pub(crate) const UNKNOWN_CALLERS: &str = "(unknown callers)";
/// A tree has at most this many frames, plus an `(other)` under any of them.
const MOST_FRAMES: usize = 1_000;

/// One function in a tree of sampled stacks, as called by one path of callers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// The name of the [`Function`].
    pub name: String,
    /// The index of its caller, which comes before it, or nothing if it is outermost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<usize>,
    /// How often it was found running there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub samples: u64,
}

/// A tree of stacks that is being built or read. A caller comes before the functions that it called.
#[derive(Default)]
pub(crate) struct StackTree<'a> {
    pub nodes: Vec<StackNode<'a>>,
    indexes: FxHashMap<(Option<usize>, &'a str), usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct StackNode<'a> {
    pub name: &'a str,
    pub parent: Option<usize>,
    pub samples: u64,
}

impl StackFrame {
    /// Adds the stacks of `more` to those of `frames`.
    pub(super) fn add_all(frames: &mut Vec<Self>, more: &[Self]) {
        if !more.is_empty() {
            let mut tree = StackTree::default();
            tree.add_frames(frames);
            tree.add_frames(more);
            *frames = tree.finish();
        }
    }
}

impl<'a> StackTree<'a> {
    /// The tree of a row. In a profile that has no stacks, each function stands by itself.
    pub(crate) fn of(frames: &'a [StackFrame], functions: &'a [Function]) -> Self {
        let mut tree = Self::default();
        // No profile is written with more, and a report would take too long over a very deep tree.
        tree.add_frames(&frames[..frames.len().min(2 * MOST_FRAMES + 1)]);
        for function in functions.iter().filter(|it| frames.is_empty() && it.samples > 0) {
            tree.add(None, &function.name, function.samples);
        }
        tree
    }

    /// Adds samples to a function under `parent`, and returns its index.
    pub(crate) fn add(&mut self, parent: Option<usize>, name: &'a str, samples: u64) -> usize {
        let index = *self.indexes.entry((parent, name)).or_insert(self.nodes.len());
        if index == self.nodes.len() {
            self.nodes.push(StackNode { name, parent, samples: 0 });
        }
        self.nodes[index].samples = self.nodes[index].samples.saturating_add(samples);
        index
    }

    /// Adds samples of one stack, whose outermost function comes first.
    pub(crate) fn add_path(&mut self, path: impl Iterator<Item = &'a str>, samples: u64) {
        if let Some(leaf) = path.fold(None, |parent, name| Some(self.add(parent, name, 0))) {
            self.nodes[leaf].samples += samples;
        }
    }

    fn add_frames(&mut self, frames: &'a [StackFrame]) {
        let mut places: Vec<usize> = Vec::with_capacity(frames.len());
        for frame in frames {
            let parent = frame.parent.and_then(|parent| places.get(parent).copied());
            places.push(self.add(parent, &frame.name, frame.samples));
        }
    }

    /// For each node, its samples with those of all under it.
    pub(crate) fn totals(&self) -> Vec<u64> {
        let mut totals: Vec<_> = self.nodes.iter().map(|node| node.samples).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                totals[parent] = totals[parent].saturating_add(totals[index]);
            }
        }
        totals
    }

    /// The node with this index, then its caller, and so on.
    pub(crate) fn upwards(&self, index: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(index, |&index| self.nodes[index].parent)
    }

    /// The indexes of the nodes that `is_wanted`, depth first and with the most samples first. What is
    /// under a node that is not wanted is left out.
    pub(crate) fn in_order(&self, totals: &[u64], is_wanted: &dyn Fn(usize) -> bool) -> Vec<usize> {
        let mut by_parent: Vec<_> =
            (0..self.nodes.len()).filter(|&index| is_wanted(index)).collect();
        let key = |&index: &usize| {
            (self.nodes[index].parent, totals[index], Reverse(self.nodes[index].name))
        };
        by_parent.order_by_key(key);
        let children = |parent: Option<usize>| {
            let first = by_parent.partition_point(|&index| self.nodes[index].parent < parent);
            by_parent[first..]
                .iter()
                .copied()
                .take_while(move |&it| self.nodes[it].parent == parent)
        };
        let mut order = Vec::new();
        let mut pending: Vec<_> = children(None).collect();
        while let Some(index) = pending.pop() {
            order.push(index);
            pending.extend(children(Some(index)));
        }
        order
    }

    /// The frames for a profile. If there are too many, the rarest become `(other)`.
    pub(crate) fn finish(&self) -> Vec<StackFrame> {
        let totals = self.totals();
        let mut sorted = totals.clone();
        sorted.order_by_key(|&total| Reverse(total));
        let least = sorted.get(MOST_FRAMES).copied();
        let is_kept = |index: usize| Some(totals[index]) > least;
        let mut kept = Self::default();
        let mut places = vec![None; self.nodes.len()];
        for index in self.in_order(&totals, &is_kept) {
            let StackNode { name, parent, samples } = self.nodes[index];
            places[index] = Some(kept.add(parent.and_then(|parent| places[parent]), name, samples));
        }
        for (index, node) in self.nodes.iter().enumerate().filter(|&(index, _)| !is_kept(index)) {
            if node.parent.is_none_or(is_kept) {
                kept.add(node.parent.and_then(|parent| places[parent]), OTHER, totals[index]);
            }
        }
        let frame = |StackNode { name, parent, samples }| StackFrame {
            name: String::from(name),
            parent,
            samples,
        };
        kept.nodes.into_iter().map(frame).collect()
    }
}
