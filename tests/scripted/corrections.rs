//! The figures of rows whose guessed parents turn out to be wrong.

use std::time::Duration;

use expect_test::{Expect, expect};

use crate::stage::{MS, Stage, check, outline, play};

/// Checks a script as it is, with a snapshot after any one step, and with one after every step.
fn check_with_snapshots(script: &str, expected: Expect) {
    let plain = outline(&play(script));
    expected.assert_eq(&plain);
    let steps: Vec<_> = script.split([';', '\n']).collect();
    let with_one = (1..steps.len())
        .map(|at| format!("{}; snapshot; {}", steps[..at].join(";"), steps[at..].join(";")));
    for script in with_one.chain([steps.join("; snapshot;")]) {
        assert_eq!(outline(&play(&script)), plain, "{script}");
    }
}

#[test]
fn an_entry_that_outlasts_its_parent_was_never_waited_for() {
    check_with_snapshots(
        "main enter w#0; b enter w#1; +1; +1; main exit w#0; b exit w#1",
        expect![[r#"
            w: wall 2, user 4, calls 2
        "#]],
    );
}

#[test]
fn only_the_entries_that_stay_fill_the_wait() {
    check_with_snapshots(
        "main enter phase; +1; a enter log; +2; b enter job#1; +4; b exit job#1; +8
         b enter job#2; +16; b exit job#2; main exit phase; a exit log",
        expect![[r#"
            phase: wall 31, self 11
            log: wall 30
            phase/job: wall 20, calls 2, inferred
        "#]],
    );
}

#[test]
fn it_fills_the_wait_of_the_row_that_it_moves_to() {
    check_with_snapshots(
        "main enter run; main enter first; a enter job; +1; main exit first; +2; a exit job; +4
         main exit run",
        expect![[r#"
            run: wall 7, user 8, self 4
            run/first: wall 1
            run/job: wall 3, inferred
        "#]],
    );
}

#[test]
fn a_window_loses_only_its_own_waits() {
    let mut stage = Stage::new(|builder| builder);
    let first = stage.play("main enter phase; +1; a enter job; +10").take();
    let second = stage.play("+20; a exit job; +4; main exit phase").take();
    assert_eq!([first.rows[0].self_ns, second.rows[0].self_ns], [MS, 4 * MS]);
}

#[test]
fn a_span_that_is_blocked_for_the_first_time_keeps_its_worker() {
    check(
        "main enter run; main run step#1 0; main enter step#2; a enter job; +2",
        expect![[r#"
            run: wall 2, self 0, open
            run/step: wall 2, self 0, calls 2, open
            run/step/job: wall 2, inferred, open
        "#]],
    );
}

#[test]
fn the_second_guess_for_one_entry_does_not_keep_another_that_outlasted_it() {
    let profile = play(
        "main enter phase#1; +1; t enter phase#2; +1; b run job#1 1; t exit phase#2; a enter job#2
         +1; main exit phase#1; +1; a exit job#2",
    );
    assert_eq!(profile.find(["job"]).map(|job| job.calls), Some(2));
}

#[test]
fn a_suspended_entry_can_outlast_its_parent() {
    check(
        "b enter other; b exit other; main enter phase; a enter job; +1
         a enter stolen parent=other; +2; main exit phase; +4",
        expect![[r#"
            other: wall 0, user 6, self 0
            phase: wall 3
            job: wall 1, open
            other/stolen: wall 6, detached, open
        "#]],
    );
}

#[test]
fn rows_that_merge_count_their_overlap_once_whatever_else_their_site_does() {
    let round = |n| {
        format!(
            "main enter step#{n}; a enter job#a{n}; +1; main exit step#{n}; b enter job#b{n}; +4
             a exit job#a{n}; b exit job#b{n}; +20;"
        )
    };
    check_with_snapshots(
        &format!(
            "main enter run; {} {} main exit run; main enter later; main run job#0 50; main exit later",
            round(1),
            round(2)
        ),
        expect![[r#"
            run: wall 50, user 60, self 40
            run/step: wall 2, calls 2
            run/job: wall 10, user 18, calls 4, inferred
            later: wall 50, self 0
            later/job: wall 50
        "#]],
    );
}

#[test]
fn they_do_so_if_one_is_a_grouping() {
    check_with_snapshots(
        "main enter run; main run group#1 1; +8; main enter group#2; main exit group#2
         main enter step; a new group#3; a enter job parent=group#3; +1; main exit step
         main run group#4 2; a exit job; +8; main exit run",
        expect![[r#"
            run: wall 20, user 23, self 16
            run/group: wall 4, user 6, self 3, calls 3, inferred
            run/step: wall 1
            run/group/job: wall 3
        "#]],
    );
}

#[test]
fn they_do_so_after_more_stretches_than_are_kept() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter run");
    let job = || tracing::info_span!("job");
    for round in 0..20 {
        stage.play(&format!("main enter step#{round}"));
        let long = stage.on("a", move |_| {
            let span = job();
            span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
            span
        });
        stage.play(&format!("+1; main exit step#{round}"));
        stage.on("b", move |clock| {
            for _ in 0..500 {
                job().in_scope(|| clock.advance(Duration::from_micros(20)));
                clock.advance(Duration::from_micros(20));
            }
        });
        stage.on("a", move |_| _ = long.with_subscriber(|(id, dispatch)| dispatch.exit(id)));
        stage.on("c", move |clock| {
            for _ in 0..500 {
                job().in_scope(|| clock.advance(Duration::from_micros(20)));
                clock.advance(Duration::from_micros(20));
            }
        });
        stage.play("+10; snapshot");
    }
    let profile = stage.play("main exit run").take();
    assert_eq!(profile.find(["run", "job"]).unwrap().wall_ns, 20 * (21 + 10) * MS);
}

#[test]
fn jobs_that_call_the_same_function_are_not_its_recursion() {
    check(
        "a computes; b computes; c computes; main enter phase; +1; a enter sort; a enter read#1; +1
         b enter pack; b enter read#2; +1; c enter hash; c run read#3 1; c exit hash
         b exit read#2; b exit pack; a exit read#1; a exit sort; main exit phase",
        expect![[r#"
            phase: wall 4, user 7, self 1
            phase/sort: wall 3, self 0, inferred
            phase/sort/read: wall 3
            phase/pack: wall 2, self 0, inferred
            phase/pack/read: wall 2
            phase/hash: wall 1, self 0, inferred
            phase/hash/read: wall 1
        "#]],
    );
}
