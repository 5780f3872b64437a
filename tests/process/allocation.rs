//! What the layer allocates, and what happens when the allocator makes spans.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tracing::{Span, info_span};

use crate::child::calls;
use crate::{Case, asserts};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    /// Called on each allocation that it did not cause itself.
    static HOOK: Cell<Option<fn()>> = const { Cell::new(None) };
    /// Set by a hook that is not to be called again.
    static FORGET_HOOK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) static LIVE_BYTES: AtomicI64 = AtomicI64::new(0);

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as i64, Relaxed);
        if prepare_thread_locals() {
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
            if let Some(hook) = HOOK.take() {
                hook();
                HOOK.set(Some(hook).filter(|_| !FORGET_HOOK.get()));
            }
        }
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as i64, Relaxed);
        // SAFETY: the caller's promises carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Says whether the allocator may use its thread-locals.
#[cfg(not(windows))]
fn prepare_thread_locals() -> bool {
    true
}

/// An older Rust allocates each thread-local on first use here. Those allocations are refused them.
#[cfg(windows)]
fn prepare_thread_locals() -> bool {
    use std::sync::LazyLock;

    use windows_sys::Win32::System::Threading::{TlsAlloc, TlsGetValue, TlsSetValue};

    // SAFETY: the call takes no arguments.
    static IS_PREPARING: LazyLock<u32> = LazyLock::new(|| unsafe { TlsAlloc() });
    // SAFETY: the slot is never freed, and its value is never used as a pointer.
    unsafe {
        if !TlsGetValue(*IS_PREPARING).is_null() {
            return false;
        }
        TlsSetValue(*IS_PREPARING, std::ptr::dangling());
        _ = (ALLOCATIONS.get(), HOOK.get(), FORGET_HOOK.get());
        TlsSetValue(*IS_PREPARING, std::ptr::null());
    }
    true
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
    asserts("nor_does_it_after_a_profile_has_been_taken", || {
        let builder = tracing_timetree::builder().with_clock(Ticking::default());
        let guard = builder.with_splits(["kind"]).with_outputs(["none"]).init();
        let (phase, reused) = (info_span!("phase").entered(), info_span!("reused"));
        let work = || every_kind_of_span(&phase, &reused);
        allocations(work);
        for _ in 0..3 {
            guard.handle().take();
            let before = ALLOCATIONS.get();
            (0..100).for_each(|_| work());
            assert_eq!(ALLOCATIONS.get(), before);
        }
    }),
    asserts("memory_is_flat_however_long_nothing_is_collected", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        let pause = || {
            let start = std::time::Instant::now();
            while start.elapsed() < Duration::from_micros(15) {}
        };
        let job = || info_span!("job").in_scope(|| ());
        let round = || {
            (0..3_000).for_each(|_| (job(), pause()).0);
            (0..300).for_each(|_| thread::spawn(job).join().unwrap());
        };
        round();
        let before = LIVE_BYTES.load(Relaxed);
        (0..3).for_each(|_| round());
        // Each of the 900 threads would keep over 30,000 bytes if its buffer were not used again.
        let growth = LIVE_BYTES.load(Relaxed) - before;
        assert!(growth < 300_000, "{growth} bytes more");
        assert_eq!(calls(&guard.handle().take()), "job 13200");
    }),
    #[cfg(target_os = "linux")]
    asserts("rows_that_there_is_no_memory_for_go_to_other", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
        // SAFETY: the pointer is to a live value.
        unsafe {
            let most = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + (50 << 20);
            libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: most, rlim_max: most });
        }
        for outer in 0..200 {
            let inner = |inner| info_span!("inner", timing.name = inner).in_scope(|| ());
            info_span!("outer", timing.name = outer).in_scope(|| (0..200).for_each(inner));
        }
        let profile = guard.handle().take();
        assert_eq!(profile.rows.iter().map(|row| row.calls).sum::<u64>(), 200 * 201);
        assert!(profile.to_string().contains("Memory ran short after"));
    }),
    asserts("a_thread_that_is_stuck_in_a_write_is_reported_and_loses_nothing", || {
        static HELD: Barrier = Barrier::new(2);
        let guard = tracing_timetree::builder()
            .with_clock(Ticking::default())
            .with_outputs(["none"])
            .init();
        let job = || info_span!("job").in_scope(|| ());
        let stuck = thread::spawn(move || {
            job();
            // Room for a row's histogram is allocated at its second duration.
            HOOK.set(Some(|| _ = (HELD.wait(), HELD.wait(), FORGET_HOOK.set(true))));
            job();
        });
        HELD.wait();
        let incomplete = guard.handle().take();
        assert_eq!((calls(&incomplete).as_str(), incomplete.unread_threads), ("", 1));
        assert!(incomplete.to_string().contains("Incomplete: 1 thread"), "{incomplete}");
        HELD.wait();
        stuck.join().unwrap();
        let rest = guard.handle().take();
        assert_eq!((calls(&rest).as_str(), rest.unread_threads), ("job 2", 0));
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
