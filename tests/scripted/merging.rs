//! Adding up the profiles of ranks and of repeated runs.

use expect_test::expect;
use fastrand::Rng;
use tracing_timetree::report::Options;
use tracing_timetree::{Format, Merger, Profile, Report};

use crate::findings::{NONE, findings};
use crate::random_programs::{random_profile, seeds};
use crate::stage::{MS, outline, play};
use crate::views::{show, written};

pub fn merge<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Profile {
    let mut merger = Merger::default();
    for profile in profiles {
        let name = format!("{} ms.json", profile.elapsed_ns / MS);
        merger.add(&name, profile).unwrap();
    }
    merger.finish()
}

/// Processes that solve for these times, and then wait for each other.
fn solvers(times: &[u32], are_ranks: bool) -> Vec<Profile> {
    let longest = times.iter().max().unwrap();
    let process = |(rank, solve): (u32, &u32)| {
        let mut profile = play(&format!(
            "+{rank}; main enter step; main computes; main run solve {solve}
             main run barrier {}; main exit step",
            longest - solve
        ));
        (profile.program, profile.available_cores) = (Some("solver".to_owned()), Some(1));
        profile.rank = are_ranks.then_some(rank);
        profile
    };
    (0..).zip(times).map(process).collect()
}

#[test]
fn ranks_take_the_longest_wall_and_add_up_the_rest() {
    let merged = merge(&solvers(&[100, 100, 400, 120], true));
    expect![[r#"
        step: wall 400, user 1600, self 0, calls 4
        step/solve: wall 400, user 720, calls 4
        step/barrier: wall 300, user 880, calls 4
    "#]]
    .assert_eq(&outline(&merged));
    let durations = &merged.find(["step", "solve"]).unwrap().durations;
    assert_eq!((durations.count(), durations.mean_ns()), (4, Some(180 * MS)));
    expect![[r#"
        Timing: solver, 4 ranks side by side, 403.0 ms elapsed, 1.600 s of CPU on 1 core

            Wall       %      User      Self  Cores  Calls  Name
        400.0 ms   99.3%   1.600 s      0 ns   1.00      4  step
        400.0 ms   99.3%  720.0 ms  720.0 ms   1.00      4  ├─ solve
        300.0 ms   74.4%  880.0 ms  880.0 ms   1.00      4  └─ barrier
            0 ns    0.0%  6.000 ms                          Rest
        403.0 ms  100.0%   1.606 s                          Total

        Ranks: wall time over 4 ranks

             Min      Mean       Max  Imbalance  Slowest  Name
        400.0 ms  400.0 ms  400.0 ms       1.00           step
        100.0 ms  180.0 ms  400.0 ms       2.22   rank 2  ├─ solve
            0 ns  220.0 ms  300.0 ms       1.36   rank 0  └─ barrier
            0 ns  1.500 ms  3.000 ms       2.00   rank 3  Rest
        400.0 ms  401.5 ms  403.0 ms       1.00   rank 3  Total

        Imbalance is the longest time over the mean; 1.00 is even.
        A rank's profile does not say when it waited for another, so no gain is predicted.

        Findings:

        1. `solve` under `step` (src/app.rs:5) takes 400.0 ms on rank 2, against a mean of 180.0 ms over 4
          ranks.
    "#]]
    .assert_eq(&written(&Report::new(&merged), Format::Text));
}

#[test]
fn repeated_runs_add_up_their_walls() {
    let merged = merge(&solvers(&[100, 100, 400, 120], false));
    expect![[r#"
        Timing: solver, 4 runs added up, 1.606 s elapsed, 1.600 s of CPU on 1 core

            Wall       %      Self  Cores  Calls  Name
         1.600 s   99.6%      0 ns   1.00      4  step
        720.0 ms   44.8%  720.0 ms   1.00      4  ├─ solve
        880.0 ms   54.8%  880.0 ms   1.00      4  └─ barrier
        6.000 ms    0.4%                          Rest
         1.606 s  100.0%                          Total

        Ranks: wall time over 4 runs

             Min      Mean       Max  Imbalance      Slowest  Name
        400.0 ms  400.0 ms  400.0 ms       1.00               step
        100.0 ms  180.0 ms  400.0 ms       2.22  402 ms.json  ├─ solve
            0 ns  220.0 ms  300.0 ms       1.36  400 ms.json  └─ barrier
            0 ns  1.500 ms  3.000 ms       2.00  403 ms.json  Rest
        400.0 ms  401.5 ms  403.0 ms       1.00  403 ms.json  Total

        Imbalance is the longest time over the mean; 1.00 is even.

        Findings:

        1. `barrier` under `step` (src/app.rs:7) takes 55% of the run. Twice as fast, it would save about
          440.0 ms (27.4%).
        2. `solve` under `step` (src/app.rs:5) takes 45% of the run. Twice as fast, it would save about
          360.0 ms (22.4%).
    "#]]
    .assert_eq(&written(&Report::new(&merged), Format::Text));
}

#[test]
fn a_rank_that_comes_twice_makes_them_repeated_runs() {
    let job = solvers(&[100, 200], true);
    assert_eq!(merge(&job).rows[0].wall_ns, 200 * MS);
    assert_eq!(merge(job.iter().chain(&job)).rows[0].wall_ns, 800 * MS);
}

#[test]
fn a_rank_that_lacks_a_row_counts_as_zero_there() {
    let mut ranks = ["main run read 30; main run work 50", "main run work 50"].map(play);
    (ranks[0].rank, ranks[1].rank) = (Some(0), Some(1));
    let ranks_view = |profile: &Profile, options: &Options, out: &mut Vec<u8>| {
        tracing_timetree::report::ranks(profile, options, out)
    };
    expect![[r#"
        Ranks: wall time over 2 ranks

             Min      Mean       Max  Imbalance  Slowest  In  Name
            0 ns  15.00 ms  30.00 ms       2.00   rank 0   1  read
        50.00 ms  50.00 ms  50.00 ms       1.00               work
            0 ns      0 ns      0 ns                          Rest
        50.00 ms  65.00 ms  80.00 ms       1.23   rank 0      Total

        Imbalance is the longest time over the mean; 1.00 is even.
        In: how many ran the row. The others count as zero.
        A rank's profile does not say when it waited for another, so no gain is predicted.
    "#]]
    .assert_eq(&show(ranks_view, &merge(&ranks), &Options::default()));
}

#[test]
fn ranks_that_are_nearly_even_have_no_finding() {
    let merged = merge(&solvers(&[360, 380, 400, 390], true));
    assert_eq!(findings(&merged), NONE);
}

#[test]
fn merging_in_stages_through_files_equals_merging_at_once() {
    let pool: Vec<_> = (0..20).map(random_profile).collect();
    let through_a_file = |profile: Profile| {
        Profile::read_json(written(&Report::new(&profile), Format::Json).as_bytes()).unwrap()
    };
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let mut profiles = random.choose_multiple(pool.iter().cloned(), 6);
        for (rank, profile) in (0..).zip(&mut profiles) {
            profile.rank = [Some(rank), Some(rank % 3), None][seed as usize % 3];
        }
        let (first, second) = profiles.split_at(random.usize(1..6));
        let stages = [first, second].map(|stage| through_a_file(merge(stage)));
        assert_eq!(merge(&stages), merge(&profiles), "seed {seed}");
    }
}

#[test]
fn a_sum_that_would_overflow_is_refused_and_adds_nothing() {
    let mut huge = play("main run a 1");
    huge.rows[0].calls = u64::MAX;
    let mut merger = Merger::default();
    merger.add("first", &huge).unwrap();
    let before = merger.clone().finish();
    let error = merger.add("second", &huge).unwrap_err();
    assert_eq!(error.to_string(), "the sum of \"calls\" overflows 64 bits");
    assert_eq!(merger.finish(), before);
}

/// One run of a command, whose processes began at these milliseconds and played these scripts.
fn one_run(processes: &[(u32, &str)]) -> Profile {
    let mut merger = Merger::of_one_run();
    for &(start, script) in processes {
        let mut profile = play(script);
        profile.started_at = Some(format!("2026-03-01T09:30:00.{start:03}Z"));
        merger.add("test", &profile).unwrap();
    }
    merger.finish()
}

#[test]
fn time_in_which_several_processes_of_a_run_ran_counts_once() {
    let test = "main run load 40; main run check 60";
    // The first three overlap in a chain, and the last runs by itself after a gap.
    let merged = one_run(&[(0, test), (20, test), (110, test), (500, test)]);
    expect![[r#"
        load: wall 140, user 160, calls 4
        check: wall 200, user 240, calls 4
    "#]]
    .assert_eq(&outline(&merged));
    assert_eq!((merged.elapsed_ns, merged.rest_ns), (310 * MS, 0));
    assert!(merged.rows.iter().all(|row| row.gain_ns.is_none()));
    assert!(merged.to_string().contains("4 processes side by side"), "{merged}");
}

#[test]
fn many_short_processes_do_not_hide_that_others_overlapped() {
    let short = (100..200).map(|start| (start, "main run short 0.1"));
    let merged = one_run(&Vec::from_iter([(0, "main run long 50"); 2].into_iter().chain(short)));
    assert_eq!((merged.rows[0].wall_ns, merged.elapsed_ns), (50 * MS, 60 * MS));
}

#[test]
fn processes_that_ran_in_turn_add_up_and_each_run_of_them_counts_as_one() {
    let run = one_run(&[(0, "main run a 100; +5"), (200, "main run a 50")]);
    assert_eq!((run.rows[0].wall_ns, run.elapsed_ns, run.rest_ns), (150 * MS, 155 * MS, 5 * MS));
    let beside = one_run(&[(0, "main run a 50"), (0, "main run a 50"), (0, "main run a 50")]);
    let both = merge([&run, &beside]);
    assert_eq!((both.rows[0].wall_ns, both.elapsed_ns), (200 * MS, 205 * MS));
    let diff = tracing_timetree::Diff::new(&[run], &[both], Default::default()).unwrap();
    let (_, change) = diff.changes().next().unwrap();
    assert_eq!((change.base, change.new), (Some(150 * MS), Some(100 * MS)));
}
