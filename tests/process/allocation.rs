//! What the layer allocates, and what happens when the allocator makes spans.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tracing::{Span, info_span};

use crate::child::calls;
use crate::{Case, asserts};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    /// Called on each allocation that it did not cause itself.
    static HOOK: Cell<Option<fn()>> = const { Cell::new(None) };
}

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if let Some(hook) = HOOK.take() {
            hook();
            HOOK.set(Some(hook));
        }
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Moves on by 100 ns whenever it is read, so that spans are short even in a debug build.
#[derive(Default)]
struct Ticking(AtomicU64);

impl tracing_timetree::Clock for Ticking {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.0.fetch_add(100, Relaxed))
    }
}

/// The allocations in many runs of `work`, once its rows are known.
fn allocations(work: impl Fn()) -> u64 {
    (0..3).for_each(|_| work());
    let before = ALLOCATIONS.get();
    (0..5_000).for_each(|_| work());
    ALLOCATIONS.get() - before
}

fn every_kind_of_span(parent: &Span, reused: &Span) {
    info_span!("outer").in_scope(|| info_span!("inner", unread = ?[1, 2]).in_scope(|| ()));
    info_span!(parent: parent, "explicit").in_scope(|| ());
    info_span!(parent: &info_span!("grouping"), "grouped").in_scope(|| ());
    info_span!("labelled", timing.name = %7, timing.category = "io", kind = "split")
        .in_scope(|| ());
    info_span!("parallel", timing.parallel = true).in_scope(|| ());
    reused.in_scope(|| ());
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_span_of_a_known_row_allocates_nothing", || {
        let builder = tracing_timetree::builder().with_clock(Ticking::default());
        let guard = builder.with_splits(["kind"]).with_outputs(["none"]).init();
        let (phase, reused) = (info_span!("phase").entered(), info_span!("reused"));
        let (phase, reused) = (&*phase, &reused);
        let count = || allocations(|| every_kind_of_span(phase, reused));
        assert_eq!(count(), 0, "on the thread that built the layer");
        assert_eq!(thread::scope(|scope| scope.spawn(count).join().unwrap()), 0, "on a worker");
        assert_eq!(
            guard.handle().take().find(["phase", "outer", "inner"]).unwrap().calls,
            2 * 5_003
        );
        assert_eq!(
            allocations(|| drop(std::hint::black_box(Box::new(0)))),
            5_000,
            "the count works"
        );
    }),
    asserts("an_allocator_may_make_spans_and_take_profiles", || {
        static HANDLE: std::sync::OnceLock<tracing_timetree::Handle> = std::sync::OnceLock::new();
        let guard = tracing_timetree::init();
        HANDLE.set(guard.handle()).unwrap();
        let hook = || info_span!("allocate").in_scope(|| drop(HANDLE.get().unwrap().snapshot()));
        let job = move |name: u32| {
            let named =
                |name: u32| info_span!("job", timing.name = name).in_scope(|| drop(Box::new(name)));
            // The registry cannot be re-entered while it sets up a call site or a thread.
            info_span!("warm_up").in_scope(|| info_span!("warm_up").in_scope(hook));
            named(0);
            HOOK.set(Some(hook));
            named(name);
            drop(HANDLE.get().unwrap().snapshot());
            HOOK.set(None);
        };
        job(1);
        (2..5).for_each(|name| thread::spawn(move || job(name)).join().unwrap());
        info_span!("later").in_scope(|| ());
        let rows = calls(&guard.handle().take());
        assert!(
            ["0 4", "1 1", "2 1", "3 1", "4 1", "later 1"]
                .iter()
                .all(|row| rows.split(", ").any(|found| found == *row)),
            "{rows}"
        );
    }),
];
