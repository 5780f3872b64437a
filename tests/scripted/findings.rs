//! Each finding, and a near miss of it.

use std::time::Duration;

use expect_test::{Expect, expect};
use tracing_timetree::Profile;
use tracing_timetree::report::Options;

use crate::latency::request;
use crate::stage::{Stage, play, play_with};
use crate::views::{FINDINGS, show};

pub const NONE: &str = "Findings: none\n";

/// What is said of a profile with no gains, in which each of the other rules speaks for itself.
pub fn findings(profile: &Profile) -> String {
    let mut profile = profile.clone();
    for row in &mut profile.rows {
        (row.critical_ns, row.gain_ns, row.request_ns) = (None, None, None);
    }
    profile.outside.iter_mut().for_each(|it| (it.critical_ns, it.gain_ns) = (None, None));
    show(FINDINGS, &profile, &Options::default()).replace("Findings:\n\n", "")
}

/// Checks what is said of the first input, and that nothing is said of the others.
#[track_caller]
pub fn check<T>(profile: impl Fn(T) -> Profile, fires: T, misses: Vec<T>, expected: Expect) {
    expected.assert_eq(&findings(&profile(fires)));
    for (index, miss) in misses.into_iter().enumerate() {
        assert_eq!(findings(&profile(miss)), NONE, "miss {index}");
    }
}

/// A phase that keeps both cores busy, to make up the rest of a run.
pub fn parallel(ms: u32) -> String {
    format!("main computes; pool computes; main run parallel {ms}; pool waits; main waits;")
}

#[test]
fn a_healthy_program_has_none() {
    let script = "main enter phase; a computes; b computes; a enter job#1; b enter job#2; +480
                  a exit job#1; +20; b exit job#2; a waits; b waits; main exit phase;";
    assert_eq!(findings(&play(&(parallel(500) + script))), NONE);
    assert_eq!(findings(&Profile::default()), NONE);
}

#[test]
fn a_long_phase_on_one_core() {
    let run = |(serial, others): (u32, u32)| {
        let phase =
            format!("main computes; main enter all; main run parse {serial}; main exit all");
        play(&(parallel(others) + &phase))
    };
    check(
        run,
        (400, 600),
        vec![(190, 810), (90, 10)],
        expect![[r#"
            1. `parse` under `all` (src/app.rs:5) uses 1.00 of 2 cores for 400.0 ms (40.0% of the run); using all of them could save at most 200.0 ms.
        "#]],
    );
}

#[test]
fn a_long_phase_that_waits_for_one_worker() {
    let run = |second: &str| {
        play(&format!(
            "main enter run; a computes; a enter decode#1; b run progress 3; {second}
             a exit decode#1; main exit run"
        ))
    };
    check(
        run,
        "+397",
        vec!["b computes; b run decode#2 397"],
        expect![[r#"
            1. `decode` under `run` (src/app.rs:6) uses 1.00 of 2 cores for 400.0 ms (100.0% of the run); using all of them could save at most 200.0 ms.
        "#]],
    );
}

#[test]
fn a_straggler() {
    let run = |shorter: u32| {
        play(&format!(
            "main enter map; a computes; b computes; a enter job#1; b enter job#2; +{shorter}
             a exit job#1; a waits; +{}; b exit job#2; main exit map",
            400 - shorter
        ))
    };
    check(
        run,
        100,
        vec![180],
        expect![[r#"
            1. `map` (src/app.rs:3) is held up by its busiest worker, which takes 400.0 ms against a mean of 250.0 ms; even shares could save at most 150.0 ms.
        "#]],
    );
}

#[test]
fn one_slow_call_is_a_straggler_and_not_a_serial_phase() {
    let job = |thread, ms| {
        format!("{thread} enter job#{ms}; {thread} run pack#{ms} {ms}; {thread} exit job#{ms};")
    };
    let jobs =
        [("a", 1), ("b", 2), ("a", 3), ("b", 4)].map(|(thread, ms)| job(thread, ms)).concat();
    let script = format!(
        "main enter map; a computes; b computes; {jobs} b waits; {} main exit map",
        job("a", 500)
    );
    expect![[r#"
        1. `map` (src/app.rs:3) is held up by one call of `pack` under `job` (src/app.rs:4), which takes 500.0 ms against a median of 2.982 ms; splitting it could save at most 255.0 ms.
    "#]].assert_eq(&findings(&play(&script)));
}

#[test]
fn a_call_that_is_slow_from_waiting_is_not_told_to_split() {
    let found = findings(&play(
        "main enter map; a computes; b computes; a run job#1 1; b run job#2 2; a run job#3 3
         b run job#4 4; b waits; a waits; a run job#5 500; main exit map",
    ));
    assert!(found.contains("`job` under `map` (src/app.rs:3) is blocked"), "{found}");
    assert!(!found.contains("splitting"), "{found}");
}

#[test]
fn a_thread_that_only_looks_in_does_not_make_the_others_stragglers() {
    let mut profile = play(
        "main enter map; a computes; b computes; a enter job#1; b enter job#2; c run job#3 1; +399
         a exit job#1; b exit job#2; main exit map",
    );
    profile.available_cores = Some(64);
    assert_eq!(findings(&profile), NONE);
}

#[test]
fn uneven_shares_do_not_matter_while_every_core_is_busy() {
    let script = "main enter map; a computes; b computes; a enter job#1; b enter job#2; +200
        b exit job#2; b waits; c computes; c enter job#3; +200; c exit job#3; a exit job#1; main exit map";
    assert_eq!(findings(&play(script)), NONE);
}

#[test]
fn a_row_that_is_off_the_processor() {
    let run = |(waits, pool): (u32, &str)| {
        let computes = 200 - waits;
        let read = format!(
            "main enter read; pool {pool}; +{waits}; main computes; +{computes}; main exit read"
        );
        play(&(parallel(800) + &read))
    };
    check(
        run,
        (150, "waits"),
        vec![(110, "waits"), (150, "computes")],
        expect![[r#"
            1. `read` (src/app.rs:4) is blocked for 150.0 ms of its 200.0 ms.
        "#]],
    );
}

#[test]
fn a_row_on_another_thread_may_be_waiting_for_top_level_ones() {
    let run = |pool: &str| {
        let script = format!("b {pool}; a enter opt; b run item 200; a exit opt");
        play_with(|builder| builder.with_inference(false), &script)
    };
    let names_opt =
        |pool| findings(&run(pool)).contains("`opt` (src/app.rs:3) is blocked for 200.0 ms of");
    assert_eq!(["waits", "computes"].map(names_opt), [true, false]);
}

#[test]
fn rows_with_namesakes_are_told_apart() {
    let phase = |name| {
        format!(
            "main enter {name}; main enter io; main run read 100; main exit io; main exit {name};"
        )
    };
    let profile = play(&(phase("load") + &phase("check")));
    expect![[r#"
        1. `read` under `load/io` (src/app.rs:4) is blocked for 100.0 ms of its 100.0 ms.
        2. `read` under `check/io` (src/app.rs:4) is blocked for 100.0 ms of its 100.0 ms.
    "#]]
    .assert_eq(&findings(&profile));
    assert_eq!(findings(&profile.to_depth(1)), NONE);
}

#[test]
fn self_time_that_no_span_explains() {
    let run = |own: u32| {
        play(&format!(
            "main computes; pool computes; main enter link; +{own}; main run write {}
             main exit link",
            1000 - own
        ))
    };
    check(
        run,
        600,
        vec![450],
        expect![[r#"
            1. `link` (src/app.rs:4) spends 600.0 ms of its 1.000 s in no span under it; more spans there would show where.
        "#]],
    );
}

#[test]
fn a_large_rest_unless_it_is_a_services() {
    let run = |script: &str| play(&(parallel(700) + script));
    let service = request("r", 0.01, 300.0);
    check(
        run,
        "+300",
        vec!["+200", &service],
        expect![[r#"
        1. The Rest is 300.0 ms (30.0% of the run): no span covers that time.
    "#]],
    );
}

#[test]
fn a_poll_that_blocks_the_executor() {
    let run = |script: String| play(&format!("a computes; b computes; {script}"));
    let requests = |busy, times| request("hash", busy, 1.0).repeat(times);
    let one_among_many = requests(12.0, 1) + &requests(1.0, 100);
    let synchronous = "a run hash 25; a close hash;".repeat(3);
    check(
        run,
        requests(25.0, 3),
        vec![requests(9.0, 3), one_among_many, synchronous],
        expect![[r#"
            1. `hash` (src/app.rs:4) had 6 polls of 10.00 ms or more, the longest 25.00 ms; outside `block_in_place`, that holds up any task that shares its thread.
        "#]],
    );
}

#[test]
fn launch_bound_work() {
    let run = |device_ms: u64| {
        let mut stage = Stage::new(|builder| builder);
        stage.play("main computes; pool computes").on("main", move |clock| {
            for _ in 0..50 {
                let _launch = tracing::info_span!("launch").entered();
                clock.advance(Duration::from_millis(2));
                tracing_timetree::gpu::record("kernel", Duration::from_millis(device_ms));
            }
        });
        let mut profile = stage.take();
        // As a pair of events around the span would have it.
        profile.rows[0].gpu = profile.rows[1].gpu.take();
        profile.rows[0].file = None;
        profile
    };
    check(
        run,
        1,
        vec![3],
        expect![[r#"
            1. `launch` is launch-bound: its median entry takes the host 2.000 ms and the device 1.000 ms, over 100.0 ms in all.
        "#]],
    );
}

#[test]
fn spans_too_short_to_measure() {
    let run = |(each_ms, cost_ns): (f64, u64)| {
        let steps = format!("main run step {each_ms}; main close step;").repeat(200);
        let mut profile = play(&format!("main computes; {steps}"));
        profile.span_cost_ns = Some(cost_ns);
        profile
    };
    check(
        run,
        (0.02, 10_000),
        vec![(0.11, 10_000), (0.0002, 100)],
        expect![[r#"
            1. `step` (src/app.rs:4) has 200 entries of about 20.00 µs, and timing them took about 2.000 ms; add [step]=off to TIMETREE to hide them.
        "#]],
    );
}

#[test]
fn recursion_does_not_hide_that_spans_are_short() {
    let enters: String = (0..200).map(|call| format!("main enter fib#{call}; +0.6;")).collect();
    let exits: String = (0..200).rev().map(|call| format!("main exit fib#{call};")).collect();
    let mut profile = play(&format!("main computes; {enters} {exits}"));
    profile.span_cost_ns = Some(100_000);
    expect![[r#"
        1. `fib` (src/app.rs:3) has 200 entries of about 600.0 µs, and timing them took about 20.00 ms; add [fib]=off to TIMETREE to hide them.
    "#]].assert_eq(&findings(&profile));
}

#[test]
fn at_most_eight_are_given_with_the_largest_first() {
    let waits: String =
        (0..9).map(|wait| format!("main run wait_{wait} {};", 100 + wait)).collect();
    let text = findings(&play(&waits));
    let names: Vec<_> = text.lines().filter_map(|line| line.split('`').nth(1)).collect();
    assert_eq!(names, [8, 7, 6, 5, 4, 3, 2, 1].map(|wait| format!("wait_{wait}")));
}

/// Plays a task whose one poll takes 500 ms, in a span with tokio's name and the given target.
fn tokio_task(target: &str) -> Profile {
    let task = "runtime.spawn";
    let thread = "tokio-rt-worker";
    let mut profile =
        play(&format!("{thread} run {task} 500; {thread} run {task} 0; {thread} close {task}"));
    profile.rows[0].target = target.to_owned();
    profile
}

#[test]
fn tokios_worker_loops_and_blocking_tasks_are_meant_to_block() {
    check(
        tokio_task,
        "tokio::task",
        vec!["tokio::task::blocking"],
        expect![[r#"
            1. `runtime.spawn` (src/app.rs:13) had 1 poll of 10.00 ms or more, the longest 500.0 ms; outside `block_in_place`, that holds up any task that shares its thread.
        "#]],
    );
}

#[test]
fn tokios_tasks_get_a_hint_until_they_are_split_by_line() {
    let has_hint =
        |profile: &Profile| profile.to_string().contains("TIMETREE_SPLIT=loc.file,loc.line");
    let targets = ["tokio::task", "tokio::task::blocking", "app"];
    assert_eq!(targets.map(|target| has_hint(&tokio_task(target))), [true, true, false]);

    let mut stage = Stage::new(|builder| builder.with_splits(["loc.file", "loc.line"]));
    stage.on("a", |_| {
        for line in [10, 20] {
            tracing::info_span!(target: "tokio::task", "runtime.spawn", loc.file = "main.rs", loc.line = line).in_scope(|| ());
        }
    });
    let split = stage.take();
    assert_eq!((split.rows.len(), has_hint(&split)), (2, false));
}

#[test]
fn a_row_that_waits_while_another_thread_computes_gets_no_advice() {
    let items = "+10; t waits;".repeat(9);
    let script = format!(
        "t enter collect; +1; a computes; b computes; a enter work; {items} a exit work; +1; t exit collect"
    );
    assert_eq!(findings(&play(&script)), NONE);
}
