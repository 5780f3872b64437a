//! Programs whose cost could grow faster than they do. Each gives the time for one entry at two
//! sizes, and the ratio of the two, which is about 1 if the cost is linear.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::runtime;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;
use tracing_timetree::Builder;

use crate::Case;

const SMALL: u32 = 3_000;
const LARGE: u32 = 30_000;

pub const CASES: &[(&str, Case)] = &[
    ("growth: tasks that hold a guard across a sleep", |builder| timed(builder, held_guards)),
    ("growth: the same with a timeline and the slowest calls", |builder| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.trace");
        let builder = builder.with_slowest_directives("request").with_max_timeline_bytes(4 << 20);
        let times = timed(builder.with_outputs([&path]), held_guards);
        format!("{times}; a file of {} MB", megabytes(&path))
    }),
    ("growth: the same in a bare registry", |_| {
        compare(|size| {
            let _scope = tracing_subscriber::registry().set_default();
            held_guards(size);
        })
    }),
    ("growth: nested calls, with the slowest kept", |builder| {
        timed(builder.with_slowest_directives("request"), nested)
    }),
    ("growth: tasks that each spawn the next, with the slowest kept", |builder| {
        timed(builder.with_slowest_directives("request"), chain)
    }),
    ("growth: a slice as a field, with the slowest kept", large_field),
];

fn megabytes(path: &Path) -> u64 {
    path.metadata().unwrap().len() / 1_000_000
}

fn compare(run: impl Fn(u32)) -> String {
    let [small, large] = [SMALL, LARGE].map(|size| {
        let start = Instant::now();
        run(size);
        start.elapsed() / size
    });
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    format!("{small:.1?} each of {SMALL}, {large:.1?} each of {LARGE}, ratio {ratio:.1}")
}

/// The time includes the report.
fn timed(builder: Builder, program: fn(u32)) -> String {
    compare(|size| {
        let (subscriber, guard) = builder.clone().subscriber();
        tracing::subscriber::with_default(subscriber, || program(size));
        let calls: u64 = guard.handle().snapshot().rows.iter().map(|row| row.calls).sum();
        assert_eq!(calls, u64::from(size));
    })
}

pub fn held_guards(tasks: u32) {
    let runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let task = || async {
        let span = info_span!(parent: None, "request");
        let _guard = span.enter();
        tokio::time::sleep(Duration::from_millis(1)).await;
    };
    let tasks: Vec<_> = (0..tasks).map(|_| runtime.spawn(task())).collect();
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
}

pub fn nested(depth: u32) {
    let mut spans: Vec<_> = (0..depth).map(|_| info_span!("request").entered()).collect();
    while spans.pop().is_some() {}
}

fn chain(length: u32) {
    fn link(left: u32) -> tokio::task::JoinHandle<()> {
        let work = async move {
            if left > 1 {
                link(left - 1).await.unwrap();
            }
        };
        tokio::spawn(work.instrument(info_span!("request")))
    }
    let runtime = runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { link(length).await.unwrap() });
}

fn large_field(builder: Builder) -> String {
    const CALLS: u32 = 200;
    let _guard = builder.with_slowest_directives("request").init();
    let times = [1_000, 1_000_000].map(|bytes| {
        let (body, start) = (vec![200_u8; bytes], Instant::now());
        (0..CALLS).for_each(|_| info_span!("request", ?body).in_scope(|| ()));
        format!("{:.1?} a call with {bytes} bytes", start.elapsed() / CALLS)
    });
    times.join(", ")
}
