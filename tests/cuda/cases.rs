//! The tests. Device times are in milliseconds of the stand-in's clock.

use std::ffi::CString;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use tracing::{Span, info_span};
use tracing_timetree::gpu::{self, cuda};
use tracing_timetree::{Guard, Profile};

const FOREVER: i64 = 1 << 40;

/// Calls one of the stand-in's own functions.
fn control(name: &str, stream: Option<&CudaStream>, value: i64) -> u32 {
    let name = CString::new(format!("stand_in_{name}")).unwrap();
    // SAFETY: the library is the stand-in, whose controls all have this signature.
    let function: extern "C" fn(usize, i64) -> u32 = unsafe {
        let function =
            libc::dlsym(libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_NOW), name.as_ptr());
        assert!(!function.is_null(), "{name:?}");
        std::mem::transmute(function)
    };
    function(stream.map_or(0, |stream| stream.cu_stream().addr()), value)
}

fn launch(stream: &CudaStream, millis: i64) {
    stream.context().bind_to_thread().unwrap();
    control("launch", Some(stream), millis);
}

fn start() -> (Guard, Arc<CudaStream>) {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    cuda::set_stream(stream.clone());
    (tracing_timetree::init(), stream)
}

pub fn timed(name: &str) -> Span {
    info_span!("timed", timing.gpu = true, timing.name = name)
}

/// Each row's device time, then the entries that were lost, skipped and unfinished.
fn summary(profile: &Profile) -> String {
    let time =
        |nanos: Option<u64>| nanos.map_or("-".to_owned(), |nanos| (nanos as f64 / 1e6).to_string());
    let rows: Vec<_> =
        profile.rows.iter().map(|row| format!("{} {}", row.name, time(row.gpu_ns))).collect();
    let gaps = &profile.gpu_gaps;
    format!("{}; {} {} {}", rows.join(", "), gaps.lost, gaps.skipped, gaps.unfinished)
}

/// Lets the device finish everything, and takes the profile.
fn finish(guard: &Guard) -> String {
    control("set_clock", None, FOREVER);
    summary(&guard.handle().take())
}

macro_rules! cases {
    ($($case:ident $(=> $on_stderr:literal)?),* $(,)?) => {
        &[$((stringify!($case), $case, concat!($($on_stderr)?)),)*]
    };
}

pub(crate) use cases;

/// A test's name, its program, and some text that it must print on stderr.
pub type Case = (&'static str, fn(), &'static str);

/// For a stand-in that cannot tell the time between two events.
pub const ON_OLD_DRIVER: &[Case] =
    cases![a_missing_symbol_is_named_and_host_time_stays => "driver lacks `cuEventElapsedTime"];

pub const ALL: &[Case] = cases![
    a_late_result_reaches_the_row_that_launched_it,
    nested_and_recursive_spans_count_once,
    streams_and_devices_add_up_and_do_not_hold_each_other_back,
    the_per_thread_stream_is_each_threads_own,
    directives_pick_spans_that_did_not_ask,
    raw_handles_work,
    nothing_is_recorded_into_a_graph,
    the_programs_context_and_stored_error_are_left_alone,
    events_are_reused_and_freed,
    a_device_that_lags_is_seldom_asked_in_vain => "\n9800 cuCtxGetCurrent, 1600 cuEventElapsedTime_v2, \
        1700 cuEventQuery, 3200 cuEventRecord, 3200 cuStreamIsCapturing, \
        9800 cuThreadExchangeStreamCaptureMode\n",
    a_stalled_stream_costs_the_others_no_results,
    pending_events_are_bounded,
    faults_are_counted_and_later_numbers_are_right,
    the_guard_waits_for_the_device => "30.00 ms",
    the_guard_gives_up_on_a_hung_device => "No device time for 1 entry: unfinished",
    an_exit_handler_calls_no_driver => "No device time for 1 entry: unfinished",
    a_threads_destructors_call_no_driver,
    a_span_with_no_stream_is_explained => "No device time for 1 entry: skipped for want of a stream",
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

fn nothing_is_recorded_into_a_graph() {
    let (guard, stream) = start();
    timed("before").in_scope(|| launch(&stream, 5));
    timed("begins capture").in_scope(|| control("capture", Some(&stream), 1));
    timed("captured").in_scope(|| ());
    // Polls the earlier events while the capture goes on.
    assert_eq!(finish(&guard), "before 5, begins capture -, captured -; 0 2 0");
    control("capture", Some(&stream), 0);
    timed("replay").in_scope(|| launch(&stream, 9));
    assert_eq!((finish(&guard).as_str(), control("capture_mode", None, 0)), ("replay 9; 0 0 0", 0));
}

fn the_programs_context_and_stored_error_are_left_alone() {
    let (guard, stream) = start();
    let (context, other) = (stream.context().clone(), CudaContext::new(1).unwrap());
    let error = Err::<(), _>(DriverError(CUresult::CUDA_ERROR_LAUNCH_FAILED));
    context.record_err(error);
    timed("kernel").in_scope(|| ());
    // The layer now has the last reference to the stream.
    drop(stream);
    cuda::clear_stream();
    assert_eq!(finish(&guard), "kernel 0; 0 0 0");
    assert_eq!(
        (result::ctx::get_current(), context.check_err()),
        (Ok(Some(other.cu_ctx())), error)
    );

    cuda::set_stream(context.default_stream());
    let unbound = || (timed("kernel").in_scope(|| ()), result::ctx::get_current()).1 == Ok(None);
    assert!(thread::spawn(unbound).join().unwrap());
}

fn events_are_reused_and_freed() {
    let (guard, stream) = start();
    control("set_clock", None, FOREVER);
    for _ in 0..1_000 {
        let _scope = cuda::scoped(stream.clone());
        timed("kernel").in_scope(|| launch(&stream, 1));
    }
    assert_eq!(
        (finish(&guard).as_str(), control("events_created", None, 0)),
        ("kernel 1000; 0 0 0", 32)
    );
    cuda::clear_stream();
    assert_eq!(control("events_alive", None, 0), 0);
}

/// Counts the driver's calls for 1,600 spans after as many to warm up, with the device always
/// 100 spans behind.
fn a_device_that_lags_is_seldom_asked_in_vain() {
    let (guard, stream) = start();
    for span in 0..3_200 {
        timed("kernel").in_scope(|| control("launch", Some(&stream), 1));
        control("set_clock", None, span - 100);
        if span % 1_600 == 1_599 {
            control("print_calls", None, 0);
        }
    }
    assert_eq!(finish(&guard), "kernel 3200; 0 0 0");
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

fn a_missing_symbol_is_named_and_host_time_stays() {
    let (guard, stream) = start();
    (0..2).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 1)));
    assert_eq!(guard.handle().snapshot().rows[0].calls, 2);
    assert_eq!(finish(&guard), "kernel -; 2 0 0");
}

fn pending_events_are_bounded() {
    let (guard, stream) = start();
    (0..8_300).for_each(|_| timed("kernel").in_scope(|| launch(&stream, 1)));
    assert_eq!(control("events_created", None, 0), 16_384);
    assert_eq!(finish(&guard), "kernel 8192; 108 0 0");
}

fn faults_are_counted_and_later_numbers_are_right() {
    let (guard, stream) = start();
    timed("fails later").in_scope(|| launch(&stream, 5));
    timed("fails inside").in_scope(|| control("set_fault", None, 700));
    timed("fails at once").in_scope(|| ());
    assert_eq!(finish(&guard), "fails later -, fails inside -, fails at once -; 3 0 0");

    control("set_fault", None, 0);
    timed("negative").in_scope(|| launch(&stream, -2));
    let moved = timed("exits elsewhere");
    let entered = moved.enter();
    thread::scope(|scope| scope.spawn(|| drop(entered)).join().unwrap());
    drop(moved);
    timed("good").in_scope(|| launch(&stream, 3));
    assert_eq!(finish(&guard), "negative -, exits elsewhere -, good 3; 2 0 0");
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

fn an_exit_handler_calls_no_driver() {
    let (_guard, stream) = start();
    let _scope = cuda::scoped(stream.clone());
    timed("kernel").in_scope(|| launch(&stream, 30));
    control("shut_down", None, 0);
    std::process::exit(0);
}

fn a_threads_destructors_call_no_driver() {
    let (guard, stream) = start();
    let work = move || {
        timed("kernel").in_scope(|| launch(&stream, 30));
        std::mem::forget((cuda::scoped(stream), timed("left open").entered()));
        control("shut_down", None, 0);
    };
    thread::spawn(work).join().unwrap();
    std::mem::forget(guard);
}

fn a_span_with_no_stream_is_explained() {
    let _guard = tracing_timetree::init();
    timed("kernel").in_scope(|| ());
}

fn the_devices_limits_can_be_asked() {
    let stream = cuda::Stream::from(CudaContext::new(1).unwrap().default_stream());
    let expected = gpu::DeviceLimits {
        multiprocessors: 101,
        warp_size: 32,
        threads_per_block: 1024,
        threads_per_multiprocessor: 2048,
        blocks_per_multiprocessor: 32,
        shared_bytes_per_multiprocessor: 200_000,
    };
    assert_eq!(stream.device_limits(), Some(expected));
}
