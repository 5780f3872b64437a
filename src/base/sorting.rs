//! Stable sorting that is compiled only once.
//!
//! The standard library compiles a whole sort for each type and key. With dozens of them, that is much
//! of a program's build time and size. These sort the indexes, through a comparison behind a pointer,
//! and then put the items in that order. They allocate, so they are not for the hot path.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

pub(crate) trait Sorting<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    /// For a key that is costly, since it works each one out once.
    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Sorting<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let order = order_of(self.len(), &|a, b| compare(&self[a], &self[b]));
        rearrange(order, &mut |a, b| self.swap(a, b));
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        let order = order_of(self.len(), &|a, b| keys[a].cmp(&keys[b]));
        rearrange(order, &mut |a, b| self.swap(a, b));
    }
}

/// The entries of a map, in the order of their keys. A `BTreeMap` would keep them so, but takes several
/// times as long to compile as a hash map.
pub(crate) fn in_key_order<K: Ord, V>(map: FxHashMap<K, V>) -> Vec<(K, V)> {
    let mut entries: Vec<_> = map.into_iter().collect();
    entries.order_by(|a, b| a.0.cmp(&b.0));
    entries
}

/// For each place, the index of the item that belongs there. It is empty if all are in place.
#[inline(never)]
fn order_of(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..length).all(|index| compare(index - 1, index).is_le()) {
        return Vec::new();
    }
    let mut order: Vec<_> = (0..length).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Follows each cycle of places, and brings each the item that belongs there.
#[inline(never)]
fn rearrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let from = std::mem::replace(&mut order[place], place);
            if from == start || from == place {
                break;
            }
            swap(place, from);
            place = from;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_librarys_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..100 {
            let items: Vec<_> = (0..length).map(|index| (random.u8(..10), index)).collect();
            let [mut expected, mut by_key, mut cached] = [(); 3].map(|()| items.clone());
            expected.sort_by_key(|item| item.0);
            by_key.order_by_key(|item| item.0);
            cached.order_by_cached_key(|item| item.0);
            assert_eq!([by_key, cached], [expected.clone(), expected]);
        }
    }
}
