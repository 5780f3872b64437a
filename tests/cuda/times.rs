//! Which row gets which time.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaStream};
use tracing::info_span;
use tracing_timetree::Clock;
use tracing_timetree::gpu::{self, cuda};

use crate::support::{Case, FOREVER, cases, control, finish, launch, start, summary, timed};

pub const ALL: &[Case] = cases![
    a_late_result_reaches_the_row_that_launched_it,
    nested_and_recursive_spans_count_once,
    a_long_entry_gets_exactly_what_its_inner_ones_leave,
    streams_and_devices_add_up_and_do_not_hold_each_other_back,
    a_stream_that_threads_share_counts_once,
    a_timed_parent_of_those_threads_keeps_only_its_own_time,
    rows_divide_the_time_that_they_shared_and_say_so => "right (shared stream)",
    a_row_that_moves_away_from_a_guessed_parent_has_shared_its_stream,
    a_span_that_outlasts_a_profile_still_knows_whom_it_shared_with,
    many_threads_never_count_more_or_less_than_the_stream,
    the_per_thread_stream_is_each_threads_own,
    work_that_other_threads_launch_on_their_own_streams_gets_a_remark => "a span misses work that other threads launch",
    directives_pick_spans_that_did_not_ask,
    raw_handles_work,
    a_saturated_device_is_not_called_launch_bound,
    the_devices_limits_can_be_asked,
];

fn a_late_result_reaches_the_row_that_launched_it() {
    let (guard, stream) = start();
    info_span!("step").in_scope(|| timed("kernel").in_scope(|| launch(&stream, 30)));
    control("set_clock", None, 29);
    assert_eq!(summary(&guard.handle().take()), "step -, kernel -; 0 0 1");
    info_span!("wait").in_scope(|| control("set_clock", None, 30));
    assert_eq!(summary(&guard.handle().take()), "step 30, kernel 30, wait -; 0 0 0");
}

fn nested_and_recursive_spans_count_once() {
    let (guard, stream) = start();
    timed("outer").in_scope(|| {
        launch(&stream, 1);
        info_span!("host").in_scope(|| {
            timed("inner").in_scope(|| timed("inner").in_scope(|| launch(&stream, 10)))
        });
        launch(&stream, 4);
        gpu::record("engine", Duration::from_millis(4));
    });
    control("set_clock", None, 11);
    assert_eq!(summary(&guard.handle().snapshot()), "outer 14, host 10, inner 10, engine 4; 0 0 1");
    assert_eq!(finish(&guard), "outer 15, host 10, inner 10, engine 4; 0 0 0");
}

fn a_long_entry_gets_exactly_what_its_inner_ones_leave() {
    let (guard, stream) = start();
    control("set_clock", None, FOREVER);
    timed("run").in_scope(|| {
        for gap in [1, 9, 0] {
            launch(&stream, 100);
            timed("epoch").in_scope(|| {
                for _ in 0..3_000 {
                    launch(&stream, gap);
                    timed("step").in_scope(|| launch(&stream, 2));
                }
            });
        }
    });
    assert_eq!(finish(&guard), "run 48300, epoch 48000, step 18000; 0 0 0");
}

fn streams_and_devices_add_up_and_do_not_hold_each_other_back() {
    let (guard, first) = start();
    let others =
        [first.context().new_stream().unwrap(), CudaContext::new(1).unwrap().default_stream()];
    timed("outer").in_scope(|| {
        launch(&first, 1_000);
        for (name, stream) in ["second", "other device"].into_iter().zip(&others) {
            let _scope = cuda::scoped(stream.clone());
            timed(name).in_scope(|| launch(stream, 7));
        }
        timed("first again").in_scope(|| launch(&first, 2));
    });
    control("set_clock", None, 7);
    assert_eq!(
        summary(&guard.handle().snapshot()),
        "outer 14, second 7, other device 7, first again -; 0 0 2"
    );
    assert_eq!(finish(&guard), "outer 1016, second 7, other device 7, first again 2; 0 0 0");
}

/// Has so many threads each launch 10 ms under `parent`, while they are all in a timed span.
fn all_at_once(stream: &CudaStream, threads: usize, parent: &tracing::Span) {
    let barrier = Barrier::new(threads);
    let job = || {
        let _job = info_span!(parent: parent, "job", timing.gpu = true).entered();
        barrier.wait();
        launch(stream, 10);
        barrier.wait();
    };
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(job)));
}

fn a_stream_that_threads_share_counts_once() {
    let (guard, stream) = start();
    for threads in [2, 4, 64] {
        let phase = info_span!("phase").entered();
        all_at_once(&stream, threads, &phase);
        drop(phase);
        assert_eq!(finish(&guard), format!("phase {0}, job {0} shared; 0 0 0", 10 * threads));
    }
}

fn a_timed_parent_of_those_threads_keeps_only_its_own_time() {
    let (guard, stream) = start();
    let phase = timed("phase").entered();
    launch(&stream, 3);
    all_at_once(&stream, 4, &phase);
    drop(phase);
    assert_eq!(finish(&guard), "phase 43, job 40 shared; 0 0 0");
}

fn rows_divide_the_time_that_they_shared_and_say_so() {
    let (guard, stream) = start();
    let turn = Barrier::new(2);
    let left = timed("left").entered();
    launch(&stream, 10);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _right = info_span!(parent: None, "right", timing.gpu = true).entered();
            launch(&stream, 36);
            turn.wait();
            turn.wait();
            launch(&stream, 4);
        });
        turn.wait();
        drop(left);
        turn.wait();
    });
    timed("alone").in_scope(|| launch(&stream, 7));
    control("set_clock", None, FOREVER);
    assert_eq!(
        summary(&guard.handle().snapshot()),
        "left 28 shared, right 22 shared, alone 7; 0 0 0"
    );
}

/// The layer first guesses that `tick` works for `phase`, and then sees it run without.
fn a_row_that_moves_away_from_a_guessed_parent_has_shared_its_stream() {
    let (guard, stream) = start();
    let tick = |millis| {
        let work = || timed("tick").in_scope(|| launch(&stream, millis));
        thread::scope(|scope| scope.spawn(work).join().unwrap());
    };
    timed("phase").in_scope(|| {
        launch(&stream, 10);
        tick(4);
    });
    control("set_clock", None, FOREVER);
    assert_eq!(summary(&guard.handle().snapshot()), "phase 14, tick 4; 0 0 0");
    (0..50).for_each(|_| tick(1));
    assert_eq!(finish(&guard), "phase 10 shared, tick 54 shared; 0 0 0");
}

fn a_span_that_outlasts_a_profile_still_knows_whom_it_shared_with() {
    let (guard, stream) = start();
    control("set_clock", None, FOREVER);
    let other = info_span!("other");
    other.in_scope(|| ());
    timed("long").in_scope(|| {
        launch(&stream, 10);
        let short = || {
            info_span!(parent: &other, "short", timing.gpu = true).in_scope(|| launch(&stream, 4))
        };
        thread::scope(|scope| scope.spawn(short).join().unwrap());
        assert_eq!(summary(&guard.handle().snapshot()), "other 4, long -, short 4; 0 0 1");
    });
    assert_eq!(finish(&guard), "other 4, long 10 shared, short 4 shared; 0 0 0");
}

fn many_threads_never_count_more_or_less_than_the_stream() {
    let (guard, stream) = start();
    control("set_clock", None, FOREVER);
    let phase = info_span!("phase").entered();
    let work = |parent: &tracing::Span| {
        for _ in 0..300 {
            let _scope = cuda::scoped(stream.clone());
            let _outer = info_span!(parent: parent, "outer", timing.gpu = true).entered();
            launch(&stream, 1);
            thread::yield_now();
            timed("inner").in_scope(|| launch(&stream, 2));
        }
    };
    let parent: &tracing::Span = &phase;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..48).map(|_| scope.spawn(|| work(parent))).collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            drop(guard.handle().snapshot());
        }
    });
    let profile = guard.handle().take();
    assert_eq!(profile.rows[0].gpu_ns, Some(48 * 300 * 3_000_000), "{}", summary(&profile));
}

fn the_per_thread_stream_is_each_threads_own() {
    let (guard, stream) = start();
    let stream = stream.context().per_thread_stream();
    cuda::set_stream(stream.clone());
    timed("main").in_scope(|| {
        launch(&stream, 3);
        thread::scope(|scope| {
            scope.spawn(|| timed("worker").in_scope(|| launch(&stream, 50))).join().unwrap()
        });
    });
    assert_eq!(finish(&guard), "main 53, worker 50; 0 0 0");
}

fn work_that_other_threads_launch_on_their_own_streams_gets_a_remark() {
    let (guard, stream) = start();
    let stream = stream.context().per_thread_stream();
    timed("on an ordinary stream").in_scope(|| ());
    assert!(!guard.handle().take().gpu_gaps.per_thread_stream);
    cuda::set_stream(stream.clone());
    timed("forward").in_scope(|| thread::spawn(move || launch(&stream, 50)).join().unwrap());
}

fn directives_pick_spans_that_did_not_ask() {
    let (guard, stream) = start();
    let reused = info_span!("linear");
    (0..3).for_each(|_| reused.in_scope(|| reused.in_scope(|| launch(&stream, 1))));
    info_span!(target: "Picked::nn", "by target").in_scope(|| launch(&stream, 2));
    info_span!(target: "Picked::nn", "refuses", timing.gpu = false).in_scope(|| launch(&stream, 4));
    info_span!("other").in_scope(|| launch(&stream, 8));
    assert_eq!(finish(&guard), "linear 3, by target 2, refuses -, other -; 0 0 0");
}

fn raw_handles_work() {
    let (guard, stream) = start();
    // SAFETY: the program's stream keeps both handles alive.
    let _scope = cuda::scoped(unsafe {
        cuda::Stream::from_raw(stream.context().cu_ctx().cast(), stream.cu_stream().cast())
    });
    timed("raw").in_scope(|| launch(&stream, 5));
    assert_eq!(finish(&guard), "raw 5; 0 0 0");
}

#[derive(Clone, Default)]
struct Millis(Arc<AtomicU64>);

impl Clock for Millis {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(SeqCst))
    }
}

/// In both rows an entry takes the host and the device 1 ms. In the first the device waits for the
/// host. In the second the host waits for room in the launch queue, which holds 300 entries.
fn a_saturated_device_is_not_called_launch_bound() {
    let host = Millis::default();
    let guard = tracing_timetree::builder().with_clock(host.clone()).init();
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    cuda::set_stream(stream.clone());
    let mut launched = 0;
    for (name, lag) in [("starved", 0), ("saturated", 300)] {
        for _ in 0..2_000 {
            timed(name).in_scope(|| {
                launch(&stream, 1);
                launched += 1;
                if launched - lag > host.0.load(SeqCst) {
                    control("set_clock", None, (launched - lag) as i64);
                    host.0.fetch_add(1, SeqCst);
                }
            });
        }
    }
    control("set_clock", None, FOREVER);
    let report = guard.handle().take().to_string();
    assert!(
        report.contains("starved (launch-bound)") && report.contains("saturated\n"),
        "{report}"
    );
}

fn the_devices_limits_can_be_asked() {
    let stream = cuda::Stream::from(CudaContext::new(1).unwrap().default_stream());
    let expected = gpu::DeviceLimits {
        multiprocessors: 101,
        warp_size: 32,
        threads_per_block: 1024,
        threads_per_multiprocessor: 2048,
        blocks_per_multiprocessor: 32,
        shared_bytes_per_multiprocessor: 233_472,
    };
    assert_eq!(stream.device_limits(), Some(expected));
}
