//! What the rules that make findings have in common.

use crate::profile::{Profile, Row, summed_upwards};
use crate::report::analysis::Analysis;
use crate::report::named_tree::{NamedTree, location_in_brackets};
use crate::report::text::{percent, share};

pub(super) const MS: u64 = 1_000_000;
/// Less time than this is never worth a sentence, whatever share of the run it is.
pub(super) const LEAST_STAKE: u64 = 20 * MS;
pub(super) const LONG_PHASE: u64 = 100 * MS;

/// The time at stake, and what to say. A rule for one row leaves out the subject of its sentence,
/// which is either the row's name or "It".
pub(super) type Finding = (u64, String);

/// A profile under study. Each rule is a method of it.
pub(super) struct Study<'a> {
    pub profile: &'a Profile,
    pub analysis: &'a Analysis<'a>,
    pub tree: &'a NamedTree<'a>,
    /// For each row, the time queued for a core in it and under it.
    pub queued: Vec<u64>,
}

impl<'a> Study<'a> {
    pub(super) fn new(analysis: &'a Analysis<'a>) -> Self {
        let Analysis { profile, rows, ref tree, .. } = *analysis;
        let queued = summed_upwards(rows, rows.iter().map(|row| row.self_queued_ns.unwrap_or(0)));
        Self { profile, analysis, tree, queued }
    }

    pub(super) fn matters(&self, stake: u64) -> bool {
        Self::is_large(stake, self.profile.elapsed_ns)
    }

    pub(super) fn is_large(stake: u64, whole: u64) -> bool {
        stake >= LEAST_STAKE && share(stake as f64, whole as f64) >= 5.0
    }

    /// Whether the row waited so much for a core that its times say little about its code.
    pub(super) fn is_starved(&self, index: usize) -> bool {
        share(self.queued[index] as f64, self.row(index).user_ns as f64) >= 20.0
    }

    pub(super) fn share_of_run(&self, time: u64) -> f64 {
        share(time as f64, self.profile.elapsed_ns as f64)
    }

    pub(super) fn percent_of_run(&self, time: u64) -> String {
        percent(time, self.profile.elapsed_ns)
    }

    pub(super) fn row(&self, index: usize) -> &Row {
        &self.profile.rows[index]
    }

    pub(super) fn children(&self, index: usize) -> impl Iterator<Item = &Row> {
        self.tree.children(Some(index)).iter().map(|&child| self.row(child))
    }

    /// The row's name, with its parent's and its place in the source.
    pub(super) fn name(&self, index: usize) -> String {
        self.tree.in_words(index) + &location_in_brackets(self.row(index))
    }

    /// The same without its parent, for a sentence that has named a row above it.
    pub(super) fn short_name(&self, index: usize) -> String {
        format!("`{}`{}", self.tree.name(index), location_in_brackets(self.row(index)))
    }
}

/// About how much of a row's wall time a part of its user time stands for.
pub(super) fn as_wall(row: &Row, part: u64) -> u64 {
    (row.wall_ns as f64 * share(part as f64, row.user_ns as f64) / 100.0) as u64
}

/// Whether the row kept a core busy for most of its wall time.
pub(super) fn computes(row: &Row) -> bool {
    row.cpu_ns.is_some_and(|cpu| share(cpu as f64, row.wall_ns as f64) >= 70.0)
}
