//! The critical path of a run, as profiles and reports carry it.
//!
//! An injected clock gives the watcher nothing to look at. So the profiles with overlap are written
//! out here, and `src/path/tests.rs` checks how their figures are found.

use expect_test::expect;
use serde_json::{Value, json};
use tracing_timetree::report::{Options, Sort, View};
use tracing_timetree::{Diff, Format, Merger, Metric, Profile, Report};

use crate::stage::{MS, Stage, play};
use crate::views::{CRITICAL, FINDINGS, PIPELINE, show, written};

const SEQUENCE: &str = "main computes; main enter build; main run parse 600; +40; main waits
    main run fetch 200; main exit build; main computes; +160";

/// Each row's critical time and gain in milliseconds, and then those of the threads in no span.
fn figures(profile: &Profile) -> Vec<(&str, Option<u64>, Option<u64>)> {
    let rows = profile.rows.iter().map(|row| (&*row.name, row.critical_ns, row.gain_ns));
    let threads = profile.outside.iter().map(|it| (&*it.thread, it.critical_ns, it.gain_ns));
    let millis = |time: Option<u64>| time.map(|time| time / MS);
    rows.chain(threads)
        .map(|(name, critical, gain)| (name, millis(critical), millis(gain)))
        .collect()
}

fn known(figures: &[(&'static str, u64, u64)]) -> Vec<(&'static str, Option<u64>, Option<u64>)> {
    figures.iter().map(|&(name, critical, gain)| (name, Some(critical), Some(gain))).collect()
}

#[test]
fn with_one_thread_all_time_is_critical() {
    let profile = play(SEQUENCE);
    let expected =
        [("build", 40, 420), ("parse", 600, 300), ("fetch", 200, 100), ("main", 160, 80)];
    assert_eq!(figures(&profile), known(&expected));
    assert!(!profile.to_string().contains("Critical"));
    expect![[r#"
        Critical path of the run, sorted by gain

            Gain  Gain %  Critical  Critical %  Name
        420.0 ms   42.0%  40.00 ms        4.0%  build
        300.0 ms   30.0%  600.0 ms       60.0%  parse ‹ build
        100.0 ms   10.0%  200.0 ms       20.0%  fetch ‹ build
        80.00 ms    8.0%  160.0 ms       16.0%  thread main, in no span

        Gain is how much sooner the run would end if the row, with all under it, were twice as fast.
        Critical is the row's self time that the run had to wait for.
        Findings:

        1. `parse` under `build` (src/app.rs:5) takes 60% of the run. Twice as fast, it would save about 300.0 ms (30.0%).
        2. `fetch` under `build` (src/app.rs:5) takes 20% of the run. Twice as fast, it would save about 100.0 ms (10.0%). It is blocked for 200.0 ms of its 200.0 ms.
        3. The Rest is 16% of the run: no span covers that time, on the thread `main`. Twice as fast, it would save about 80.00 ms (8.0%).
        4. `build` (src/app.rs:5) uses 0.76 of 2 cores for 840.0 ms (84.0% of the run); using all of them could save at most 520.0 ms.
    "#]].assert_eq(
        &(show(CRITICAL, &profile, &Options::default())
            + &show(FINDINGS, &profile, &Options::default())),
    );
}

#[test]
fn work_that_overlaps_unseen_gets_no_number() {
    let two_spans =
        "main enter phase; a enter long; b run short 250; +350; a exit long; main exit phase";
    let library = "main enter commit; indexer computes; +600; indexer waits; main exit commit";
    for profile in [two_spans, library].map(play) {
        assert!(figures(&profile).iter().all(|it| (it.1, it.2) == (None, None)));
        assert!(
            show(CRITICAL, &profile, &Options::default()).starts_with("Critical path: not known")
        );
        assert!(!show(FINDINGS, &profile, &Options::default()).contains("Twice"));
    }
}

#[test]
fn each_window_has_a_path_of_its_own() {
    let mut stage = Stage::new(|builder| builder);
    stage.play("main enter serve; main run load 300").take();
    let window = stage.play("main run reply 80").take();
    assert_eq!(figures(&window), known(&[("serve", 0, 40), ("reply", 80, 40)]));
}

/// A row with these milliseconds of wall time, self time, critical time and gain, which has no
/// children unless it has no self time.
fn row(
    name: &str,
    parent: Option<usize>,
    [wall, own, critical, gain]: [u64; 4],
    more: Value,
) -> Value {
    let mut row = json!({
        "name": name, "parent": parent, "calls": 1, "enters": 1, "wall_ns": wall * MS,
        "user_ns": own.max(wall) * MS, "self_ns": own * MS, "cpu_ns": own * MS,
        "critical_ns": critical * MS, "gain_ns": gain * MS,
    });
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

fn blocked(millis: u64, wait: Value) -> Value {
    json!({"cpu_ns": 0, "self_blocked_ns": millis * MS, "waits": [wait]})
}

fn profile(elapsed: u64, rows: &[Value], outside: Value) -> Profile {
    let file = json!({
        "format": "timetree", "version": 1, "elapsed_ns": elapsed * MS, "rows": rows,
        "process": {"cpu_ns": elapsed * MS}, "outside": outside,
    });
    Profile::read_json(file.to_string().as_bytes()).unwrap()
}

/// `prepare` feeds a library's thread, and `commit` waits for that.
pub fn indexing() -> Profile {
    let wait = json!({"cause": "thread", "thread": "indexer", "time_ns": 590 * MS});
    let rows = [
        row("prepare", None, [400, 400, 20, 10], json!({})),
        row("commit", None, [600, 600, 0, 0], blocked(600, wait)),
    ];
    let indexer = json!({"thread": "indexer", "cpu_ns": 600 * MS, "critical_ns": 980 * MS, "gain_ns": 490 * MS});
    profile(1_000, &rows, json!([indexer]))
}

fn join(short: [u64; 4], gain_of_long: u64) -> Profile {
    let timer = json!({"cause": "timer", "time_ns": 600 * MS});
    let rows = [
        row("phase", None, [600, 0, 0, 300], json!({})),
        row("long", Some(0), [600, 600, 600, gain_of_long], blocked(600, timer)),
        row("short", Some(0), short, json!({})),
    ];
    profile(600, &rows, json!([]))
}

#[test]
fn the_run_may_wait_for_a_thread_with_no_spans() {
    let views = [View::Pipeline, View::Critical, View::Why, View::Findings];
    expect![[r#"
        Timing: 1.000 s elapsed, 1.000 s of CPU

            Wall       %  Critical  Calls  Name
        400.0 ms   40.0%      2.0%      1  prepare
        600.0 ms   60.0%      0.0%      1  commit
            0 ns    0.0%                   Rest
         1.000 s  100.0%                   Total

             CPU  % of CPU  Critical  Outside spans
        600.0 ms     60.0%     98.0%  thread indexer

        Critical is the part of the run that waited for the row's self time.

        Critical path of the run, sorted by gain

            Gain  Gain %  Critical  Critical %  Name
        490.0 ms   49.0%  980.0 ms       98.0%  thread indexer, in no span
        10.00 ms    1.0%  20.00 ms        2.0%  prepare

        Gain is how much sooner the run would end if the row, with all under it, were twice as fast.
        Critical is the row's self time that the run had to wait for.

        Why: the 2 rows with the most self time

        commit
          self 600.0 ms: 100% blocked
          waits 590.0 ms for the thread `indexer`
        prepare
          self 400.0 ms: 100% computing

        For the functions that ran, build with the `sample` feature and set TIMETREE_SAMPLE=on.
        For allocations, make `tracing_timetree::Allocator` the global allocator.

        Findings:

        1. Work in no span, on the thread `indexer`, is 98% of the critical path. Twice as fast, it would save about 490.0 ms (49.0%). `commit` mostly waits for it.
    "#]].assert_eq(&written(&Report::new(&indexing()).with_views(views), Format::Text));
}

#[test]
fn findings_name_the_deepest_rows_with_a_gain_and_no_others() {
    let profiles = [
        join([250, 250, 0, 0], 300),
        join([540, 540, 0, 0], 60),
        join([500, 500, 0, 125], 300),
        join([600, 600, 0, 0], 0),
    ];
    expect![[r#"
        Findings:

        1. `long` under `phase` is 100% of the critical path. Twice as fast, it would save about 300.0 ms (50.0%). It is blocked for 600.0 ms of its 600.0 ms: it waits for a timer.
        Findings:

        1. `long` under `phase` is 100% of the critical path. Twice as fast, it would save about 60.00 ms (10.0%), before other work takes over. It is blocked for 600.0 ms of its 600.0 ms: it waits for a timer.
        Findings:

        1. `long` under `phase` is 100% of the critical path. Twice as fast, it would save about 300.0 ms (50.0%). It is blocked for 600.0 ms of its 600.0 ms: it waits for a timer.
        2. `short` under `phase` takes cores from the critical path. Twice as fast, it would save about 125.0 ms (20.8%).
        Findings:

        1. `phase` is 100% of the critical path. Twice as fast, it would save about 300.0 ms (50.0%).
    "#]].assert_eq(&profiles.map(|it| show(FINDINGS, &it, &Options::default())).concat());
}

#[test]
fn rows_can_be_sorted_by_either_figure() {
    let sorted =
        |sort| show(PIPELINE, &join([500, 500, 0, 125], 60), &Options::default().with_sort(sort));
    expect![[r#"
        Timing: prover, 600.0 ms elapsed, 600.0 ms of CPU on 2 cores

            Wall       %  Critical      Self  Calls      Gain  Name
        600.0 ms  100.0%      0.0%      0 ns      1  300.0 ms  phase
        500.0 ms   83.3%      0.0%  500.0 ms      1  125.0 ms  ├─ short
        600.0 ms  100.0%    100.0%  600.0 ms      1  60.00 ms  └─ long
            0 ns    0.0%                                       Rest
        600.0 ms  100.0%                                       Total

        Critical is the part of the run that waited for the row's self time.
        Timing: prover, 600.0 ms elapsed, 600.0 ms of CPU on 2 cores

            Wall       %      Self  Calls  Critical  Name
        600.0 ms  100.0%      0 ns      1      0 ns  phase
        600.0 ms  100.0%  600.0 ms      1  600.0 ms  ├─ long
        500.0 ms   83.3%  500.0 ms      1      0 ns  └─ short
            0 ns    0.0%                             Rest
        600.0 ms  100.0%                             Total
    "#]]
    .assert_eq(&[Sort::Gain, Sort::Critical].map(sorted).concat());
}

#[test]
fn merged_runs_add_up_their_paths_if_all_have_one() {
    let merged = |profiles: &[Profile]| {
        let mut merger = Merger::default();
        profiles.iter().for_each(|profile| merger.add("run", profile).unwrap());
        merger.finish()
    };
    let twice = merged(&[indexing(), indexing()]);
    assert_eq!(
        figures(&twice),
        known(&[("prepare", 40, 20), ("commit", 0, 0), ("indexer", 1_960, 980)])
    );
    assert_eq!(twice.rows[1].waits[0].time_ns, 1_180 * MS);

    let unseen = play("a enter prepare; b run commit 10; a exit prepare");
    assert!(figures(&merged(&[indexing(), unseen])).iter().all(|it| it.2.is_none()));

    let ranks = [0, 1].map(|rank| {
        let mut profile = indexing();
        profile.rank = Some(rank);
        profile
    });
    let views = [View::Critical, View::Findings];
    expect![[r#"
        Critical path: not known, since a rank's profile does not say when it waited for another; report on one rank

        Findings: none
    "#]]
        .assert_eq(&written(&Report::new(&merged(&ranks)).with_views(views), Format::Text));
}

#[test]
fn a_part_keeps_its_figures_only_if_nothing_ran_beside_it() {
    let build = play(SEQUENCE).focus("build").unwrap();
    assert_eq!(
        figures(&build),
        known(&[("build", 40, 420), ("parse", 600, 300), ("fetch", 200, 100)])
    );
    assert_eq!(figures(&indexing().focus("prepare").unwrap()), [("prepare", None, None)]);
}

#[test]
fn a_diff_shows_where_the_path_has_moved() {
    let mut new = indexing();
    (new.elapsed_ns, new.rows[0].critical_ns, new.outside[0].critical_ns) =
        (510 * MS, Some(400 * MS), Some(110 * MS));
    let diff = Diff::new(&[indexing()], &[new], Metric::Critical).unwrap();
    expect![[r#"
        Diff: critical time from 1.000 s to 510.0 ms, -49.0% (1 run a side)
        With one run on a side, a change cannot be told from noise: give several.

        Largest changes in critical time:

            Base       New     Change       %  Name
        980.0 ms  110.0 ms  -870.0 ms  -88.8%  Rest
        20.00 ms  400.0 ms  +380.0 ms     ×20  prepare

        Each row's critical time:

            Base       New     Change       %  Name
        20.00 ms  400.0 ms  +380.0 ms     ×20  prepare
            0 ns      0 ns       0 ns          commit
        980.0 ms  110.0 ms  -870.0 ms  -88.8%  Rest
         1.000 s  510.0 ms  -490.0 ms  -49.0%  Total
    "#]]
    .assert_eq(&diff.to_string());
}
