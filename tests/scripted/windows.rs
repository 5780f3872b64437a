//! Profiles that are taken while the program runs.

use crate::stage::{MS, Stage, outline};

#[test]
fn a_snapshot_counts_open_spans_and_resets_nothing() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter p; +2; a enter w; +10");
    assert_eq!(
        outline(&stage.snapshot()),
        "p: wall 12, self 2, open\np/w: wall 10, inferred, open\n"
    );
    stage.play("+5; a exit w; +1; main exit p");
    assert_eq!(outline(&stage.snapshot()), "p: wall 18, self 3\np/w: wall 15, inferred\n");
}

#[test]
fn a_take_leaves_only_what_comes_after_it() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main run warm_up 7; main enter p; +10").take();
    let profile = stage.play("+5; main exit p; +1").take();
    assert_eq!(outline(&profile), "p: wall 5, calls 0\n");
    assert_eq!((profile.elapsed_ns, profile.rest_ns), (6 * MS, MS));
    assert_eq!(profile.rows[0].durations.max_ns(), Some(15 * MS));
    assert_eq!(stage.take().rows, []);
}

#[test]
fn a_parent_from_an_earlier_window_still_holds_its_child() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter p; main new s; main exit p").take();
    let expected = "p: wall 0, user 10, self 0, calls 0\np/s: wall 10, detached\n";
    assert_eq!(outline(&stage.play("a run s 10").take()), expected);
}

#[test]
fn a_row_stays_detached_when_later_entries_are_not() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main new p; main run p 1; a run w#1 2 parent=p").snapshot();
    stage.play("main enter p; a run w#2 4 parent=p; main exit p");
    let expected = "p: wall 5, user 7, self 1, idle 2, enters 2\np/w: wall 6, calls 2, detached\n";
    assert_eq!(outline(&stage.take()), expected);
}

#[test]
fn moves_are_decided_for_each_profile() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter init; a enter logger; +5");
    assert_eq!(
        outline(&stage.snapshot()),
        "init: wall 5, self 0, open\ninit/logger: wall 5, inferred, open\n"
    );
    stage.play("main exit init; +495; a exit logger");
    assert_eq!(outline(&stage.snapshot()), "init: wall 5\nlogger: wall 500\n");
}

#[test]
fn a_worker_that_ended_in_time_is_not_judged_by_a_later_profile() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter p; a enter w; +5").snapshot();
    stage.play("+5; a exit w; main exit p; +100");
    assert_eq!(outline(&stage.snapshot()), "p: wall 10, self 0\np/w: wall 10, inferred\n");
}
