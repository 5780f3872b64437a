//! A stream, and the events that are recorded on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaStream, DriverError, result};

use super::context::{Context, Raw, RawEvent, StreamClock};
use super::errors::{self, catching};
use crate::base::clock::Nanos;
use crate::base::sync::lock;
use crate::base::thread::current_name;
use crate::gpu::DeviceLimits;
use crate::gpu::work::NoDeviceTime;

/// The handles with a meaning of their own. A null handle is the legacy stream too.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

#[derive(Debug)]
pub(super) struct Queue {
    stream: Raw<sys::CUstream_st>,
    owner: Option<Arc<CudaStream>>,
    pub context: Arc<Context>,
}

/// An event that has been recorded. Dropping it makes it free for reuse.
pub(super) struct RecordedEvent {
    /// Absent only once a clock has kept it.
    raw: Option<RawEvent>,
    context: Arc<Context>,
}

impl Queue {
    pub(super) fn owning(stream: Arc<CudaStream>) -> Self {
        let context = Context::get(stream.context().cu_ctx());
        lock(&context.owner).get_or_insert_with(|| Arc::clone(stream.context()));
        Self { stream: Raw(stream.cu_stream()), owner: Some(stream), context }
    }

    /// # Safety
    ///
    /// The handles must stay valid for as long as the result and its events live.
    pub(super) unsafe fn borrowing(context: sys::CUcontext, stream: sys::CUstream) -> Self {
        Self { stream: Raw(stream), owner: None, context: Context::get(context) }
    }

    pub(super) fn is_per_thread(&self) -> bool {
        self.handle() == PER_THREAD
    }

    /// The clock of the stream that the handle means on this thread.
    pub(super) fn clock(&self) -> Result<Arc<StreamClock>, NoDeviceTime> {
        let thread = self.is_per_thread().then(thread_serial);
        self.context.clock((self.handle(), thread), || {
            let stream = match (thread, self.handle()) {
                (Some(serial), _) => {
                    let name = current_name();
                    format!("stream of {} ({serial})", name.as_deref().unwrap_or("thread"))
                }
                (None, LEGACY) => "default stream".to_owned(),
                (None, handle) => format!("stream {handle:#x}"),
            };
            Ok(format!("CUDA device {}, {stream}", self.context.enter(current_device)?))
        })
    }

    /// Records an event, unless the stream is capturing a graph, where it could not be read.
    pub(super) fn record(&self) -> Result<RecordedEvent, NoDeviceTime> {
        self.context.enter(|| {
            self.refuse_capture()?;
            let free = lock(&self.context.free).pop();
            let create = || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).map(Raw);
            let raw = free.map_or_else(create, Ok).map_err(errors::from("cuEventCreate"))?;
            let event = RecordedEvent { raw: Some(raw), context: Arc::clone(&self.context) };
            // SAFETY: the event and the stream are valid, and of the same context.
            unsafe { result::event::record(event.handle(), self.stream.0) }
                .map_err(errors::from("cuEventRecord"))?;
            // Another thread may have begun a capture since the check. Recording into a graph does
            // it no harm, but asking about the event would break it.
            if self.handle() > PER_THREAD {
                self.refuse_capture()?;
            }
            Ok(event)
        })
    }

    fn refuse_capture(&self) -> Result<(), NoDeviceTime> {
        let none = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = none;
        // SAFETY: the stream is valid, and the pointer is valid for a write.
        unsafe { sys::cuStreamIsCapturing(self.stream.0, &mut status) }
            .result()
            .map_err(errors::from("cuStreamIsCapturing"))?;
        if status == none { Ok(()) } else { Err(NoDeviceTime::Skipped) }
    }

    fn handle(&self) -> usize {
        self.stream.0.addr().max(LEGACY)
    }

    pub(super) fn device_limits(&self) -> Result<DeviceLimits, NoDeviceTime> {
        self.context.enter(|| {
            let device = current_device()?;
            let get = |attribute| {
                // SAFETY: the driver has just given us this device.
                unsafe { result::device::get_attribute(device, attribute) }
                    .map(|value| value as u32)
                    .map_err(errors::from("cuDeviceGetAttribute"))
            };
            Ok(DeviceLimits {
                multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                warp_size: get(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
                threads_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                threads_per_multiprocessor: get(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                )?,
                blocks_per_multiprocessor: get(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR,
                )?,
                shared_bytes_per_multiprocessor: get(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                )?,
            })
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.context.dispose(owner, drop);
        }
    }
}

/// A number that no other thread has had. Unlike a `ThreadId`, it can be had while a thread ends.
fn thread_serial() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static SERIAL: u64 = THREADS.fetch_add(1, Relaxed) + 1;
    }
    SERIAL.with(|serial| *serial)
}

fn current_device() -> Result<sys::CUdevice, NoDeviceTime> {
    let mut device = 0;
    // SAFETY: the pointer is valid for a write.
    unsafe { sys::cuCtxGetDevice(&mut device) }.result().map_err(errors::from("cuCtxGetDevice"))?;
    Ok(device)
}

/// These need the thread to be in [`Context::enter_relaxed`].
impl RecordedEvent {
    /// Whether the stream is known to have reached it.
    pub(super) fn is_complete(&self) -> Result<bool, NoDeviceTime> {
        use CUresult::{CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_NOT_READY};
        // SAFETY: the event is valid, and was not recorded into a graph that is being captured.
        catching(|| match unsafe { result::event::query(self.handle()) } {
            Err(DriverError(CUDA_ERROR_NOT_READY | CUDA_ERROR_NOT_PERMITTED)) => Ok(false),
            queried => queried.map(|()| true).map_err(errors::from("cuEventQuery")),
        })
    }

    /// The nanoseconds from `start`, where both are complete.
    pub(super) fn since(&self, start: &Self) -> Result<i64, NoDeviceTime> {
        nanos_between(start.handle(), self.handle())
    }

    /// The time of this complete event on `clock`, or `if_first` if it is the first there.
    pub(super) fn place_on(
        mut self,
        clock: &StreamClock,
        if_first: Nanos,
    ) -> Result<Nanos, NoDeviceTime> {
        let mut latest = lock(&clock.latest);
        let time = match &*latest {
            Some((event, time)) => {
                time.saturating_add_signed(nanos_between(event.0, self.handle())?)
            }
            None => if_first,
        };
        let kept = self.raw.take().map(|raw| (raw, time));
        self.raw = std::mem::replace(&mut *latest, kept).map(|(earlier, _)| earlier);
        Ok(time)
    }

    fn handle(&self) -> sys::CUevent {
        self.raw.as_ref().map_or(std::ptr::null_mut(), |raw| raw.0)
    }
}

impl Drop for RecordedEvent {
    fn drop(&mut self) {
        lock(&self.context.free).extend(self.raw.take());
    }
}

fn nanos_between(start: sys::CUevent, end: sys::CUevent) -> Result<i64, NoDeviceTime> {
    // SAFETY: the callers' events are valid, complete and of one context.
    let elapsed = || unsafe { result::event::elapsed(start, end) };
    let millis = catching(|| elapsed().map_err(errors::from("cuEventElapsedTime")))?;
    if millis.is_finite() {
        Ok((f64::from(millis) * 1e6).round() as i64)
    } else {
        Err(NoDeviceTime::TOO_LONG)
    }
}
