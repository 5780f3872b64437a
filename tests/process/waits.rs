//! Real waits, as the kernel accounts for them.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use tracing::info_span;
use tracing_timetree::{Guard, Profile};

use crate::{Case, asserts};

const WAIT: Duration = Duration::from_millis(300);

fn init() -> Guard {
    tracing_timetree::builder().with_outputs(["none"]).with_inference(false).init()
}

/// Checks a row's time blocked to within a tenth of `scale`. Since other tests keep the machine
/// busy, its time queued can only be checked against the rest of its time off the processor.
fn check(profile: &Profile, name: &str, expected: Duration, scale: Duration) -> Duration {
    let row = profile.find([name]).unwrap();
    let [blocked, queued, cpu] = [row.self_blocked_ns, row.self_queued_ns, row.cpu_ns]
        .map(|it| Duration::from_nanos(it.unwrap()));
    assert!(blocked.abs_diff(expected) < scale / 10, "{row:?}");
    assert!(
        (blocked + queued + cpu).abs_diff(Duration::from_nanos(row.self_ns)) < scale / 10,
        "{row:?}"
    );
    queued
}

/// How long the calling thread was blocked in `wait`. On a busy machine that is more than it asked for.
fn time_blocked(wait: impl FnOnce()) -> Duration {
    let queued = || {
        let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        Duration::from_nanos(figures.split(' ').nth(1).unwrap().parse().unwrap())
    };
    let (queued_before, start) = (queued(), Instant::now());
    wait();
    let blocked = start.elapsed().saturating_sub(queued() - queued_before);
    assert!(blocked > WAIT / 2, "{blocked:?}");
    blocked
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_sleep_and_a_contended_mutex_are_blocked", || {
        let (guard, mutex, ready) = (init(), Mutex::new(()), Barrier::new(2));
        let slept = info_span!("sleep").in_scope(|| time_blocked(|| thread::sleep(WAIT)));
        let held = mutex.lock();
        let held_for = thread::scope(|scope| {
            let lock = || _ = (ready.wait(), drop(mutex.lock()));
            let waiter = scope.spawn(move || info_span!("lock").in_scope(|| time_blocked(lock)));
            ready.wait();
            thread::sleep(WAIT);
            drop(held);
            waiter.join().unwrap()
        });
        let profile = guard.handle().take();
        check(&profile, "sleep", slept, WAIT);
        check(&profile, "lock", held_for, WAIT);
    }),
    asserts("a_span_that_is_still_waiting_is_blocked_so_far", || {
        let guard = init();
        let _span = info_span!("open").entered();
        let slept = time_blocked(|| thread::sleep(WAIT));
        check(&guard.handle().snapshot(), "open", slept, WAIT);
    }),
    asserts("eight_busy_threads_on_one_core_are_queued", || {
        // SAFETY: all zeroes is an empty set, and the size is that of the set.
        unsafe {
            let mut cores: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
        }
        let (guard, ready, work) = (init(), Barrier::new(8), Duration::from_millis(100));
        let job = || {
            ready.wait();
            let (_span, start) = (info_span!("busy").entered(), ThreadTime::now());
            while start.elapsed() < work {}
        };
        thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(job)));
        let (profile, all_queued) = (guard.handle().take(), 8 * 7 * work);
        assert!(check(&profile, "busy", Duration::ZERO, all_queued) > all_queued * 9 / 10);
    }),
    asserts("many_threads_take_few_of_the_programs_descriptors", || {
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 64, rlim_max: 64 })
        };
        let room = || std::iter::from_fn(|| File::open("/dev/null").ok()).collect::<Vec<_>>().len();
        let (before, guard, step) = (room(), init(), Barrier::new(201));
        thread::scope(|scope| {
            let job = || info_span!("job").in_scope(|| (step.wait(), step.wait()));
            (0..200).for_each(|_| _ = scope.spawn(job));
            step.wait();
            let during = room();
            step.wait();
            assert_eq!(before - during, 4);
        });
        assert!(guard.handle().take().rows[0].self_blocked_ns > Some(0));
    }),
    asserts("a_descriptor_that_the_program_has_taken_over_is_left_open", || {
        let (_guard, own) = (init(), File::open("/dev/null").unwrap());
        let take_over = move || {
            let next = File::open("/dev/null").unwrap().as_raw_fd();
            info_span!("job").in_scope(|| ());
            let path = format!("/proc/self/fd/{next}");
            assert!(std::fs::read_link(&path).unwrap().ends_with("schedstat"));
            // SAFETY: this replaces the layer's descriptor, as a daemon might.
            unsafe { libc::dup2(own.as_raw_fd(), next) };
            path
        };
        let path = thread::spawn(take_over).join().unwrap();
        assert!(std::fs::read_link(path).unwrap().ends_with("null"));
    }),
];
