//! Every feature at once, and the cost of the watcher.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use tracing::info_span;
use tracing_timetree::{Builder, gpu};

use crate::load::spin;
use crate::{Case, growth};

pub const CASES: &[(&str, Case)] = &[
    ("everything: all features, 500 busy threads and 100,000 open entries", everything),
    ("watcher: 8 threads that compute", |builder| watched(builder, [8, 0], || spin(1_000))),
    ("watcher: 1,000 threads that compute and sleep", |builder| {
        watched(builder, [1_000, 0], || (spin(100), thread::sleep(Duration::from_millis(60))).1)
    }),
    ("watcher: one that computes, beside 2,000 idle ones", |builder| {
        watched(builder, [1, 2_000], || spin(1_000))
    }),
    ("watcher: one that sleeps", |builder| {
        watched(builder, [1, 0], || thread::sleep(Duration::from_millis(500)))
    }),
];

fn everything(builder: Builder) -> String {
    const THREADS: u64 = 500;
    const FRAMES: u64 = 2_000;
    const OPEN: u32 = 100_000;
    const SHORT_THREADS: u64 = 20_000;
    let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
    let guard = builder
        .with_outputs(["run.trace", "run.json", "run.prom"].map(|name| folder.path().join(name)))
        .with_interval(Duration::from_millis(500))
        .with_slowest_directives("request,frame")
        .with_splits(["level"])
        .with_sampling(cfg!(feature = "sample"))
        .with_signals(cfg!(feature = "signals"))
        .init();
    let frames = |queue: String| {
        for frame in 0..FRAMES {
            let _frame = info_span!("frame", level = frame % 100, timing.count.bytes = 8).entered();
            let now = start.elapsed();
            gpu::ticket("draw").complete_on(&queue, now, now + Duration::from_micros(1));
        }
    };
    thread::scope(|scope| {
        (0..THREADS).for_each(|number| _ = scope.spawn(move || frames(format!("{}", number % 8))));
        scope.spawn(|| growth::held_guards(OPEN));
        scope.spawn(|| growth::nested(OPEN));
        for _ in 0..SHORT_THREADS {
            thread::spawn(|| info_span!("short").in_scope(|| ())).join().unwrap();
        }
    });
    let calls: u64 = guard.handle().snapshot().rows.iter().map(|row| row.calls).sum();
    assert_eq!(calls, 2 * THREADS * FRAMES + 2 * u64::from(OPEN) + SHORT_THREADS);
    drop(guard);
    format!("{calls} calls in {:.1?}", start.elapsed())
}

/// Repeats `step` for ten seconds on so many threads, beside so many that do nothing.
fn watched(builder: Builder, [busy, idle]: [usize; 2], step: fn()) -> String {
    let (guard, end, start) = (builder.init(), Barrier::new(idle + 1), Instant::now());
    let work = || {
        while start.elapsed() < Duration::from_secs(10) {
            info_span!("step").in_scope(step);
        }
    };
    let profile = thread::scope(|scope| {
        (0..idle).for_each(|_| _ = scope.spawn(|| end.wait()));
        thread::scope(|scope| (0..busy).for_each(|_| _ = scope.spawn(work)));
        let profile = guard.handle().take();
        end.wait();
        profile
    });
    let own = profile.outside.iter().find(|each| each.thread == "timetree");
    let percent = |whole: u64| 100.0 * own.map_or(0, |own| own.cpu_ns) as f64 / whole as f64;
    let [of_core, of_all] = [profile.elapsed_ns, profile.process.unwrap().cpu_ns].map(percent);
    let path = if profile.rows[0].gain_ns.is_some() { "with" } else { "without" };
    format!("{of_core:.2}% of a core, {of_all:.2}% of the CPU time, {path} a critical path")
}
