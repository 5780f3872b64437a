//! The rules in `docs/threads.md`, and what happens to inferred and detached rows.

use expect_test::expect;

use crate::stage::{Stage, check, outline};

#[test]
fn entering_a_span_again_changes_nothing() {
    check(
        "main enter a; +1; main enter b; main enter a; main run c 2; main exit a; +4; main exit b; main exit a",
        expect![[r#"
            a: wall 7, self 1
            a/b: wall 6, self 4
            a/b/c: wall 2
        "#]],
    );
}

#[test]
fn workers_that_enter_the_parent_share_its_row() {
    check(
        "main enter p; a enter p; b enter p; a enter w; +10; a exit w; a exit p; +10; b exit p; main exit p",
        expect![[r#"
            p: wall 20, user 30, self 20, enters 3
            p/w: wall 10
        "#]],
    );
}

#[test]
fn threads_that_were_all_handed_one_span_do_not_wait_for_each_other() {
    check(
        "main enter p; main new s; a enter s; b enter s; +10; a exit s; +10; b exit s; main exit p",
        expect![[r#"
            p: wall 20, user 30, self 0
            p/s: wall 20, user 30, enters 2
        "#]],
    );
}

#[test]
fn stolen_work_pauses_the_span_that_it_interrupts() {
    check(
        "main enter p; main enter waiting; +1; main run stolen 10 parent=p; +2; main exit waiting; main exit p",
        expect![[r#"
            p: wall 13, self 0
            p/waiting: wall 3
            p/stolen: wall 10
        "#]],
    );
}

#[test]
fn a_paused_span_runs_again_for_a_child_of_its_own() {
    check(
        "main enter p; main enter q; main enter r parent=p; +1; main run s 10 parent=q; +2; main exit r; main exit q; main exit p",
        expect![[r#"
            p: wall 13, self 0
            p/q: wall 10, self 0
            p/r: wall 3
            p/q/s: wall 10
        "#]],
    );
}

#[test]
fn a_stolen_job_with_no_parent_nests_under_the_waiting_one() {
    check(
        "main enter p; a enter job; a run stolen 10; a exit job; main exit p",
        expect![[r#"
            p: wall 10, self 0
            p/job: wall 10, self 0, inferred
            p/job/stolen: wall 10
        "#]],
    );
}

#[test]
fn a_span_that_ran_under_another_returns_there() {
    check(
        "main new s; main enter p; main run s 1; main exit p; main enter q; a run s 10; main exit q",
        expect![[r#"
            p: wall 1, user 11, self 0
            p/s: wall 11, enters 2, detached
            q: wall 10
        "#]],
    );
}

#[test]
fn a_handed_span_goes_under_its_parent_at_creation() {
    check(
        "main enter p; main new s; +1; main exit p; main enter q; a run s 10; main exit q",
        expect![[r#"
            p: wall 1, user 11, self 1
            q: wall 10
            p/s: wall 10, detached
        "#]],
    );
}

#[test]
fn time_outside_the_parent_takes_nothing_from_its_self_time() {
    check(
        "main enter p; main new s; +4; a enter s; +6; main exit p; +90; a exit s",
        expect![[r#"
            p: wall 10, user 100, self 4
            p/s: wall 96, detached
        "#]],
    );
}

#[test]
fn workers_only_cover_the_time_that_the_parent_spent_outside_its_children() {
    check(
        "main enter p; main enter own; a run w 30 parent=p; main exit own; +10; main exit p",
        expect![[r#"
            p: wall 40, user 70, self 10
            p/own: wall 30
            p/w: wall 30
        "#]],
    );
}

#[test]
fn a_span_with_parent_none_nests_and_is_adopted_afresh() {
    check(
        "main new s parent=None; main enter p; main run s 1; main exit p; main enter q; a run s 10; main exit q",
        expect![[r#"
            p: wall 1, self 0
            p/s: wall 1
            q: wall 10, self 0
            q/s: wall 10, calls 0, enters 1, inferred
        "#]],
    );
}

#[test]
fn a_parallel_span_adopts_before_the_home_thread_does() {
    check(
        "main enter other; a enter p parallel; b run w 10; a exit p; main exit other",
        expect![[r#"
            other: wall 10, self 0
            other/p: wall 10, self 0, inferred
            other/p/w: wall 10, inferred
        "#]],
    );
}

#[test]
fn several_parallel_spans_adopt_into_their_common_ancestor() {
    check(
        "main enter top; a enter p parent=top parallel; b enter q parent=top parallel
         c run w 10; a exit p; b exit q; main exit top",
        expect![[r#"
            top: wall 10, user 30, self 0
            top/p: wall 10
            top/q: wall 10
            top/w: wall 10, inferred
        "#]],
    );
}

#[test]
fn an_inferred_row_moves_to_the_nearest_ancestor_that_held_it() {
    check(
        "main enter outer; main enter inner; a run w#1 2; a enter w#2; +3; main exit inner
         +10; a exit w#2; a run w#3 5; +1; main exit outer",
        expect![[r#"
            outer: wall 21, user 26, self 1
            outer/inner: wall 5
            outer/w: wall 20, calls 3, inferred
        "#]],
    );
}

#[test]
fn it_moves_within_a_thread_other_than_home() {
    check(
        "a enter outer; a enter p parallel; b enter w; +5; a exit p; +10; b exit w; a exit outer",
        expect![[r#"
            outer: wall 15, user 20, self 0
            outer/p: wall 5
            outer/w: wall 15, inferred
        "#]],
    );
}

#[test]
fn it_joins_a_top_level_twin_that_holds_more_time() {
    check(
        "a run request#1 50; main enter tick; a run request#2 5; main exit tick",
        expect![[r#"
            request: wall 55, calls 2
            tick: wall 5
        "#]],
    );
}

#[test]
fn twins_that_ran_side_by_side_count_once_when_they_merge() {
    check(
        "a enter worker#1; +10; main enter setup; b enter worker#2; +200; main exit setup
         a enter job#1; b enter job#2; +100; a exit job#1; b exit job#2; +50
         a run job#3 20; b run job#4 20; a exit worker#1; b exit worker#2",
        expect![[r#"
            worker: wall 400, user 790, self 550, calls 2
            setup: wall 200
            worker/job: wall 140, user 240, calls 4
        "#]],
    );
}

#[test]
fn twins_that_one_thread_ran_in_turns_add_up() {
    check(
        "b run request#0 1; a run request#1 50; main enter tick; a run request#2 5; main exit tick
         a run request#3 50",
        expect![[r#"
            request: wall 106, calls 4
            tick: wall 5
        "#]],
    );
}

#[test]
fn a_heartbeat_is_one_top_level_row_and_takes_no_time_from_the_phases() {
    let ticks = "+4; a run tick 1; a close tick;".repeat(10);
    check(
        &format!(
            "main enter run; main enter sleep; {ticks} main exit sleep
             main computes; main enter compute; {ticks} main exit compute; main exit run"
        ),
        expect![[r#"
            run: wall 100, self 0
            run/sleep: wall 50
            tick: wall 20, calls 20
            run/compute: wall 50
        "#]],
    );
}

#[test]
fn a_lone_helper_stays_if_it_fills_the_wait_or_runs_once_for_each() {
    let (jobs, query) =
        ("a run job 5; a close job; +1;".repeat(4), "+9; b run query 1; b close query;");
    check(
        &format!(
            "main enter p; {jobs} {query} main exit p; main enter q; {jobs} {query} main exit q"
        ),
        expect![[r#"
            p: wall 34, self 13
            p/job: wall 20, calls 4, inferred
            p/query: wall 1, inferred
            q: wall 34, self 13
            q/job: wall 20, calls 4, inferred
            q/query: wall 1, inferred
        "#]],
    );
}

#[test]
fn it_stays_if_its_top_level_twin_holds_less() {
    check(
        "a run w#1 5; main enter p; a run w#2 50; main exit p",
        expect![[r#"
            w: wall 5
            p: wall 50, self 0
            p/w: wall 50, inferred
        "#]],
    );
}

#[test]
fn it_leaves_the_parents_own_twin_behind() {
    check(
        "main enter init; main enter job#1; a enter job#2; +5; main exit job#1; main exit init; +495; a exit job#2",
        expect![[r#"
            init: wall 5, self 0
            init/job: wall 5
            job: wall 500
        "#]],
    );
}

#[test]
fn it_moves_even_if_it_is_still_running() {
    check(
        "main enter init; a enter logger; +5; main exit init; +95",
        expect![[r#"
            init: wall 5
            logger: wall 100, open
        "#]],
    );
}

#[test]
fn it_sits_beside_the_home_threads_twin_however_deep_that_is() {
    check(
        "main enter p; main computes; main enter w#1; main enter step#1
         a enter w#2; a run step#2 10; a exit w#2; main exit step#1; main exit w#1; +5; main exit p",
        expect![[r#"
            p: wall 15, user 25, self 5
            p/w: wall 10, user 20, self 0, calls 2, inferred
            p/w/step: wall 10, user 20, calls 2
        "#]],
    );
}

#[test]
fn recursion_across_threads_counts_the_wait_once() {
    check(
        "main enter f#1; a enter f#2; b enter f#3; +10; a exit f#2; b exit f#3; main exit f#1",
        expect![[r#"
            f: wall 10, user 20, calls 3
        "#]],
    );
}

#[test]
fn a_parent_that_is_never_entered_takes_its_wall_from_its_children() {
    check(
        "main enter p; main new g; a enter x parent=g; b enter y parent=g; +10; a exit x; +10; b exit y
         +5; main run z 3 parent=g; main exit p",
        expect![[r#"
            p: wall 28, user 38, self 5
            p/g: wall 23, user 33, self 0, calls 0
            p/g/x: wall 10
            p/g/y: wall 20
            p/g/z: wall 3
        "#]],
    );
}

#[test]
fn a_grouping_made_on_a_worker_is_adopted() {
    check(
        "main enter p; a new g; a run x 10 parent=g; main exit p",
        expect![[r#"
            p: wall 10, self 0
            p/g: wall 10, self 0, calls 0, inferred
            p/g/x: wall 10
        "#]],
    );
}

#[test]
fn a_child_that_ran_before_its_parent_was_entered_is_detached() {
    check(
        "main new g; main run x 10 parent=g; main run g 1",
        expect![[r#"
            g: wall 1, user 11, self 1
            g/x: wall 10, detached
        "#]],
    );
}

#[test]
fn a_library_span_that_threads_share_belongs_to_the_phase_that_runs_it() {
    check(
        "main enter load; main new model; +5; main exit load
         main enter infer; a enter model; b enter model; +10; a exit model; a enter model; +10; a exit model; b exit model
         main exit infer",
        expect![[r#"
            load: wall 5
            infer: wall 20, user 40, self 0
            infer/model: wall 20, user 40, enters 3, inferred
        "#]],
    );
}

#[test]
fn a_task_that_shares_its_span_stays_under_its_parent() {
    check(
        "main enter serve; a enter connection; a new request; +1; a exit connection
         b enter request; c enter request; +10; b exit request; c exit request; main exit serve",
        expect![[r#"
            serve: wall 11, user 31, self 10
            serve/connection: wall 1, user 21, self 1, inferred
            serve/connection/request: wall 10, user 20, enters 2, detached
        "#]],
    );
}

#[test]
fn a_child_is_detached_if_its_parent_left_and_came_back_meanwhile() {
    check(
        "main enter p; a enter w parent=p; +1; main exit p; main enter p; +1; a exit w; main exit p",
        expect![[r#"
            p: wall 2, self 0, enters 2
            p/w: wall 2, detached
        "#]],
    );
}

#[test]
fn a_shared_span_stays_where_it_was_made_if_that_is_no_one_off() {
    check(
        "main run load#1 1; main enter load#2; main new model; main exit load#2
         main enter infer; a enter model; b enter model; +10; a exit model; b exit model; main exit infer",
        expect![[r#"
            load: wall 1, user 21, self 1, calls 2
            infer: wall 10
            load/model: wall 10, user 20, enters 2, detached
        "#]],
    );
}

#[test]
fn call_sites_that_share_a_name_stay_apart_in_first_seen_order() {
    check(
        "main run z 1; main run a@1 2; main run a@22 3; main run z#2 4",
        expect![[r#"
            z: wall 5, calls 2
            a: wall 2
            a: wall 3
        "#]],
    );
}

#[test]
fn inference_from_the_home_thread_can_be_switched_off() {
    let mut stage = Stage::new(|builder| builder.with_inference(false));
    stage.play(
        "main enter p; a run w 1; main enter q parallel; a run v 2; main exit q; main exit p",
    );
    expect![[r#"
        p: wall 3, self 1
        w: wall 1
        p/q: wall 2, self 0
        p/q/v: wall 2, inferred
    "#]]
    .assert_eq(&outline(&stage.take()));
}
