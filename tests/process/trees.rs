//! Whose work a span with no parent is, on real rayon, tokio and channels.
//!
//! The spans last tens of milliseconds, so that the trees come out the same on a busy machine.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{channel, sync_channel};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tracing::{info_span, instrument};
use tracing_timetree::{Profile, init};

use crate::child::calls;
use crate::{Case, asserts};

/// Profiles one run of `program`.
///
/// An emulator translates code as it first runs, and threads block at its locks meanwhile. The
/// layer would take those for the program's own blocks, so there the second run is the one to count.
fn profile_of(program: impl Fn()) -> Profile {
    let guard = init();
    if std::env::var_os("TEST_EMULATOR").is_some() {
        program();
        drop(guard.handle().take());
    }
    program();
    guard.handle().take()
}

/// Runs `program`, and checks the calls of each row.
fn check(expected: &str, program: impl Fn()) -> Profile {
    let profile = profile_of(program);
    assert_eq!(calls(&profile), expected, "{profile}");
    profile
}

fn compute(ms: u64) {
    let start = cpu_time::ThreadTime::now();
    while start.elapsed() < Duration::from_millis(ms) {}
}

fn pool() -> ThreadPool {
    let pool = ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.broadcast(|_| ());
    pool
}

fn on_another_thread(work: impl FnOnce() + Send) {
    let builder = thread::Builder::new().stack_size(64 << 20);
    thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap());
}

fn fan_out() {
    (0..24).into_par_iter().for_each(|_| info_span!("job").in_scope(|| compute(4)));
}

#[instrument]
fn phase() {
    fan_out();
}

fn two_phases() {
    let pool = pool();
    info_span!("a").in_scope(|| pool.install(fan_out));
    info_span!("b").in_scope(|| pool.install(fan_out));
}

fn join() {
    let long = || info_span!("long").in_scope(|| compute(300));
    rayon::join(long, || info_span!("short").in_scope(|| compute(30)));
}

#[instrument(skip_all)]
fn expr(depth: u32) {
    term(depth);
}

#[instrument(skip_all)]
fn term(depth: u32) {
    if depth > 1 {
        expr(depth - 1);
    }
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_phase_inside_install_keeps_its_jobs", || {
        check("phase 1, phase/job 24", || pool().install(phase));
    }),
    asserts("phases_on_a_thread_with_a_large_stack_keep_their_jobs", || {
        check("a 1, a/job 24, b 1, b/job 24", || on_another_thread(two_phases));
    }),
    asserts("they_do_so_under_a_span_of_main", || {
        check("run 1, run/a 1, run/a/job 24, run/b 1, run/b/job 24", || {
            info_span!("run").in_scope(|| on_another_thread(two_phases))
        });
    }),
    asserts("a_phase_in_spawn_blocking_keeps_its_jobs", || {
        check("phase 1, phase/job 24", || {
            let (runtime, pool) = (tokio::runtime::Runtime::new().unwrap(), pool());
            let phase = move || info_span!("phase").in_scope(|| pool.install(fan_out));
            runtime.block_on(runtime.spawn_blocking(phase)).unwrap();
        });
    }),
    asserts("stolen_parts_and_jobs_go_where_they_belong", || {
        let part =
            |_| info_span!("part").in_scope(|| (0..4).into_par_iter().for_each(|_| compute(1)));
        let job = |_| info_span!("job").in_scope(|| (0..6).into_par_iter().for_each(part));
        check("phase 1, phase/job 7, phase/job/part 42", || {
            let pool = pool();
            info_span!("phase").in_scope(|| pool.install(|| (0..7).into_par_iter().for_each(job)))
        });
    }),
    asserts("the_halves_of_a_real_join_are_siblings", || {
        check("phase 1, phase/long 1, phase/short 1", || {
            let pool = pool();
            info_span!("phase").in_scope(|| pool.install(join))
        });
    }),
    asserts("they_are_inside_install", || {
        check("phase 1, phase/long 1, phase/short 1", || {
            pool().install(|| info_span!("phase").in_scope(join))
        });
    }),
    // This takes a count of how often the thread has blocked, which only Linux keeps.
    #[cfg(target_os = "linux")]
    asserts("they_are_on_another_thread", || {
        check("phase 1, phase/long 1, phase/short 1", || {
            let pool = pool();
            on_another_thread(|| info_span!("phase").in_scope(|| pool.install(join)))
        });
    }),
    asserts("the_stages_of_a_pipeline_are_siblings", || {
        check("read 1, work 1, write 1", || {
            let ((to_work, read), (to_write, worked)) = (channel(), channel());
            let pause = || thread::sleep(Duration::from_millis(1));
            thread::scope(|scope| {
                scope.spawn(|| info_span!("write").in_scope(|| worked.into_iter().for_each(drop)));
                pause();
                scope.spawn(move || {
                    let work = || read.into_iter().for_each(|()| to_write.send(()).unwrap());
                    info_span!("work").in_scope(work)
                });
                pause();
                scope.spawn(move || {
                    let read = |_| {
                        compute(4);
                        to_work.send(()).unwrap();
                    };
                    info_span!("read").in_scope(|| (0..50).for_each(read))
                });
            });
        });
    }),
    asserts("a_blocked_send_keeps_its_self_time", || {
        let profile = check("first 10, produce 10, second 10, send 10", || {
            let (sender, items) = sync_channel(0);
            let consumer = thread::spawn(|| {
                for () in items {
                    info_span!("first").in_scope(|| compute(5));
                    info_span!("second").in_scope(|| compute(5));
                }
            });
            for _ in 0..10 {
                info_span!("produce").in_scope(|| compute(1));
                info_span!("send").in_scope(|| sender.send(()).unwrap());
            }
            drop(sender);
            consumer.join().unwrap();
        });
        let send = profile.find(["send"]).unwrap();
        assert_eq!(send.self_ns, send.wall_ns);
    }),
    asserts("unrelated_loops_are_two_rows", || {
        check("quick 70, slow 10", || {
            let slow = |_| info_span!("slow").in_scope(|| thread::sleep(Duration::from_millis(10)));
            let quick = |_| info_span!("quick").in_scope(|| compute(2));
            thread::scope(|scope| {
                scope.spawn(|| (0..10).for_each(slow));
                scope.spawn(|| (0..70).for_each(quick));
            });
        });
    }),
    asserts("a_heartbeat_stays_out_of_phases_on_another_thread", || {
        let profile = profile_of(|| {
            let done = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        info_span!("tick").in_scope(|| ());
                        thread::sleep(Duration::from_millis(2));
                    }
                });
                on_another_thread(two_phases);
                done.store(true, Relaxed);
            });
        });
        let calls = calls(&profile);
        assert!(calls.starts_with("a 1, a/job 24, b 1, b/job 24, tick "), "{profile}");
        assert_eq!(profile.rows.len(), 5, "{profile}");
    }),
    asserts("functions_that_call_each_other_take_four_rows", || {
        check("expr 1, expr/term 1, expr/term/expr 99, expr/term/expr/term 99", || expr(100));
    }),
    asserts("a_wait_for_a_pool_with_no_spans_has_a_core_count_on_any_thread", || {
        let profile = check("encode 1", || {
            let work = || (0..20).into_par_iter().for_each(|_| compute(10));
            on_another_thread(|| info_span!("encode").in_scope(work))
        });
        let encode = &profile.rows[0];
        let cpu = encode.cores.unwrap() * encode.wall_ns as f64;
        assert!((150e6..300e6).contains(&cpu), "{profile}");
    }),
];
