//! The rows that have been seen. A row is never changed or removed.

use std::hash::Hash;
use std::iter;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use rustc_hash::FxBuildHasher;

use super::limits::{Limit, Limits};
use super::sites::SiteId;
use crate::base::platform;
use crate::base::thread::ThreadNumber;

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
    /// Whether the parent was inferred. Such a row may have to move when a profile is made, so
    /// it is kept apart from a row with the same parent and site that may not.
    pub inferred: bool,
}

#[derive(Debug)]
pub(crate) struct RowInfo {
    pub key: RowKey,
    pub depth: u32,
    /// Whether its parent, or that of any row above it, was inferred.
    pub rests_on_inference: bool,
    /// The oldest of the row's twins, which may be the row itself. Twins have the same path of
    /// sites, and differ only in which steps of it were inferred.
    pub first_twin: RowId,
    /// The oldest row with the same site, anywhere in the tree.
    pub first_of_site: RowId,
    /// The thread that has run the site: zero if none has, and [`SEVERAL`] if more than one has.
    /// Only the row `first_of_site` has this value.
    thread: AtomicU32,
    /// The [`RowFlag`]s, which twins share. Only the row `first_twin` has this value.
    flags: AtomicU8,
    /// Whether the site has been seen to call itself by way of another. Only the row `first_of_site`
    /// has this value.
    is_recursive: AtomicBool,
}

const SEVERAL: ThreadNumber = ThreadNumber::MAX;

/// The limit on rows is divided by this, to get the limit on those under sites that call each other.
const SHARE_OF_RECURSION: usize = 50;
/// After every so many rows, the layer makes sure that there is memory for the next ones.
const ROWS_PER_CHECK: usize = 1_024;
/// About the most that a row and its `(other)` take, with their part of a report.
const BYTES_PER_ROW: usize = 5 << 10;

/// Something that has been seen of a row or one of its twins. Each flag switches on work that
/// most rows never need.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RowFlag {
    /// Workers run somewhere under it, so a thread that blocks in it may be waiting for them.
    HasWorkers = 1,
    /// A worker has run it: a thread that did not have the row's parent entered.
    RunByWorker = 2,
    /// Several threads were in one of its spans at once, and none of them had created that span.
    SpanSharedByThreads = 4,
    /// An entry of it has outlasted the parent that was guessed for it.
    Outlasted = 8,
    /// Its spans are followed, so that its slowest calls can be kept.
    HasFollowedCalls = 16,
}

#[derive(Debug)]
pub(crate) struct Rows {
    rows: boxcar::Vec<RowInfo>,
    by_key: DashMap<RowKey, RowId, FxBuildHasher>,
    /// By the parent's first twin, and the site.
    first_twins: DashMap<(RowId, SiteId), RowId, FxBuildHasher>,
    first_of_sites: DashMap<SiteId, RowId, FxBuildHasher>,
    /// The flags that any row has. Most programs have few, and need not look up a row to know.
    any_flags: AtomicU8,
    /// How many rows rest on inference.
    inferred_count: AtomicUsize,
    /// How many rows have been added under one of a recursive site.
    recursion_count: AtomicUsize,
    recursion_limit: Limit,
    /// How many rows there is memory for, once that has proved to be short.
    memory_limit: Limit,
    count_limit: Limit,
    depth_limit: Limit,
}

impl Rows {
    pub(crate) fn new(limits: &Limits) -> Self {
        let rows = Self {
            rows: boxcar::Vec::new(),
            by_key: DashMap::default(),
            first_twins: DashMap::default(),
            first_of_sites: DashMap::default(),
            any_flags: AtomicU8::new(0),
            inferred_count: AtomicUsize::new(0),
            recursion_count: AtomicUsize::new(0),
            recursion_limit: Limit::new("recursion", (limits.rows / SHARE_OF_RECURSION).max(1_000)),
            memory_limit: Limit::new("memory", usize::MAX),
            count_limit: Limit::new("rows", limits.rows),
            depth_limit: Limit::new("depth", limits.depth),
        };
        rows.push(RowKey { parent: RowId::ROOT, site: SiteId::ROOT, inferred: false }, 0);
        rows
    }

    pub(crate) fn limits(&self) -> [&Limit; 4] {
        [&self.count_limit, &self.depth_limit, &self.recursion_limit, &self.memory_limit]
    }

    /// Whether there is nothing but the root.
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.count() == 1
    }

    /// Every row so far, in order, from the root up to any that is still being added.
    pub(crate) fn ids(&self) -> impl Iterator<Item = RowId> {
        (0..).map(RowId).take_while(|row| self.rows.get(row.0 as usize).is_some())
    }

    /// How many rows there are, counting the root.
    pub(crate) fn count(&self) -> usize {
        self.rows.count()
    }

    /// How many rows have an inferred parent, or lie under a row that has.
    pub(crate) fn inferred_count(&self) -> usize {
        self.inferred_count.load(Relaxed)
    }

    #[inline]
    pub(crate) fn get(&self, row: RowId) -> &RowInfo {
        &self.rows[row.0 as usize]
    }

    #[inline]
    pub(crate) fn parent(&self, row: RowId) -> RowId {
        self.get(row).key.parent
    }

    #[inline]
    pub(crate) fn site(&self, row: RowId) -> SiteId {
        self.get(row).key.site
    }

    /// The oldest row of `site`, if it has any.
    pub(crate) fn first_of_site(&self, site: SiteId) -> Option<RowId> {
        self.first_of_sites.get(&site).map(|first| *first)
    }

    /// The row with this key, which is added if it is new. Past a limit, it is the parent's
    /// `(other)` row.
    pub(crate) fn find_or_add(&self, key: RowKey) -> RowId {
        if let Some(row) = self.by_key.get(&key) {
            return *row;
        }
        let depth = self.get(key.parent).depth + 1;
        let count = self.rows.count();
        let fits = self.depth_limit.allows(depth as usize)
            && self.count_limit.allows(count)
            && self.has_memory_for(count);
        let key = if fits { key } else { RowKey { site: SiteId::OTHER, ..key } };
        *self.by_key.entry(key).or_insert_with(|| self.push(key, depth))
    }

    /// A failed allocation would abort the program. So this asks beforehand whether the system would
    /// grant as much as the report on these rows will need.
    fn has_memory_for(&self, count: usize) -> bool {
        if count.is_multiple_of(ROWS_PER_CHECK)
            && !platform::has_memory((count + ROWS_PER_CHECK).saturating_mul(BYTES_PER_ROW))
        {
            self.memory_limit.lower_to(count - 1);
        }
        self.memory_limit.allows(count)
    }

    /// Notes that the row's site calls itself by way of another.
    pub(crate) fn note_recursive(&self, row: RowId) {
        self.get(self.get(row).first_of_site).is_recursive.store(true, Relaxed);
    }

    pub(crate) fn is_recursive(&self, row: RowId) -> bool {
        self.get(self.get(row).first_of_site).is_recursive.load(Relaxed)
    }

    /// Whether `key` would be one row too many under the sites that call each other.
    pub(crate) fn is_past_recursion_limit(&self, key: RowKey) -> bool {
        self.is_recursive(key.parent)
            && !self.by_key.contains_key(&key)
            && !self.recursion_limit.allows(self.recursion_count.load(Relaxed) + 1)
    }

    fn push(&self, key: RowKey, depth: u32) -> RowId {
        let is_in_recursion = depth > 0 && self.is_recursive(key.parent);
        self.recursion_count.fetch_add(is_in_recursion.into(), Relaxed);
        let above = if depth == 0 { RowId::ROOT } else { self.get(key.parent).first_twin };
        let rests_on_inference =
            key.inferred || (depth > 0 && self.get(key.parent).rests_on_inference);
        self.inferred_count.fetch_add(rests_on_inference.into(), Relaxed);
        // Both map entries stay locked until the row exists, in case it is the first for either.
        let twins = self.first_twins.entry((above, key.site));
        let of_site = self.first_of_sites.entry(key.site);
        let firsts = [occupant(&twins), occupant(&of_site)];
        let index = self.rows.push_with(|index| {
            let [first_twin, first_of_site] = firsts.map(|row| row.unwrap_or(RowId(index as u32)));
            let (thread, flags, is_recursive) = Default::default();
            RowInfo {
                key,
                depth,
                rests_on_inference,
                first_twin,
                first_of_site,
                thread,
                flags,
                is_recursive,
            }
        });
        let row = RowId(index as u32);
        twins.or_insert(row);
        of_site.or_insert(row);
        row
    }

    /// Whether `site` has been a child of this row or its first twin without being inferred.
    pub(crate) fn has_certain_child(&self, row: RowId, site: SiteId) -> bool {
        let has = |parent| self.by_key.contains_key(&RowKey { parent, site, inferred: false });
        has(row) || has(self.get(row).first_twin)
    }

    /// `row`, then its parent, and so on up to the root.
    pub(crate) fn upwards(&self, row: RowId) -> impl Iterator<Item = RowId> + '_ {
        iter::successors(Some(row), |&row| (row != RowId::ROOT).then(|| self.parent(row)))
    }

    /// The deepest row that both are in, which may be one of them.
    #[inline(always)]
    pub(crate) fn common_ancestor(&self, a: RowId, b: RowId) -> RowId {
        if a == b { a } else { self.search_upwards(a, b) }
    }

    fn search_upwards(&self, mut a: RowId, mut b: RowId) -> RowId {
        while a != b {
            if a > b {
                a = self.parent(a);
            } else {
                b = self.parent(b);
            }
        }
        a
    }

    /// The common ancestor of `a` and `b`, unless the way up to it from `a` passes an inferred
    /// parent. An open entry of `a` is then no proof that the ancestor is entered, since the entry
    /// may have outlasted it.
    pub(crate) fn certain_ancestor(&self, a: RowId, b: RowId) -> Option<RowId> {
        let common = self.common_ancestor(a, b);
        let mut between = self.upwards(a).take_while(|&row| row != common);
        between.all(|row| !self.get(row).key.inferred).then_some(common)
    }

    /// Whether `inner` is `outer` or lies under it.
    pub(crate) fn contains(&self, outer: RowId, inner: RowId) -> bool {
        self.upwards(inner).find(|&row| row <= outer) == Some(outer)
    }

    #[inline(always)]
    pub(crate) fn has(&self, row: RowId, flag: RowFlag) -> bool {
        let is_in = |flags: &AtomicU8| flags.load(Relaxed) & flag as u8 != 0;
        is_in(&self.any_flags) && is_in(self.flags(row))
    }

    #[inline]
    pub(crate) fn set(&self, row: RowId, flag: RowFlag) {
        if !self.has(row, flag) {
            self.any_flags.fetch_or(flag as u8, Relaxed);
            self.flags(row).fetch_or(flag as u8, Relaxed);
        }
    }

    /// Sets a flag on `row` and on every row above it.
    pub(crate) fn set_upwards(&self, row: RowId, flag: RowFlag) {
        if !self.has(row, flag) {
            self.upwards(row).for_each(|row| self.set(row, flag));
        }
    }

    fn flags(&self, row: RowId) -> &AtomicU8 {
        &self.get(self.get(row).first_twin).flags
    }

    /// Notes that `thread` runs `row`.
    pub(crate) fn note_thread(&self, row: RowId, thread: ThreadNumber) {
        let only = &self.get(self.get(row).first_of_site).thread;
        let _ = only.fetch_update(Relaxed, Relaxed, |only| match only {
            0 => Some(thread),
            _ => (only != thread && only != SEVERAL).then_some(SEVERAL),
        });
    }

    /// Whether more than one thread has run the row's site, under any parent.
    pub(crate) fn has_several_threads(&self, row: RowId) -> bool {
        self.get(self.get(row).first_of_site).thread.load(Relaxed) == SEVERAL
    }
}

fn occupant<K: Eq + Hash>(entry: &Entry<'_, K, RowId>) -> Option<RowId> {
    match entry {
        Entry::Occupied(first) => Some(*first.get()),
        Entry::Vacant(_) => None,
    }
}
