//! Real tokio, on both of its runtimes. Only the tasks move the clock, and one at a time.

use std::future::pending;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::{spawn, spawn_blocking, yield_now};
use tracing::{Instrument, Span, dispatcher, info_span, instrument};
use tracing_timetree::Profile;

use crate::clock::ManualClock;
use crate::stage::{MS, Stage, path, play};

/// Runs `program` on the home thread with each runtime, and checks each row's calls and self time.
#[track_caller]
fn check(program: fn(&Runtime, ManualClock), expected: &str) {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let mut stage = Stage::new(|builder| builder);
        let dispatch = stage.dispatch();
        builder.on_thread_start(move || std::mem::forget(dispatcher::set_default(&dispatch)));
        let runtime = builder.build().unwrap();
        let flavor = runtime.handle().runtime_flavor();
        stage.on("main", move |clock| program(&runtime, clock));
        assert_eq!(summary(&stage.take()), expected, "{flavor:?}");
    }
}

fn summary(profile: &Profile) -> String {
    let rows = profile.rows.iter().enumerate().map(|(index, row)| {
        format!("{} ×{} {}ms", path(profile, index).join("/"), row.calls, row.self_ns / MS)
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows.join(", ")
}

/// Works for `ms` in each of two polls.
async fn work(clock: ManualClock, ms: u64) {
    clock.advance(Duration::from_millis(ms));
    yield_now().await;
    clock.advance(Duration::from_millis(ms));
}

#[test]
fn an_instrumented_main_holds_what_it_awaits_and_spawns() {
    #[instrument(skip_all)]
    async fn main(clock: ManualClock) {
        work(clock.clone(), 1).instrument(info_span!("awaited")).await;
        spawn(work(clock, 5).instrument(info_span!("spawned"))).await.unwrap();
    }
    check(
        |runtime, clock| runtime.block_on(main(clock)),
        "main ×1 0ms, main/awaited ×1 2ms, main/spawned ×1 10ms",
    );
}

#[test]
fn joined_futures_are_siblings() {
    check(
        |runtime, clock| {
            let both = async {
                let left = work(clock.clone(), 1).instrument(info_span!("left"));
                tokio::join!(left, work(clock, 2).instrument(info_span!("right")));
            };
            runtime.block_on(both.instrument(info_span!("join")));
        },
        "join ×1 0ms, join/left ×1 2ms, join/right ×1 4ms",
    );
}

#[test]
fn the_loser_of_a_select_keeps_the_time_that_it_ran() {
    check(
        |runtime, clock| {
            let race = async {
                let forever = async {
                    clock.advance(Duration::from_millis(3));
                    pending::<()>().await;
                };
                tokio::select! {
                    biased;
                    () = forever.instrument(info_span!("loser")) => {}
                    () = work(clock.clone(), 1).instrument(info_span!("winner")) => {}
                }
            };
            runtime.block_on(race.instrument(info_span!("select")));
        },
        "select ×1 0ms, select/loser ×1 3ms, select/winner ×1 2ms",
    );
}

#[test]
fn a_cancelled_task_stays_under_the_span_that_spawned_it() {
    check(
        |runtime, clock| {
            let (started, has_started) = oneshot::channel();
            let doomed = async move {
                clock.advance(Duration::from_millis(4));
                started.send(()).unwrap();
                pending::<()>().await;
            };
            let owner = async {
                let task = spawn(doomed.instrument(info_span!("doomed")));
                has_started.await.unwrap();
                task.abort();
                assert!(task.await.unwrap_err().is_cancelled());
            };
            runtime.block_on(owner.instrument(info_span!("owner")));
        },
        "owner ×1 0ms, owner/doomed ×1 4ms",
    );
}

#[test]
fn aborted_tasks_count_until_they_are_dropped() {
    let mut stage = Stage::new(|builder| builder);
    stage.on("main", |clock| {
        Builder::new_current_thread().build().unwrap().block_on(async {
            for call in 0..30 {
                let (reply, replied) = oneshot::channel::<()>();
                let task = spawn(replied.instrument(info_span!("request")));
                yield_now().await;
                let hangs = call % 10 == 0;
                clock.advance(Duration::from_millis(if hangs { 300 } else { 2 }));
                if hangs {
                    task.abort()
                } else {
                    reply.send(()).unwrap()
                }
                assert_eq!(task.await.is_err(), hangs);
            }
        });
    });
    let row = &stage.take().rows[0];
    let calls = row.call_durations();
    assert_eq!((row.cancelled, calls.min_ns(), calls.max_ns()), (3, Some(2 * MS), Some(300 * MS)));
}

#[test]
fn blocking_work_goes_under_the_span_that_it_was_handed() {
    check(
        |runtime, clock| {
            let request = async {
                let (request, query) = (Span::current(), info_span!("query"));
                let work = move || clock.advance(Duration::from_millis(6));
                let again = work.clone();
                spawn_blocking(move || query.in_scope(work)).await.unwrap();
                spawn_blocking(move || info_span!(parent: &request, "hash").in_scope(again))
                    .await
                    .unwrap();
            };
            runtime.block_on(request.instrument(info_span!("request")));
        },
        "request ×1 0ms, request/hash ×1 6ms, request/query ×1 6ms",
    );
}

#[test]
fn block_on_inside_a_span_holds_its_future() {
    check(
        |runtime, clock| {
            let _phase = info_span!("phase").entered();
            runtime.block_on(work(clock, 2).instrument(info_span!("fetch")));
        },
        "phase ×1 0ms, phase/fetch ×1 4ms",
    );
}

#[test]
fn requests_are_not_swallowed_by_what_the_main_thread_is_doing() {
    let mut stage = Stage::new(|builder| builder);
    let request = crate::latency::request("request", 1.0, 5.0);
    stage.play(&format!("{0}{0} main enter reload; {0} main exit reload; {0}", request));
    // One request begins during a span of the main thread, and outlives it.
    stage.play("main enter tick; a run request 1; main exit tick; a run request 1");
    let profile = stage.play("a run request 0; a close request").take();
    let requests: Vec<_> = profile.rows.iter().filter(|row| row.name == "request").collect();
    assert!(matches!(requests[..], [row] if row.parent.is_none() && row.calls == 5), "{profile}");
}

#[test]
fn a_short_last_poll_keeps_the_wait_before_it_in_the_latency() {
    // As under `tracing_futures::Instrument`, which does not enter its span when it is dropped.
    for (wait, nanos) in [(50.0, 50_017_000), (0.2, 217_000)] {
        let call = format!("a run r 0.01; +{wait}; a run r 0.007; a close r;");
        let row = &play(&call.repeat(3)).rows[0];
        assert_eq!((row.drops, row.cancelled, row.latencies.min_ns()), (0, 0, Some(nanos)));
    }
}

#[test]
fn among_calls_that_end_in_drops_the_same_entry_is_a_cancellation() {
    let finished = "a run r 1; +5; a run r 1; a run r 0.001; a close r;".repeat(2);
    let row = &play(&format!("{finished} a run r 1; +50; a run r 0.007; a close r")).rows[0];
    assert_eq!((row.drops, row.cancelled, row.latencies.max_ns()), (3, 1, Some(51_007_000)));
}

#[test]
fn a_span_that_is_merely_entered_twice_does_not_make_the_program_a_service() {
    let names_the_rest = |script: &str| {
        let mut findings = Vec::new();
        let profile = play(&format!("main computes; {script} +900"));
        tracing_timetree::report::findings(&profile, &Default::default(), &mut findings).unwrap();
        String::from_utf8(findings).unwrap().contains("The Rest is")
    };
    assert!(names_the_rest("main run s 5; main run s 0.01; main close s;"));
    assert!(names_the_rest("main run s 5; +50; main run s 0.01; main close s;"));
    assert!(!names_the_rest(&"main run s 0.01; +5; main run s 0.01; main close s;".repeat(10)));
}
