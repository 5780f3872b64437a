//! The shape of the tree, which all threads share. It only grows, and holds no times.

use std::iter;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::ThreadNumber;
use super::limits::{Limit, Limits};
use super::sites::SiteId;

/// Names a row. Ids count up in first-seen order, so a parent's is less than its children's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId(pub u32);

impl RowId {
    /// The parent of the top-level rows. A thread is in it whenever it is in any span.
    pub(crate) const ROOT: Self = Self(0);
}

/// What makes a row distinct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowKey {
    pub parent: RowId,
    pub site: SiteId,
    /// An inferred row may have to move, so it is kept apart from a twin that may not.
    pub inferred: bool,
}

impl RowKey {
    /// The key as one word. The limit on rows leaves their ids a bit to spare.
    #[inline(always)]
    pub(crate) fn packed(self) -> u64 {
        u64::from(self.inferred) << 63 | u64::from(self.parent.0) << 32 | u64::from(self.site.0)
    }
}

#[derive(Debug)]
pub(crate) struct Row {
    pub key: RowKey,
    pub depth: u32,
    /// The first row with the same path of sites. The rows of a family differ only in which
    /// steps were inferred, and are shown as one unless some of them move.
    pub family: RowId,
    /// The first thread to record in this family, or zero. Only the first row's is used.
    first_thread: AtomicU32,
    /// The family's [`Fact`]s. Only the first row's are used.
    facts: AtomicU8,
}

/// Something learnt about a family of rows, which switches on work that most rows never need.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fact {
    /// More than one thread has time in it, so it matters when each was there.
    Shared = 1,
    /// Other threads work somewhere under it, so a thread that blocks in it may be waiting.
    HasWorkers = 2,
    /// A thread has run it for a parent that the thread was not in.
    Worked = 4,
    /// Several threads were in one of its spans at once, none of which had created it.
    Reused = 8,
}

#[derive(Debug)]
pub(crate) struct Rows {
    rows: boxcar::Vec<Row>,
    by_key: DashMap<RowKey, RowId, FxBuildHasher>,
    families: DashMap<(RowId, SiteId), RowId, FxBuildHasher>,
    pub count_limit: Limit,
    pub depth_limit: Limit,
}

impl Rows {
    pub(crate) fn new(limits: &Limits) -> Self {
        let rows = Self {
            rows: boxcar::Vec::new(),
            by_key: DashMap::default(),
            families: DashMap::default(),
            count_limit: Limit::new("rows", limits.rows),
            depth_limit: Limit::new("depth", limits.depth),
        };
        let root = RowKey { parent: RowId::ROOT, site: SiteId::ROOT, inferred: false };
        rows.push(root, 0, None);
        rows
    }

    /// Whether there is nothing but the root.
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.count() == 1
    }

    #[inline]
    pub(crate) fn get(&self, row: RowId) -> &Row {
        &self.rows[row.0 as usize]
    }

    #[inline]
    pub(crate) fn parent(&self, row: RowId) -> RowId {
        self.get(row).key.parent
    }

    /// The row for `key`: the parent itself for recursion, and `(other)` past a limit.
    pub(crate) fn find_or_add(&self, key: RowKey) -> RowId {
        let parent = self.get(key.parent);
        if parent.key.site == key.site || parent.key.site == SiteId::OTHER {
            return key.parent;
        }
        if let Some(row) = self.by_key.get(&key) {
            return *row;
        }
        let depth = parent.depth + 1;
        let fits =
            self.depth_limit.allows(depth as usize) && self.count_limit.allows(self.rows.count());
        let key = if fits { key } else { RowKey { site: SiteId::OTHER, ..key } };
        *self.by_key.entry(key).or_insert_with(|| {
            let mut added = None;
            let family = self.families.entry((parent.family, key.site));
            let family = *family.or_insert_with(|| *added.insert(self.push(key, depth, None)));
            added.unwrap_or_else(|| self.push(key, depth, Some(family)))
        })
    }

    fn push(&self, key: RowKey, depth: u32, family: Option<RowId>) -> RowId {
        let index = self.rows.push_with(|index| Row {
            key,
            depth,
            family: family.unwrap_or(RowId(index as u32)),
            first_thread: AtomicU32::new(0),
            facts: AtomicU8::new(0),
        });
        RowId(index as u32)
    }

    /// `row`, then its parent, and so on up to the root.
    pub(crate) fn lineage(&self, row: RowId) -> impl Iterator<Item = RowId> + '_ {
        iter::successors(Some(row), |&row| (row != RowId::ROOT).then(|| self.parent(row)))
    }

    /// The deepest row that both are in, which may be one of them.
    #[inline]
    pub(crate) fn common_ancestor(&self, mut a: RowId, mut b: RowId) -> RowId {
        while a != b {
            if a > b {
                a = self.parent(a);
            } else {
                b = self.parent(b);
            }
        }
        a
    }

    /// Whether `inner` is `outer` or lies under it.
    pub(crate) fn contains(&self, outer: RowId, inner: RowId) -> bool {
        self.lineage(inner).find(|&row| row <= outer) == Some(outer)
    }

    #[inline]
    pub(crate) fn knows(&self, row: RowId, fact: Fact) -> bool {
        self.head(row).facts.load(Relaxed) & fact as u8 != 0
    }

    #[inline]
    pub(crate) fn learn(&self, row: RowId, fact: Fact) {
        if !self.knows(row, fact) {
            self.head(row).facts.fetch_or(fact as u8, Relaxed);
        }
    }

    /// Learns something of `row` and of every row above it.
    #[inline]
    pub(crate) fn learn_upwards(&self, row: RowId, fact: Fact) {
        if !self.knows(row, fact) {
            self.lineage(row).for_each(|row| self.learn(row, fact));
        }
    }

    /// Notes that `thread` records in `row`.
    pub(crate) fn touch(&self, row: RowId, thread: ThreadNumber) {
        let first = self.head(row).first_thread.compare_exchange(0, thread, Relaxed, Relaxed);
        if first.is_err_and(|first| first != thread) {
            self.learn(row, Fact::Shared);
        }
    }

    #[inline]
    fn head(&self, row: RowId) -> &Row {
        self.get(self.get(row).family)
    }
}
