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

mod context;
mod errors;
mod pair;
mod queue;
mod symbols;

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaStream;

pub(super) use self::pair::EventPair;
use self::queue::Queue;
use super::DeviceLimits;
use super::work::NoDeviceTime;
use crate::base::clock::Nanos;
use crate::base::sync::lock;

static PROGRAM_STREAM: Mutex<Option<Stream>> = Mutex::new(None);

thread_local! {
    /// It has no destructor, which would call the driver as the thread ends.
    static THREAD_STREAM: Cell<ManuallyDrop<Choice>> = const { Cell::new(ManuallyDrop::new(Choice::Programs)) };
}

/// Which stream a thread's device spans are timed on.
#[derive(Clone, Debug, Default)]
enum Choice {
    #[default]
    Programs,
    Own(Stream),
    Untimed,
}

/// A CUDA stream to record events on. It comes from an `Arc<CudaStream>`, or from raw handles.
///
/// The per-thread stream works too. A span then times the stream of the thread that is in it, and
/// misses what other threads launch. The report says so.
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

    pub(super) fn is_per_thread(&self) -> bool {
        self.0.is_per_thread()
    }

    /// Records the first event of an entry that begins `now`.
    pub(super) fn start(self, now: Nanos) -> Result<EventPair, NoDeviceTime> {
        EventPair::start(self.0, now)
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
    StreamScope { previous: choose(Choice::Own(stream.into())), not_send: PhantomData }
}

/// Skips the device spans that this thread enters, until the result is dropped.
///
/// CUDA forbids all its calls inside a host callback, and offers no way to ask whether one is
/// running. So begin a callback with this if it may enter a device span.
///
/// ```
/// extern "C" fn on_copied(_: *mut std::ffi::c_void) {
///     let _untimed = tracing_timetree::gpu::cuda::untimed();
///     let _span = tracing::info_span!("unpack", timing.gpu = true).entered();
/// }
/// ```
pub fn untimed() -> StreamScope {
    StreamScope { previous: choose(Choice::Untimed), not_send: PhantomData }
}

/// Puts back the thread's earlier stream when it is dropped. See [`scoped`] and [`untimed`].
#[derive(Debug)]
#[must_use = "the stream applies only until this is dropped"]
pub struct StreamScope {
    previous: Choice,
    not_send: PhantomData<*const ()>,
}

impl Drop for StreamScope {
    fn drop(&mut self) {
        choose(std::mem::take(&mut self.previous));
    }
}

/// Returns the thread's earlier choice.
fn choose(choice: Choice) -> Choice {
    let earlier = THREAD_STREAM.try_with(|cell| cell.replace(ManuallyDrop::new(choice)));
    ManuallyDrop::into_inner(earlier.unwrap_or_default())
}

/// The stream that this thread's device spans are timed on, if there is one.
pub(super) fn current_stream() -> Result<Option<Stream>, NoDeviceTime> {
    let choice = choose(Choice::Programs);
    choose(choice.clone());
    match choice {
        Choice::Programs => Ok(lock(&PROGRAM_STREAM).clone()),
        Choice::Own(stream) => Ok(Some(stream)),
        Choice::Untimed => Err(NoDeviceTime::Skipped),
    }
}
