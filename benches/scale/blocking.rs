//! How long spans are blocked while another thread takes profiles.
//!
//! A span counts as blocked if its thread gave up the processor inside it. Its time then includes
//! the wait to get a core back.

#![allow(unsafe_code)]

use std::thread;
use std::time::{Duration, Instant};

use tracing::info_span;
use tracing_timetree::{Builder, gpu};

use crate::Case;
use crate::load::{beside, spin};

pub const CASES: &[(&str, Case)] = &[
    ("blocking: frames with tickets, beside 16 spinning threads", |builder| {
        beside(16, |go_on| while go_on() {}, || measure(builder, 1, BUSY, frame)).1
    }),
    ("blocking: 500 threads that rest, with a timeline, live reports and all else", |builder| {
        with_every_feature(builder, RESTING)
    }),
    ("blocking: the same, if all 500 want a core all the time", |builder| {
        with_every_feature(builder, BUSY)
    }),
];

/// After how many spans a thread sleeps, and for how long.
type Pace = (u64, Duration);
const BUSY: Pace = (1_000, Duration::from_millis(1));
const RESTING: Pace = (10, Duration::from_millis(20));

fn with_every_feature(builder: Builder, pace: Pace) -> String {
    let folder = tempfile::tempdir().unwrap();
    let builder = builder
        .with_outputs(["run.trace", "run.json"].map(|name| folder.path().join(name)))
        .with_interval(Duration::from_millis(200))
        .with_slowest_directives("first")
        .with_sampling(cfg!(feature = "sample"));
    measure(builder, 500, pace, || info_span!("plain").in_scope(|| spin(2)))
}

fn frame() {
    thread_local!(static START: Instant = Instant::now());
    let now = START.with(Instant::elapsed);
    let _frame = info_span!("frame").entered();
    for pass in ["shadows", "sky", "sea"] {
        gpu::ticket(pass).complete_on("graphics", now, now + Duration::from_micros(1));
    }
}

fn times_blocked() -> i64 {
    // SAFETY: all zeroes is a valid `rusage`, and the pointer is valid for a write.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw
    }
}

fn measure(builder: Builder, threads: usize, (burst, rest): Pace, span: fn()) -> String {
    let guard = builder.init();
    let work = |go_on: &dyn Fn() -> bool| {
        // A thread's first span may take a lock.
        info_span!("first").in_scope(span);
        span();
        let mut spans = 0_u64;
        let mut blocked = Vec::new();
        let mut longest_preempted = Duration::ZERO;
        while go_on() {
            let before = times_blocked();
            let start = Instant::now();
            span();
            let time = start.elapsed();
            if times_blocked() > before {
                blocked.push(time);
            } else {
                longest_preempted = longest_preempted.max(time);
            }
            spans += 1;
            if spans.is_multiple_of(burst) {
                thread::sleep(rest);
            }
        }
        (spans, blocked, longest_preempted)
    };
    let take_snapshots = || {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(10) {
            thread::sleep(Duration::from_millis(100));
            drop(guard.handle().snapshot());
        }
    };
    let (results, ()) = beside(threads, work, take_snapshots);
    let spans: u64 = results.iter().map(|result| result.0).sum();
    let preempted = results.iter().map(|result| result.2).max().unwrap_or_default();
    let blocked: Vec<_> = results.into_iter().flat_map(|result| result.1).collect();
    let longest = blocked.iter().max().copied().unwrap_or_default();
    format!(
        "{} of {spans} spans blocked, the longest for {longest:.1?}; \
         the longest that only lost its core took {preempted:.1?}",
        blocked.len()
    )
}
