//! Who holds the memory, in a program whose global allocator is ours.
//!
//! The figures come from a random sample, so the bounds are the manual's and not exact.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tracing::dispatcher::with_default;
use tracing::{Dispatch, info_span};
use tracing_timetree::report::View;
use tracing_timetree::{Allocator, Clock, Diff, Format, Handle, Merger, Metric, Profile, Report};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

const MIB: u64 = 1 << 20;

static TURN: Mutex<()> = Mutex::new(());

#[derive(Clone, Default)]
struct Millis(Arc<AtomicU64>);

impl Clock for Millis {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(Relaxed))
    }
}

struct Run {
    dispatch: Dispatch,
    handle: Handle,
    clock: Millis,
}

/// Runs `before`, and then `program` under a new layer. There is one heap, so the tests take turns.
fn run_after<T, R>(before: impl FnOnce() -> T, program: impl FnOnce(&Run, T) -> R) -> R {
    let _turn = TURN.lock();
    // With a second subscriber, no other test's thread can have a call site cached as disabled.
    let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let (earlier, clock) = (before(), Millis::default());
    let builder = tracing_timetree::builder().with_env(false).with_outputs(["none"]);
    let (subscriber, guard) = builder.with_clock(clock.clone()).subscriber();
    let run = Run { dispatch: Dispatch::new(subscriber), handle: guard.handle(), clock };
    with_default(&run.dispatch, || program(&run, earlier))
}

fn run<R>(program: impl FnOnce(&Run) -> R) -> R {
    run_after(|| (), |run, ()| program(run))
}

fn block(mebibytes: u64) -> Vec<u8> {
    black_box(Vec::with_capacity((mebibytes * MIB) as usize))
}

/// Blocks of 16 bytes, each with the address of the next.
struct Chain(Option<Box<(Chain, u64)>>);

impl Chain {
    /// Makes a temporary block between any two.
    fn of(mebibytes: u64) -> Self {
        (0..mebibytes * MIB / 16).fold(Self(None), |chain, number| {
            drop(black_box(Box::new([number; 3])));
            Self(Some(Box::new((chain, number))))
        })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        while let Some(mut next) = self.0.take() {
            self.0 = next.0.0.take();
        }
    }
}

/// The row's memory at the peak and at the end.
fn held(profile: &Profile, name: &str) -> [Option<u64>; 2] {
    let row = profile.rows.iter().find(|row| row.name == name).unwrap();
    [row.self_peak_bytes, row.self_retained_bytes]
}

#[track_caller]
fn assert_about(bytes: Option<u64>, mebibytes: u64) {
    assert!(bytes.unwrap_or(0).abs_diff(mebibytes * MIB) <= mebibytes * MIB / 10, "{bytes:?}");
}

fn text(profile: &Profile, view: View) -> String {
    let mut out = Vec::new();
    Report::new(profile).with_views([view]).write(Format::Text, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn the_peak_belongs_to_those_who_held_it_and_not_to_the_row_that_allocates_most() {
    let profile = run(|run| {
        info_span!("churn")
            .in_scope(|| (0..100_000).for_each(|_| drop(black_box(vec![0_u8; 4_096]))));
        info_span!("early").in_scope(|| drop(block(20)));
        let index = info_span!("index").in_scope(|| Chain::of(8));
        let table = info_span!("load").in_scope(|| block(32));
        info_span!("free").in_scope(|| drop(table));
        let late = info_span!("late").in_scope(|| block(10));
        (run.handle.take(), index, late).0
    });
    assert_eq!(held(&profile, "load"), [Some(32 * MIB), None]);
    assert_eq!(held(&profile, "late"), [None, Some(10 * MIB)]);
    assert_eq!(["churn", "early", "free"].map(|name| held(&profile, name)), [[None; 2]; 3]);
    held(&profile, "index").into_iter().for_each(|bytes| assert_about(bytes, 8));
    assert_about(Some(profile.heap.as_ref().unwrap().peak_bytes), 40);
    assert_eq!(profile.find(["churn"]).unwrap().self_allocs, Some(100_000));
    let findings = text(&profile, View::Findings);
    assert!(
        findings.contains("1. `load` (tests") && findings.contains("holds about 32.00 MiB"),
        "{findings}"
    );
    assert!(text(&profile, View::Why).contains("Memory: who held the heap at its peak"));
}

#[test]
fn memory_belongs_to_its_row_whichever_thread_frees_it() {
    let profile = run(|run| {
        let (sender, made) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..32 {
                let make = || info_span!(parent: None, "make").in_scope(|| Chain::of(1));
                let (sender, dispatch) = (sender.clone(), run.dispatch.clone());
                scope.spawn(move || sender.send(with_default(&dispatch, make)).unwrap());
            }
        });
        let mut chains: Vec<_> = made.try_iter().collect();
        info_span!("free").in_scope(|| chains.truncate(8));
        run.handle.take()
    });
    let [peak, retained] = held(&profile, "make");
    assert_about(peak, 32);
    assert_about(retained, 8);
}

#[test]
fn many_blocks_of_a_few_kilobytes_are_all_accounted_for() {
    let profile = run(|run| {
        let make = || {
            let page = |_| black_box(Vec::<u8>::with_capacity(2_048));
            info_span!("pages").in_scope(|| Vec::from_iter((0..160_000).map(page)))
        };
        let pages = thread::scope(|scope| scope.spawn(|| with_default(&run.dispatch, make)).join());
        (run.handle.take(), pages).0
    });
    assert_about(held(&profile, "pages")[0], 316);
}

#[test]
fn a_small_cache_is_estimated_well_however_often_it_is_refilled() {
    let profile = run(|run| {
        let _table = info_span!("load").in_scope(|| block(18));
        let mut cache = vec![Vec::new(); 8_192];
        for round in 0..400 {
            info_span!("churn")
                .in_scope(|| (0..1_000).for_each(|_| drop(black_box(vec![0_u8; 2_000]))));
            let entries = cache.iter_mut().skip(round % 32).step_by(32);
            info_span!("fill")
                .in_scope(|| entries.for_each(|entry| *entry = black_box(vec![0_u8; 256])));
        }
        run.handle.take()
    });
    assert_about(held(&profile, "fill")[1], 2);
}

#[test]
fn a_block_that_is_resized_counts_once_for_the_row_that_resized_it() {
    let profile = run(|run| {
        let mut bytes = info_span!("first").in_scope(|| block(10));
        info_span!("grow").in_scope(|| bytes.reserve_exact(30 << 20));
        info_span!("fail")
            .in_scope(|| assert!(bytes.try_reserve_exact(isize::MAX as usize / 2).is_err()));
        run.handle.take()
    });
    assert_eq!(held(&profile, "grow"), [Some(30 * MIB); 2]);
    assert_eq!([held(&profile, "first"), held(&profile, "fail")], [[None; 2]; 2]);
    assert_eq!(profile.find(["fail"]).unwrap().self_alloc_bytes, Some(0));
}

#[test]
fn memory_from_before_the_layer_and_from_threads_in_no_span_is_listed_apart() {
    let profile = run_after(
        || [block(5), block(7)],
        |run, [kept, freed]| {
            let worker =
                |number| thread::Builder::new().name(format!("pool-{number}")).spawn(|| block(10));
            let blocks = [1, 2].map(|number| worker(number).unwrap().join().unwrap());
            info_span!("free").in_scope(|| drop(freed));
            (run.handle.take(), kept, blocks).0
        },
    );
    let [pool, earlier, ..] = &profile.heap.as_ref().unwrap().outside[..] else {
        panic!("{profile:?}")
    };
    assert_eq!(pool.thread, if cfg!(target_os = "linux") { "pool-*" } else { "(other)" });
    assert_eq!(earlier.thread, "(before the layer)");
    assert_about(pool.retained_bytes, 20);
    assert_about(earlier.peak_bytes, 12);
    assert_about(earlier.retained_bytes, 5);
}

#[test]
fn memory_from_before_the_layer_gets_no_finding() {
    let profile = run_after(
        || block(50),
        |run, earlier| {
            info_span!("work").in_scope(|| ());
            (run.handle.take(), earlier).0
        },
    );
    assert!(text(&profile, View::Why).contains("(before the layer)"));
    assert_eq!(text(&profile, View::Findings), "Findings: none\n");
}

#[test]
fn each_profile_that_is_taken_has_a_peak_of_its_own_and_snapshots_change_nothing() {
    let [first, second] = run(|run| {
        let _kept = info_span!("kept").in_scope(|| block(5));
        info_span!("large").in_scope(|| drop(block(30)));
        drop(run.handle.snapshot());
        let first = run.handle.take();
        info_span!("small").in_scope(|| drop(block(10)));
        [first, run.handle.take()]
    });
    assert_eq!(held(&first, "large")[0], Some(30 * MIB));
    assert_eq!(
        [held(&second, "small")[0], held(&second, "kept")[0]],
        [Some(10 * MIB), Some(5 * MIB)]
    );
    assert!(second.find(["large"]).is_none());
}

#[test]
fn a_leak_gets_a_finding_and_a_steady_cache_gets_none() {
    let serve = |leaks: bool| {
        run(|run| {
            let (mut cache, mut log) = (vec![Vec::new(); 2_000], Vec::with_capacity(10_000));
            for request in 0..10_000 {
                run.clock.0.fetch_add(1, Relaxed);
                info_span!("cache")
                    .in_scope(|| cache[request % 2_000] = black_box(vec![0_u8; 4_000]));
                info_span!("audit")
                    .in_scope(|| log.extend(leaks.then(|| black_box(vec![0_u8; 800]))));
            }
            text(&run.handle.take(), View::Findings)
        })
    };
    let findings = serve(true);
    let growing: Vec<_> = findings.lines().filter(|line| line.contains("keeps growing")).collect();
    assert!(matches!(growing[..], [line] if line.contains("`audit`")), "{findings}");
    assert!(!serve(false).contains("growing"));
}

#[test]
fn a_leak_is_found_inside_one_long_span_by_the_real_clock() {
    let _turn = TURN.lock();
    let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let builder = tracing_timetree::builder().with_env(false).with_outputs(["none"]);
    let (subscriber, guard) = builder.with_watcher(false).subscriber();
    let (start, mut log) = (Instant::now(), Vec::with_capacity(3_000));
    with_default(&Dispatch::new(subscriber), || {
        let _serve = info_span!("serve").entered();
        // It keeps up with the time, even if the thread is held up.
        while log.len() < 3_000 {
            log.resize_with(start.elapsed().as_millis() as usize, || black_box(vec![0_u8; 5_000]));
            thread::sleep(Duration::from_millis(1));
        }
        assert!(guard.handle().take().rows[0].growth_bytes > Some(5 * MIB));
    });
}

#[test]
fn a_diff_gates_a_rows_peak_and_a_merge_has_the_highest_heap() {
    let [small, same, large] = [10, 10, 13].map(|size| {
        run(|run| {
            let _chain = info_span!("index").in_scope(|| Chain::of(1));
            info_span!("load").in_scope(|| drop(block(size)));
            run.handle.take()
        })
    });
    let regressions = |new: &Profile| {
        let diff =
            Diff::new(std::slice::from_ref(&small), std::slice::from_ref(new), Metric::PeakBytes);
        diff.unwrap().with_limit(10.0).regressions().map(|(path, _)| path).collect::<Vec<_>>()
    };
    assert_eq!([regressions(&same), regressions(&large)], [&[][..], &["load", "Total"]]);

    let mut merger = Merger::default();
    [&small, &large, &same].iter().for_each(|profile| merger.add("run", profile).unwrap());
    let merged = merger.finish();
    assert_eq!((held(&merged, "load")[0], &merged.heap), (Some(13 * MIB), &large.heap));
    assert_eq!(regressions(&merged), ["load", "Total"]);
}
