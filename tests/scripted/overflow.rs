//! The examples of `docs/numbers.md`, repeated until every thread's log of bursts has overflowed.

use crate::clock::ManualClock;
use crate::stage::{MS, Stage, outline};

/// A log holds 1,024 bursts, and each round of a script adds at least two to each thread's.
const ROUNDS: usize = 600;

/// Checks the tree of `before`, then `round` many times, then `after`. `N` in a span's name
/// stands for the number of the round.
#[track_caller]
fn check([before, round, after]: [&str; 3], expected: &str, rest: u64) {
    let mut stage = Stage::new(|builder| builder);
    stage.play(before);
    (0..ROUNDS).for_each(|number| _ = stage.play(&round.replace('N', &number.to_string())));
    let profile = stage.play(after).take();
    assert_eq!((outline(&profile).as_str(), profile.rest_ns), (expected, rest * MS));
}

#[test]
fn threads_that_take_turns_add_up() {
    check(["", "a run w#aN 5; b run w#bN 3; +1", ""], "w: wall 4800, calls 1200\n", 600);
}

#[test]
fn threads_that_overlap_in_a_chain_count_as_the_time_that_they_took() {
    let round = "a enter w#aN; +2; b enter w#bN; +2; a exit w#aN; +2; b exit w#bN; +1";
    check(["", round, ""], "w: wall 3600, user 4800, calls 1200\n", 600);
}

#[test]
fn each_run_of_a_parent_counts_its_longest_worker_and_is_only_a_wait() {
    let round = "main enter p#N; a enter w#aN; b enter w#bN; +1; b exit w#bN; +9; a exit w#aN; main exit p#N
         main enter p#xN; a enter w#cN; b enter w#dN; +1; a exit w#cN; +9; b exit w#dN; main exit p#xN";
    let tree = "p: wall 12000, user 13200, self 0, calls 1200\n\
                p/w: wall 12000, user 13200, calls 2400, inferred\n";
    check(["", round, ""], tree, 0);
}

#[test]
fn a_wait_that_is_not_for_the_workers_stays_in_self_time() {
    let round = "main enter own#N; a run w#aN 5 parent=p; main exit own#N; +5
         main enter own#xN; b run w#bN 5 parent=p; main exit own#xN; +5";
    let tree = "p: wall 12000, user 18000, self 6000\np/own: wall 6000, calls 1200\np/w: wall 6000, calls 1200\n";
    check(["main enter p", round, "main exit p"], tree, 0);
}

#[test]
fn a_parent_that_keeps_waking_while_one_long_job_runs_only_waits() {
    let round = "+1; main run look#N 0; +1; main run look#xN 0";
    let tree = "p: wall 1200, self 0\np/w: wall 1200, inferred\np/look: wall 0, calls 1200\n";
    check(["main enter p; a enter w", round, "a exit w; main exit p"], tree, 0);
}

#[test]
fn the_parents_share_and_a_workers_add_up_when_they_take_turns() {
    let round = "main run w#mN 3; a run w#aN 2";
    check(
        ["main enter p", round, "main exit p"],
        "p: wall 3000, self 0\np/w: wall 3000, calls 1200, inferred\n",
        0,
    );
}

#[test]
fn rows_that_merge_after_a_move_add_up_when_they_took_turns() {
    let round = "a run request#aN 5; main enter tick#N; b run request#bN 1; main exit tick#N";
    check(["", round, ""], "request: wall 3600, calls 1200\ntick: wall 600, calls 600\n", 0);
}

/// Twelve rules that call each other at random, each for a millisecond, and end in a token.
fn parse(clock: &ManualClock, random: &mut fastrand::Rng, depth: u32, calls: &mut [u64; 13]) {
    let rule = if depth == 0 { 12 } else { random.usize(..12) };
    calls[rule] += 1;
    tracing::info_span!("rule", timing.name = rule).in_scope(|| {
        clock.advance(std::time::Duration::from_millis(1));
        (0..depth.min(2)).for_each(|_| parse(clock, random, depth - 1, calls));
    });
}

#[test]
fn rules_that_call_each_other_keep_their_names_and_totals_in_few_rows() {
    let mut stage = Stage::new(|builder| builder);
    let calls = stage.on("main", |clock| {
        let (mut random, mut calls) = (fastrand::Rng::with_seed(1), [0; 13]);
        tracing::info_span!("file")
            .in_scope(|| (0..40).for_each(|_| parse(&clock, &mut random, 9, &mut calls)));
        calls
    });
    let profile = stage.take();
    assert!(profile.rows.len() < 2_500, "{}", profile.rows.len());
    assert_eq!(Vec::from_iter(profile.limits_met.clone()), [("recursion".to_owned(), 2_000)]);
    for (rule, calls) in calls.into_iter().enumerate() {
        let rows = || profile.rows.iter().filter(|row| row.name == rule.to_string());
        assert_eq!(rows().map(|row| row.calls).sum::<u64>(), calls);
        assert_eq!(rows().map(|row| row.self_ns).sum::<u64>(), calls * 1_000_000);
    }
    let all = calls.iter().sum::<u64>() * 1_000_000;
    assert_eq!((profile.rows[0].wall_ns, profile.rows[0].user_ns), (all, all));
    let parents = profile.rows.iter().filter_map(|row| Some((row, &profile.rows[row.parent?])));
    assert!(parents.clone().all(|(row, parent)| row.wall_ns <= parent.wall_ns));
}
