//! The cases in `docs/numbers.md`. Those with workers run once for each way of finding a parent.

use expect_test::{Expect, expect};

use crate::stage::{MS, check, outline, play};

/// In `script`, `P` stands for the options of `p`, and `W` for those of a worker's span.
fn check_with_workers(script: &str, expected: Expect) {
    for (p, w) in [("", "parent=p"), ("parallel", ""), ("", ""), ("", "parent=None")] {
        let tree = outline(&play(&script.replace('P', p).replace('W', w)));
        assert_eq!(tree.contains("inferred"), w != "parent=p", "{tree}");
        expected.assert_eq(&tree.replace(", inferred", ""));
    }
}

#[test]
fn workers_that_start_together_count_as_the_longest() {
    check_with_workers(
        "main enter p P; a enter w#1 W; b enter w#2 W; c enter w#3 W
         +10; a exit w#1; +10; b exit w#2; +10; c exit w#3; main exit p",
        expect![[r#"
            p: wall 30, user 60, self 0
            p/w: wall 30, user 60, calls 3
        "#]],
    );
}

#[test]
fn each_row_under_the_workers_counts_as_its_own_longest() {
    check_with_workers(
        "main enter p P; one enter w#1 W; one enter a#1; two enter w#2 W; two enter a#2
         +10; one exit a#1; one enter b#1
         +10; two exit a#2; two enter b#2
         +10; two exit b#2; two exit w#2
         +10; one exit b#1; one exit w#1; main exit p",
        expect![[r#"
            p: wall 40, user 70, self 0
            p/w: wall 40, user 70, self 0, calls 2
            p/w/a: wall 20, user 30, calls 2
            p/w/b: wall 30, user 40, calls 2
        "#]],
    );
}

#[test]
fn two_runs_of_the_parent_add_up() {
    check_with_workers(
        "main enter p P; a enter w#1 W; b enter w#2 W; +1; b exit w#2; +9; a exit w#1
         main exit p; main close p
         main enter p P; a enter w#3 W; b enter w#4 W; +1; a exit w#3; +9; b exit w#4; main exit p",
        expect![[r#"
            p: wall 20, user 22, self 0, calls 2
            p/w: wall 20, user 22, calls 4
        "#]],
    );
}

#[test]
fn threads_one_after_another_add_up() {
    check_with_workers(
        "main enter p P; a run w#1 10 W; a ends; b run w#2 10 W; b ends; c run w#3 10 W; c ends; main exit p",
        expect![[r#"
            p: wall 30, self 0
            p/w: wall 30, calls 3
        "#]],
    );
}

#[test]
fn a_thread_for_each_job_counts_as_the_time_that_they_took() {
    // A job starts every 2.5 ms, and lasts four such ticks.
    let tick = |tick: u32| {
        let end = tick.checked_sub(4).map(|job| format!("t{job} exit w#{job}; t{job} ends;"));
        let start = (tick < 40).then(|| format!("t{tick} enter w#{tick} W"));
        format!("{} {}", end.unwrap_or_default(), start.unwrap_or_default())
    };
    check_with_workers(
        &format!(
            "main enter p P; {}; main exit p",
            (0..44).map(tick).collect::<Vec<_>>().join("; +2.5; ")
        ),
        expect![[r#"
            p: wall 107.5, user 400, self 0
            p/w: wall 107.5, user 400, calls 40
        "#]],
    );
}

#[test]
fn the_parents_own_share_is_in_the_same_row() {
    check_with_workers(
        "main enter p P; main computes; main enter w#1; a enter w#2 W
         +20; a exit w#2; +10; main exit w#1; +40; main exit p",
        expect![[r#"
            p: wall 70, user 90, self 40
            p/w: wall 30, user 50, calls 2
        "#]],
    );
}

#[test]
fn a_parent_that_computes_keeps_its_self_time() {
    check_with_workers(
        "main enter p P; main computes; a run w 30 W; main exit p",
        expect![[r#"
            p: wall 30, user 60, self 30
            p/w: wall 30
        "#]],
    );
}

#[test]
fn the_parents_share_and_then_a_workers_add_up() {
    check_with_workers(
        "main enter p P; main run w#1 30; a run w#2 20 W; main exit p",
        expect![[r#"
            p: wall 50, self 0
            p/w: wall 50, calls 2
        "#]],
    );
}

#[test]
fn a_task_that_moves_is_one_call_with_idle_time() {
    check(
        "a run task 5; +100; b run task 5",
        expect![[r#"
            task: wall 10, idle 100, enters 2
        "#]],
    );
}

#[test]
fn recursion_is_one_row_whose_time_counts_once() {
    let steps = |verb: &str, depths: Vec<u32>| {
        depths.iter().map(|depth| format!("main {verb} f#{depth};")).collect::<String>()
    };
    check(
        &format!(
            "{} +100; {}",
            steps("enter", (0..10).collect()),
            steps("exit", (0..10).rev().collect())
        ),
        expect![[r#"
            f: wall 100, calls 10
        "#]],
    );
}

#[test]
fn the_list_counts_mutual_recursion_once() {
    let profile =
        play("main enter f#1; main enter g; main run f#2 100; main exit g; main exit f#1");
    let mut list = Vec::new();
    tracing_timetree::report::list(&profile, &Default::default(), &mut list).unwrap();
    let list = String::from_utf8(list).unwrap();
    assert!(
        list.lines().any(|line| line.starts_with("100.0 ms  100.0%") && line.ends_with(" f")),
        "{list}"
    );
    assert_eq!(profile.find(["f", "g", "f"]).unwrap().wall_ns, 100 * MS);
}

#[test]
fn a_span_goes_where_it_is_entered_and_not_where_it_was_made() {
    check(
        &format!(
            "main enter load; main new m; +5; main exit load; main enter infer; {} main exit infer",
            "main run m 1;".repeat(20)
        ),
        expect![[r#"
            load: wall 5
            infer: wall 20, self 0
            infer/m: wall 20, enters 20
        "#]],
    );
}

#[test]
fn a_background_thread_is_not_swallowed_by_the_span_that_started_it() {
    check(
        "main enter init; a enter logger; +5; main exit init; +495; a exit logger",
        expect![[r#"
            init: wall 5
            logger: wall 500
        "#]],
    );
}
