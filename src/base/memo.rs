//! A map for the look-ups that every span makes.

/// Not a valid key.
const EMPTY: u64 = u64::MAX;

/// A hash table that is kept at most half full, so that a key is usually in the first slot tried.
/// Finding it there takes a quarter of the instructions that the standard table needs.
#[derive(Debug)]
pub(crate) struct Memo<V> {
    /// There are a power of two of them.
    slots: Box<[(u64, V)]>,
    /// How far a hash is shifted to leave the index of a slot.
    shift: u32,
    len: usize,
}

impl<V: Copy + Default> Default for Memo<V> {
    fn default() -> Self {
        Self::with_slots(64)
    }
}

impl<V: Copy + Default> Memo<V> {
    fn with_slots(slots: usize) -> Self {
        Self {
            slots: vec![(EMPTY, V::default()); slots].into(),
            shift: u64::BITS - slots.ilog2(),
            len: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: u64) -> Option<&V> {
        let mut slot = self.first_slot(key);
        loop {
            match self.slots.get(slot)? {
                (found, value) if *found == key => return Some(value),
                (EMPTY, _) => return None,
                _ => slot = self.next_slot(slot),
            }
        }
    }

    /// Adds a key that is not in the map, and returns its value.
    pub(crate) fn insert(&mut self, key: u64, value: V) -> V {
        if 2 * self.len >= self.slots.len() {
            let old = std::mem::replace(self, Self::with_slots(2 * self.slots.len()));
            old.slots
                .iter()
                .filter(|slot| slot.0 != EMPTY)
                .for_each(|slot| _ = self.insert(slot.0, slot.1));
        }
        let mut slot = self.first_slot(key);
        while self.slots[slot].0 != EMPTY {
            slot = self.next_slot(slot);
        }
        self.slots[slot] = (key, value);
        self.len += 1;
        value
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn first_slot(&self, key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize
    }

    #[inline(always)]
    fn next_slot(&self, slot: usize) -> usize {
        (slot + 1) & (self.slots.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_every_key_as_it_grows() {
        let mut memo = Memo::default();
        (0..5_000).for_each(|key| _ = memo.insert(key << 20, key));
        assert!(
            (0..5_000)
                .all(|key| memo.get(key << 20) == Some(&key) && memo.get(key << 20 | 1).is_none())
        );
    }
}
