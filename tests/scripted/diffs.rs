//! Comparing runs, and the gate.

use expect_test::expect;
use fastrand::Rng;
use tracing_timetree::{Diff, Merger, Metric, Profile};

use crate::stage::{MS, play};

fn diff(base: &[Profile], new: &[Profile]) -> Diff {
    Diff::new(base, new, Metric::Wall).unwrap().with_limit(10.0)
}

fn regressions(diff: &Diff) -> Vec<String> {
    diff.regressions().map(|(path, _)| path).collect()
}

/// A run for each of the times of `sort`, beside a row that always takes `other`.
fn runs(sort: &[f64], other: u32) -> Vec<Profile> {
    let run = |sort| {
        format!("main enter all; main run sort {sort}; main run other {other}; main exit all")
    };
    sort.iter().map(|sort| play(&run(sort))).collect()
}

#[test]
fn the_report_leads_with_the_rows_that_explain_the_change() {
    let side = |dft: u32, last: &str| {
        [0, 3, 1, 2, 4].map(|noise| {
            play(&format!(
                "+5; main enter prove; main enter commit; main run dft {}; main run hash {}
                 main exit commit; main run tiny 0.1; main run tinier 0.01; main run {last}; main exit prove",
                dft + noise,
                300 + dft / 100 - noise,
            ))
        })
    };
    expect![[r#"
        Diff: wall time from 789.1 ms to 941.1 ms, +19.3% (5 runs a side)
        Regression: the Total and 3 of the 5 rows with at least 1% of the run grew by over 10% plus noise.

        Largest changes in self time:

            Base       New     Change       %      Noise  Name
        402.0 ms  602.0 ms  +200.0 ms  +49.8%  ±2.896 ms  dft ‹ commit ‹ prove
        80.00 ms            -80.00 ms              ±0 ns  open ‹ prove (removed)
                  30.00 ms  +30.00 ms              ±0 ns  query ‹ prove (added)

        Each row's wall time:

            Base       New     Change       %      Noise  Name
        784.1 ms  936.1 ms  +152.0 ms  +19.4%      ±0 ns  prove (regression)
        704.0 ms  906.0 ms  +202.0 ms  +28.7%      ±0 ns  ├─ commit (regression)
        402.0 ms  602.0 ms  +200.0 ms  +49.8%  ±2.896 ms  │  ├─ dft (regression)
        302.0 ms  304.0 ms  +2.000 ms   +0.7%  ±2.896 ms  │  └─ hash
        80.00 ms            -80.00 ms              ±0 ns  ├─ open (removed)
                  30.00 ms  +30.00 ms              ±0 ns  ├─ query (added)
                                                          └─ … 2 more
        5.000 ms  5.000 ms       0 ns    0.0%      ±0 ns  Rest
        789.1 ms  941.1 ms  +152.0 ms  +19.3%      ±0 ns  Total (regression)

        Figures are means. Noise is the margin of the change, from the spread of the runs.
        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]].assert_eq(&diff(&side(400, "open 80"), &side(600, "query 30")).to_string());
}

#[test]
fn one_run_a_side_says_that_it_cannot_tell() {
    expect![[r#"
        Diff: wall time from 1.000 s to 1.005 s, +0.5% (1 run a side)
        With one run on a side, a change cannot be told from noise: give several.
        Pass: the Total and the 3 rows with at least 1% of the run did not grow by over 10%.

        Largest changes in self time:

            Base       New     Change      %  Name
        100.0 ms  105.0 ms  +5.000 ms  +5.0%  sort ‹ all

        Each row's wall time:

            Base       New     Change      %  Name
         1.000 s   1.005 s  +5.000 ms  +0.5%  all
        100.0 ms  105.0 ms  +5.000 ms  +5.0%  ├─ sort
        900.0 ms  900.0 ms       0 ns   0.0%  └─ other
         1.000 s   1.005 s  +5.000 ms  +0.5%  Total
    "#]]
    .assert_eq(&diff(&runs(&[100.0], 900), &runs(&[105.0], 900)).to_string());
}

#[test]
fn rows_match_whatever_their_lines_and_threads() {
    let base = play("main enter p; a run w 20; main run q@1 1; main run q@22 7; main exit p");
    let new = play(
        "main enter p; main enter w@moved; b enter w@moved#2; +20; b exit w@moved#2; main exit w@moved
         main run q@4444 7; main run q@333 1; main exit p",
    );
    let changes: Vec<_> = diff(&[base], &[new]).changes().collect();
    assert_eq!(changes.len(), 4);
    assert!(changes.iter().all(|(_, change)| change.base == change.new), "{changes:?}");
}

#[test]
fn the_gate_needs_growth_over_the_limit() {
    let base = runs(&[100.0], 900);
    assert_eq!(regressions(&diff(&base, &runs(&[110.0], 900))), [""; 0]);
    assert_eq!(regressions(&diff(&base, &runs(&[110.1], 900))), ["all/sort"]);
    assert_eq!(regressions(&diff(&base, &runs(&[201.0], 900))), ["all", "all/sort", "Total"]);
    assert_eq!(regressions(&diff(&base, &runs(&[10.0], 900))), [""; 0]);
}

#[test]
fn the_gate_spares_a_row_that_is_small_on_both_sides() {
    let base = runs(&[3.0], 1000);
    let small = diff(&base, &runs(&[9.0], 1000));
    assert_eq!(regressions(&small), [""; 0]);
    assert_eq!(regressions(&small.with_min_share(0.5)), ["all/sort"]);
    assert_eq!(regressions(&diff(&base, &runs(&[30.0], 1000))), ["all/sort"]);
}

#[test]
fn the_gate_tells_a_change_from_noise() {
    let alarms = |base: [f64; 5], new: [f64; 5]| {
        regressions(&diff(&runs(&base, 5000), &runs(&new, 5000))).len()
    };
    let steady = [100.0, 101.0, 99.0, 102.0, 100.0];
    assert_eq!(alarms(steady, steady.map(|time| time * 1.15)), 1);
    let noisy = [100.0, 140.0, 80.0, 120.0, 90.0];
    assert_eq!(alarms(noisy, noisy.map(|time| time * 1.15)), 0);
    assert_eq!(alarms(noisy, noisy.map(|time| time * 4.0)), 1);
    // One wild run neither makes a change nor hides one.
    assert_eq!(alarms(steady, [100.0, 101.0, 400.0, 102.0, 99.0]), 0);
    assert_eq!(alarms([100.0, 101.0, 400.0, 102.0, 99.0], steady.map(|time| time * 1.2)), 1);
}

#[test]
fn a_pass_that_is_owed_to_noise_says_so() {
    let report = diff(&runs(&[100.0, 120.0], 5000), &runs(&[130.0, 150.0], 5000)).to_string();
    assert_eq!(report.lines().nth(2), Some("1 row is too noisy to judge: more runs would tell."));
}

#[test]
fn merged_runs_count_as_their_mean() {
    let mut merger = Merger::default();
    runs(&[90.0, 100.0, 110.0], 900).iter().for_each(|run| merger.add("", run).unwrap());
    let diff = diff(&[merger.finish()], &runs(&[130.0], 900));
    assert_eq!((diff.total().base, regressions(&diff)), (Some(1000 * MS), vec!["all/sort".into()]));
    assert!(diff.to_string().contains("counts as one run, their mean"));
}

#[test]
fn a_run_that_ended_early_is_pointed_out() {
    let (whole, cut) = (runs(&[100.0], 900), [play("main enter all; main run sort 100")]);
    let warns = |base, new| diff(base, new).to_string().contains("may have been cut short");
    assert_eq!([warns(&whole, &cut), warns(&cut, &cut)], [true, false]);
}

#[test]
fn noise_alone_seldom_raises_an_alarm() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let template = play(&names.map(|name| format!("main run {name} 100;")).concat());
    let mut random = Rng::with_seed(1);
    let mut run = || {
        let mut run = template.clone();
        run.rows.iter_mut().for_each(|row| row.wall_ns = random.u64(80 * MS..130 * MS));
        run
    };
    let mut side = || [(); 5].map(|()| run());
    let alarms = (0..400).filter(|_| diff(&side(), &side()).regressions().next().is_some());
    let alarms = alarms.count();
    assert!(alarms <= 10, "{alarms} of 400");
}

#[test]
fn the_metric_can_be_chosen() {
    let base = [play("main enter p; main computes; main run w#1 10; main exit p")];
    let new =
        [play("main enter p; a enter w#1; b enter w#2; +8; a exit w#1; b exit w#2; main exit p")];
    let of_w = |metric| {
        let (_, change) = Diff::new(&base, &new, metric).unwrap().changes().last().unwrap();
        (change.base.unwrap(), change.new.unwrap())
    };
    assert_eq!(
        [Metric::Wall, Metric::User, Metric::Cpu, Metric::Calls].map(of_w),
        [(10 * MS, 8 * MS), (10 * MS, 16 * MS), (10 * MS, 0), (1, 2)]
    );
    let error = Diff::new(&base, &new, Metric::Gpu).unwrap_err();
    assert_eq!(error.to_string(), "base run 1 has no device time");
    assert_eq!(
        Diff::new(&base, &[], Metric::Wall).unwrap_err().to_string(),
        "there are no new runs"
    );
}

#[test]
fn the_margin_has_welchs_degrees_of_freedom() {
    let noise_ms = |base: &[f64], new: &[f64]| {
        diff(&runs(base, 900), &runs(new, 900)).total().noise.unwrap() as f64 / MS as f64
    };
    // All of the variance is the base's, so there are 4 degrees and not 8. The standard error is
    // the square root of 50, and tables give 3.747 for t at 99%.
    let one_sided = noise_ms(&[100.0, 110.0, 120.0, 130.0, 140.0], &[100.0; 5]);
    assert!((one_sided - 3.747 * 50_f64.sqrt()).abs() < 0.01, "{one_sided}");
    // Two equally noisy pairs have 2 degrees, for which t is 6.965.
    let even = noise_ms(&[100.0, 102.0], &[110.0, 112.0]);
    assert!((even - 6.965 * 2_f64.sqrt()).abs() < 0.01, "{even}");
}

/// One run of `all`, in which `steps` are followed by 900 ms of other work.
fn run_with(steps: &str) -> [Profile; 1] {
    [play(&format!("main enter all; {steps}; main run other 900; main exit all"))]
}

#[test]
fn a_row_that_was_added_fails_the_gate_if_it_is_new_work() {
    let cases: [(&str, &str, &[&str]); 8] = [
        ("", "main run check 50", &["all/check"]),
        ("", "main enter check; main run hash 50; main exit check", &["all/check"]),
        ("main run sort 20", "main run slow_sort 60", &["all/slow_sort"]),
        ("main run sort 100", "main run sort 50; main run check 50", &["all/check"]),
        // It is under the least share.
        ("", "main run check 5", &[]),
        // A span was renamed, put around code that had none, or put around another.
        ("main run sort 50", "main run order 52", &[]),
        ("+50", "main run sort 50", &[]),
        ("main run sort 50", "main enter phase; main run sort 50; main exit phase", &[]),
    ];
    for (base, new, expected) in cases {
        assert_eq!(regressions(&diff(&run_with(base), &run_with(new))), expected, "{new}");
    }
    let report = diff(&run_with(""), &run_with("main run check 50")).to_string();
    assert!(report.contains("check (added) (regression)\n"), "{report}");
}

#[test]
fn by_self_time_an_added_row_is_judged_at_any_depth() {
    let new = run_with("main enter check; main run hash 50; main exit check");
    let diff = Diff::new(&run_with(""), &new, Metric::SelfTime).unwrap().with_limit(10.0);
    assert_eq!(regressions(&diff), ["all/check/hash"]);
}

#[test]
fn the_gate_refuses_a_new_run_that_timed_nothing() {
    let base = runs(&[100.0, 100.0], 900);
    let new = [base[0].clone(), play("+1000")];
    let gated = diff(&base, &new);
    assert_eq!(regressions(&gated), ["(no spans in new run 2)"]);
    let report = gated.to_string();
    assert_eq!(
        report.lines().nth(1),
        Some("Refused: no spans were timed in new run 2, so it cannot pass.")
    );
    assert_eq!(regressions(&gated.with_empty_runs_allowed()), [""; 0]);
    assert_eq!(regressions(&Diff::new(&base, &new, Metric::Wall).unwrap()), [""; 0]);
}
