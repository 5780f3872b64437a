//! Sums up the stacks of a row's samples in a few lines, with the callers first.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::document::Detail;
use super::self_time::ENOUGH_SAMPLES;
use super::text::{self, share};
use crate::base::sorting::Sorting;
use crate::base::text::short_path;
use crate::profile::{
    Function, OTHER, StackFrame, StackTree, UNKNOWN_CALLERS, crate_of, is_plumbing,
};

const MOST_LINES: usize = 12;
/// A function with fewer samples than this may be there by chance.
pub(super) const FEWEST_SAMPLES: u64 = 3;
/// A call has a line if it has this percentage of the samples.
const LEAST_SHARE: f64 = 5.0;
/// If one callee has this percentage of a function's samples, the function is a mere link in a chain.
const NEARLY_ALL: f64 = 90.0;
/// The most functions that are listed again below the tree, since it splits them among many callers.
const MOST_SCATTERED: usize = 3;
const MOST_CRATES: usize = 4;

/// The calls of a row or a thread, without the functions of iterators, pools and runtimes that lie
/// between them, and with recursion folded.
pub(super) struct Calls<'a> {
    pub functions: &'a [Function],
    pub tree: StackTree<'a>,
    pub samples: u64,
    has_stacks: bool,
}

impl<'a> Calls<'a> {
    pub(super) fn new(stacks: &'a [StackFrame], functions: &'a [Function]) -> Self {
        let mut tree = StackTree::default();
        let mut places: Vec<Option<usize>> = Vec::new();
        for node in StackTree::of(stacks, functions).nodes {
            let caller = node.parent.and_then(|parent| places[parent]);
            let again = tree.upwards(caller).find(|&above| tree.nodes[above].name == node.name);
            let parent = again.map_or(caller, |again| tree.nodes[again].parent);
            let is_skipped = is_plumbing(node.name);
            let place = (node.samples > 0 || !is_skipped)
                .then(|| tree.add(parent, node.name, node.samples));
            places.push(if is_skipped { caller } else { place });
        }
        Self {
            functions,
            tree,
            samples: Function::samples_of(functions),
            has_stacks: !stacks.is_empty(),
        }
    }

    /// Whether the function is outermost in some stack, and so has the span in it.
    pub(super) fn is_outermost(&self, name: &str) -> bool {
        self.has_stacks && self.tree.nodes.iter().any(|it| it.name == name && it.parent.is_none())
    }

    /// How many calls below the outermost function this one is, at most.
    pub(super) fn depth_of(&self, name: &str) -> Option<usize> {
        let places = (0..self.tree.nodes.len()).filter(|&node| self.tree.nodes[node].name == name);
        places.map(|node| self.tree.upwards(Some(node)).count()).max()
    }

    /// The function that was running most while this one was its caller, with its samples there.
    pub(super) fn hottest_under(&self, name: &str) -> Option<(&'a str, u64)> {
        let mut sums = FxHashMap::<_, u64>::default();
        for node in self.tree.nodes.iter().filter(|node| node.name != OTHER) {
            if self.tree.upwards(node.parent).any(|above| self.tree.nodes[above].name == name) {
                let sum = sums.entry(node.name).or_default();
                *sum = sum.saturating_add(node.samples);
            }
        }
        sums.into_iter().max_by_key(|&(name, samples)| (samples, name))
    }

    /// A line for the number of samples, the tree of the largest calls, and the totals by crate.
    pub(super) fn details(&self, has_workers: bool) -> Vec<Detail> {
        if self.samples == 0 {
            return Vec::new();
        }
        let has_shares = self.samples >= ENOUGH_SAMPLES;
        let totals = self.tree.totals();
        let shown = self.shown(&totals);
        let heading = format!(
            "{}{}{}{}",
            text::counted(self.samples, "sample", "samples"),
            if has_workers { ", with those of its workers" } else { "" },
            if has_shares { "" } else { ", too few for shares" },
            if shown.is_empty() { "" } else { ":" },
        );
        let line = |name: &str, depth, samples| Detail::Function {
            name: name.to_owned(),
            depth,
            place: self.functions.iter().find(|function| function.name == name).and_then(place),
            samples,
            share: has_shares.then(|| share(samples as f64, self.samples as f64)),
        };
        let mut details = vec![Detail::Fact(heading)];
        details.extend(
            shown
                .iter()
                .map(|&(node, depth)| line(self.tree.nodes[node].name, depth, totals[node])),
        );
        if has_shares && self.has_stacks {
            let scattered: Vec<_> =
                self.scattered(&shown).map(|it| line(&it.name, 0, it.samples)).collect();
            let heading = (!scattered.is_empty()).then(|| "running, under any caller:".to_owned());
            details.extend(heading.map(Detail::Fact).into_iter().chain(scattered));
            details.extend(self.by_crate().map(Detail::Fact));
        }
        details
    }

    /// The nodes that get a line, in order, each with how many of its callers have one.
    fn shown(&self, totals: &[u64]) -> Vec<(usize, usize)> {
        let nodes = &self.tree.nodes;
        let is_large = |node: usize| {
            let total = totals[node];
            total >= FEWEST_SAMPLES && share(total as f64, self.samples as f64) >= LEAST_SHARE
        };
        let mut order =
            self.tree.in_order(totals, &|node| is_large(node) && nodes[node].name != OTHER);
        // Of a chain of calls within one crate, the first and the last say enough.
        let passes_on = |node: usize, callee: usize| {
            let is_alike = |other: usize| crate_of(nodes[other].name) == crate_of(nodes[node].name);
            nodes[callee].parent == Some(node)
                && share(totals[callee] as f64, totals[node] as f64) >= NEARLY_ALL
                && is_alike(callee)
                && nodes[node].parent.is_some_and(|it| is_alike(it) && nodes[it].parent.is_some())
        };
        let mut hidden: Vec<_> = order
            .windows(2)
            .filter(|pair| passes_on(pair[0], pair[1]))
            .map(|pair| pair[0])
            .collect();
        // If no stack could be unwound, the functions stand by themselves.
        hidden.extend(
            order
                .first()
                .filter(|&&it| nodes[it].name == UNKNOWN_CALLERS && totals[it] == self.samples),
        );
        order.retain(|node| !hidden.contains(node));
        // A caller comes before its callees and has no fewer samples, so it is never left out first.
        let mut largest = order.clone();
        largest.order_by_key(|&node| Reverse(totals[node]));
        largest.truncate(MOST_LINES);
        order.retain(|node| largest.contains(node));
        let depth = |node: usize| {
            self.tree.upwards(nodes[node].parent).filter(|it| order.contains(it)).count()
        };
        order.iter().map(|&node| (node, depth(node))).collect()
    }

    /// The functions that ran much, though the lines that are `shown` have little of that.
    fn scattered(&self, shown: &[(usize, usize)]) -> impl Iterator<Item = &'a Function> {
        let is_scattered = move |function: &&Function| {
            let nodes = shown.iter().map(|&(node, _)| self.tree.nodes[node]);
            let seen: u128 =
                nodes.filter(|it| it.name == function.name).map(|it| u128::from(it.samples)).sum();
            function.name != OTHER
                && share(function.samples as f64, self.samples as f64) >= 2.0 * LEAST_SHARE
                && share(seen as f64, function.samples as f64) < 75.0
        };
        self.functions.iter().filter(is_scattered).take(MOST_SCATTERED)
    }

    /// Which crates' code was running, if it was not all one's.
    fn by_crate(&self) -> Option<String> {
        let mut sums = FxHashMap::<_, f64>::default();
        for function in self.functions.iter().filter(|function| function.name != OTHER) {
            *sums.entry(crate_of(&function.name).unwrap_or("not Rust")).or_default() +=
                function.samples as f64;
        }
        let shares = sums.into_iter().map(|(name, sum)| (share(sum, self.samples as f64), name));
        let mut shares: Vec<_> = shares.filter(|&(share, _)| share >= LEAST_SHARE).collect();
        shares.order_by_key(|&(share, name)| (Reverse(share as u64), name));
        let parts =
            shares.iter().take(MOST_CRATES).map(|(share, name)| format!("{share:.0}% {name}"));
        (shares.len() > 1).then(|| format!("by crate: {}", parts.collect::<Vec<_>>().join(", ")))
    }
}

/// The function's most sampled line, as `file:line`.
pub(super) fn place(function: &Function) -> Option<String> {
    Some(format!("{}:{}", short_path(function.file.as_ref()?), function.line?))
}
