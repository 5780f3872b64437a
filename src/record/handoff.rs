//! A value that one thread writes and another can take at any time, without making it wait.
//!
//! Between writes, the writer parks a second reference to its value in a shared cell. It takes
//! that reference back to write, and so knows that nobody else has one. If the reader took it
//! first, the value is frozen: both sides may read it, and the writer carries on in a new one.
//!
//! ```text
//!              write begins                 the reader takes
//!    WRITING <-------------- parked value ------------------> TAKEN
//!            -------------->                                    |
//!       ^      write ends                                       |
//!       +-------------------------------------------------------+
//!                    write begins, on a successor
//! ```
//!
//! `tests/loom.rs` compiles this file against loom's atomics.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::AtomicPtr;

/// Makes the two ends.
pub(crate) fn handoff<T>(value: T) -> (Writer<T>, Reader<T>) {
    let value = Arc::new(value);
    let parked = AtomicPtr::new(Arc::into_raw(Arc::clone(&value)).cast_mut());
    let cell = Arc::new(Cell { parked, owns: PhantomData });
    (Writer { cell: Arc::clone(&cell), value }, Reader { cell })
}

/// On its own cache line, since its writer swaps it twice for each span.
#[repr(align(128))]
struct Cell<T> {
    /// [`Self::TAKEN`], [`Self::WRITING`], or a pointer that owns one count of an `Arc<T>`.
    parked: AtomicPtr<T>,
    owns: PhantomData<Arc<T>>,
}

impl<T> Cell<T> {
    const TAKEN: *mut T = ptr::null_mut();
    /// No `Arc` has its value here, since its counts come first.
    const WRITING: *mut T = ptr::without_provenance_mut(1);
}

impl<T> Drop for Cell<T> {
    fn drop(&mut self) {
        let parked = self.parked.load(Relaxed);
        if parked != Self::TAKEN && parked != Self::WRITING {
            // SAFETY: a parked pointer owns one count, and both ends are gone.
            drop(unsafe { Arc::from_raw(parked) });
        }
    }
}

/// The end that changes the value. It never waits.
pub(crate) struct Writer<T> {
    cell: Arc<Cell<T>>,
    value: Arc<T>,
}

impl<T> Writer<T> {
    /// The value as the latest write left it.
    #[inline]
    pub(crate) fn peek(&self) -> &T {
        &self.value
    }

    /// Begins a write. If the reader has taken the value, it is to the value's `successor`.
    #[inline(always)]
    pub(crate) fn write(&mut self, successor: impl FnOnce(&T) -> T) -> Write<'_, T> {
        let mut write =
            Write { cell: &self.cell, value: self.cell.parked.swap(Cell::WRITING, Acquire) };
        // If this unwinds, dropping `write` puts `TAKEN` back.
        if write.value == Cell::TAKEN {
            write.value = replace(&mut self.value, successor);
        }
        write
    }
}

/// Moves on to the successor, and returns a second reference to it.
#[cold]
fn replace<T>(value: &mut Arc<T>, successor: impl FnOnce(&T) -> T) -> *mut T {
    *value = Arc::new(successor(value));
    Arc::into_raw(Arc::clone(value)).cast_mut()
}

/// A write under way.
///
/// The value has two references. This holds one, so the reader cannot get it. The other is the
/// writer's, which is borrowed mutably for as long as this lives.
pub(crate) struct Write<'a, T> {
    cell: &'a Cell<T>,
    value: *mut T,
}

impl<T> Deref for Write<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: nothing else can reach the value, as the type's documentation explains.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for Write<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for Write<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.cell.parked.store(self.value, Release);
    }
}

/// The end that takes the value.
pub(crate) struct Reader<T> {
    cell: Arc<Cell<T>>,
}

/// What an attempt to take the value found.
pub(crate) enum Take<T> {
    /// A value that has not been taken before. It will never change again.
    Fresh(Arc<T>),
    /// The writer has not started a write since the last take.
    Unchanged,
    /// A write is under way. Try again.
    Writing,
}

impl<T> Reader<T> {
    pub(crate) fn take(&self) -> Take<T> {
        let parked = self.cell.parked.load(Relaxed);
        if parked == Cell::TAKEN {
            return Take::Unchanged;
        }
        if parked == Cell::WRITING {
            return Take::Writing;
        }
        match self.cell.parked.compare_exchange(parked, Cell::TAKEN, Acquire, Relaxed) {
            // SAFETY: the exchange moved the parked count to us, and the writer will see `TAKEN`
            // before it next writes.
            Ok(value) => Take::Fresh(unsafe { Arc::from_raw(value) }),
            Err(_) => Take::Writing,
        }
    }

    /// Whether the writer has not started a write since the last take.
    pub(crate) fn is_unchanged(&self) -> bool {
        self.cell.parked.load(Acquire) == Cell::TAKEN
    }
}
