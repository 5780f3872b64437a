//! Two vectors that are used in turns, and keep up with each other's capacity.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One of a pair of vectors. While a thread fills one, the collector can give the other as much
/// room, without looking at the first. So the thread allocates nothing when it changes over.
#[derive(Debug)]
pub(crate) struct PairedVec<T> {
    items: Vec<T>,
    /// The largest capacity that either of the two has had.
    capacity: Arc<AtomicUsize>,
}

impl<T> Default for PairedVec<T> {
    fn default() -> Self {
        Self { items: Vec::new(), capacity: Arc::default() }
    }
}

impl<T> PairedVec<T> {
    /// Makes the other one of the pair, which is empty.
    pub(crate) fn partner(&self) -> Self {
        Self { items: Vec::new(), capacity: Arc::clone(&self.capacity) }
    }

    /// Empties the vector, and gives it as much room as its partner has.
    pub(crate) fn recycle(&mut self) {
        self.items.clear();
        self.items.reserve_exact(self.capacity.load(Relaxed));
    }

    pub(crate) fn capacity(&self) -> usize {
        self.items.capacity()
    }

    #[cold]
    pub(crate) fn reserve(&mut self, more: usize) {
        self.items.reserve(more);
        self.capacity.fetch_max(self.items.capacity(), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        if self.items.len() == self.items.capacity() {
            self.reserve(1);
        }
        self.items.push(item);
    }

    /// Adds an item if there is room for it already.
    #[inline(always)]
    pub(crate) fn try_push(&mut self, item: T) -> Option<&mut T> {
        (self.items.len() != self.items.capacity()).then(|| self.items.push(item))?;
        self.items.last_mut()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.items.pop()
    }
}

impl<T> Deref for PairedVec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for PairedVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
