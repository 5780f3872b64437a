//! A program whose global allocator is ours.

use std::future::poll_fn;
use std::hint::black_box;
use std::task::Poll;
use std::thread;

use tracing::dispatcher::with_default;
use tracing::{Dispatch, Instrument, info_span};
use tracing_subscriber::prelude::*;
use tracing_timetree::{Allocator, Builder, Handle, Profile};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

fn allocate(bytes: usize) {
    black_box(Vec::<u8>::with_capacity(bytes));
}

fn builder() -> Builder {
    tracing_timetree::builder().with_env(false).with_outputs(["none"]).with_splits(["kind"])
}

/// Each row's allocations and bytes.
fn counts(profile: &Profile) -> String {
    let rows = profile.rows.iter().map(|row| {
        format!("{} {} {}", row.name, row.self_allocs.unwrap(), row.self_alloc_bytes.unwrap())
    });
    rows.collect::<Vec<_>>().join(", ")
}

fn run(program: impl FnOnce(&Dispatch, Handle)) -> String {
    // With a second subscriber, no other test's thread can have a call site cached as disabled.
    let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let (subscriber, guard) = builder().subscriber();
    let dispatch = Dispatch::new(subscriber);
    with_default(&dispatch, || program(&dispatch, guard.handle()));
    counts(&guard.handle().take())
}

#[test]
fn the_innermost_row_is_charged_and_a_realloc_is_one_of_its_new_size() {
    let counts = run(|_, _| {
        allocate(9_999);
        let _outer = info_span!("outer").entered();
        let mut bytes = black_box(vec![0_u8; 10]);
        (0..1_000).for_each(|_| info_span!("inner").in_scope(|| allocate(3)));
        bytes.reserve_exact(90);
        black_box(bytes);
    });
    assert_eq!(counts, "outer 2 110, inner 1000 3000");
}

#[test]
fn the_layers_own_allocations_are_left_out() {
    let long_kinds = [0, 1].map(|kind| format!("{kind:300}"));
    let counts = run(|_, handle| {
        let _outer = info_span!("outer").entered();
        for name in 0..200 {
            let long = &long_kinds[name % 2];
            let span = info_span!("a", timing.name = "b", kind = %long, timing.count.x = 1, timing.count.y = 2, timing.count.z = 3);
            span.in_scope(|| info_span!("c", timing.parallel = true).in_scope(|| ()));
            drop((name % 50 == 0).then(|| handle.snapshot()));
        }
    });
    assert!(counts.split(", ").all(|row| row.ends_with(" 0 0")), "{counts}");
}

#[test]
fn a_profile_that_is_taken_inside_a_span_has_what_its_thread_allocated_so_far() {
    let mut first = None;
    let rest = run(|_, handle| {
        let _span = info_span!("open").entered();
        allocate(5);
        first = Some(handle.take());
        allocate(7);
    });
    assert_eq!([counts(&first.unwrap()), rest], ["open 1 5", "open 1 7"]);
}

#[test]
fn counts_are_exact_with_far_more_threads_than_cores() {
    let counts = run(|dispatch, handle| {
        let work = || (0..2_000).for_each(|_| info_span!("job").in_scope(|| allocate(2)));
        thread::scope(|scope| {
            (0..32).for_each(|_| _ = scope.spawn(|| with_default(dispatch, work)));
            (0..20).for_each(|_| drop(handle.snapshot()));
        });
    });
    assert_eq!(counts, "job 64000 128000");
}

#[test]
fn a_future_is_charged_for_its_polls_on_any_thread_and_for_nothing_between_them() {
    let counts = run(|dispatch, _| {
        let task = poll_fn(|_| (allocate(4), Poll::<()>::Pending).1);
        let mut task = Box::pin(task.instrument(info_span!("task")));
        let mut poll = || {
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            assert!(with_default(dispatch, || task.as_mut().poll(&mut context)).is_pending());
            allocate(1_000);
        };
        poll();
        thread::scope(|scope| _ = scope.spawn(&mut poll));
        poll();
    });
    assert_eq!(counts, "task 3 12");
}

#[test]
fn the_layer_counts_as_the_subscriber_does() {
    let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
    // Without native thread-locals, the registry's are allocated when a thread first closes a span.
    if cfg!(all(windows, target_env = "gnu")) {
        let registry =
            tracing_subscriber::registry().with(tracing_subscriber::layer::Identity::new());
        tracing::subscriber::with_default(registry, || drop(info_span!("first")));
    }
    let (timing, guard) = builder().layer();
    let _scope = tracing_subscriber::registry().with(timing).set_default();
    let _outer = info_span!("outer").entered();
    allocate(1);
    (0..10).for_each(|_| info_span!("inner").in_scope(|| allocate(3)));
    assert_eq!(counts(&guard.handle().take()), "outer 1 1, inner 10 30");
}

#[test]
fn a_thread_local_destructor_is_counted_like_any_other_code() {
    struct Last(tracing::Span);
    impl Drop for Last {
        fn drop(&mut self) {
            allocate(1);
            self.0.in_scope(|| allocate(8));
        }
    }
    thread_local!(static LAST: std::cell::Cell<Option<Last>> = const { std::cell::Cell::new(None) });
    let counts = run(|_, _| {
        let (last, first) = (info_span!("last"), info_span!("first"));
        let work = move || (LAST.set(Some(Last(last))), first.in_scope(|| allocate(2)));
        thread::spawn(work).join().unwrap();
    });
    assert_eq!(counts, "first 1 2, last 1 8");
}
