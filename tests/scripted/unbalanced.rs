//! Enters and exits that do not pair up neatly, and the numbers that come after them.

use expect_test::expect;

use crate::stage::{Stage, check, outline};

#[test]
fn a_child_that_outlasts_its_parent_is_detached() {
    check(
        "main enter a; +1; main enter b; +2; main exit a; +4; main run c 8; main exit b; main run later 16",
        expect![[r#"
            a: wall 3, user 15, self 1
            a/b: wall 14, self 6, detached
            a/b/c: wall 8
            later: wall 16
        "#]],
    );
}

#[test]
fn recursion_that_exits_outermost_first_still_counts_once() {
    check(
        "main enter f#1; +1; main enter f#2; +2; main exit f#1; +4; main exit f#2",
        expect![[r#"
            f: wall 7, calls 2
        "#]],
    );
}

#[test]
fn an_exit_on_another_thread_ends_the_entry() {
    check(
        "main enter a; +5; other exit a; +10; other run b 1; main run c 2",
        expect![[r#"
            a: wall 5
            b: wall 1
            c: wall 2
        "#]],
    );
}

#[test]
fn it_does_so_even_if_the_first_thread_never_comes_back() {
    check(
        "main enter outer; main enter a; +5; other exit a; other close a; +10",
        expect![[r#"
            outer: wall 15, self 10, open
            outer/a: wall 5
        "#]],
    );
}

#[test]
fn it_ends_only_one_entry_of_a_span_that_two_threads_are_in() {
    check(
        "main new s; a enter s; b enter s; +5; c exit s; +10; b exit s; +20",
        expect![[r#"
            s: wall 15, user 20, enters 2
        "#]],
    );
}

#[test]
fn a_parallel_span_that_exits_elsewhere_stops_adopting() {
    check(
        "one enter p parallel; +5; two exit p; two run w 10",
        expect![[r#"
            p: wall 5
            w: wall 10
        "#]],
    );
}

#[test]
fn closing_a_span_that_is_entered_ends_the_entry() {
    check(
        "main enter a; +5; main close a; +10; main run b 1",
        expect![[r#"
            a: wall 5
            b: wall 1
        "#]],
    );
}

#[test]
fn an_exit_with_no_entry_is_ignored() {
    check(
        "main new a; main exit a; +5; main run a 1",
        expect![[r#"
            a: wall 1
        "#]],
    );
}

#[test]
fn a_threads_end_stops_the_clock_of_what_it_left_entered() {
    check(
        "a enter leaked; +5; a ends; +100",
        expect![[r#"
            leaked: wall 5, open
        "#]],
    );
}

#[test]
fn such_a_span_is_open_until_its_exit_arrives() {
    check(
        "a enter leaked; +5; a ends; +100; main exit leaked",
        expect![[r#"
            leaked: wall 5
        "#]],
    );
}

#[test]
fn and_its_later_children_are_detached() {
    check(
        "a enter leaked; +5; a ends; b run child 100 parent=leaked",
        expect![[r#"
            leaked: wall 5, user 105, self 5, open
            leaked/child: wall 100, detached
        "#]],
    );
}

#[test]
fn a_clock_that_steps_back_loses_only_that_gap() {
    check(
        "+1000; main enter a; main run b 5; -500; main run c 7; other run d 9; main exit a",
        expect![[r#"
            a: wall 21, self 0
            a/b: wall 5
            a/c: wall 7
            a/d: wall 9, inferred
        "#]],
    );
}

#[test]
fn an_exit_on_another_thread_counts_once_whenever_profiles_are_taken() {
    let steps = ["main enter a; +5", "other exit a", "+10", "main run b 1", "main run a 2"];
    for taken_after in 0..1 << steps.len() {
        let mut stage = Stage::new(|builder| builder);
        for (index, step) in steps.iter().enumerate() {
            stage.play(step);
            if taken_after >> index & 1 == 1 {
                stage.snapshot();
            }
        }
        let profile = stage.take();
        assert_eq!(outline(&profile), "a: wall 7, idle 11, enters 2\nb: wall 1\n");
        assert_eq!(profile.rows[0].durations.count(), 2);
    }
}

#[test]
fn ids_that_are_reused_carry_nothing_over() {
    let mut stage = Stage::new(|builder| builder);
    // The registry hands out the same id again after 8,192 closes.
    stage.on("main", |clock| {
        for index in 0..30_000 {
            let span =
                if index % 3 == 0 { tracing::info_span!("a") } else { tracing::info_span!("b") };
            span.in_scope(|| clock.advance(std::time::Duration::from_micros(1)));
        }
    });
    assert_eq!(outline(&stage.take()), "a: wall 10, calls 10000\nb: wall 20, calls 20000\n");
}
