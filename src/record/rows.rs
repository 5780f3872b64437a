//! The shape of the tree, which all threads share. It only grows, and holds no times.

use std::hash::Hash;
use std::iter;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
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
    /// The first row with the same site. Any rows of one clan may be shown as one if they move.
    pub clan: RowId,
    /// The one thread that records in the clan, or zero, or [`SEVERAL`]. Only the first row's is used.
    thread: AtomicU32,
    /// The family's [`Fact`]s. Only the first row's are used.
    facts: AtomicU8,
}

const SEVERAL: ThreadNumber = ThreadNumber::MAX;

/// Something learnt about a family of rows, which switches on work that most rows never need.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fact {
    /// Other threads work somewhere under it, so a thread that blocks in it may be waiting.
    HasWorkers = 1,
    /// A thread has run it for a parent that the thread was not in.
    Worked = 2,
    /// Several threads were in one of its spans at once, none of which had created it.
    Reused = 4,
}

#[derive(Debug)]
pub(crate) struct Rows {
    rows: boxcar::Vec<Row>,
    by_key: DashMap<RowKey, RowId, FxBuildHasher>,
    families: DashMap<(RowId, SiteId), RowId, FxBuildHasher>,
    clans: DashMap<SiteId, RowId, FxBuildHasher>,
    /// The [`Fact`]s that hold of any family, which most programs have few of.
    any_facts: AtomicU8,
    pub count_limit: Limit,
    pub depth_limit: Limit,
}

impl Rows {
    pub(crate) fn new(limits: &Limits) -> Self {
        let rows = Self {
            rows: boxcar::Vec::new(),
            by_key: DashMap::default(),
            families: DashMap::default(),
            clans: DashMap::default(),
            any_facts: AtomicU8::new(0),
            count_limit: Limit::new("rows", limits.rows),
            depth_limit: Limit::new("depth", limits.depth),
        };
        let root = RowKey { parent: RowId::ROOT, site: SiteId::ROOT, inferred: false };
        rows.push(root, 0);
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
        *self.by_key.entry(key).or_insert_with(|| self.push(key, depth))
    }

    fn push(&self, key: RowKey, depth: u32) -> RowId {
        let above = if depth == 0 { RowId::ROOT } else { self.get(key.parent).family };
        // Both stay locked until the row exists, in case it is the first that they name.
        let (family, clan) = (self.families.entry((above, key.site)), self.clans.entry(key.site));
        let first = [first_of(&family), first_of(&clan)];
        let index = self.rows.push_with(|index| {
            let [family, clan] = first.map(|first| first.unwrap_or(RowId(index as u32)));
            Row { key, depth, family, clan, thread: AtomicU32::new(0), facts: AtomicU8::new(0) }
        });
        let row = RowId(index as u32);
        family.or_insert(row);
        clan.or_insert(row);
        row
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
        let has_it = |facts: &AtomicU8| facts.load(Relaxed) & fact as u8 != 0;
        has_it(&self.any_facts) && has_it(&self.head(row).facts)
    }

    #[inline]
    pub(crate) fn learn(&self, row: RowId, fact: Fact) {
        if !self.knows(row, fact) {
            self.any_facts.fetch_or(fact as u8, Relaxed);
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
        let only = self.clan_thread(row);
        if only.compare_exchange(0, thread, Relaxed, Relaxed).is_err_and(|only| only != thread) {
            only.store(SEVERAL, Relaxed);
        }
    }

    /// Whether several threads have time in the row's clan, so that it matters when each was there.
    pub(crate) fn is_shared(&self, row: RowId) -> bool {
        self.clan_thread(row).load(Relaxed) == SEVERAL
    }

    fn clan_thread(&self, row: RowId) -> &AtomicU32 {
        &self.get(self.get(row).clan).thread
    }

    #[inline]
    fn head(&self, row: RowId) -> &Row {
        self.get(self.get(row).family)
    }
}

fn first_of<K: Eq + Hash>(entry: &Entry<'_, K, RowId>) -> Option<RowId> {
    match entry {
        Entry::Occupied(first) => Some(*first.get()),
        Entry::Vacant(_) => None,
    }
}
