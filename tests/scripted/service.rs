//! A service with a slow tail: its default report, its list and its diff.

use std::time::Duration;

use expect_test::expect;
use tracing::{Span, info_span};
use tracing_timetree::report::Options;
use tracing_timetree::{Diff, Format, Metric, Profile, Report};

use crate::clock::ManualClock;
use crate::stage::{MS, Stage, play};
use crate::views::{FINDINGS, LATENCY, LIST, show, written};

/// The microseconds that one request spends in each step.
#[derive(Clone, Copy)]
struct Times {
    query: u64,
    lock: u64,
    render: u64,
}

const USUAL: Times = Times { query: 10_000, lock: 10, render: 1_000 };

/// Polls a step of `request`, waits, polls it again and drops it, as an instrumented future is.
fn wait(clock: &ManualClock, request: &Span, step: fn() -> Span, micros: u64) {
    let poll = || clock.advance(Duration::from_nanos(200));
    let step = request.in_scope(|| {
        let step = step();
        step.in_scope(poll);
        step
    });
    clock.advance(Duration::from_micros(micros));
    request.in_scope(move || (step.in_scope(poll), step.in_scope(|| ())));
}

fn serve(requests: u64, times: impl Fn(u64) -> Times + Send + 'static) -> Profile {
    let mut stage = Stage::new(|builder| builder);
    stage.play("a computes").on("a", move |clock| {
        for Times { query, lock, render } in (0..requests).map(times) {
            let request = info_span!("request");
            wait(&clock, &request, || info_span!("db.query"), query);
            wait(&clock, &request, || info_span!("lock"), lock);
            wait(&clock, &request, || info_span!("metrics"), 1);
            wait(&clock, &request, || info_span!("audit"), 1);
            request.in_scope(|| {
                info_span!("render").in_scope(|| clock.advance(Duration::from_micros(render)));
            });
            request.in_scope(|| ());
        }
    });
    let mut profile = stage.take();
    (profile.program, profile.available_cores, profile.span_cost_ns) = (None, None, Some(80));
    profile.rows.iter_mut().for_each(|row| (row.file, row.line) = (None, None));
    profile
}

fn one_in(period: u64, slow: Times) -> impl Fn(u64) -> Times {
    move |request| if request % period == 7 { slow } else { USUAL }
}

#[test]
fn the_default_report_leads_with_latency_and_names_the_step_behind_the_tail() {
    let profile = serve(1_000, one_in(100, Times { lock: 77_000, ..USUAL }));
    expect![[r#"
        Latency: 5 async rows

        Calls  Critical  Busy/call  Idle/call  Max poll       p50       p99     p99.9       Max  Name
        1,000      0.0%   1.002 ms   10.78 ms  1.000 ms  11.14 ms  11.14 ms  87.03 ms  88.00 ms  request
        1,000     84.9%     400 ns   10.00 ms    200 ns  10.00 ms  10.00 ms  10.00 ms  10.00 ms  ├ db.query
        1,000      6.6%     400 ns   779.9 µs    200 ns  10.40 µs  10.40 µs  76.55 ms  77.00 ms  ├ lock
        1,000      8.5%   1.000 ms                       1.000 ms  1.000 ms  1.000 ms  1.000 ms  ├ render
        2,000      0.0%     400 ns   1.000 µs    200 ns                                          └ … 2 more

        Quantiles run from first entry to last exit, over the spans that have closed.
        Critical is the part of the request's latency that it waited for the row itself.
        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0

        Timing: 11.78 s elapsed, 11.78 s of CPU

            CPU  % of CPU  Outside spans
        10.78 s     91.5%  thread a

        Findings:

        1. `db.query` is 85% of the critical path of `request`. Twice as fast, it would save about 5.000 ms
          a call (42.4%).
        2. `request` has a slow tail: 10 of 1,000 calls take over 49.09 ms, against a median of 11.14 ms.
          They wait for `lock` for 100% of the extra time. TIMETREE_SLOWEST=request keeps the slowest.
    "#]].assert_eq(&written(&Report::new(&profile), Format::Text));
}

#[test]
fn a_synchronous_step_can_be_the_one() {
    let profile = serve(300, one_in(50, Times { render: 60_000, ..USUAL }));
    let findings = show(FINDINGS, &profile, &Options::default());
    assert!(
        findings.contains("6 of 300 calls") && findings.contains("wait for `render` for 100%"),
        "{findings}"
    );
    assert!(!show(LATENCY, &profile, &Options::default()).contains("p99.9"));
}

#[test]
fn an_even_service_has_no_tail_and_one_stall_is_none_either() {
    for profile in
        [serve(300, |_| USUAL), serve(300, one_in(1_000, Times { lock: 900_000, ..USUAL }))]
    {
        let findings = show(FINDINGS, &profile, &Options::default());
        assert!(!findings.contains("tail"), "{findings}");
    }
}

#[test]
fn a_batch_job_with_a_background_task_keeps_its_plain_report() {
    let beats = "a run beat 0.1; +5; a run beat 0.1; a run beat 0; a close beat;".repeat(20);
    let profile =
        play(&format!("main computes; main enter compile; {beats} +900; main exit compile"));
    assert!(written(&Report::new(&profile), Format::Text).starts_with("Timing: "));
}

#[test]
fn quantiles_are_of_calls_and_not_of_polls() {
    let profile = serve(100, |_| USUAL);
    let [query, render] =
        ["db.query", "render"].map(|step| profile.find(["request", step]).unwrap());
    assert_eq!(query.call_durations().quantile_ns(0.5), Some(10 * MS + 400));
    assert_eq!(render.call_durations().quantile_ns(0.5), Some(MS));
    let list = show(LIST, &profile, &Options::default().with_threshold(0.0));
    assert!(
        list.lines().any(|line| line.ends_with("db.query") && line.contains("10.00 ms")),
        "{list}"
    );
}

#[test]
fn futures_that_are_ready_at_once_and_make_no_entry_when_dropped_still_count() {
    let (hit, miss) = ("a run get 1; a close get;", "a run get 1; +48; a run get 1; a close get;");
    let profile = play(&(hit.repeat(90) + &miss.repeat(10)));
    let calls = profile.rows[0].call_durations();
    assert_eq!((calls.count(), calls.max_ns()), (100, Some(50 * MS)));
    assert!(calls.quantile_ns(0.5) < Some(11 * MS / 10));
}

fn regressions(diff: &Diff) -> Vec<String> {
    diff.regressions().map(|(path, _)| path).collect()
}

#[test]
fn the_gate_fails_when_only_the_p99_grows() {
    let [base, new] = [10, 77_000].map(|lock| [serve(1_000, one_in(50, Times { lock, ..USUAL }))]);
    let diff = Diff::new(&base, &new, Metric::Wall).unwrap().with_limit(50.0);
    assert_eq!(regressions(&diff), ["request"]);
    expect![[r#"
        Diff: wall time from 11.01 s to 12.55 s, +14.0% (1 run a side)
        The process: CPU time from 11.01 s to 12.55 s.
        With one run on a side, a change cannot be told from noise: give several.
        Regression: per call, 1 row grew by over 50%.

        Per call:

            Base       New     Change        %  Name
        11.01 ms  12.55 ms  +1.540 ms   +14.0%  mean request
        11.01 ms  11.14 ms  +127.5 µs    +1.2%  p50  request
        11.01 ms  87.03 ms  +76.02 ms  +690.2%  p99  request (regression)
        10.40 µs  1.550 ms  +1.540 ms     ×149  mean lock ‹ request
        10.40 µs  76.55 ms  +76.54 ms   ×7,360  p99  lock ‹ request

        Largest changes in self time:

           Base      New    Change       %  Name
        10.01 s  11.55 s  +1.540 s  +15.4%  Rest

        Each row's wall time:

           Base      New    Change       %  Name
        1.002 s  1.002 s      0 ns    0.0%  request (regression per call)
        1.000 s  1.000 s      0 ns    0.0%  ├─ render
                                            └─ … 4 more
        10.01 s  11.55 s  +1.540 s  +15.4%  Rest
        11.01 s  12.55 s  +1.540 s  +14.0%  Total

        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]]
    .assert_eq(&diff.to_string());

    let by = |metric| regressions(&Diff::new(&base, &new, metric).unwrap().with_limit(50.0));
    assert_eq!(by(Metric::P99), ["request", "request/lock", "Total"]);
    assert_eq!(by(Metric::Mean), ["request/lock"]);
    assert_eq!([by(Metric::P50), by(Metric::Cpu)], [[""; 0]; 2]);
    assert_eq!(
        regressions(&Diff::new(&new, &base, Metric::Wall).unwrap().with_limit(10.0)),
        [""; 0]
    );
}

fn looped(calls: usize, each: f64) -> [Profile; 1] {
    let steps = format!("main run step {each}; main close step;").repeat(calls);
    [play(&format!("main computes; main enter bench; {steps} main exit bench"))]
}

#[test]
fn a_loop_of_fixed_length_is_compared_per_call() {
    let (base, new) = (looped(100, 1.0), looped(50, 2.0));
    let diff = Diff::new(&base, &new, Metric::Wall).unwrap().with_limit(10.0);
    expect![[r#"
        Diff: wall time from 100.0 ms to 100.0 ms, 0.0% (1 run a side)
        With one run on a side, a change cannot be told from noise: give several.
        Call counts differ: `step` under `bench` went from 100 to 50, so they are compared per call too.
        Regression: per call, 1 row grew by over 10%.

        Per call:

            Base       New     Change        %  Name
        1.000 ms  2.000 ms  +1.000 ms  +100.0%  mean step ‹ bench (regression)

        Largest changes in self time: none stands out

        Each row's wall time:

            Base       New  Change     %  Name
        100.0 ms  100.0 ms    0 ns  0.0%  bench
        100.0 ms  100.0 ms    0 ns  0.0%  └─ step (regression per call)
        100.0 ms  100.0 ms    0 ns  0.0%  Total
    "#]]
    .assert_eq(&diff.to_string());
    let (path, change) = diff.regressions().next().unwrap();
    assert_eq!((path.as_str(), change.base, change.new), ("bench/step", Some(MS), Some(2 * MS)));
    let by_cpu = Diff::new(&base, &new, Metric::Cpu).unwrap().with_limit(10.0);
    assert_eq!(regressions(&by_cpu), ["bench/step"]);
}

#[test]
fn longer_calls_pass_if_they_are_batches_or_larger_pieces_of_a_parallel_job() {
    let passes = |base: &[Profile], new: &[Profile]| {
        let diff = Diff::new(base, new, Metric::Wall).unwrap().with_limit(10.0);
        assert!(diff.to_string().contains("Call counts differ"));
        diff.regressions().next().is_none()
    };
    assert!(passes(&looped(100, 1.0), &looped(10, 4.0)));
    let split = |pieces: usize| {
        let piece = format!(
            "a enter piece#1; b enter piece#2; +{}; a exit piece#1; b exit piece#2; a close piece#1; b close piece#2;",
            80 / pieces
        );
        [play(&format!("main enter job parallel; {} main exit job", piece.repeat(pieces)))]
    };
    assert!(passes(&split(8), &split(4)));
}
