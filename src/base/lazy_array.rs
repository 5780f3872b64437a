//! An endless array that threads share, whose elements are made when they are first used.

use std::sync::OnceLock;

/// How many elements are made at once.
const PAGE: usize = 64;

type Page<T> = OnceLock<Box<[T; PAGE]>>;

/// No element ever moves, so reading one that exists takes no lock.
#[derive(Debug, Default)]
pub(crate) struct LazyArray<T> {
    /// Shelf `n` has room for 2ⁿ pages.
    shelves: [OnceLock<Box<[Page<T>]>>; 32],
}

impl<T: Default> LazyArray<T> {
    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        let page = index as usize / PAGE + 1;
        let size = 1 << page.ilog2();
        let shelf = self.shelves[page.ilog2() as usize]
            .get_or_init(|| (0..size).map(|_| Page::new()).collect());
        let page =
            shelf[page - size].get_or_init(|| Box::new(std::array::from_fn(|_| T::default())));
        &page[index as usize % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn every_index_has_an_element_of_its_own() {
        let array = LazyArray::<Cell<u32>>::default();
        (0..10_000).rev().for_each(|index| array.get(index).set(index));
        assert!((0..10_000).all(|index| array.get(index).get() == index));
    }
}
