//! A stand-in for `libcuda.so`, with a virtual clock and faults on demand.
//!
//! It checks how the layer and cudarc use the driver API, and aborts on a misuse. It runs no
//! kernels, and says nothing of how NVIDIA's driver behaves.
//!
//! A stream is a running total of the time launched on it. An event takes that total when it is
//! recorded, and is complete once the virtual clock has passed it.

#![allow(unsafe_code, missing_docs, non_snake_case)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

type Status = u32;
type Handle = usize;

const OK: Status = 0;
const NOT_READY: Status = 600;
const PER_THREAD_STREAM: Handle = 2;
const RELAXED: u32 = 2;

struct Driver {
    clock: i64,
    /// By context and stream, the time at which the work launched so far will end.
    streams: BTreeMap<(Handle, Handle), i64>,
    /// Each event's context, and its time once it has been recorded.
    events: BTreeMap<Handle, (Handle, Option<i64>)>,
    created: usize,
    capturing: Option<Handle>,
    /// What every call on an event returns.
    fault: Status,
    closed: bool,
}

static DRIVER: Mutex<Driver> = Mutex::new(Driver {
    clock: 0,
    streams: BTreeMap::new(),
    events: BTreeMap::new(),
    created: 0,
    capturing: None,
    fault: OK,
    closed: false,
});
static HANDLES: AtomicUsize = AtomicUsize::new(0x1000);

thread_local! {
    static CONTEXT: Cell<Handle> = const { Cell::new(0) };
    /// How often the thread has called each function. It outlasts the thread's destructors.
    static CALLS: RefCell<ManuallyDrop<BTreeMap<&'static str, usize>>> =
        const { RefCell::new(ManuallyDrop::new(BTreeMap::new())) };
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
    static OWN_STREAM: Cell<Handle> = Cell::new(HANDLES.fetch_add(1, Relaxed));
}

fn driver() -> MutexGuard<'static, Driver> {
    let driver = DRIVER.lock().unwrap();
    assert!(!driver.closed, "the driver was called after it had shut down");
    driver
}

impl Driver {
    fn end_of(&mut self, stream: Handle) -> &mut i64 {
        let stream = if stream == PER_THREAD_STREAM { OWN_STREAM.get() } else { stream };
        self.streams.entry((CONTEXT.get(), stream)).or_default()
    }

    fn time_of(&self, event: Handle) -> i64 {
        assert!(
            self.capturing.is_none() || CAPTURE_MODE.get() == RELAXED,
            "this would break a capture"
        );
        self.events[&event].1.expect("the event has been recorded")
    }
}

/// Exports functions that return `OK` unless they return something else early.
macro_rules! export {
    ($($(#[$only:meta])? fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        $(#[$only])?
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($argument: $type),*) -> Status {
            CALLS.with_borrow_mut(|calls| *calls.entry(stringify!($name)).or_default() += 1);
            $body;
            OK
        }
    )*};
}

export! {
    fn cuInit(_flags: u32) {}
    fn cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32) { *context = 0x100 + device as Handle }
    fn cuDevicePrimaryCtxRelease_v2(_device: i32) { drop(driver()) }
    fn cuCtxGetCurrent(context: &mut Handle) { drop(driver()); *context = CONTEXT.get() }
    fn cuCtxSetCurrent(context: Handle) { CONTEXT.set(context) }
    fn cuCtxGetDevice(device: &mut i32) { *device = (CONTEXT.get() - 0x100) as i32 }
    fn cuCtxSynchronize() {}
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32) {
        let known = [(1, 1024), (10, 32), (16, 100 + device), (39, 2048), (81, 200_000), (106, 32)];
        *value = known.into_iter().find(|known| known.0 == attribute).map_or(0, |known| known.1)
    }
    fn cuStreamCreate(stream: &mut Handle, _flags: u32) { *stream = HANDLES.fetch_add(1, Relaxed) }
    fn cuStreamDestroy_v2(_stream: Handle) { drop(driver()) }
    fn cuStreamIsCapturing(stream: Handle, status: &mut u32) { *status = (driver().capturing == Some(stream)).into() }
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) { *mode = CAPTURE_MODE.replace(*mode) }

    fn cuEventCreate(event: &mut Handle, flags: u32) {
        assert!(flags == 0 && CONTEXT.get() != 0, "an event needs timing and a context");
        let mut driver = driver();
        *event = HANDLES.fetch_add(1, Relaxed);
        driver.events.insert(*event, (CONTEXT.get(), None));
        driver.created += 1
    }
    fn cuEventDestroy_v2(event: Handle) { driver().events.remove(&event).expect("a live event") }
    fn cuEventRecord(event: Handle, stream: Handle) {
        let mut driver = driver();
        assert_ne!(driver.capturing, Some(stream), "the event would become part of a graph");
        assert_eq!(driver.events[&event].0, CONTEXT.get(), "the event is of another context");
        if driver.fault != OK { return driver.fault }
        let time = *driver.end_of(stream);
        driver.events.insert(event, (CONTEXT.get(), Some(time)))
    }
    fn cuEventQuery(event: Handle) {
        let driver = driver();
        if driver.fault != OK { return driver.fault }
        if driver.time_of(event) > driver.clock { return NOT_READY }
    }
    #[cfg(not(driver = "old"))]
    fn cuEventElapsedTime_v2(millis: &mut f32, start: Handle, end: Handle) {
        let driver = driver();
        assert!(driver.time_of(end) <= driver.clock, "the event is not complete");
        *millis = (driver.time_of(end) - driver.time_of(start)) as f32
    }
    #[cfg(not(driver = "old"))]
    fn cuEventElapsedTime(millis: &mut f32, start: Handle, end: Handle) { cuEventElapsedTime_v2(millis, start, end) }

    fn stand_in_launch(stream: Handle, millis: i64) { *driver().end_of(stream) += millis }
    fn stand_in_set_clock(_unused: Handle, millis: i64) { driver().clock = millis }
    fn stand_in_set_fault(_unused: Handle, status: i64) { driver().fault = status as Status }
    fn stand_in_capture(stream: Handle, on: i64) { driver().capturing = (on != 0).then_some(stream) }
    fn stand_in_shut_down(_unused: Handle, _nothing: i64) { driver().closed = true }
    fn stand_in_events_created(_unused: Handle, _nothing: i64) { if let created @ 1.. = driver().created { return created as Status } }
    fn stand_in_events_alive(_unused: Handle, _nothing: i64) { if let alive @ 1.. = driver().events.len() { return alive as Status } }
    fn stand_in_print_calls(_unused: Handle, _nothing: i64) {
        let calls = CALLS.with_borrow_mut(|calls| std::mem::take(&mut **calls));
        let of_driver = calls.iter().filter(|call| call.0.starts_with("cu") && *call.0 != "cuEventElapsedTime");
        eprintln!("{}", of_driver.map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", "))
    }
    fn stand_in_capture_mode(_unused: Handle, _nothing: i64) { if let mode @ 1.. = CAPTURE_MODE.get() { return mode } }
}
