//! A list from which any item can be taken by its key, in logarithmic time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

/// Says where an item is, or was, in its list. Later items have greater positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(u64);

/// Items in the order in which they were pushed. A key finds the latest item that has it.
#[derive(Debug)]
pub(crate) struct KeyedList<T> {
    items: BTreeMap<Position, (u64, T)>,
    positions: FxHashMap<u64, Position>,
    next: Position,
}

impl<T> Default for KeyedList<T> {
    fn default() -> Self {
        Self { items: BTreeMap::new(), positions: FxHashMap::default(), next: Position(0) }
    }
}

impl<T> KeyedList<T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn push(&mut self, key: u64, item: T) {
        self.items.insert(self.next, (key, item));
        self.positions.insert(key, self.next);
        self.next.0 += 1;
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        let (position, (key, item)) = self.items.pop_last()?;
        if self.positions.get(&key) == Some(&position) {
            self.positions.remove(&key);
        }
        Some(item)
    }

    pub(crate) fn last(&self) -> Option<&T> {
        self.iter().next_back()
    }

    pub(crate) fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        self.items.get_mut(self.positions.get(&key)?).map(|(_, item)| item)
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<(Position, T)> {
        let position = self.positions.remove(&key)?;
        self.items.remove(&position).map(|(_, item)| (position, item))
    }

    /// The first item at `position` or after it. The default position is before them all.
    pub(crate) fn first_from(&mut self, position: Position) -> Option<&mut T> {
        self.items.range_mut(position..).next().map(|(_, (_, item))| item)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.items.values().map(|(_, item)| item)
    }

    pub(crate) fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.items.values_mut().map(|(_, item)| item)
    }
}
