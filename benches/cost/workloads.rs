//! Programs that do nothing but make spans. Each is given about how many to make, and returns
//! how many it made.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fastrace::prelude::{LocalSpan, SpanContext};
use rayon::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tracing::{Instrument, info_span};

const POLLS_PER_TASK: u64 = 1_000;

pub fn find(workload: &str) -> fn(u64) -> u64 {
    match workload {
        "nested" => nested,
        "two_threads" => two_threads,
        "fastrace" => nested_in_fastrace,
        "rayon_explicit" => rayon_explicit,
        "rayon_inferred" => rayon_inferred,
        "polls" => polls,
        "tasks" => tasks,
        "named" => named,
        "wide" => wide,
        "deep" => deep,
        _ => panic!("unknown workload {workload}"),
    }
}

pub fn entries_per_call(workload: &str) -> u64 {
    if workload == "polls" { POLLS_PER_TASK } else { 1 }
}

fn nested(spans: u64) -> u64 {
    let _root = info_span!("root").entered();
    for _ in 0..spans / 4 {
        let _outer = info_span!("outer").entered();
        info_span!("middle").in_scope(|| info_span!("inner").in_scope(|| black_box(())));
        info_span!("sibling").in_scope(|| black_box(()));
    }
    spans
}

/// The mean time from the end of one span's millisecond of work to the start of the next one's,
/// in nanoseconds. It leaves out the longest 2%, which may have been preempted.
pub fn time_between_long_spans() -> f64 {
    let _root = info_span!("root").entered();
    let work = || {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(1) {}
        (start, Instant::now())
    };
    let spans: Vec<_> = (0..301).map(|_| info_span!("long").in_scope(work)).collect();
    let mut gaps: Vec<_> = spans.windows(2).map(|pair| pair[1].0 - pair[0].1).collect();
    gaps.sort();
    gaps[..294].iter().sum::<Duration>().as_nanos() as f64 / 294.0
}

fn two_threads(spans: u64) -> u64 {
    std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| nested(spans))).map(|thread| thread.join().unwrap())
    })
    .iter()
    .sum()
}

/// The same tree in fastrace's own API. It drops spans past 10,240 under one root.
fn nested_in_fastrace(spans: u64) -> u64 {
    for _ in 0..spans / 4_000 {
        let root = fastrace::Span::root("root", SpanContext::random());
        let _parent = root.set_local_parent();
        for _ in 0..1_000 {
            let _outer = LocalSpan::enter_with_local_parent("outer");
            {
                let _middle = LocalSpan::enter_with_local_parent("middle");
                let _inner = LocalSpan::enter_with_local_parent("inner");
            }
            let _sibling = LocalSpan::enter_with_local_parent("sibling");
        }
    }
    fastrace::flush();
    spans
}

fn rayon_explicit(spans: u64) -> u64 {
    let phase = info_span!("phase").entered();
    let phase = &*phase;
    (0..spans)
        .into_par_iter()
        .for_each(|item| _ = info_span!(parent: phase, "item").in_scope(|| black_box(item)));
    spans
}

fn rayon_inferred(spans: u64) -> u64 {
    let _phase = info_span!("phase").entered();
    (0..spans).into_par_iter().for_each(|item| _ = info_span!("item").in_scope(|| black_box(item)));
    spans
}

fn polls(polls: u64) -> u64 {
    run_tasks(polls / POLLS_PER_TASK, POLLS_PER_TASK) * POLLS_PER_TASK
}

fn tasks(tasks: u64) -> u64 {
    (0..tasks / 400).map(|_| run_tasks(100, 2)).sum()
}

fn run_tasks(tasks: u64, polls: u64) -> u64 {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).build().unwrap());
    let task = move || async move {
        for _ in 1..polls {
            tokio::task::yield_now().await;
        }
    };
    let spawn = async move {
        let spawned: Vec<_> =
            (0..tasks).map(|_| tokio::spawn(task().instrument(info_span!("task")))).collect();
        for task in spawned {
            task.await.unwrap();
        }
    };
    RUNTIME.block_on(RUNTIME.spawn(spawn.instrument(info_span!("spawner")))).unwrap();
    tasks
}

fn named(spans: u64) -> u64 {
    let _root = info_span!("root").entered();
    for name in ["inline", "fold constants", "number values", "remove dead code"]
        .iter()
        .cycle()
        .take(spans as usize)
    {
        info_span!("pass", timing.name = name).in_scope(|| black_box(()));
    }
    spans
}

macro_rules! ten_times {
    ($body:expr) => {{
        ten_times!(@ $body, 0 1 2 3 4 5 6 7 8 9)
    }};
    (@ $body:expr, $($copy:literal)*) => {{
        $(_ = ($copy, $body);)*
    }};
}

/// A thousand call sites under one parent.
fn wide(spans: u64) -> u64 {
    let _root = info_span!("root").entered();
    for _ in 0..spans / 1_000 {
        ten_times!(ten_times!(run(|| ten_times!(enter(info_span!("child"))))));
    }
    spans
}

/// Keeps the thousand call sites from becoming one function, which would compile slowly.
#[inline(never)]
fn run(ten_spans: fn()) {
    ten_spans();
}

#[inline(never)]
fn enter(span: tracing::Span) {
    span.in_scope(|| black_box(()));
}

/// Two call sites that call each other.
fn deep(spans: u64) -> u64 {
    fn descend(pairs: u32) {
        if pairs > 0 {
            info_span!("even").in_scope(|| info_span!("odd").in_scope(|| descend(pairs - 1)));
        }
    }
    let _root = info_span!("root").entered();
    (0..spans / 200).for_each(|_| descend(100));
    spans
}
