//! The figures of each row that `checks` and `moves` judge its place by. The collector fills them
//! in.

use rustc_hash::FxHashMap;

use super::evidence::Evidence;
use crate::base::clock::Nanos;
use crate::base::thread::{HOME, ThreadNumber};
use crate::tree::{RowId, RowMap, Rows, SiteId};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Observed {
    pub evidence: Evidence,
    pub runners: Runners,
    pub calls: u64,
    pub enters: u64,
    pub wall: Nanos,
    /// When its first entry began.
    pub start: Nanos,
    /// When its last entry ended.
    pub end: Nanos,
    /// Whether any of its spans was entered during the profile.
    pub was_entered: bool,
    /// Whether any entry ended during the profile.
    pub has_ended: bool,
    /// The time that its threads were off the processor while it was their innermost row.
    pub off_cpu: Nanos,
    /// The part of `off_cpu` in which workers ran for the row.
    pub waited: Nanos,
    /// The part of `off_cpu` in which its threads were ready to run, and queued for a core.
    pub queued: Nanos,
    /// The wall time of its workers.
    pub workers_wall: Nanos,
    /// How often its threads blocked while it was their innermost row. This is absent if the system
    /// does not count blocks. A block is counted only once it is over, so it is also absent if no
    /// entry has ended, or if an open entry may be in the row's first block.
    pub blocks: Option<u64>,
}

impl Observed {
    pub(super) fn blocked(&self) -> Nanos {
        self.off_cpu.saturating_sub(self.queued)
    }
}

/// A summary of the threads that have run a row or a site.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Runners {
    /// The thread with the lowest number. That is the home thread, if it is among them.
    first: Option<ThreadNumber>,
    are_several: bool,
}

impl Runners {
    /// Stands for `thread`, and for the `earlier` threads that used its buffer before it did.
    pub(crate) fn of(thread: ThreadNumber, earlier: u64) -> Self {
        Self { first: Some(thread), are_several: earlier > 0 }
    }

    pub(crate) fn add(&mut self, other: Self) {
        let differ = self.first.zip(other.first).is_some_and(|(one, other)| one != other);
        self.are_several |= other.are_several || differ;
        self.first = self.first.into_iter().chain(other.first).min();
    }

    pub(super) fn include_home(self) -> bool {
        self.first == Some(HOME)
    }
}

/// What was observed of all rows.
pub(super) struct Observations<'a> {
    pub rows: &'a Rows,
    by_row: RowMap<Observed>,
    by_site: FxHashMap<SiteId, Runners>,
}

impl<'a> Observations<'a> {
    pub(super) fn new(rows: &'a Rows, observed: impl Iterator<Item = (RowId, Observed)>) -> Self {
        let by_row: RowMap<_> = observed.filter(|(row, _)| *row != RowId::ROOT).collect();
        let mut by_site = FxHashMap::<_, Runners>::default();
        for (row, seen) in by_row.iter() {
            by_site.entry(rows.site(row)).or_default().add(seen.runners);
        }
        Self { rows, by_row, by_site }
    }

    pub(super) fn of(&self, row: RowId) -> Observed {
        self.by_row.get(row).copied().unwrap_or_default()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (RowId, &Observed)> {
        self.by_row.iter()
    }

    /// The thread that ran the row's site, if only one did.
    pub(super) fn only_thread(&self, row: RowId) -> Option<ThreadNumber> {
        self.by_site.get(&self.rows.site(row)).filter(|runners| !runners.are_several)?.first
    }

    /// Whether the sites of two rows seem to be run by the same set of threads, without the home
    /// thread. Only the first thread of each set is known.
    pub(super) fn share_threads(&self, a: RowId, b: RowId) -> bool {
        let first_of_several = |row| {
            let runners = self.by_site.get(&self.rows.site(row))?;
            runners.first.filter(|_| runners.are_several && !runners.include_home())
        };
        first_of_several(a).is_some_and(|first| first_of_several(b) == Some(first))
    }

    /// Whether the row's parent is only a guess.
    pub(super) fn is_guessed(&self, row: RowId) -> bool {
        self.rows.get(row).key.inferred && self.of(row).evidence.guessed
    }

    /// The row's parent. If that was inferred, the nearest row from there up that was entered
    /// throughout all of the row's entries.
    pub(super) fn enclosing_parent(&self, row: RowId) -> RowId {
        let key = self.rows.get(row).key;
        let enclosing = self.of(row).evidence.enclosing(self.rows).filter(|_| key.inferred);
        enclosing.map_or(key.parent, |enclosing| self.rows.common_ancestor(enclosing, key.parent))
    }
}
