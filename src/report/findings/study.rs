//! What the rules that make findings have in common.

use crate::profile::{Profile, Row, Tree};
use crate::report::names::Names;
use crate::report::text::{percent, share};

pub(super) const MS: u64 = 1_000_000;
/// Less time than this is never worth a sentence, whatever share of the run it is.
const LEAST_STAKE: u64 = 20 * MS;
pub(super) const LONG_PHASE: u64 = 100 * MS;

/// The time at stake, and what to say.
pub(super) type Finding = (u64, String);

/// A profile under study. Each rule is a method of it.
pub(super) struct Study<'a> {
    pub profile: &'a Profile,
    pub tree: Tree,
    pub names: Names<'a>,
}

impl<'a> Study<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        Self { profile, tree: Tree::new(&profile.rows), names: Names::new(&profile.rows) }
    }

    pub(super) fn matters(&self, stake: u64) -> bool {
        stake >= LEAST_STAKE && self.share_of_run(stake) >= 10.0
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

    pub(super) fn name(&self, index: usize) -> String {
        self.names.in_words(index)
    }
}

/// Whether the row kept a core busy for most of its wall time.
pub(super) fn computes(row: &Row) -> bool {
    row.cpu_ns.is_some_and(|cpu| share(cpu as f64, row.wall_ns as f64) >= 70.0)
}
