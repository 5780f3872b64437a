//! Calls that are cancelled or have not ended, and the rows that only look like futures.

use expect_test::expect;
use tracing_timetree::report::Options;
use tracing_timetree::{Format, Profile, Report, Row};

use crate::findings::findings;
use crate::latency::request;
use crate::merging::merge;
use crate::stage::{MS, Stage, play, play_with};
use crate::views::{FINDINGS, LATENCY, show, written};

/// One poll, a wait, and the drop.
fn hung(name: &str, wait: f64) -> String {
    format!("a run {name} 0.5; +{wait}; a run {name} 0.5; a close {name};")
}

/// Two polls, and no entry for the drop.
fn polled_by_hand(name: &str, wait: f64, last_poll: f64) -> String {
    format!("a run {name} 0.0002; +{wait}; a run {name} {last_poll}; a close {name};")
}

fn pending(name: &str, count: usize) -> String {
    (0..count).map(|call| format!("a run {name}#{call} 0.0002;")).collect()
}

fn latency(profile: &Profile) -> String {
    show(LATENCY, profile, &Options::default())
}

fn usual_report(profile: &Profile) -> String {
    written(&Report::new(profile), Format::Text)
}

fn speaks_of_polls(profile: &Profile) -> bool {
    show(FINDINGS, profile, &Options::default()).contains("poll")
}

#[test]
fn requests_that_hang_until_they_are_cancelled_are_the_slowest() {
    let script = request("get", 0.5, 1.0).repeat(27) + &hung("get", 299.0).repeat(3);
    let profile = play_with(|builder| builder.with_slowest_directives("get"), &script);
    expect![[r#"
        Latency: 1 async row

        Calls  Cancelled  Polls      Busy      Idle  Busy/call  Idle/call  Max poll       p50       p90       p99       Max  Name
           30          3     57  30.00 ms  924.0 ms   1.000 ms   30.80 ms  500.0 µs  2.015 ms  2.015 ms  300.0 ms  300.0 ms  get

        Quantiles run from first entry to last exit, over the spans that have closed.
        Cancelled calls were dropped while they waited, and count up to that moment.
    "#]].assert_eq(&latency(&profile));

    let calls =
        profile.rows[0].slowest[..4].iter().map(|call| (call.duration_ns / MS, call.cancelled));
    assert_eq!(calls.collect::<Vec<_>>(), [(300, true), (300, true), (300, true), (2, false)]);
    let report = usual_report(&profile);
    assert!(report.contains("1. 300.0 ms (cancelled) against 31.80 ms; "), "{report}");
    assert!(report.contains(" 3 calls were cancelled."), "{report}");
}

#[test]
fn the_order_of_the_calls_changes_nothing() {
    let figures = |script: String| {
        let Row { drops, cancelled, idle_ns, latencies, .. } = play(&script).rows.remove(0);
        (drops, cancelled, idle_ns, latencies)
    };
    let (finished, cancelled) = (request("r", 1.0, 5.0).repeat(4), hung("r", 50.0).repeat(3));
    let cancelled_first = figures(format!("{cancelled}{finished}"));
    assert_eq!((cancelled_first.0, cancelled_first.1, cancelled_first.2), (7, 3, 170 * MS));
    assert_eq!(figures(format!("{finished}{cancelled}")), cancelled_first);
}

#[test]
fn where_most_calls_are_cancelled_they_still_have_their_whole_time() {
    let row = &play(&(request("r", 0.5, 1.0) + &hung("r", 299.0).repeat(3))).rows[0];
    assert_eq!(row.call_durations().max_ns(), Some(300 * MS));
    assert_eq!(row.call_durations().mean_ns(), Some(902 * MS / 4));
}

#[test]
fn a_last_poll_is_no_drop_however_short_it_is_and_whatever_came_before() {
    let like_drops = "a run r 1; a run r 0; a close r;".repeat(3);
    let row = &play(&(like_drops + &polled_by_hand("r", 5.0, 0.00005).repeat(20))).rows[0];
    assert_eq!((row.drops, row.cancelled, row.idle_ns), (0, 0, 100 * MS));
    assert_eq!(row.call_durations().quantile_ns(0.5), Some(5 * MS + 250));
}

#[test]
fn a_thread_that_loses_its_core_before_a_drop_has_cancelled_nothing() {
    let cancelled = |state: &str, wait: u32| {
        let last = format!("a run r 1; +5; a run r 1; a {state}; +{wait}; a run r 0; a close r");
        let finished = "a run r 1; +5; a run r 1; a run r 0; a close r;".repeat(3);
        play(&format!("a computes; {finished} {last}")).rows[0].cancelled
    };
    let states = ["queues", "waits", "computes"];
    assert_eq!(states.map(|state| cancelled(state, 20)), [0, 1, 1]);
    // Over so short a time, the CPU clock may only be an estimate.
    assert_eq!(states.map(|state| cancelled(state, 5)), [0, 1, 0]);
}

#[test]
fn a_drop_may_take_longer_to_follow_a_long_poll() {
    let drops = |poll: f64| {
        let call = format!("a run r 0.01; +20; a run r {poll}; +0.2; a run r 0.03; a close r");
        play(&format!("a computes; {call}")).rows[0].drops
    };
    assert_eq!([30.0, 0.1].map(drops), [1, 0]);
    // Nor is such a gap a wait that would show an executor.
    let steps = "main run s 50; +0.2;".repeat(3);
    assert!(!speaks_of_polls(&play(&format!("main computes; {steps} main run s 0; main close s"))));
}

#[test]
fn a_response_with_no_body_to_poll_is_not_cancelled() {
    // As under tower-http's `TraceLayer`, which enters the span before it has a future to poll.
    let head =
        "tokio-rt-worker run r 0.01; tokio-rt-worker run r 0.1; +5; tokio-rt-worker run r 0.1;";
    let with_body = format!("{head} tokio-rt-worker run r 0.001; tokio-rt-worker close r;");
    let row = &play(&format!("{} {head} a close r", with_body.repeat(9))).rows[0];
    assert_eq!((row.cancelled, row.latencies.count()), (0, 10));
}

#[test]
fn a_request_that_enters_its_span_by_hand_lasts_until_the_step_that_it_awaits_is_cancelled() {
    let start = "a run r 0.1; a enter r; a run db 0.1; a exit r;";
    let finished = format!(
        "{start} +1.7; a enter r; a run db 0.1; a run db 0; a close db; a exit r; a close r;"
    );
    let cancelled = format!("{start} +299.8; a run db 0; a close db; a close r;");
    let script = finished.repeat(27) + &cancelled.repeat(3);
    let profile = play_with(|builder| builder.with_slowest_directives("r"), &script);
    let request = &profile.rows[0];
    assert_eq!((request.cancelled, request.call_durations().max_ns()), (3, Some(300 * MS)));
    assert_eq!(request.idle_ns, 27 * 1_700_000 + 3 * 299_800_000);
    let calls = request.slowest[..4].iter().map(|call| (call.idle_ns / 1_000, call.cancelled));
    assert_eq!(
        calls.collect::<Vec<_>>(),
        [(299_800, true), (299_800, true), (299_800, true), (1_700, false)]
    );
}

#[test]
fn a_request_does_not_last_until_a_task_that_it_spawned_is_cancelled() {
    let request = "a run r 0.1; a enter r; a new audit; +0.9; a exit r; a close r;";
    let audit = "b run audit 1; +300; b run audit 0; b close audit;";
    let mut stage = Stage::new(|builder| builder);
    let profile = stage.play(&format!("{request}{audit}").repeat(10)).take();
    assert_eq!((profile.rows[0].cancelled, profile.rows[0].latencies.max_ns()), (0, Some(MS)));
}

#[test]
fn open_calls_are_counted_and_lower_no_quantile() {
    let script = pending("get", 1_000) + &polled_by_hand("get", 99.9996, 0.0002).repeat(20);
    let profile = play(&script);
    expect![[r#"
        Latency: 1 async row

        Calls   Open   Oldest  Polls      Busy     Idle  Busy/call  Idle/call  Max poll       p50       p90       p99       Max  Name
        1,020  1,000  2.000 s  1,040  208.0 µs  2.000 s     203 ns   100.0 ms    200 ns  100.0 ms  100.0 ms  100.0 ms  100.0 ms  get

        Quantiles run from first entry to last exit, over the spans that have closed.
        Open calls have not ended, and are in no quantile. Oldest is the age of the first of them.
    "#]].assert_eq(&latency(&profile));
    assert_eq!(profile.rows[0].call_durations().min_ns(), Some(100 * MS));

    let finding =
        "has 1,000 calls open, the oldest for 2.000 s; the longest call that ended took 100.0 ms.";
    assert!(usual_report(&profile).replace("\n  ", " ").contains(finding), "{profile}");
    let young =
        play(&(polled_by_hand("get", 100.0, 0.0002).repeat(20) + &pending("get", 5) + "+150"));
    assert!(!usual_report(&young).contains("calls open"), "{young}");

    let merged = &merge(&[profile.clone(), profile]).rows[0];
    assert_eq!((merged.open_calls, merged.oldest_open_ns), (2_000, 2_000 * MS + 200_000));
    assert_eq!(merged.call_durations().min_ns(), Some(100 * MS));
}

#[test]
fn open_calls_do_not_shorten_those_that_were_ready_at_once() {
    let ended = "a run get 1; a close get;".repeat(30) + &polled_by_hand("get", 50.0, 0.0002);
    let profile = play(&(ended + &pending("get", 100)));
    let calls = profile.rows[0].call_durations();
    assert_eq!(calls.count(), 31);
    assert!(calls.min_ns() > Some(MS * 98 / 100), "{calls:?}");
}

#[test]
fn a_row_whose_calls_all_hang_has_no_durations() {
    let profile = play(&(pending("stuck", 10) + &request("get", 1.0, 98.0)));
    let stuck = &profile.rows[0];
    assert_eq!((stuck.open_calls, stuck.oldest_open_ns), (10, 100 * MS + 2_000));
    assert_eq!(stuck.call_durations().count(), 0);
    // With no sign of async code, the same spans are handles that the program has kept.
    let kept = &play(&(pending("kept", 10) + "+100")).rows[0];
    assert_eq!((kept.open_calls, kept.call_durations().count()), (0, 10));
}

#[test]
fn a_span_that_is_entered_again_at_once_is_not_async() {
    let twice = "main run s 50; main run s 0.001; main close s;";
    let profile = play(&format!("main computes; {}", twice.repeat(4)));
    expect![[r#"
        Latency: 1 row, none known to be async

        Calls      Busy  Idle  Busy/call  Idle/call       p50       p90       p99       Max  Name
            4  200.0 ms  0 ns   50.00 ms       0 ns  50.00 ms  50.00 ms  50.00 ms  50.00 ms  s

        Quantiles run from first entry to last exit, over the spans that have closed.
    "#]]
    .assert_eq(&latency(&profile));
    for profile in [profile, play(&format!("main computes; {}", twice.repeat(20)))] {
        assert!(usual_report(&profile).starts_with("Timing: ") && !speaks_of_polls(&profile));
        assert_eq!(profile.rows[0].call_durations().min_ns(), Some(50 * MS + 1_000));
    }
}

#[test]
fn the_same_entries_are_a_future_where_an_executor_shows_itself() {
    let twice = |thread: &str| {
        format!("{thread} computes; {thread} run s 50; {thread} run s 0.001; {thread} close s;")
    };
    assert!(speaks_of_polls(&play(&twice("tokio-rt-worker"))));
    assert!(!speaks_of_polls(&play(&twice("a"))));
    let awaited =
        format!("a run r 1; +5; a enter r; {} a exit r; a run r 0; a close r", twice("a"));
    assert!(findings(&play(&awaited)).contains("`s` under `r`"));
}

#[test]
fn spans_that_are_kept_and_entered_each_frame_are_not_async() {
    let frame = |time: f64| -> String {
        (0..10).map(|system| format!("main run system#{system} {time};")).collect()
    };
    let frames = format!("main computes; {} {}", frame(12.0).repeat(19), frame(0.001));
    let closes: String = (0..10).map(|system| format!("main close system#{system};")).collect();
    for profile in [play(&frames), play(&(frames.clone() + &closes))] {
        assert!(usual_report(&profile).starts_with("Timing: ") && !speaks_of_polls(&profile));
        let calls = profile.rows[0].call_durations();
        assert_eq!((calls.count(), calls.max_ns()), (200, Some(12 * MS)));
    }
}
