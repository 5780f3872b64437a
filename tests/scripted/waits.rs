//! Self time as computing, blocked and queued for a core, and the findings on that.

use expect_test::expect;
use tracing_timetree::report::View;
use tracing_timetree::{Format, Profile, Report};

use crate::findings::{check, findings, parallel};
use crate::stage::{MS, Stage, play};
use crate::views::written;

/// Each row's time blocked and queued, in milliseconds.
fn waits(profile: &Profile) -> Vec<(&str, u64, u64)> {
    let ms = |nanos: Option<u64>| nanos.unwrap() / MS;
    let rows = profile.rows.iter();
    rows.map(|row| (&*row.name, ms(row.self_blocked_ns), ms(row.self_queued_ns))).collect()
}

#[test]
fn one_entry_may_compute_block_and_queue_on_any_thread() {
    for thread in ["main", "other"] {
        let profile = play(
            &"T computes; T enter outer; +5; T queues; +7; T enter inner; +20; T waits; +30
              T computes; +50; T exit inner; T waits; +3; T exit outer"
                .replace('T', thread),
        );
        assert_eq!(waits(&profile), [("outer", 3, 7), ("inner", 30, 20)]);
    }
}

#[test]
fn waiting_for_workers_is_not_self_time_and_so_is_not_blocked_time() {
    let profile = play("a computes; main enter phase; +10; a run job 40; main exit phase");
    assert_eq!(waits(&profile), [("phase", 10, 0), ("job", 0, 0)]);
}

#[test]
fn a_wait_is_split_between_the_profiles_that_it_spans() {
    let mut stage = Stage::new(|builder| builder);
    let first = stage.play("a enter job; +10; a queues; +20").take();
    let second = stage.play("+1; a waits; +2; a exit job").take();
    assert_eq!([waits(&first), waits(&second)], [[("job", 10, 20)], [("job", 2, 1)]]);
}

#[test]
fn threads_that_take_turns_are_at_a_lock() {
    let run = |second: &str| {
        play(&format!(
            "{} a computes; b {second}; main enter all; a enter tally#1; b enter tally#2; +100
             a {second}; b computes; +100; a exit tally#1; b exit tally#2; main exit all",
            parallel(800)
        ))
    };
    check(
        run,
        "waits",
        vec!["computes"],
        expect![[r#"
            1. `tally` under `all` (src/app.rs:5) is blocked for 200.0 ms of its 400.0 ms, in 2 waits: its threads together compute no more than one could, as at a contended lock.
        "#]],
    );
}

#[test]
fn threads_that_mostly_wait_together_are_not_said_to_take_turns() {
    let script = "main enter all; a enter get#1; b enter get#2; +150; a computes; b computes; +50
                  a exit get#1; b exit get#2; main exit all";
    expect![[r#"
        1. `get` under `all` (src/app.rs:3) is blocked for 300.0 ms of its 400.0 ms, in 2 waits.
    "#]]
    .assert_eq(&findings(&play(script)));
}

#[test]
fn a_busy_machine_is_named_once_and_the_code_is_not_blamed() {
    let profile = play("main computes; main enter hash; +300; main queues; +700; main exit hash");
    expect![[r#"
        1. Threads were queued for a core for 700.0 ms (70.0% of all self time), which inflates these times: the machine had more runnable threads than cores, or the container was throttled.
    "#]].assert_eq(&findings(&profile));
    for views in [&[View::Pipeline, View::List, View::Why][..], &[View::Findings, View::Why]] {
        let text = written(&Report::new(&profile).with_views(views.to_vec()), Format::Text);
        assert_eq!(text.matches("throttled").count(), 1, "{text}");
    }
}

#[test]
fn a_poll_that_is_long_for_want_of_a_core_does_not_block_its_executor() {
    let blames_the_poll = |state: &str| {
        let polls = "+1; main run task 30;".repeat(4);
        let script = format!("main {state}; {polls} main run task 0; main close task");
        findings(&play(&script)).contains("polls")
    };
    assert_eq!(["computes", "queues"].map(blames_the_poll), [true, false]);
}
