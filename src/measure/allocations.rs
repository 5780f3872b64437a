//! Counts each thread's allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

/// A global allocator that counts allocations and their bytes for the row that each thread is in.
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
        count(layout.size());
        // SAFETY: the caller's promises carry over.
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: the caller's promises carry over.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size);
        // SAFETY: the caller's promises carry over.
        unsafe { self.0.realloc(pointer, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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

// With constant starts and no destructors, these can be used before `main` and as a thread ends.
thread_local! {
    /// The thread's totals, which may wrap around.
    static TOTAL: Cell<Allocations> = const { Cell::new(Allocations { count: 0, bytes: 0 }) };
    /// The totals when the thread began on the layer's own work, while that lasts.
    static PAUSED_AT: Cell<Option<Allocations>> = const { Cell::new(None) };
}

#[inline(always)]
fn count(size: usize) {
    TOTAL.with(|total| {
        let Allocations { count, bytes } = total.get();
        let (count, bytes) = (count.wrapping_add(1), bytes.wrapping_add(size as u64));
        total.set(Allocations { count, bytes });
    });
}

/// Whether the global allocator is an [`Allocator`], or passes requests on to one.
pub(crate) fn counts_allocations() -> bool {
    let (_uncounted, before) = (Uncounted::begin(), TOTAL.get());
    drop(black_box(Box::new(0_u8)));
    TOTAL.get() != before
}

/// While this lives, the thread's allocations are the layer's own, and no row is charged for them.
/// The allocator counts them like any others, so that it need not check. They are taken off again.
pub(crate) struct Uncounted {
    is_outermost: bool,
}

impl Uncounted {
    #[inline]
    pub(crate) fn begin() -> Self {
        let is_outermost = PAUSED_AT.get().is_none();
        if is_outermost {
            PAUSED_AT.set(Some(TOTAL.get()));
        }
        Self { is_outermost }
    }
}

impl Drop for Uncounted {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            PAUSED_AT.take().inspect(|&total| TOTAL.set(total));
        }
    }
}

/// Follows the allocations of the thread that made it.
#[derive(Debug)]
pub(crate) struct AllocationReader {
    latest: Allocations,
}

impl AllocationReader {
    pub(crate) fn new() -> Self {
        Self { latest: Self::total() }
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
        PAUSED_AT.get().unwrap_or(TOTAL.get())
    }
}
