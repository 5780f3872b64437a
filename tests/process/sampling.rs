//! Sampled functions, and what sampling must leave alone.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{ptr, thread};

use cpu_time::ThreadTime;
use tracing::info_span;
use tracing_timetree::{Guard, Row};

use crate::{Case, asserts, case};

/// Defines functions that use so many milliseconds of CPU time, nearly all of it in themselves.
macro_rules! burners {
    ($($name:ident $shift:literal),*) => {$(
        #[inline(never)]
        fn $name(millis: u64) {
            let (start, mut state) = (ThreadTime::now(), 1_u64);
            while start.elapsed() < Duration::from_millis(millis) {
                let mut steps = 100_000;
                while steps > 0 {
                    (state, steps) = (state ^ (state << $shift) ^ steps, steps - 1);
                }
                black_box(state);
            }
        }
    )*};
}

burners!(hash 3, sort 5, copy 7);

fn init() -> Guard {
    tracing_timetree::builder().with_sampling(true).init()
}

/// The percentage of a row's samples that are in the function of this file with that name.
fn share(row: &Row, name: &str) -> u64 {
    let own = row.functions.iter().find(|it| it.name == format!("process::sampling::{name}"));
    let all: u64 = row.functions.iter().map(|function| function.samples).sum();
    assert!(all >= 10, "{row:?}");
    100 * own.map_or(0, |function| function.samples) / all
}

static SIGNALS: AtomicU64 = AtomicU64::new(0);

fn count_signal(signal: libc::c_int) {
    extern "C" fn count(_: libc::c_int) {
        SIGNALS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only adds to an atomic.
    unsafe { libc::signal(signal, count as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

pub(crate) const CASES: &[Case] = &[
    asserts("two_functions_get_their_shares_of_a_span", || {
        let guard = init();
        thread::spawn(|| info_span!("work").in_scope(|| (hash(700), sort(300)))).join().unwrap();
        let work = &guard.handle().take().rows[0];
        assert!(
            share(work, "hash").abs_diff(70) <= 5 && share(work, "sort").abs_diff(30) <= 5,
            "{work:?}"
        );
        assert!(work.functions[0].file.as_ref().unwrap().ends_with("sampling.rs"));
    }),
    asserts("a_pool_with_no_spans_is_charged_to_the_span_that_waits_for_it", || {
        let guard = init();
        let phases = || {
            info_span!("first").in_scope(|| rayon::broadcast(|_| hash(200)));
            info_span!("second").in_scope(|| rayon::broadcast(|_| sort(200)));
        };
        phases();
        let from_home = guard.handle().take();
        thread::spawn(phases).join().unwrap();
        for profile in [from_home, guard.handle().take()] {
            let [first, second] = ["first", "second"].map(|name| profile.find([name]).unwrap());
            assert!(share(first, "hash") > 85 && share(second, "sort") > 85, "{profile:?}");
        }
    }),
    asserts("a_background_thread_is_not_charged_to_a_span_that_does_other_work", || {
        let (guard, is_done) = (init(), AtomicBool::new(false));
        thread::scope(|scope| {
            // Even unrelated threads have a function or two in common.
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    sort(140);
                    copy(10);
                }
            });
            info_span!("work").in_scope(|| (hash(380), copy(20)));
            is_done.store(true, Relaxed);
        });
        assert_eq!(share(&guard.handle().take().rows[0], "sort"), 0);
    }),
    asserts("far_more_threads_than_cores_are_each_charged_to_their_own_row", || {
        let guard = init();
        thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| info_span!(parent: None, "a").in_scope(|| hash(30)));
                scope.spawn(|| info_span!(parent: None, "b").in_scope(|| sort(30)));
            }
        });
        for row in &guard.handle().take().rows {
            assert!(share(row, if row.name == "a" { "hash" } else { "sort" }) > 85, "{row:?}");
        }
    }),
    asserts("a_blocking_call_is_not_interrupted", || {
        let _guard = init();
        let busy = thread::spawn(|| info_span!("busy").in_scope(|| hash(400)));
        while !busy.is_finished() {
            // SAFETY: there are no descriptors to read.
            let result =
                info_span!("poll").in_scope(|| unsafe { libc::poll(ptr::null_mut(), 0, 20) });
            assert_eq!(result, 0);
        }
    }),
    asserts("another_profiler_keeps_sigprof_to_itself", || {
        count_signal(libc::SIGPROF);
        let guard = init();
        info_span!("work").in_scope(|| hash(200));
        // SAFETY: the signal has a handler.
        unsafe { libc::raise(libc::SIGPROF) };
        assert!(share(&guard.handle().take().rows[0], "hash") > 85 && SIGNALS.load(Relaxed) == 1);
    }),
    case(
        "a_program_that_handles_sigurg_is_left_alone",
        || {
            count_signal(libc::SIGURG);
            let _guard = init();
            info_span!("work").in_scope(|| hash(100));
            assert_eq!(SIGNALS.load(Relaxed), 0);
        },
        |child| assert!(matches!(child.run().warnings()[..], [line] if line.contains("SIGURG"))),
    ),
    case(
        "a_forked_child_and_a_new_program_are_not_sampled",
        || {
            let guard = init();
            info_span!("work").in_scope(|| hash(50));
            // SAFETY: the child only computes and exits, and `status` is valid for a write.
            unsafe {
                let (child, mut status) = (libc::fork(), 0);
                if child == 0 {
                    hash(50);
                    drop(guard);
                    libc::_exit(0);
                }
                assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
            }
            let busy = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; echo done";
            panic!("{}", Command::new("sh").args(["-c", busy]).exec());
        },
        |child| assert_eq!(child.run().stdout, "done\n"),
    ),
    asserts("one_layer_after_another_can_sample", || {
        for _ in 0..2 {
            let (subscriber, guard) = tracing_timetree::builder().with_sampling(true).subscriber();
            tracing::subscriber::with_default(subscriber, || {
                info_span!("work").in_scope(|| hash(200))
            });
            assert!(share(&guard.handle().take().rows[0], "hash") > 85);
        }
    }),
    case(
        "a_stripped_program_gets_one_remark",
        || {
            let program = std::env::current_exe().unwrap();
            if !program.ends_with("stripped") {
                assert!(
                    Command::new("strip")
                        .args(["-o", "stripped"])
                        .arg(program)
                        .status()
                        .unwrap()
                        .success()
                );
                panic!("{}", Command::new("./stripped").exec());
            }
            let _guard = init();
            info_span!("work").in_scope(|| hash(200));
        },
        |child| assert!(matches!(child.run().warnings()[..], [line] if line.contains("stripped"))),
    ),
];
