//! When results are fetched, and what that costs.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cudarc::driver::CudaStream;
use tracing_timetree::Guard;
use tracing_timetree::gpu::cuda;

use crate::support::{
    Case, FOREVER, calls, cases, control, finish, launch, start, timed, wait_until,
};

pub const ALL: &[Case] = cases![
    events_are_reused_and_freed,
    a_span_makes_under_three_calls_for_the_context_and_the_mode,
    a_stalled_stream_costs_the_others_no_results,
    a_thread_that_is_stuck_in_a_poll_holds_up_no_span,
    pending_events_are_bounded,
    finished_work_behind_a_slow_poll_costs_no_entry,
    a_poll_that_never_ends_costs_entries_but_hangs_no_span,
    the_guard_waits_for_the_device => "30.00 ms",
    the_guard_gives_up_on_a_hung_device => "No device time for 1 entry: unfinished",
    an_exit_keeps_what_had_finished_when_the_last_span_ended => "35.00 ms",
    an_exit_keeps_what_finished_after_the_last_span => "35.00 ms",
];

fn events_are_reused_and_freed() {
    let (guard, stream) = start();
    control("set_clock", None, FOREVER);
    for _ in 0..100 {
        for _ in 0..10 {
            let _scope = cuda::scoped(stream.clone());
            timed("kernel").in_scope(|| launch(&stream, 1));
        }
        assert!(guard.handle().wait_for_gpu(Duration::ZERO));
    }
    assert_eq!(finish(&guard), "kernel 1000; 0 0 0");
    // Two for each of ten entries, and the one that the stream's clock keeps.
    assert!(control("events_created", None, 0) <= 21);
    cuda::clear_stream();
    assert_eq!(control("events_alive", None, 0), 0);
}

/// Counts this thread's calls for 1,600 spans after as many to warm up, with the device 100 spans
/// behind and with it keeping up. The layer's own thread may take some of the polling over.
fn a_span_makes_under_three_calls_for_the_context_and_the_mode() {
    let (guard, stream) = start();
    let mut launched = 0;
    for (lag, is_counted) in [(100, false), (100, true), (0, false), (0, true)] {
        calls("cu");
        for _ in 0..1_600 {
            launched += 1;
            control("set_clock", None, launched - lag);
            timed("kernel").in_scope(|| control("launch", Some(&stream), 1));
        }
        if is_counted {
            assert_eq!([calls("cuEventRecord"), calls("cuStreamIsCapturing")], [3_200, 6_400]);
            let made = [calls("cuCtx") + calls("cuThread"), calls("cuEventQuery"), calls("cu")];
            eprintln!(
                "context and mode, queries, the rest: {:?}",
                made.map(|it| it as f64 / 1_600.0)
            );
            assert!(made[0] < 3 * 1_600 && made[1] < 2 * 1_600 && made[2] < 3 * 1_600, "{made:?}");
        }
    }
    assert_eq!(finish(&guard), "kernel 6400; 0 0 0");
}

fn a_stalled_stream_costs_the_others_no_results() {
    let (guard, stalled) = start();
    let healthy = stalled.context().new_stream().unwrap();
    control("set_clock", None, FOREVER - 1);
    launch(&stalled, FOREVER);
    (0..4_000).for_each(|_| timed("stalled").in_scope(|| ()));
    let _scope = cuda::scoped(healthy.clone());
    (0..20_000).for_each(|_| timed("healthy").in_scope(|| launch(&healthy, 1)));
    assert_eq!(finish(&guard), "stalled 0, healthy 20000; 0 0 0");
}

fn a_thread_that_is_stuck_in_a_poll_holds_up_no_span() {
    let (guard, stuck) = start_with_a_stuck_poll();
    let other = stuck.context().new_stream().unwrap();
    (0..100).for_each(|_| timed("same stream").in_scope(|| launch(&stuck, 1)));
    let _scope = cuda::scoped(other.clone());
    (0..20_000).for_each(|_| timed("other stream").in_scope(|| launch(&other, 1)));
    control("stick_in_queries", None, 0);
    assert_eq!(finish(&guard), "first 1, same stream 100, other stream 20000; 0 0 0");
}

fn pending_events_are_bounded() {
    let (guard, stream) = start();
    (0..8_300).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 1)));
    assert_eq!(control("events_created", None, 0), 16_384);
    assert_eq!(finish(&guard), "kernel 8192; 108 0 0");
    timed("room again").in_scope(|| launch(&stream, 1));
    assert_eq!(finish(&guard), "room again 1; 0 0 0");
}

/// Leaves a thread of the layer's in the middle of a poll, on a device that finishes all at once.
fn start_with_a_stuck_poll() -> (Guard, Arc<CudaStream>) {
    let (guard, stream) = start();
    timed("first").in_scope(|| launch(&stream, 1));
    control("stick_in_queries", Some(&stream), 1);
    wait_until(|| control("threads_stuck", None, 0) == 1);
    control("set_clock", None, FOREVER);
    (guard, stream)
}

fn finished_work_behind_a_slow_poll_costs_no_entry() {
    let (guard, stream) = start_with_a_stuck_poll();
    thread::spawn(|| {
        wait_until(|| control("events_created", None, 0) == 16_384);
        thread::sleep(Duration::from_millis(100));
        control("stick_in_queries", None, 0)
    });
    (0..9_000).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 1)));
    assert_eq!(finish(&guard), "first 1, kernel 9000; 0 0 0");
}

fn a_poll_that_never_ends_costs_entries_but_hangs_no_span() {
    let (guard, stream) = start_with_a_stuck_poll();
    (0..9_000).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 1)));
    control("stick_in_queries", None, 0);
    assert_eq!(finish(&guard), "first 1, kernel 8191; 809 0 0");
}

fn the_guard_waits_for_the_device() {
    let (_guard, stream) = start();
    timed("kernel").in_scope(|| launch(&stream, 30));
    thread::spawn(|| {
        thread::sleep(Duration::from_millis(50));
        control("set_clock", None, 30)
    });
}

fn the_guard_gives_up_on_a_hung_device() {
    let (_guard, stream) = start();
    timed("kernel").in_scope(|| launch(&stream, 30));
}

fn an_exit_keeps_what_had_finished_when_the_last_span_ended() {
    let (_guard, stream) = start();
    control("set_clock", None, FOREVER);
    (0..5).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 7)));
    std::process::exit(0);
}

fn an_exit_keeps_what_finished_after_the_last_span() {
    let (_guard, stream) = start();
    (0..5).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 7)));
    cuda::clear_stream();
    control("set_clock", None, FOREVER);
    // With no stream left to time, the layer destroys its events once it has read them.
    wait_until(|| control("events_alive", None, 0) == 0);
    std::process::exit(0);
}
