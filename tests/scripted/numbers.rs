//! CPU time, cores, the distribution, the Rest and time by thread.

use std::time::Duration;

use tracing::info_span;
use tracing_timetree::profile::ThreadTime;
use tracing_timetree::{Clock, Profile};

use crate::clock::ManualClock;
use crate::stage::{MS, Stage, outline, play};

fn cpu(profile: &Profile) -> Vec<Option<u64>> {
    profile.rows.iter().map(|row| row.cpu_ns).collect()
}

fn threads(threads: &[ThreadTime]) -> Vec<(&str, u64, u64)> {
    threads.iter().map(|thread| (thread.name.as_str(), thread.count, thread.busy_ns / MS)).collect()
}

#[test]
fn cpu_time_includes_everything_under_the_row() {
    let profile = play(
        "main enter p; main computes; +3; main waits; main run sleep 10
         a computes; a enter w; +20; a waits; +5; a exit w; main exit p",
    );
    assert_eq!(cpu(&profile), [Some(23 * MS), Some(0), Some(20 * MS)]);
}

#[test]
fn the_cpu_time_of_an_open_span_counts_up_to_the_profile() {
    let mut stage = Stage::new(|builder| builder);
    assert_eq!(cpu(&stage.play("a enter w; a computes; +7; a waits; +3").take()), [Some(7 * MS)]);
    assert_eq!(cpu(&stage.play("a computes; +4; a waits; +1; a exit w").take()), [Some(4 * MS)]);
}

#[test]
fn a_wait_among_short_spans_is_charged_to_the_span_that_waited() {
    let busy = "main computes; main run fast 0.002; main close fast;".repeat(100);
    let profile = play(&format!("{busy} main waits; main run slow 0.05; {busy}"));
    assert_eq!(cpu(&profile), [Some(400_000), Some(0)]);
}

#[test]
fn a_row_that_starts_to_block_is_noticed_within_a_millisecond() {
    let runs = |count| "main run w 0.1; main close w;".repeat(count);
    let profile = play(&format!("main computes; {} main waits; {}", runs(100), runs(100)));
    assert_eq!(cpu(&profile), [Some(10 * MS)]);
}

#[test]
fn cores_reveal_threads_that_have_no_spans() {
    let profile = play(
        "main computes; main enter p; +20; a computes; b computes; main run q 20; main run short 9; main exit p",
    );
    let cores: Vec<_> = profile.rows.iter().map(|row| row.cores).collect();
    assert_eq!(cores, [Some(2.184), Some(3.0), None]);
}

#[test]
fn a_span_on_any_thread_counts_the_cores_of_work_that_has_no_spans() {
    let profile = play("+7; a enter p; b computes; c computes; +50; a exit p; b waits; +9");
    assert_eq!(profile.rows[0].cores, Some(2.0));
}

#[test]
fn workers_that_briefly_join_a_span_leave_it_its_core_count() {
    let joins = "a enter p; +1; a exit p;".repeat(50);
    let profile = play(&format!("a computes; main enter p; {joins} main exit p"));
    assert_eq!(profile.rows[0].cores, Some(1.0));
}

#[test]
fn with_no_cpu_clock_those_numbers_are_absent_and_waits_still_count() {
    struct WallOnly(ManualClock);
    impl Clock for WallOnly {
        fn now(&self) -> Duration {
            self.0.now()
        }
    }
    let clock = ManualClock::default();
    let mut stage = Stage::new(|builder| builder.with_clock(WallOnly(clock.clone())));
    stage.clock = clock;
    let profile = stage.play("main enter p; +5; a run w 30; main exit p").take();
    assert_eq!(outline(&profile), "p: wall 35, self 5\np/w: wall 30, inferred\n");
    assert_eq!((cpu(&profile), profile.rows[0].cores), (vec![None, None], None));
}

#[test]
fn quantiles_are_within_two_percent_at_every_scale() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut nanos: Vec<u64> =
        (0..3_000).map(|_| random.u64(..1 << 42) >> random.u32(0..42)).collect();
    let mut stage = Stage::new(|builder| builder);
    for (thread, part) in ["a", "b", "c"].into_iter().zip(nanos.chunks(1_000).map(<[u64]>::to_vec))
    {
        stage.on(thread, |clock| {
            part.into_iter().for_each(|nanos| {
                info_span!("w").in_scope(|| clock.advance(Duration::from_nanos(nanos)))
            });
        });
        stage.snapshot();
    }
    let durations = &stage.take().rows[0].durations;

    nanos.sort_unstable();
    assert_eq!(
        (durations.count(), durations.min_ns(), durations.max_ns()),
        (3_000, Some(nanos[0]), Some(nanos[2_999]))
    );
    assert_eq!(durations.mean_ns(), Some(nanos.iter().sum::<u64>() / 3_000));
    for permille in 1..1_000 {
        let share = permille as f64 / 1e3;
        let (found, exact) =
            (durations.quantile_ns(share).unwrap(), nanos[(share * 3e3).ceil() as usize - 1]);
        assert!(found.abs_diff(exact) <= exact / 50, "{share}: {found} for {exact}");
    }
}

#[test]
fn the_rest_is_the_time_in_which_no_thread_was_in_a_span() {
    let mut stage = Stage::new(|builder| builder.with_inference(false));
    let profile = stage
        .play(
            "+1; main enter a; +2; one enter b; +4; main exit a; +8; one exit b; +16; two run c 32",
        )
        .take();
    assert_eq!((profile.elapsed_ns, profile.rest_ns), (63 * MS, 17 * MS));
}

#[test]
fn threads_that_take_turns_inside_long_spans_add_up() {
    let turns = "a run w#1 5; a close w#1; b run w#2 3; b close w#2;".repeat(4);
    let profile =
        play(&format!("a enter loop#1; b enter loop#2; {turns} a exit loop#1; b exit loop#2"));
    assert_eq!(profile.find(["loop", "w"]).unwrap().wall_ns, 32 * MS);
}

#[test]
fn threads_that_work_side_by_side_count_as_the_longest_even_out_of_step() {
    let round = "a enter x#1; b enter y#2; +5; a exit x#1; b exit y#2; a enter y#1; b enter x#2; +5; a exit y#1; b exit x#2;";
    let profile =
        play(&format!("a enter w#1; b enter w#2; {} a exit w#1; b exit w#2", round.repeat(10)));
    assert_eq!(profile.find(["w", "x"]).unwrap().wall_ns, 50 * MS);
    assert_eq!(profile.find(["w", "y"]).unwrap().wall_ns, 50 * MS);
}

#[test]
fn a_parallel_row_lists_each_threads_share_of_the_work() {
    let profile = play(
        "main enter p; main run serial 100; main enter w#1; a enter w#2 parent=p; b enter p
         +10; main exit w#1; +10; a exit w#2; +10; b exit p; main exit p",
    );
    assert_eq!(threads(&profile.rows[0].threads), [("main", 1, 10), ("a", 1, 20), ("b", 1, 30)]);
}

#[test]
fn a_snapshot_does_not_count_a_workers_share_twice() {
    let mut stage = Stage::new(|builder| builder);
    let profile =
        stage.play("main enter p; a enter p; +10; snapshot; +5; a exit p; main exit p").take();
    assert_eq!(threads(&profile.rows[0].threads), [("a", 1, 15)]);
}

#[test]
fn many_ended_threads_are_pooled() {
    let jobs: String = (0..300).map(|job| format!("t{job} run w#{job} 2; t{job} ends;")).collect();
    let profile = play(&format!("main enter p; {jobs} live run w 7; main exit p"));
    assert_eq!(threads(&profile.rows[0].threads), [("live", 1, 7), ("ended threads", 300, 600)]);
    assert_eq!(profile.rows[1].wall_ns, 607 * MS);
}
