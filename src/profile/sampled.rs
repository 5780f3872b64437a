//! What the samples of a row say about its self time.

use std::borrow::Cow;

use super::amount::sum;
use super::function::Function;
use super::row::Row;
use super::run::Profile;

impl Row {
    pub(crate) fn samples(&self) -> u64 {
        self.functions.iter().map(|function| function.samples).fold(0, u64::saturating_add)
    }

    /// Whether much of its work is done by other threads, which have no spans.
    pub(crate) fn has_unspanned_workers(&self) -> bool {
        let of_workers = self.functions.iter().map(|function| function.worker_samples);
        of_workers.fold(0, u64::saturating_add) > self.samples() / 4
    }

    /// Each function, with its part of the self time. They share the time in which the row did
    /// not wait, or all of it if it waited while they ran on other threads.
    pub(crate) fn function_times(&self) -> impl Iterator<Item = (&Function, u64)> {
        let waits = sum(self.self_blocked_ns, self.self_queued_ns)
            .filter(|_| !self.has_unspanned_workers());
        let time = u128::from(self.self_ns.saturating_sub(waits.unwrap_or(0)));
        let all: u128 = self.functions.iter().map(|function| u128::from(function.samples)).sum();
        let part = move |samples| (time * u128::from(samples) / all.max(1)) as u64;
        self.functions.iter().map(move |function| (function, part(function.samples)))
    }
}

impl Profile {
    /// The rows, followed by a leaf for each function, which takes its part of the row's self time.
    /// This is the tree of a flame graph.
    pub(crate) fn with_function_leaves(&self) -> Cow<'_, [Row]> {
        let mut rows = Cow::Borrowed(&self.rows[..]);
        for (parent, row) in self.rows.iter().enumerate() {
            for (function, time) in row.function_times() {
                let rows = rows.to_mut();
                rows[parent].self_ns -= time;
                rows.push(Row {
                    name: function.name.clone(),
                    parent: Some(parent),
                    wall_ns: time,
                    user_ns: time,
                    self_ns: time,
                    file: function.file.clone(),
                    line: function.line,
                    ..Row::default()
                });
            }
        }
        rows
    }
}
