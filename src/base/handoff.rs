//! Two values: one thread writes to one of them while a reader has the other.
//!
//! The reader asks the writer to change sides, and the writer does so when it next writes. The
//! reader need not wait for that. It may read the old side as soon as no write to it is under
//! way, since every later write goes to the new side. So an idle writer does not have to help, a
//! busy one cannot keep the reader out, and the writer never waits.
//!
//! ```text
//! writer   [write 0]     [write 0]          [0 → 1, write 1]   [write 1]
//! reader                    ^ asks  ^ reads side 0 from here on        ^ may reuse side 0
//! ```
//!
//! Each end announces what it is about to do, runs a fence, and then looks at the other's word. So
//! either the writer sees the reader's request, or the reader sees that a write has begun.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::base::sync::{AtomicUsize, Fences};

/// The bit of `wanted` and of `state` that names a side.
const SIDE: usize = 1;
/// In `state`: the writer is changing the value on that side.
const WRITING: usize = 2;
/// In `state`: the writer is reading that side, to set up the other.
const SWITCHING: usize = 4;

/// Makes the two ends. The writer starts on `first`.
pub(crate) fn handoff<T>(first: T, second: T) -> (Writer<T>, Reader<T>) {
    let cell = Arc::new(Cell {
        wanted: AtomicUsize::new(0),
        state: AtomicUsize::new(0),
        values: [first, second].map(UnsafeCell::new),
    });
    let fences = Fences::get();
    (
        Writer { value: cell.value(0), cell: Arc::clone(&cell), side: 0, fences },
        Reader { cell, side: 0, has_asked: false, needs_fence: false },
    )
}

/// Runs one fence for all these readers, which is far quicker than one each. Any write that they
/// do not see from here on will see all that the calling thread has done so far.
pub(crate) fn synchronise<'a, T: 'a>(readers: impl IntoIterator<Item = &'a mut Reader<T>>) {
    readers.into_iter().for_each(|reader| reader.needs_fence = false);
    Fences::get().rare();
}

/// On cache lines of its own, since the writer changes it twice for each span.
#[repr(C, align(128))]
struct Cell<T> {
    /// The side that the reader wants the writer on.
    wanted: AtomicUsize,
    /// The side that the writer is on, and what it is doing there.
    state: AtomicUsize,
    values: [UnsafeCell<T>; 2],
}

// SAFETY: the two ends take turns as the module's documentation describes. Either may change a
// value, which needs `Send`, and both may read one at once, which needs `Sync`.
unsafe impl<T: Send + Sync> Sync for Cell<T> {}

impl<T> Cell<T> {
    #[inline(always)]
    fn value(&self, side: usize) -> *mut T {
        self.values[side & SIDE].get()
    }
}

/// The end that changes the values.
pub(crate) struct Writer<T> {
    cell: Arc<Cell<T>>,
    side: usize,
    /// The value on that side.
    value: *mut T,
    fences: Fences,
}

// SAFETY: the pointer is into the cell, which this keeps alive and which is `Sync`.
unsafe impl<T: Send + Sync> Send for Writer<T> {}

impl<T> Writer<T> {
    /// The value as the latest write left it.
    #[inline(always)]
    pub(crate) fn peek(&self) -> &T {
        // SAFETY: the reader never changes the side that the writer is on.
        unsafe { &*self.value }
    }

    /// Begins a write. If the reader has asked for a change of sides, `switch` first gets the
    /// old value and the new one.
    #[inline(always)]
    pub(crate) fn write(&mut self, switch: impl FnOnce(&T, &mut T)) -> Write<'_, T> {
        if !self.announce() {
            self.change_sides(switch);
        }
        Write { value: self.value, state: &self.cell.state, side: self.side }
    }

    /// Begins a write, unless the reader has asked for a change of sides.
    #[inline(always)]
    pub(crate) fn try_write(&mut self) -> Option<Write<'_, T>> {
        let write = Write { value: self.value, state: &self.cell.state, side: self.side };
        self.announce().then_some(write)
    }

    /// Tells the reader that a write begins, and says whether it still wants this side.
    #[inline(always)]
    fn announce(&self) -> bool {
        let cell = &*self.cell;
        let side = self.side;
        cell.state.store(side | WRITING, Release);
        self.fences.frequent();
        cell.wanted.load(Acquire) == side
    }

    #[cold]
    fn change_sides(&mut self, switch: impl FnOnce(&T, &mut T)) {
        self.cell.state.store(self.side | SWITCHING, Release);
        // SAFETY: the reader gave up the other side when it asked for the change.
        switch(self.peek(), unsafe { &mut *self.cell.value(self.side ^ SIDE) });
        self.side ^= SIDE;
        self.value = self.cell.value(self.side);
        self.cell.state.store(self.side | WRITING, Release);
    }
}

/// A write under way.
///
/// The reader wanted this side when the write began. If it asks for a change after that, it sees
/// `WRITING` and keeps away. So nothing else can reach the value until this is dropped.
pub(crate) struct Write<'a, T> {
    value: *mut T,
    state: &'a AtomicUsize,
    side: usize,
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
    #[inline(always)]
    fn drop(&mut self) {
        self.state.store(self.side, Release);
    }
}

/// The end that takes the values.
pub(crate) struct Reader<T> {
    cell: Arc<Cell<T>>,
    /// The side that the reader wants the writer on.
    side: usize,
    /// Whether the other side has been asked for and not yet taken.
    has_asked: bool,
    /// Whether no fence has been run since it was.
    needs_fence: bool,
}

/// What came of asking for the writer's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    /// [`Reader::take`] will give it.
    Granted,
    /// There is nothing to take: the writer has not begun a write since the last request.
    Unchanged,
    /// The writer is still answering the last request. Ask again.
    Busy,
}

impl<T> Reader<T> {
    /// The value that the writer will move to next, unless it is still in use.
    pub(crate) fn spare(&mut self) -> Option<&mut T> {
        let is_free = !self.has_asked && self.cell.state.load(Acquire) & SIDE == self.side;
        // SAFETY: the writer has left that side, and does not come back until it is asked to.
        is_free.then(|| unsafe { &mut *self.cell.value(self.side ^ SIDE) })
    }

    /// Asks the writer to move to the spare value, once `prepare` has made that ready.
    pub(crate) fn ask(&mut self, prepare: impl FnOnce(&mut T)) -> Answer {
        let Some(spare) = self.spare() else {
            return if self.is_unchanged() { Answer::Unchanged } else { Answer::Busy };
        };
        prepare(spare);
        (self.side, self.has_asked, self.needs_fence) = (self.side ^ SIDE, true, true);
        self.cell.wanted.store(self.side, Release);
        Answer::Granted
    }

    /// Takes the value that was asked for, and says whether it could. It cannot while a write to
    /// that value is under way.
    pub(crate) fn take(&mut self) -> bool {
        if self.needs_fence {
            synchronise([&mut *self]);
        }
        self.has_asked &= self.cell.state.load(Acquire) == (self.side ^ SIDE) | WRITING;
        !self.has_asked
    }

    /// The value that was last taken, until another is asked for.
    pub(crate) fn taken(&self) -> Option<&T> {
        // SAFETY: the last write to that side has ended. The writer at most reads it now, and
        // cannot be asked to come back to it while this borrow lasts.
        (!self.has_asked).then(|| unsafe { &*self.cell.value(self.side ^ SIDE) })
    }

    /// Whether the writer has not begun a write since the value that was last taken. A write
    /// that began after the latest call of [`synchronise`] may be missed.
    pub(crate) fn is_unchanged(&self) -> bool {
        !self.has_asked && self.cell.state.load(Acquire) == self.side ^ SIDE
    }

    pub(crate) fn is_writer_dropped(&mut self) -> bool {
        Arc::get_mut(&mut self.cell).is_some()
    }
}
