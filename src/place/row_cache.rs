//! One thread's copy of the rows that it has looked up, so that a known row needs no lock.

use super::recursion::{RowChoice, look_up};
use crate::base::memo::Memo;
use crate::tree::{RowId, RowKey, Rows, SiteId};

#[derive(Debug, Default)]
pub(super) struct RowCache(Memo<RowChoice>);

impl RowCache {
    /// The row for `key`. That is a row further up for recursion, and `(other)` past a limit.
    #[inline(always)]
    pub(super) fn find_or_add(&mut self, rows: &Rows, key: RowKey) -> RowId {
        let packed = pack(key);
        let choice = match self.0.get(packed) {
            Some(&choice) => choice,
            None => self.add(rows, packed, key.parent, key.site),
        };
        choice.row(rows)
    }

    /// The row for `key`, if it is in the cache.
    pub(super) fn find(&self, rows: &Rows, key: RowKey) -> Option<RowId> {
        Some(self.0.get(pack(key))?.row(rows))
    }

    /// The row for `key`, if the cache alone can tell.
    #[inline(always)]
    pub(super) fn get(&self, key: RowKey) -> Option<RowId> {
        self.0.get(pack(key))?.settled_row()
    }

    /// The key is passed in parts, so that the caller can keep it in registers.
    #[cold]
    fn add(&mut self, rows: &Rows, packed: u64, parent: RowId, site: SiteId) -> RowChoice {
        // Past a limit, any number of keys lead to one `(other)` row. The cache is emptied now and
        // then, so that it cannot grow for ever.
        if self.0.len() > 2 * rows.count() + 4_096 {
            self.0 = Memo::default();
        }
        let key = RowKey { parent, site, inferred: packed >> 63 == 1 };
        self.0.insert(packed, look_up(rows, key))
    }
}

/// Packs a key into one word. Row ids have 31 bits, which leaves the top bit for `inferred`.
#[inline(always)]
fn pack(key: RowKey) -> u64 {
    u64::from(key.inferred) << 63 | u64::from(key.parent.0) << 32 | u64::from(key.site.0)
}
