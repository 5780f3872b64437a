//! The slowest calls: which are kept, what is in their trees, and how they are explained.

use std::fmt::Write;
use std::time::Duration;

use expect_test::{Expect, expect};
use tracing::field::Empty;
use tracing::info_span;
use tracing_timetree::profile::Call;
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Builder, Format, Merger, Profile, Report};

use crate::stage::{MS, Stage, play, play_with};
use crate::views::{View, show, written};

const SLOWEST: View = |profile, options, out| report::slowest(profile, options, out);

fn keeping(spans: &'static str, most: usize) -> impl Fn(Builder) -> Builder {
    move |builder| builder.with_slowest_directives(spans).with_max_slowest(most)
}

/// A line for each kept call and for each of its steps, in milliseconds.
fn kept(profile: &Profile) -> String {
    let (mut text, ms) = (String::new(), |nanos| nanos as f64 / MS as f64);
    for (row, call) in
        profile.rows.iter().flat_map(|row| row.slowest.iter().map(move |it| (row, it)))
    {
        let [start, duration, idle] = [call.start_ns, call.duration_ns, call.idle_ns].map(ms);
        assert_eq!(call.busy_ns + call.idle_ns, call.duration_ns);
        writeln!(text, "{}: {duration} at {start} on {}, idle {idle}", row.name, call.thread)
            .unwrap();
        for step in &call.steps {
            let parent = step.parent.map(|parent| call.steps[parent].name.clone() + "/");
            let [busy, idle] = [step.busy_ns, step.idle_ns].map(ms);
            let (path, calls) = (parent.unwrap_or_default() + &step.name, step.calls);
            writeln!(text, "  {path}: calls {calls}, busy {busy}, idle {idle}").unwrap();
        }
    }
    text
}

fn check(spans: &'static str, script: &str, expected: Expect) {
    expected.assert_eq(&kept(&play_with(keeping(spans, 2), script)));
}

fn durations(calls: &[Call]) -> Vec<u64> {
    calls.iter().map(|call| call.duration_ns / MS).collect()
}

fn files(times: &[u32]) -> String {
    times.iter().map(|time| format!("a run file {time}; a close file;")).collect()
}

/// A request whose query waits for `wait`, polled on two threads, and then rendered.
fn request(wait: u32, renders: usize) -> String {
    let render = "b run render 1; b close render;".repeat(renders);
    format!(
        "a enter request; a run auth 0.5; a close auth; a run db.query 0.25; a exit request; +{wait}
         b enter request; b run db.query 0.25; b run db.query 0; b close db.query; {render}
         b exit request; b run request 0; b close request;"
    )
}

#[test]
fn a_word_picks_a_module_but_not_one_whose_name_merely_starts_with_it() {
    let is_picked = |word: &'static str| {
        let mut stage = Stage::new(move |builder| builder.with_slowest_directives(word));
        stage.on("a", |_| tracing::info_span!(target: "server::http", "route").in_scope(|| ()));
        !stage.take().rows[0].slowest.is_empty()
    };
    assert_eq!(
        ["server", "server::http", "route", "serve"].map(is_picked),
        [true, true, true, false]
    );
}

#[test]
fn five_are_kept_by_default_and_slowest_first() {
    let script = files(&[3, 9, 1, 7, 7, 2, 8, 4, 1]) + "a run other 50; a close other";
    let profile = play_with(|builder| builder.with_slowest_directives("file"), &script);
    assert_eq!(durations(&profile.rows[0].slowest), [9, 8, 7, 7, 4]);
    assert_eq!(profile.rows[1].slowest, []);
    assert_eq!(play(&script).rows[0].slowest, []);
}

#[test]
fn an_async_call_is_ranked_by_latency_and_has_its_steps_from_every_poll() {
    let busy = "a run request 20; a run request 0; a close request;";
    check(
        "request",
        &(request(1, 1) + &request(44, 1) + busy + &request(2, 1)),
        expect![[r#"
        request: 46 at 3 on a, idle 44
          auth: calls 1, busy 0.5, idle 0
          db.query: calls 1, busy 0.5, idle 44
          render: calls 1, busy 1, idle 0
        request: 20 at 49 on a, idle 0
    "#]],
    );
}

#[test]
fn calls_that_take_turns_on_one_thread_keep_their_own_steps() {
    check(
        "request",
        "a enter request#1; a run x 1; a exit request#1
         a enter request#2; a run y#1 2; a close y#1; a exit request#2
         a enter request#1; a run x 4; a close x; a exit request#1; a close request#1
         a enter request#2; a run y#2 8; a close y#2; a exit request#2; a close request#2",
        expect![[r#"
            request: 14 at 1 on a, idle 4
              y: calls 2, busy 10, idle 0
            request: 7 at 0 on a, idle 2
              x: calls 1, busy 5, idle 2
        "#]],
    );
}

#[test]
fn a_spawned_task_belongs_to_its_call_even_after_that_has_ended() {
    check(
        "request",
        "a enter request; a enter handler; a new task; a exit handler; a close handler
         +1; a exit request; a close request
         b enter task; b run inner 3; b close inner; b new grandchild; b exit task; +5; c run task 2; c close task
         c run grandchild 4; c close grandchild
         b run unrelated 9; b close unrelated",
        expect![[r#"
            request: 1 at 0 on a, idle 0
              handler: calls 1, busy 0, idle 0
              handler/task: calls 1, busy 5, idle 5
              task/inner: calls 1, busy 3, idle 0
              task/grandchild: calls 1, busy 4, idle 0
        "#]],
    );
}

#[test]
fn workers_belong_to_the_call_that_they_name_or_are_inferred_to_work_for() {
    check(
        "file",
        "main enter file#1; main enter phase; a enter job#1; a run part 2; a close part; a exit job#1
         b run job#2 3; main exit phase; main close phase; main exit file#1; main close file#1
         main enter file#2; a run named 4 parent=file#2; a close named; b run file#2 2
         main exit file#2; main close file#2",
        expect![[r#"
            file: 6 at 5 on main, idle 0
              named: calls 1, busy 4, idle 0
            file: 5 at 0 on main, idle 0
              phase: calls 1, busy 5, idle 0
              phase/job: calls 2, busy 5, idle 0
              job/part: calls 1, busy 2, idle 0
        "#]],
    );
}

#[test]
fn a_job_with_no_parent_goes_to_no_call_while_several_could_be_its_owner() {
    let script = "a enter file#1 parallel; b enter file#2 parallel; +1; c run job 5; c close job
                  a exit file#1; a close file#1; b exit file#2; b close file#2";
    let profile = play_with(keeping("file", 2), script);
    assert!(profile.find(["file", "job"]).is_some());
    assert_eq!(
        profile.rows[0].slowest.iter().map(|call| call.steps.len()).collect::<Vec<_>>(),
        [0, 0]
    );
}

#[test]
fn work_that_a_thread_steals_goes_to_its_own_call() {
    check(
        "file",
        "a enter file#1; b enter file#2; b enter own; +1
         b enter stolen parent=file#1; b run inner 4; b exit stolen; +2; b exit own
         a exit file#1; b exit file#2; b close inner; b close stolen; b close own; a close file#1; b close file#2",
        expect![[r#"
            file: 7 at 0 on a, idle 0
              stolen: calls 1, busy 4, idle 0
              stolen/inner: calls 1, busy 4, idle 0
            file: 7 at 0 on b, idle 0
              own: calls 1, busy 3, idle 0
        "#]],
    );
}

#[test]
fn a_named_span_inside_another_is_a_call_and_a_step() {
    check(
        "request, db.query",
        &request(10, 1),
        expect![[r#"
        request: 12 at 0 on a, idle 10
          auth: calls 1, busy 0.5, idle 0
          db.query: calls 1, busy 0.5, idle 10
          render: calls 1, busy 1, idle 0
        db.query: 10.5 at 0.5 on a, idle 10
    "#]],
    );
}

#[test]
fn recursion_under_a_call_counts_its_time_once() {
    check(
        "file",
        "a enter file; a enter expr#1; +1; a enter expr#2; a run expr#3 2; a exit expr#2; a exit expr#1
         a close expr#3; a close expr#2; a close expr#1; a exit file; a close file",
        expect![[r#"
            file: 3 at 0 on a, idle 0
              expr: calls 3, busy 3, idle 0
        "#]],
    );
}

#[test]
fn a_call_that_is_exited_elsewhere_leaves_its_thread_free() {
    check(
        "request",
        "a enter request#1; +3; b exit request#1; b close request#1
         a run outside 1; a close outside; a enter request#2; a run x 1; a close x; a exit request#2; a close request#2",
        expect![[r#"
            request: 3 at 0 on a, idle 0
            request: 1 at 4 on a, idle 0
              x: calls 1, busy 1, idle 0
        "#]],
    );
}

#[test]
fn a_snapshot_changes_nothing_and_take_starts_afresh() {
    let mut stage = Stage::new(keeping("file", 2));
    stage.play(&files(&[5, 9])).play("a enter file; a run x 3; snapshot; a run x 4; a close x");
    let first = stage.play("a exit file; a close file").play(&files(&[1])).take();
    assert_eq!(durations(&first.rows[0].slowest), [9, 7]);
    assert_eq!(first.rows[0].slowest[1].steps[0].busy_ns, 7 * MS);
    assert_eq!(durations(&stage.play(&files(&[2, 1, 3])).take().rows[0].slowest), [3, 2]);
}

#[test]
fn the_calls_survive_a_file_and_a_merge_which_names_the_rank() {
    let mut merger = Merger::default();
    for (rank, times) in [(0, &[4, 9][..]), (1, &[6]), (2, &[1, 2, 3, 8])] {
        let (mut profile, mut file) = (play_with(keeping("file", 3), &files(times)), Vec::new());
        profile.rank = Some(rank);
        profile.write_json(&mut file).unwrap();
        assert_eq!(Profile::read_json(file.as_slice()).unwrap(), profile);
        merger.add("file", &profile).unwrap();
    }
    let merged = merger.finish();
    let calls = &merged.rows[0].slowest;
    assert_eq!(durations(calls), [9, 8, 6]);
    let ranks: Vec<_> = calls.iter().flat_map(|call| &call.process).collect();
    assert_eq!(ranks, ["rank 0", "rank 2", "rank 1"]);
    assert!(show(SLOWEST, &merged, &Options::default()).contains("on `a` of rank 2"));
}

#[test]
fn only_the_named_spans_have_their_fields_formatted() {
    struct Panics;
    impl std::fmt::Debug for Panics {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            std::panic::resume_unwind(Box::new("formatted"))
        }
    }
    struct Aborts;
    impl std::fmt::Debug for Aborts {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            std::process::abort()
        }
    }
    let mut stage = Stage::new(|builder| {
        builder.with_slowest_directives("request").with_max_label_bytes(12).with_splits(["route"])
    });
    stage.on("a", |clock| {
        let (query, bytes) = ("x".repeat(99), 7_u64);
        let span = info_span!("request", id = 7, route = "/a", query, r#type = ?Panics, status = Empty, unset = Empty, timing.count.bytes = bytes);
        span.in_scope(|| info_span!("step", secret = ?Aborts).in_scope(|| clock.advance(Duration::from_millis(1))));
        span.record("status", 500).record("status", 200);
    });
    let row = &stage.take().rows[0];
    assert_eq!((row.name.as_str(), row.counts["bytes"]), ("request{route=/a}", 7));
    expect![[r#"{"id": "7", "query": "xxxxxxxxx…", "route": "/a", "status": "200", "timing.count.bytes": "7", "type": "(panicked)"}"#]].assert_eq(&format!("{:?}", row.slowest[0].fields));
}

#[test]
fn the_view_leads_with_the_step_that_explains_each_call() {
    let in_itself = "a enter request; +20; a run auth 0.5; a close auth; a exit request; a run request 0; a close request;";
    let script = request(1, 1).repeat(40) + &request(45, 1) + &request(1, 30) + in_itself;
    let profile = play_with(keeping("request", 3), &script);
    expect![[r#"
        Slowest: 3 of 43 calls of `request` (src/app.rs:7), each against the mean

        1. 47.00 ms against 5.105 ms; 41.90 ms of that is waiting in `db.query`
           begun 120.0 ms into the run on `a`

            Time      Mean      Busy      Idle  Calls  Name
        47.00 ms  5.105 ms  2.000 ms  45.00 ms      1  request
        500.0 µs  500.0 µs  500.0 µs      0 ns      1  ├─ auth
        45.50 ms  2.488 ms  500.0 µs  45.00 ms      1  ├─ db.query
        1.000 ms  1.651 ms  1.000 ms      0 ns      1  └─ render

        2. 32.00 ms against 5.105 ms; 26.90 ms of that is in `render`, which ran 30 times against 1.7
           begun 167.0 ms into the run on `a`

            Time      Mean      Busy      Idle  Calls  Name
        32.00 ms  5.105 ms  31.00 ms  1.000 ms      1  request
        500.0 µs  500.0 µs  500.0 µs      0 ns      1  ├─ auth
        1.500 ms  2.488 ms  500.0 µs  1.000 ms      1  ├─ db.query
        30.00 ms  1.651 ms  30.00 ms      0 ns     30  └─ render

        3. 20.50 ms against 5.105 ms; 15.40 ms of that is in `request` itself
           begun 199.0 ms into the run on `a`

            Time      Mean  Calls  Name
        20.50 ms  5.105 ms      1  request
        500.0 µs  500.0 µs      1  └─ auth

        Time is busy plus idle. Mean is the same in the row's mean call.
    "#]].assert_eq(&show(SLOWEST, &profile, &Options::default()));
    assert!(written(&Report::new(&profile), Format::Text).contains("\nSlowest: 3 of 43 calls"));
    let cut = show(SLOWEST, &profile.to_depth(1), &Options::default());
    assert!(cut.contains("in `request` itself") && !cut.contains("db.query"), "{cut}");
}

#[test]
fn steps_that_overlap_are_blamed_for_no_more_than_they_lasted() {
    let fan_out = |wait: u32, parse: u32| {
        let each =
            |step: &str| (0..10).map(|n| step.replace('N', &n.to_string())).collect::<String>();
        let (start, end) = (each("a run get#N 0;"), each("a run get#N 0.3; a close get#N;"));
        format!(
            "a enter request; {start} a exit request; +{wait}; a enter request; {end} a run parse {parse}; a close parse; a exit request; a close request;"
        )
    };
    let profile = play_with(keeping("request", 1), &(fan_out(1, 1).repeat(30) + &fan_out(4, 16)));
    let view = show(SLOWEST, &profile, &Options::default());
    assert!(view.contains("of that is in `parse`"), "{view}");
}

#[test]
fn with_nothing_kept_the_view_says_how_to_keep_some() {
    let view = show(SLOWEST, &play("a run x 1"), &Options::default());
    assert!(view.contains("TIMETREE_SLOWEST=request"), "{view}");
}

#[test]
fn a_call_has_the_steps_of_every_call_nested_in_it_however_deep() {
    const DEPTH: u64 = 50;
    let enters = (0..DEPTH).map(|it| format!("a enter r#{it}; a run leaf#{it} 1;"));
    let exits =
        (0..DEPTH).rev().map(|it| format!("a close leaf#{it}; a exit r#{it}; a close r#{it};"));
    let profile = play_with(keeping("r", 3), &enters.chain(exits).collect::<String>());
    let steps =
        profile.rows[0].slowest.iter().map(|call| (call.steps[0].calls, call.steps[0].busy_ns));
    let expected = [DEPTH, DEPTH - 1, DEPTH - 2].map(|leaves| (leaves, leaves * MS));
    assert_eq!(steps.collect::<Vec<_>>(), expected);
}
