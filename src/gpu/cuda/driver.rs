//! Every call to the CUDA driver.
//!
//! These are cudarc's raw calls. Its safe ones would synchronise, switch the thread's context,
//! and take the error that the program has yet to see.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use crate::base::fork::Process;
use crate::base::sync::lock;
use crate::gpu::DeviceLimits;
use crate::gpu::work::{Gap, may_call_driver};

/// A driver's handle, which any thread may use.
#[derive(Debug, PartialEq)]
struct Raw<T>(*mut T);

// SAFETY: the driver API is thread-safe, and a handle is never dereferenced here.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Raw<T> {}

/// A stream.
#[derive(Debug)]
pub(super) struct Queue {
    stream: Raw<sys::CUstream_st>,
    owner: Option<Arc<CudaStream>>,
    context: Arc<Context>,
}

/// A context, and the events in it that are free for reuse.
#[derive(Debug)]
struct Context {
    raw: Raw<sys::CUctx_st>,
    owner: Mutex<Option<Arc<CudaContext>>>,
    free: Mutex<Vec<Raw<sys::CUevent_st>>>,
    process: Process,
}

/// An event that has been recorded. Dropping it makes it free for reuse.
pub(super) struct Event {
    raw: Raw<sys::CUevent_st>,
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

    pub(super) fn handles(&self) -> (usize, usize) {
        (self.context.raw.0.addr(), self.stream.0.addr())
    }

    /// Records an event, unless the stream is capturing a graph, where it could not be read.
    pub(super) fn record(&self) -> Result<Event, Gap> {
        let recorded = self.context.enter(|| {
            let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
            // SAFETY: the stream is valid, and the pointer is valid for a write.
            match unsafe { sys::cuStreamIsCapturing(self.stream.0, &mut status) } {
                CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => return Ok(None),
                other => other.result()?,
            }
            if status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
                return Ok(None);
            }
            let free = lock(&self.context.free).pop();
            let raw = free.map_or_else(
                || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).map(Raw),
                Ok,
            )?;
            let event = Event { raw, context: Arc::clone(&self.context) };
            // SAFETY: the event and the stream are valid, and of the same context.
            unsafe { result::event::record(event.raw.0, self.stream.0) }.map(|()| Some(event))
        });
        recorded?.ok_or(Gap::Skipped)
    }

    pub(super) fn device_limits(&self) -> Result<DeviceLimits, Gap> {
        self.context.enter(|| {
            let mut device = 0;
            // SAFETY: the pointer is valid for a write.
            unsafe { sys::cuCtxGetDevice(&mut device) }.result()?;
            let get = |attribute| {
                // SAFETY: the driver has just given us this device.
                unsafe { result::device::get_attribute(device, attribute) }
                    .map(|value| value as u32)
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

impl Event {
    /// The time from `start` to this event, once the stream has reached it.
    pub(super) fn millis_since(&self, start: &Self) -> Result<Option<f32>, Gap> {
        // SAFETY: both events are valid, and have been recorded.
        self.context.enter(|| match unsafe { result::event::query(self.raw.0) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => Ok(None),
            // SAFETY: as above.
            queried => queried
                .and_then(|()| unsafe { result::event::elapsed(start.raw.0, self.raw.0) })
                .map(Some),
        })
    }
}

impl Context {
    /// The one value for this context, so that its streams share their events.
    fn get(raw: sys::CUcontext) -> Arc<Self> {
        static CONTEXTS: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());
        let mut contexts = lock(&CONTEXTS);
        contexts.retain(|context| context.strong_count() > 0);
        contexts
            .iter()
            .filter_map(Weak::upgrade)
            .find(|context| context.raw.0 == raw)
            .unwrap_or_else(|| {
                let context = Self {
                    raw: Raw(raw),
                    owner: Mutex::default(),
                    free: Mutex::default(),
                    process: Process::current(),
                };
                let context = Arc::new(context);
                contexts.push(Arc::downgrade(&context));
                context
            })
    }

    /// Runs `calls` in this context, in a mode that cannot disturb another thread's capture of a
    /// graph, and puts both back.
    fn enter<R>(&self, calls: impl FnOnce() -> Result<R, DriverError>) -> Result<R, Gap> {
        /// cudarc panics on a symbol that the driver lacks. Once is enough.
        static TOO_OLD: AtomicBool = AtomicBool::new(false);
        if TOO_OLD.load(Relaxed) || !may_call_driver() || !self.process.is_current() {
            return Err(Gap::Lost);
        }
        let guarded = AssertUnwindSafe(|| Visit::begin(self.raw.0).and_then(|_visit| calls()));
        catch_unwind(guarded)
            .map_err(|_| TOO_OLD.store(true, Relaxed))
            .ok()
            .and_then(Result::ok)
            .ok_or(Gap::Lost)
    }

    /// Drops `value`, which may call the driver, or leaks it where that is not safe.
    fn dispose<T>(&self, value: T, destroy: impl FnOnce(T)) {
        let mut value = std::mem::ManuallyDrop::new(Some(value));
        let _ = self.enter(|| Ok(value.take().map(destroy)));
    }
}

/// What a thread had before it entered a context.
struct Visit {
    context: sys::CUcontext,
    mode: sys::CUstreamCaptureMode,
}

impl Visit {
    fn begin(context: sys::CUcontext) -> Result<Self, DriverError> {
        let before = result::ctx::get_current()?.unwrap_or(std::ptr::null_mut());
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is valid for a read and a write.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
        let visit = Self { context: before, mode };
        if before != context {
            // SAFETY: the context is valid for as long as its `Context` lives.
            unsafe { result::ctx::set_current(context) }?;
        }
        Ok(visit)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        // SAFETY: these are the values that the driver gave. A null context unbinds the thread.
        unsafe {
            let _ = sys::cuThreadExchangeStreamCaptureMode(&mut self.mode);
            if result::ctx::get_current()
                .is_ok_and(|now| now.unwrap_or(std::ptr::null_mut()) != self.context)
            {
                let _ = result::ctx::set_current(self.context);
            }
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        lock(&self.context.free).push(Raw(self.raw.0));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.context.dispose(owner, drop);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let owned = (std::mem::take(&mut *lock(&self.free)), lock(&self.owner).take());
        self.dispose(owned, |(events, _owner)| {
            // SAFETY: a free event is ours alone, and its context is still alive.
            events.into_iter().for_each(|event| _ = unsafe { result::event::destroy(event.0) });
        });
    }
}
