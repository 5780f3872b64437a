//! Counts each thread's allocations, and shows some of its blocks to the heap's books.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use super::heap::{Books, HeapWatch, Holder, Picker};
use crate::base::platform::locals::lasting_local;
use crate::base::platform::{ThreadName, own_name};
use crate::place::PublicStack;

/// A global allocator that counts allocations and their bytes for the row that each thread is in.
/// From a sample of the blocks, it also tells which rows hold the memory, and which did at its peak.
///
/// It passes every request on unchanged, and works with or without a subscriber.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: tracing_timetree::Allocator = tracing_timetree::Allocator::system();
///
/// fn main() {
///     let guard = tracing_timetree::init();
///     tracing::info_span!("load").in_scope(|| std::hint::black_box(vec![0_u8; 1_000]));
///
///     let load = &guard.handle().take().rows[0];
///     assert_eq!((load.self_allocs, load.self_alloc_bytes), (Some(1), Some(1_000)));
/// }
/// ```
#[derive(Debug, Default)]
pub struct Allocator<A = System>(A);

impl Allocator {
    /// Counts the system allocator's work.
    pub const fn system() -> Self {
        Self(System)
    }
}

impl<A> Allocator<A> {
    /// Counts the work of another allocator, such as jemalloc.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

// SAFETY: every request goes to the inner allocator unchanged, and counting cannot unwind.
#[allow(unsafe_code)]
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises carry over.
        count(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises carry over.
        count(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let followed = forget(pointer, layout);
        // SAFETY: the caller's promises carry over.
        let block = unsafe { self.0.realloc(pointer, layout, new_size) };
        if let Some(followed) = followed.filter(|_| block.is_null()) {
            Books::get().follow(pointer.addr(), layout.size() as u64, followed);
        }
        count(block, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        forget(pointer, layout);
        // SAFETY: the caller's promises carry over.
        unsafe { self.0.dealloc(pointer, layout) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allocations {
    pub count: u64,
    pub bytes: u64,
}

impl Allocations {
    pub(crate) fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

struct ThreadAllocations {
    /// The thread's totals, which may wrap around.
    total: Cell<Allocations>,
    /// The totals when the thread began on the layer's own work, while that lasts.
    paused_at: Cell<Option<Allocations>>,
    /// The total of bytes at which the picker's next mark lies.
    next_mark: Cell<u64>,
    picker: Cell<Picker>,
    /// The thread's stack in the layer that watches the heap, with that watch's generation.
    stack: Cell<Option<(NonNull<PublicStack>, u32)>>,
    /// The thread's name as it was last read, and how often it has been wanted.
    name: Cell<(ThreadName, u64)>,
}

impl ThreadAllocations {
    /// Shows the books a new block that has passed the next mark.
    #[cold]
    fn pass_mark(&self, block: *mut u8, size: u64) {
        Books::get().note_use();
        // The end of a pause takes the total back to before the mark.
        if self.paused_at.get().is_some() {
            return;
        }
        let Allocations { count, bytes: end } = self.total.get();
        // A request that is refused may be of any size. Only one that is too small to pass a mark counts.
        if block.is_null() {
            let bytes = end.wrapping_sub(size);
            return self.total.set(Allocations { count: count.wrapping_sub(1), bytes });
        }
        let mark = self.next_mark.get().wrapping_sub(end.wrapping_sub(size)).min(size);
        let mut picker = self.picker.get();
        let holder = |generation| self.holder(generation);
        let ahead = Books::get().add((block.addr(), size), (&mut picker, mark), holder);
        self.picker.set(picker);
        self.next_mark.set(end.wrapping_add(ahead));
    }

    #[allow(unsafe_code)]
    fn holder(&self, generation: u32) -> Holder {
        let stack = self.stack.get().filter(|&(_, of)| of == generation);
        // SAFETY: the `AllocationReader` that has set the pointer keeps the stack alive, and takes
        // the pointer away when it is dropped.
        if let Some(row) = stack.and_then(|(stack, _)| unsafe { stack.as_ref() }.innermost_row()) {
            return Holder::Row(row);
        }
        // Reading the name takes a system call, and a thread names itself early or never.
        let (name, uses) = self.name.get();
        let name = if (uses + 1).is_power_of_two() { own_name() } else { name };
        self.name.set((name, uses + 1));
        Holder::Threads(name)
    }
}

lasting_local! {
    static ALLOCATIONS: ThreadAllocations = ThreadAllocations {
        total: Cell::new(Allocations { count: 0, bytes: 0 }),
        paused_at: Cell::new(None),
        next_mark: Cell::new(0),
        picker: Cell::new(Picker::NEW),
        stack: Cell::new(None),
        name: Cell::new(([0; 16], 0)),
    };
}

/// Runs `work` on this thread's totals. If the system had no room for them, the thread counts
/// nothing.
#[inline(always)]
fn with_allocations<R: Default>(work: impl FnOnce(&ThreadAllocations) -> R) -> R {
    ALLOCATIONS.try_with(work).unwrap_or_default()
}

/// Counts a request for `size` bytes, and passes on the block that it got.
#[inline(always)]
fn count(block: *mut u8, size: usize) -> *mut u8 {
    with_allocations(|thread| {
        let Allocations { count, bytes } = thread.total.get();
        let count = count.wrapping_add(1);
        let bytes = bytes.wrapping_add(size as u64);
        thread.total.set(Allocations { count, bytes });
        if bytes.wrapping_sub(thread.next_mark.get()) as i64 > 0 {
            thread.pass_mark(block, size as u64);
        }
    });
    block
}

/// Stops following a block. This must come before it is freed, since another thread may get its
/// address straight afterwards.
#[inline(always)]
fn forget(block: *mut u8, layout: Layout) -> Option<u64> {
    let books = Books::get();
    books.may_follow(block.addr()).then(|| books.remove(block.addr(), layout.size() as u64))?
}

/// Whether the global allocator is an [`Allocator`], or passes requests on to one.
pub(crate) fn counts_allocations() -> bool {
    let _uncounted = Uncounted::begin();
    let total = || with_allocations(|thread| thread.total.get());
    let before = total();
    drop(black_box(Box::new(0_u8)));
    total() != before
}

/// While this lives, the thread's allocations are the layer's own, and no row is charged for them.
/// The allocator counts them like any others, so that it need not check. They are taken off again.
pub(crate) struct Uncounted {
    is_outermost: bool,
}

impl Uncounted {
    #[inline]
    pub(crate) fn begin() -> Self {
        let is_outermost = with_allocations(|thread| {
            let is_outermost = thread.paused_at.get().is_none();
            if is_outermost {
                thread.paused_at.set(Some(thread.total.get()));
            }
            is_outermost
        });
        Self { is_outermost }
    }
}

impl Drop for Uncounted {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            with_allocations(|thread| {
                if let Some(total) = thread.paused_at.take() {
                    thread.total.set(total);
                }
            });
        }
    }
}

/// Follows the allocations of the thread that made it.
#[derive(Debug)]
pub(crate) struct AllocationReader {
    latest: Allocations,
    /// The stack that the allocator has been shown, if any.
    stack: Option<Arc<PublicStack>>,
    _on_one_thread: PhantomData<*const ()>,
}

impl Drop for AllocationReader {
    fn drop(&mut self) {
        let Some(own) = self.stack.as_deref().map(NonNull::from) else { return };
        with_allocations(|thread| thread.stack.set(thread.stack.get().filter(|it| it.0 != own)));
    }
}

impl AllocationReader {
    /// If the layer watches the heap, the thread's blocks will belong to the rows on its `stack`.
    pub(crate) fn new(watch: Option<&HeapWatch>, stack: &Arc<PublicStack>) -> Self {
        let watch = watch.filter(|watch| watch.is_active());
        if let Some(watch) = watch {
            let shown = (NonNull::from(&**stack), watch.generation);
            with_allocations(|thread| thread.stack.set(Some(shown)));
        }
        Self {
            latest: Self::total(),
            stack: watch.map(|_| Arc::clone(stack)),
            _on_one_thread: PhantomData,
        }
    }

    /// What the program has allocated on this thread since the last call.
    pub(crate) fn rise(&mut self) -> Allocations {
        let before = std::mem::replace(&mut self.latest, Self::total());
        Allocations {
            count: self.latest.count.wrapping_sub(before.count),
            bytes: self.latest.bytes.wrapping_sub(before.bytes),
        }
    }

    fn total() -> Allocations {
        with_allocations(|thread| thread.paused_at.get().unwrap_or(thread.total.get()))
    }
}
