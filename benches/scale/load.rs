//! Programs with far more runnable threads than a small machine has cores.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use tracing::info_span;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;
use tracing_timetree::{Builder, Guard, Profile};

use crate::pauses::Pauses;
use crate::{Case, support};

pub const CASES: &[(&str, Case)] = &[
    ("load: 100 threads that sleep 50 µs", |builder| sleepers(Some(builder.init()))),
    ("load: the same with an empty layer", |_| sleepers(empty_layer())),
    ("load: 1 thread over 10,000 rows", |builder| sweeps(start(builder), 1, 10_000, None)),
    ("load: 16 threads over 90,000 rows", |builder| sweeps(start(builder), 16, 90_000, None)),
    ("load: 8 threads over 10,000 rows, a snapshot each 100 ms", |builder| {
        sweeps(start(builder), 8, 10_000, Some(Duration::from_millis(100)))
    }),
    ("load: the same with an empty layer and no snapshot", |_| {
        sweeps(empty_layer(), 8, 10_000, None)
    }),
    ("load: profiles beside 64 threads in 100 µs spans", |builder| profiles(builder, 100)),
    ("load: profiles beside 64 threads in empty spans", |builder| profiles(builder, 0)),
    ("load: a parent of 1 ms children beside 3 spinning threads", preempted),
    ("load: equal work in long and in short spans, beside the same", unequal_spans),
    ("load: 400 layers with a one-hour interval", many_layers),
    ("load: requests that arrive at random on 8 threads", requests),
];

fn start(builder: Builder) -> Option<Guard> {
    Some(builder.with_max_values(1_000).init())
}

fn empty_layer() -> Option<Guard> {
    tracing_subscriber::registry().with(Identity::new()).init();
    None
}

pub fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

fn calls(profile: &Profile, name: &str) -> u64 {
    let rows = profile.rows.iter().filter(|row| row.span.as_ref().unwrap_or(&row.name) == name);
    rows.map(|row| row.calls).sum()
}

/// Runs `work` on so many threads until `meanwhile` returns. `work` is told whether to go on.
pub fn beside<T: Send, R>(
    threads: usize,
    work: impl Fn(&dyn Fn() -> bool) -> T + Sync,
    meanwhile: impl FnOnce() -> R,
) -> (Vec<T>, R) {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let threads: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| work(&|| !done.load(Relaxed)))).collect();
        let result = meanwhile();
        done.store(true, Relaxed);
        (threads.into_iter().map(|thread| thread.join().unwrap()).collect(), result)
    })
}

fn sleepers(guard: Option<Guard>) -> String {
    let work = |go_on: &dyn Fn() -> bool| {
        let mut pauses = Pauses::default();
        while go_on() {
            pauses.time(|| info_span!("job").in_scope(|| ()));
            thread::sleep(Duration::from_micros(50));
        }
        pauses
    };
    let (pauses, [early, late]) = beside(100, work, || {
        [2, 6].map(|seconds| {
            thread::sleep(Duration::from_secs(seconds));
            support::peak_memory().unwrap_or(f64::NAN)
        })
    });
    let pauses = pauses.into_iter().fold(Pauses::default(), Pauses::merge);
    if let Some(guard) = guard {
        assert_eq!(calls(&guard.handle().take(), "job"), pauses.count());
    }
    format!("{early:.1} MiB after 2 s and {late:.1} after 8; {pauses}")
}

/// Each thread runs every row in turn. Its first time round is measured by itself.
fn sweeps(guard: Option<Guard>, threads: usize, rows: u64, snapshots: Option<Duration>) -> String {
    let warm = AtomicU64::new(0);
    let sweep = |pauses: &mut Pauses| {
        for outer in 0..rows / 500 {
            let _outer = info_span!("outer", timing.name = outer).entered();
            for inner in 1..500 {
                pauses.time(|| info_span!("inner", timing.name = inner).in_scope(|| ()));
            }
        }
    };
    let work = |go_on: &dyn Fn() -> bool| {
        let (mut new, mut known) = Default::default();
        sweep(&mut new);
        warm.fetch_add(1, Relaxed);
        while go_on() {
            sweep(&mut known);
        }
        (new, known)
    };
    let (pauses, ()) = beside(threads, work, || {
        while warm.load(Relaxed) < threads as u64 {
            thread::sleep(Duration::from_millis(10));
        }
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(5) {
            thread::sleep(snapshots.unwrap_or(Duration::from_secs(1)));
            snapshots.and(guard.as_ref()).map(|guard| guard.handle().snapshot());
        }
    });
    let (new, known): (Vec<_>, Vec<_>) = pauses.into_iter().unzip();
    let [new, known] =
        [new, known].map(|all| all.into_iter().fold(Pauses::default(), Pauses::merge));
    if let Some(guard) = guard {
        assert_eq!(calls(&guard.handle().take(), "inner"), new.count() + known.count());
    }
    format!("known rows: {known}; new rows: {new}")
}

/// Takes ten profiles, and checks that they hold every call that had finished before each.
fn profiles(builder: Builder, micros: u64) -> String {
    let (guard, finished) = (builder.init(), AtomicU64::new(0));
    let work = |go_on: &dyn Fn() -> bool| {
        while go_on() {
            info_span!("job").in_scope(|| spin(micros));
            finished.fetch_add(1, Relaxed);
        }
    };
    let (_, (slowest, least_wall)) = beside(64, work, || {
        let (mut seen, mut slowest, mut least_wall) = (0, Duration::ZERO, f64::MAX);
        thread::sleep(Duration::from_secs(1));
        for round in 0..10 {
            thread::sleep(Duration::from_millis(300));
            let (before, start) = (finished.load(Relaxed), Instant::now());
            let profile = guard.handle().take();
            slowest = slowest.max(start.elapsed());
            seen += profile.rows[0].durations.count();
            assert!(seen >= before && profile.unread_threads == 0, "{seen} of {before} calls");
            if round > 0 {
                least_wall =
                    least_wall.min(profile.rows[0].wall_ns as f64 / profile.elapsed_ns as f64);
            }
        }
        (slowest, 100.0 * least_wall)
    });
    format!(
        "every finished call; the slowest took {slowest:.0?}; wall is at least {least_wall:.1}% of each"
    )
}

fn preempted(builder: Builder) -> String {
    let guard = builder.init();
    let work = || {
        info_span!("parent")
            .in_scope(|| (0..2_000).for_each(|_| info_span!("child").in_scope(|| spin(1_000))))
    };
    let share = || {
        let profile = guard.handle().take();
        100.0 * profile.rows[0].self_ns as f64 / profile.rows[0].wall_ns as f64
    };
    let (_, (home, other)) = beside(3, spinning, || {
        work();
        let home = share();
        thread::scope(|scope| _ = scope.spawn(work));
        (home, share())
    });
    format!("the parent's self time is {home:.2}% on the home thread, and {other:.2}% on another")
}

/// The clocks are read after long spans more than after short ones, which must not draw the
/// waits for a core to them.
fn unequal_spans(builder: Builder) -> String {
    let guard = builder.init();
    let compute =
        |steps: u64| _ = (0..steps).fold(1_u64, |x, step| black_box(x.wrapping_mul(step | 1)));
    let share = || {
        for _ in 0..4_000 {
            info_span!("long").in_scope(|| compute(200_000));
            info_span!("short")
                .in_scope(|| (0..100).for_each(|_| info_span!("step").in_scope(|| compute(2_000))));
        }
        let profile = guard.handle().take();
        let slowdown = |name| {
            profile.find([name]).map(|row| row.wall_ns as f64 / row.cpu_ns.unwrap_or(0) as f64)
        };
        format!("{:.2} and {:.2}", slowdown("long").unwrap(), slowdown("short").unwrap())
    };
    let (_, (home, other)) = beside(3, spinning, || {
        (share(), thread::scope(|scope| scope.spawn(share).join().unwrap()))
    });
    format!("wall over CPU time is {home} on the home thread, and {other} on another")
}

fn spinning(go_on: &dyn Fn() -> bool) {
    while go_on() {}
}

fn many_layers(builder: Builder) -> String {
    for _ in 0..400 {
        let (timing, _guard) = builder.clone().with_interval(Duration::from_secs(3_600)).layer();
        tracing::subscriber::with_default(tracing_subscriber::registry().with(timing), || {
            info_span!("job").in_scope(|| ())
        });
    }
    // A layer's watcher ends when it next wakes.
    thread::sleep(Duration::from_millis(100));
    let threads = std::fs::read_dir("/proc/self/task").map(|threads| threads.count() - 1);
    threads.map_or_else(
        |_| "threads cannot be counted here".to_owned(),
        |left| format!("{left} threads remain"),
    )
}

/// The threads' logs overflow, so this shows how close the wall counter comes to the true time.
/// That lies between what stopwatches show inside the spans and around them.
fn requests(builder: Builder) -> String {
    let guard = builder.init();
    let start = Instant::now();
    let work = |go_on: &dyn Fn() -> bool| {
        let mut random = fastrand::Rng::new();
        let mut sleep =
            |mean: f64| thread::sleep(Duration::from_secs_f64(-mean * (1.0 - random.f64()).ln()));
        let mut times = Vec::new();
        while go_on() {
            sleep(1.4e-3);
            let before = start.elapsed();
            let inside = info_span!("request").in_scope(|| {
                let begun = start.elapsed();
                sleep(0.1e-3);
                (begun, start.elapsed())
            });
            times.push((inside, (before, start.elapsed())));
        }
        times
    };
    let (times, ()) = beside(8, work, || thread::sleep(Duration::from_secs(8)));
    let (inside, around) = times.into_iter().flatten().unzip();
    let wall = Duration::from_nanos(guard.handle().take().rows[0].wall_ns);
    let [inside, around] = [inside, around].map(|it| 100.0 * wall.div_duration_f64(union(it)));
    format!(
        "wall is {inside:.1}% of the time inside the spans, and {around:.1}% of that around them"
    )
}

/// The time that at least one of the intervals covers.
fn union(mut intervals: Vec<(Duration, Duration)>) -> Duration {
    intervals.sort_unstable();
    let mut covered = Duration::ZERO;
    let mut reached = Duration::ZERO;
    for (begun, ended) in intervals {
        covered += ended.saturating_sub(begun.max(reached));
        reached = reached.max(ended);
    }
    covered
}
