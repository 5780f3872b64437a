//! A map that remembers its latest look-ups, for the few keys that a hot loop uses.

use rustc_hash::FxHashMap;

const RECENT_BITS: u32 = 6;
/// Not a valid key.
const EMPTY: u64 = u64::MAX;

/// A hit among the recent keys takes a quarter of the instructions of a hash table's.
#[derive(Debug)]
pub(crate) struct Memo<V> {
    recent: [(u64, V); 1 << RECENT_BITS],
    all: FxHashMap<u64, V>,
}

impl<V: Copy + Default> Default for Memo<V> {
    fn default() -> Self {
        Self { recent: [(EMPTY, V::default()); 1 << RECENT_BITS], all: FxHashMap::default() }
    }
}

impl<V: Copy> Memo<V> {
    #[inline(always)]
    pub(crate) fn get(&mut self, key: u64) -> Option<V> {
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize;
        match self.recent[slot] {
            (recent, value) if recent == key => Some(value),
            _ => self.recall(key, slot),
        }
    }

    #[inline(never)]
    fn recall(&mut self, key: u64, slot: usize) -> Option<V> {
        self.recent[slot] = (key, *self.all.get(&key)?);
        Some(self.recent[slot].1)
    }

    /// Adds a key that is not in the map, and returns its value.
    pub(crate) fn insert(&mut self, key: u64, value: V) -> V {
        self.all.insert(key, value);
        value
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }
}
