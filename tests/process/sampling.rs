//! Sampled functions, and what sampling must leave alone.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{ptr, thread};

use cpu_time::ThreadTime;
use tracing::info_span;
use tracing_timetree::{Guard, Row};

use crate::{Case, asserts, case, child};

/// Defines functions that use so many milliseconds of CPU time, nearly all of it in themselves.
macro_rules! burners {
    ($($name:ident $shift:literal),*) => {$(
        #[inline(never)]
        pub(crate) fn $name(millis: u64) {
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

pub(crate) fn init() -> Guard {
    tracing_timetree::builder().with_sampling(true).init()
}

/// The percentage of a row's samples that are in the function of this file with that name.
pub(crate) fn share(row: &Row, name: &str) -> u64 {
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

/// Blocks or unblocks `SIGURG` on this thread.
fn mask_samples(how: libc::c_int) {
    // SAFETY: all zeroes is a valid set, and only this thread's mask changes.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGURG);
        libc::pthread_sigmask(how, &set, ptr::null_mut());
    }
}

/// Gives this thread a handler for `SIGUSR2` that is slow, and leaves its signal stack too little
/// room for another signal.
fn install_a_greedy_handler() {
    const LENGTH: usize = 64 << 10;
    const LEFT_FREE: usize = 1_500;
    static BOTTOM: AtomicU64 = AtomicU64::new(0);
    fn descend() {
        let padding = black_box([0_u8; 64]);
        if padding.as_ptr().addr() as u64 > BOTTOM.load(Relaxed) + LEFT_FREE as u64 {
            descend();
        } else {
            let mut steps = 10_000_000;
            while steps > 0 {
                steps = black_box(steps) - 1;
            }
        }
        black_box(padding);
    }
    extern "C" fn handle(_: libc::c_int) {
        descend();
        SIGNALS.fetch_add(1, Relaxed);
    }
    let stack = vec![0_u8; LENGTH].leak().as_mut_ptr();
    BOTTOM.store(stack.addr() as u64, Relaxed);
    // SAFETY: the stack is never freed, all zeroes is a valid `sigaction`, and the handler only counts.
    unsafe {
        let stack = libc::stack_t { ss_sp: stack.cast(), ss_flags: 0, ss_size: LENGTH };
        libc::sigaltstack(&stack, ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as extern "C" fn(libc::c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGUSR2, &action, ptr::null_mut());
    }
}

pub(crate) const CASES: &[Case] = &[
    asserts("threads_that_are_shorter_than_a_tick_have_their_share", || {
        let guard = init();
        for _ in 0..500 {
            let step = info_span!("step");
            step.in_scope(|| hash(2));
            thread::spawn(move || step.in_scope(|| sort(2))).join().unwrap();
        }
        let profile = guard.handle().take();
        let [hash, sort] = ["hash", "sort"].map(|name| share(&profile.rows[0], name));
        assert!(hash.max(sort) < 3 * hash.min(sort), "{hash} {sort}");
    }),
    case(
        "no_sample_lands_on_a_signal_stack_that_is_in_use",
        || {
            let is_early = std::env::var_os("EARLY").is_some();
            is_early.then(install_a_greedy_handler);
            let guard = init();
            (!is_early).then(install_a_greedy_handler);
            info_span!("work").in_scope(|| hash(200));
            info_span!("handlers").in_scope(|| {
                // SAFETY: the signal has a handler.
                (0..5).for_each(|_| _ = unsafe { libc::raise(libc::SIGUSR2) });
            });
            assert!(share(&guard.handle().take().rows[0], "hash") > 50);
            assert_eq!(SIGNALS.load(Relaxed), 5);
        },
        |child| _ = [child.env("EARLY", "1").run(), child.run()],
    ),
    asserts("a_sample_that_is_not_for_this_layer_is_ignored", || {
        let guard = init();
        // Some kernels drop the pending signal of a deleted timer, so this timer stands in for one
        // of an earlier layer. Its tag names a thread that this layer does not have.
        // SAFETY: all zeroes is a valid `sigevent`, and every pointer is to a live value.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_SIGNAL;
            event.sigev_signo = libc::SIGURG;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(99);
            let mut timer = ptr::null_mut();
            assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer), 0);
            let period = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
            let every = libc::itimerspec { it_interval: period, it_value: period };
            libc::timer_settime(timer, 0, &every, ptr::null_mut());
        }
        info_span!("idle").in_scope(|| thread::sleep(Duration::from_millis(200)));
        let samples =
            guard.handle().take().rows[0].functions.iter().map(|it| it.samples).sum::<u64>();
        assert!(samples < 20, "{samples}");
    }),
    asserts("a_sample_that_outlives_its_layer_is_ignored", || {
        let sampling = || tracing_timetree::builder().with_sampling(true).with_outputs(["none"]);
        let (subscriber, first_guard) = sampling().subscriber();
        let work = move || {
            mask_samples(libc::SIG_BLOCK);
            let work = || info_span!("first").in_scope(|| hash(50));
            tracing::subscriber::with_default(subscriber, work);
            drop(first_guard);
            let guard = sampling().init();
            mask_samples(libc::SIG_UNBLOCK);
            info_span!("second").in_scope(|| sort(200));
            assert!(share(&guard.handle().take().rows[0], "sort") > 85);
        };
        thread::spawn(work).join().unwrap();
    }),
    case(
        "timers_that_the_system_refuses_get_one_remark",
        || {
            // SAFETY: the pointer is to a live value.
            unsafe {
                libc::setrlimit(libc::RLIMIT_SIGPENDING, &libc::rlimit { rlim_cur: 0, rlim_max: 0 })
            };
            let _guard = init();
            thread::spawn(|| info_span!("work").in_scope(|| hash(50))).join().unwrap();
        },
        |child| {
            let outcome = child.run();
            assert!(matches!(outcome.warnings()[..], [line] if line.contains("refused a timer")));
            assert_eq!(outcome.reports(), 1);
        },
    ),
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
    asserts("time_in_long_system_calls_gets_its_share", || {
        let guard = init();
        let mapping = info_span!("work").in_scope(|| {
            let start = ThreadTime::now();
            while start.elapsed() < Duration::from_millis(500) {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
                // SAFETY: the new pages are never used.
                unsafe {
                    let pages =
                        libc::mmap(ptr::null_mut(), 512 << 20, libc::PROT_WRITE, flags, -1, 0);
                    assert_eq!(libc::munmap(pages, 512 << 20), 0);
                }
            }
            let mapping = start.elapsed();
            hash(mapping.as_millis() as u64);
            mapping
        });
        let work = &guard.handle().take().rows[0];
        assert!(share(work, "hash").abs_diff(50) <= 5, "{mapping:?} {work:?}");
    }),
    case(
        "code_in_a_library_that_is_unloaded_keeps_its_name",
        || {
            let guard = init();
            let resolver = c"libresolv.so.2";
            // SAFETY: the library is glibc's, and its function has this type and gets enough room.
            info_span!("work").in_scope(|| unsafe {
                let library = libc::dlopen(resolver.as_ptr(), libc::RTLD_NOW);
                let encode: extern "C" fn(*const u8, usize, *mut u8, usize) -> libc::c_int =
                    std::mem::transmute(
                        ptr::NonNull::new(libc::dlsym(library, c"__b64_ntop".as_ptr())).unwrap(),
                    );
                let (input, mut output, start) =
                    (vec![7; 1 << 20], vec![0; 2 << 20], ThreadTime::now());
                while start.elapsed() < Duration::from_millis(300) {
                    assert!(
                        encode(input.as_ptr(), input.len(), output.as_mut_ptr(), output.len()) > 0
                    );
                }
                libc::dlclose(library);
                assert!(
                    libc::dlopen(resolver.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD).is_null()
                );
            });
            assert_eq!(
                guard.handle().snapshot().rows[0].functions[0].name,
                "__b64_ntop [libresolv.so.2]"
            );
        },
        |child| assert_eq!(child.run().warnings(), [""; 0]),
    ),
    asserts("far_more_threads_than_cores_are_each_charged_to_their_own_row", || {
        let guard = init();
        thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| info_span!(parent: None, "a").in_scope(|| hash(90)));
                scope.spawn(|| info_span!(parent: None, "b").in_scope(|| sort(90)));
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
                    Command::new(std::env::var_os("STRIP").unwrap_or("strip".into()))
                        .args(["-o", "stripped"])
                        .arg(program)
                        .status()
                        .unwrap()
                        .success()
                );
                panic!("{}", child::command([Path::new("./stripped").into()]).exec());
            }
            let _guard = init();
            info_span!("work").in_scope(|| hash(200));
        },
        |child| assert!(matches!(child.run().warnings()[..], [line] if line.contains("stripped"))),
    ),
];
