//! Spans that are entered again and again, as futures are.

use expect_test::expect;
use tracing_timetree::report::Options;

use crate::stage::{MS, Stage, play};
use crate::views::{LATENCY, show};

/// Two polls on two threads, and the entry of the drop.
pub fn request(name: &str, busy: f64, wait: f64) -> String {
    format!("a run {name} {busy}; +{wait}; b run {name} {busy}; b run {name} 0; b close {name};")
}

#[test]
fn the_view() {
    let slow = (1..=10).map(|wait| request("slow", 0.5, f64::from(wait) * 10.0));
    let script = request("quick", 2.0, 1.0).repeat(4) + &slow.collect::<String>() + "a run sync 9";
    expect![[r#"
        Latency: 2 async rows

        Calls  Polls      Busy      Idle  Busy/call  Idle/call  Max poll       p50       p90       p99       Max  Name
           10     20  10.00 ms  550.0 ms   1.000 ms   55.00 ms  500.0 µs  50.86 ms  91.23 ms  101.0 ms  101.0 ms  slow
            4      8  16.00 ms  4.000 ms   4.000 ms   1.000 ms  2.000 ms  5.000 ms  5.000 ms  5.000 ms  5.000 ms  quick

        Quantiles run from first entry to last exit, over the spans that have closed.
    "#]].assert_eq(&show(LATENCY, &play(&script), &Options::default()));
    expect![[r#"
        Latency: 2 async rows

        Calls  Busy/call  Idle/call  Max poll       p50       p99       Max  Name
           10   1.000 ms   55.00 ms  500.0 µs  50.86 ms  101.0 ms  101.0 ms  slow
            4   4.000 ms   1.000 ms  2.000 ms  5.000 ms  5.000 ms  5.000 ms  quick

        Quantiles run from first entry to last exit, over the spans that have closed.
    "#]]
    .assert_eq(&show(LATENCY, &play(&script), &Options::default().with_width(80)));
}

#[test]
fn the_pipeline_points_here_if_futures_waited_long() {
    let points = |script: &str| play(script).to_string().contains("TIMETREE_REPORT=latency");
    assert!(points(&request("r", 1.0, 100.0)));
    assert!(!points(&request("r", 100.0, 1.0)));
    assert!(!points("a run reused 1; +100; a run reused 1; a close reused"));
}

#[test]
fn a_last_entry_that_does_real_work_is_no_drop() {
    let row = &play("a run r 5; +100; a run r 5; a close r").rows[0];
    assert_eq!((row.drops, row.idle_ns, row.latencies.max_ns()), (0, 100 * MS, Some(110 * MS)));
}

#[test]
fn a_request_that_spans_windows_has_its_whole_latency_in_the_last() {
    let mut stage = Stage::new(|builder| builder);
    let first = stage.play("a run r 5; +60").take();
    let last = stage.play("+40; a run r 5; a run r 0; a close r").take();
    let latencies = [first, last].map(|profile| profile.rows[0].latencies.max_ns());
    assert_eq!(latencies, [None, Some(110 * MS)]);
}

#[test]
fn a_span_that_has_not_closed_is_shown_by_its_idle_time() {
    let show = |script| show(LATENCY, &play(script), &Options::default());
    expect![[r#"
        Latency: 1 row, none known to be async

        Calls  Open    Oldest  Polls      Busy      Idle  Busy/call  Idle/call  Max poll  Name
            1     1  111.0 ms      2  10.00 ms  100.0 ms   10.00 ms   100.0 ms  5.000 ms  main_loop

        Quantiles run from first entry to last exit, over the spans that have closed.
        Open calls have not ended, and are in no quantile. Oldest is the age of the first of them.
    "#]]
    .assert_eq(&show("a run main_loop 5; +100; a run main_loop 5; a run sync 1"));
    assert_eq!(show("a run sync 1"), "Latency: no span was entered more than once\n");
}

#[test]
fn a_row_is_shown_however_few_calls_it_has_beside_others() {
    let script = request("connect", 1.0, 498.0) + &request("get", 1.0, 3.0).repeat(2);
    let profile = play(&(script + "a run main_loop 5; +100; a run main_loop 5"));
    expect![[r#"
        Latency: 3 rows, 2 known to be async

        Calls  Open    Oldest  Polls      Busy      Idle  Busy/call  Idle/call  Max poll       p50       p90       p99       Max  Name
            1                      2  2.000 ms  498.0 ms   2.000 ms   498.0 ms  1.000 ms  500.0 ms  500.0 ms  500.0 ms  500.0 ms  connect
            1     1  110.0 ms      2  10.00 ms  100.0 ms   10.00 ms   100.0 ms  5.000 ms                                          main_loop
            2                      4  4.000 ms  6.000 ms   2.000 ms   3.000 ms  1.000 ms  5.000 ms  5.000 ms  5.000 ms  5.000 ms  get

        Quantiles run from first entry to last exit, over the spans that have closed.
        Open calls have not ended, and are in no quantile. Oldest is the age of the first of them.
    "#]].assert_eq(&show(LATENCY, &profile, &Options::default()));
}
