//! A value for each of some rows.

use super::rows::RowId;

/// Rows are mostly visited in the order of their ids. So this reads memory in order, where a hash
/// table with a million rows would miss the cache at every step.
#[derive(Clone, Debug)]
pub(crate) struct RowMap<T> {
    /// By a row's id, its position in `entries`. It is out of range if the row has none.
    positions: Vec<u32>,
    entries: Vec<(RowId, T)>,
}

impl<T> Default for RowMap<T> {
    fn default() -> Self {
        Self { positions: Vec::new(), entries: Vec::new() }
    }
}

impl<T> RowMap<T> {
    pub(crate) fn get(&self, row: RowId) -> Option<&T> {
        Some(&self.entries.get(*self.positions.get(row.0 as usize)? as usize)?.1)
    }

    pub(crate) fn get_or_insert_with(&mut self, row: RowId, make: impl FnOnce() -> T) -> &mut T {
        self.positions.resize(self.positions.len().max(row.0 as usize + 1), u32::MAX);
        let position = &mut self.positions[row.0 as usize];
        if *position == u32::MAX {
            *position = self.entries.len() as u32;
            self.entries.push((row, make()));
        }
        &mut self.entries[*position as usize].1
    }

    /// In the order in which the rows were added.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (RowId, &T)> {
        self.entries.iter().map(|(row, value)| (*row, value))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    /// Takes in the values of `other`, with `add` for the rows that both have.
    pub(crate) fn merge(&mut self, other: Self, add: impl Fn(&mut T, T)) {
        if self.entries.is_empty() {
            *self = other;
            return;
        }
        for (row, value) in other.entries {
            if self.get(row).is_some() {
                add(&mut self.entries[self.positions[row.0 as usize] as usize].1, value);
            } else {
                self.get_or_insert_with(row, || value);
            }
        }
    }
}

impl<T> FromIterator<(RowId, T)> for RowMap<T> {
    fn from_iter<I: IntoIterator<Item = (RowId, T)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (row, value) in entries {
            map.get_or_insert_with(row, || value);
        }
        map
    }
}
