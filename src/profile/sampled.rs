//! What the samples of a row say about its self time.

use rustc_hash::FxHashMap;

use super::amount::sum;
use super::function::Function;
use super::process::OutsideTime;
use super::row::Row;
use super::run::Profile;
use super::stacks::StackTree;

impl Row {
    pub(crate) fn samples(&self) -> u64 {
        Function::samples_of(&self.functions)
    }

    /// Whether much of its work is done by other threads, which have no spans.
    pub(crate) fn has_unspanned_workers(&self) -> bool {
        let of_workers = self.functions.iter().map(|function| function.worker_samples);
        of_workers.fold(0, u64::saturating_add) > self.samples() / 4
    }

    /// The part of the row's self time that its samples stand for. Its waits are left out, unless it
    /// was waiting for other threads to run the sampled functions.
    pub(crate) fn sampled_ns(&self) -> u64 {
        let waits = sum(self.self_blocked_ns, self.self_queued_ns)
            .filter(|_| !self.has_unspanned_workers());
        if self.functions.is_empty() { 0 } else { self.self_ns.saturating_sub(waits.unwrap_or(0)) }
    }

    pub(crate) fn stack_tree(&self) -> StackTree<'_> {
        StackTree::of(&self.stacks, &self.functions)
    }
}

impl Profile {
    /// The tree of a flame graph. The rows are followed by those for the time outside spans, whose
    /// CPU time is their self time. Under each are its stacks, which share its sampled time.
    pub(crate) fn with_stacks(&self) -> Vec<Row> {
        let outside = self.outside_rows().enumerate().map(|(index, row)| {
            let thread = self.outside.get(index);
            let time = thread.map_or(row.cpu_ns.unwrap_or(0), OutsideTime::unclaimed_ns);
            let (functions, stacks) =
                thread.map(|it| (it.functions.clone(), it.stacks.clone())).unwrap_or_default();
            Row { self_ns: time, user_ns: time, functions, stacks, ..row }
        });
        let mut rows: Vec<_> = self.rows.iter().cloned().chain(outside).collect();
        // A function has one place wherever it ran, so that readers add its frames up.
        let mut places = FxHashMap::default();
        for function in rows.iter().flat_map(|row| &row.functions) {
            places.entry(function.name.clone()).or_insert((function.file.clone(), function.line));
        }
        let first_frame = rows.len();
        let mut frames = Vec::new();
        for (index, row) in rows.iter_mut().enumerate() {
            let (tree, first) = (row.stack_tree(), frames.len());
            let all: u128 = tree.nodes.iter().map(|node| u128::from(node.samples)).sum();
            let all = all.max(row.samples().into()).max(1);
            let time = u128::from(row.sampled_ns());
            frames.extend(tree.nodes.iter().map(|node| {
                let (file, line) = places.get(node.name).cloned().unwrap_or_default();
                Row {
                    name: node.name.to_owned(),
                    parent: Some(node.parent.map_or(index, |parent| first_frame + first + parent)),
                    self_ns: (time * u128::from(node.samples) / all) as u64,
                    file,
                    line,
                    ..Row::default()
                }
            }));
            row.self_ns -= frames[first..].iter().map(|frame| frame.self_ns).sum::<u64>();
        }
        rows.extend(frames);
        rows
    }
}
