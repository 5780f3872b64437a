//! Device time from CUDA events, through `cudarc`.
//!
//! Hand over the stream that the program launches on. Each entry of a span that has
//! `timing.gpu = true`, or that `TIMETREE_GPU` picks, then gets a pair of events on it.
//!
//! ```no_run
//! use cudarc::driver::CudaContext;
//!
//! let _guard = tracing_timetree::init();
//! let stream = CudaContext::new(0)?.default_stream();
//! tracing_timetree::gpu::cuda::set_stream(stream.clone());
//!
//! let _span = tracing::info_span!("zero", timing.gpu = true).entered();
//! let buffer = stream.alloc_zeros::<f32>(1 << 20)?;
//! # Ok::<(), cudarc::driver::DriverError>(())
//! ```
//!
//! The thread's current context and cudarc's stored error are left as they were.

#![allow(unsafe_code)]

mod driver;
mod pair;
mod symbols;

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaStream;

use self::driver::Queue;
use self::pair::Pair;
use super::DeviceLimits;
use super::work::{Gap, Work};
use crate::base::sync::lock;

static PROGRAM_STREAM: Mutex<Option<Stream>> = Mutex::new(None);

thread_local! {
    /// It has no destructor, which would call the driver as the thread ends.
    static THREAD_STREAM: Cell<ManuallyDrop<Option<Stream>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// A CUDA stream to record events on. It comes from an `Arc<CudaStream>`, or from raw handles.
///
/// The per-thread stream works too: both events are recorded by the thread that is in the span.
#[derive(Clone, Debug)]
pub struct Stream(Arc<Queue>);

impl From<Arc<CudaStream>> for Stream {
    fn from(stream: Arc<CudaStream>) -> Self {
        Self(Arc::new(Queue::owning(stream)))
    }
}

impl Stream {
    /// From a `CUcontext` and a `CUstream`, for a program on another version of cudarc or none.
    ///
    /// # Safety
    ///
    /// `stream` must belong to `context`, or be one of the default streams. Both must stay valid
    /// until this value and its clones have been dropped, [`clear_stream`] included, and every
    /// span that was timed on it has been reported.
    pub unsafe fn from_raw(context: *mut c_void, stream: *mut c_void) -> Self {
        // SAFETY: the caller's promise is the one that this needs.
        Self(Arc::new(unsafe { Queue::borrowing(context.cast(), stream.cast()) }))
    }

    /// The limits of the stream's device, unless the driver fails.
    pub fn device_limits(&self) -> Option<DeviceLimits> {
        self.0.device_limits().ok()
    }
}

/// Times device spans on `stream`, on every thread that has no [`scoped`] stream.
pub fn set_stream(stream: impl Into<Stream>) {
    let _previous = lock(&PROGRAM_STREAM).replace(stream.into());
}

/// Lets go of the stream that [`set_stream`] was given.
pub fn clear_stream() {
    let _previous = lock(&PROGRAM_STREAM).take();
}

/// Times the device spans that this thread enters on `stream`, until the result is dropped.
pub fn scoped(stream: impl Into<Stream>) -> StreamScope {
    StreamScope { previous: replace_thread_stream(Some(stream.into())), not_send: PhantomData }
}

/// Puts back the thread's earlier stream when it is dropped. See [`scoped`].
#[derive(Debug)]
#[must_use = "the stream applies only until this is dropped"]
pub struct StreamScope {
    previous: Option<Stream>,
    not_send: PhantomData<*const ()>,
}

impl Drop for StreamScope {
    fn drop(&mut self) {
        replace_thread_stream(self.previous.take());
    }
}

fn replace_thread_stream(stream: Option<Stream>) -> Option<Stream> {
    ManuallyDrop::into_inner(
        THREAD_STREAM.try_with(|cell| cell.replace(ManuallyDrop::new(stream))).ok()?,
    )
}

/// Begins an event pair on this thread's stream, if it has one.
pub(super) fn start() -> Result<Option<Box<dyn Work>>, Gap> {
    let scoped = replace_thread_stream(None);
    replace_thread_stream(scoped.clone());
    let Some(stream) = scoped.or_else(|| lock(&PROGRAM_STREAM).clone()) else { return Ok(None) };
    Ok(Some(Box::new(Pair::start(stream.0)?)))
}
