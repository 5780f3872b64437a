//! A context, the events that the layer keeps in it, and how a thread enters and leaves it.
//!
//! Here and in `queue.rs` the calls are cudarc's raw ones. Its safe ones would synchronise, switch
//! the thread's context, and take the error that the program has yet to see.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaContext, result, sys};
use rustc_hash::FxHashMap;

use super::errors::{self, catching};
use crate::base::clock::Nanos;
use crate::base::fork::Process;
use crate::base::sync::lock;
use crate::gpu::shutdown::may_call_driver;
use crate::gpu::work::{NoDeviceTime, QueueId};

/// Past this many clocks in a context, those of streams with no pending work are forgotten.
const MOST_CLOCKS: usize = 256;

/// A driver's handle, which any thread may use.
#[derive(Debug)]
pub(super) struct Raw<T>(pub *mut T);

// SAFETY: the driver API is thread-safe, and a handle is never dereferenced here.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Raw<T> {}

pub(super) type RawEvent = Raw<sys::CUevent_st>;

/// A stream's handle, and the thread if that handle means a different stream on each.
pub(super) type StreamKey = (usize, Option<u64>);

#[derive(Debug)]
pub(super) struct Context {
    raw: Raw<sys::CUctx_st>,
    pub owner: Mutex<Option<Arc<CudaContext>>>,
    /// The events that are free for reuse.
    pub free: Mutex<Vec<RawEvent>>,
    clocks: Mutex<FxHashMap<StreamKey, Arc<StreamClock>>>,
    process: Process,
}

/// Places a stream's events in time. The driver only tells the time between two events, as an
/// `f32` that grows coarse with their distance. So each is measured from the one before.
#[derive(Debug)]
pub(super) struct StreamClock {
    pub id: QueueId,
    /// The event that was placed last, and its time.
    pub latest: Mutex<Option<(RawEvent, Nanos)>>,
}

impl Context {
    /// The one value for this context, so that its streams share their events.
    pub(super) fn get(raw: sys::CUcontext) -> Arc<Self> {
        static CONTEXTS: Mutex<Vec<(usize, Weak<Context>)>> = Mutex::new(Vec::new());
        let mut contexts = lock(&CONTEXTS);
        contexts.retain(|(_, context)| context.strong_count() > 0);
        let known = contexts.iter().filter(|it| it.0 == raw.addr()).find_map(|it| it.1.upgrade());
        known.unwrap_or_else(|| {
            let context = Arc::new(Self {
                raw: Raw(raw),
                owner: Mutex::default(),
                free: Mutex::default(),
                clocks: Mutex::default(),
                process: Process::current(),
            });
            contexts.push((raw.addr(), Arc::downgrade(&context)));
            context
        })
    }

    /// A stream's clock. `name` is called if it has none yet.
    pub(super) fn clock(
        &self,
        key: StreamKey,
        name: impl FnOnce() -> Result<String, NoDeviceTime>,
    ) -> Result<Arc<StreamClock>, NoDeviceTime> {
        static CLOCKS_MADE: AtomicUsize = AtomicUsize::new(0);
        if let Some(clock) = lock(&self.clocks).get(&key) {
            return Ok(Arc::clone(clock));
        }
        let id = QueueId { name: name()?.into(), clock: CLOCKS_MADE.fetch_add(1, Relaxed) + 1 };
        let mut clocks = lock(&self.clocks);
        if clocks.len() >= MOST_CLOCKS {
            let idle = clocks.extract_if(|_, clock| Arc::strong_count(clock) == 1);
            lock(&self.free).extend(idle.filter_map(|(_, clock)| clock.take_event()));
        }
        let new = || Arc::new(StreamClock { id, latest: Mutex::default() });
        Ok(Arc::clone(clocks.entry(key).or_insert_with(new)))
    }

    /// Runs `calls` with this context current, and leaves the thread's contexts as they were.
    pub(super) fn enter<R>(
        &self,
        calls: impl FnOnce() -> Result<R, NoDeviceTime>,
    ) -> Result<R, NoDeviceTime> {
        catching(|| self.make_current().and_then(|_current| calls()))
    }

    /// Lets this thread ask about events and destroy them, until the result is dropped. In the
    /// default capture mode, that would break a graph that any thread is capturing.
    pub(super) fn enter_relaxed(&self) -> Result<(Relaxation, ContextGuard), NoDeviceTime> {
        catching(|| {
            let guard = self.make_current()?;
            let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: the pointer is valid for a read and a write.
            unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }
                .result()
                .map_err(errors::from("cuThreadExchangeStreamCaptureMode"))?;
            Ok((Relaxation { mode }, guard))
        })
    }

    /// Lets `destroy` have `value`, or leaks it where the driver may not be called.
    pub(super) fn dispose<T>(&self, value: T, destroy: impl FnOnce(T)) {
        let value = ManuallyDrop::new(value);
        let Ok((_relaxation, mut guard)) = self.enter_relaxed() else { return };
        let _ = catching(|| {
            destroy(ManuallyDrop::into_inner(value));
            // Destroying the context itself pops it too.
            guard.has_pushed = guard.has_pushed && self.is_current()?;
            Ok(())
        });
    }

    /// The thread's own context may have been destroyed, and then cannot be bound again. Pushing
    /// ours on top of it never touches it.
    fn make_current(&self) -> Result<ContextGuard, NoDeviceTime> {
        if !may_call_driver() || !self.process.is_current() {
            return Err(NoDeviceTime::Skipped);
        }
        let has_pushed = !self.is_current()?;
        if has_pushed {
            // SAFETY: the context is valid for as long as `self` lives.
            unsafe { sys::cuCtxPushCurrent_v2(self.raw.0) }
                .result()
                .map_err(errors::from("cuCtxPushCurrent"))?;
        }
        Ok(ContextGuard { has_pushed })
    }

    fn is_current(&self) -> Result<bool, NoDeviceTime> {
        Ok(result::ctx::get_current().map_err(errors::from("cuCtxGetCurrent"))? == Some(self.raw.0))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let mut events = std::mem::take(&mut *lock(&self.free));
        events.extend(lock(&self.clocks).values().filter_map(|clock| clock.take_event()));
        let owner = lock(&self.owner).take();
        self.dispose((events, owner), |(events, _owner)| {
            // SAFETY: these events are ours alone, and their context is still alive.
            events.into_iter().for_each(|event| _ = unsafe { result::event::destroy(event.0) });
        });
    }
}

impl StreamClock {
    fn take_event(&self) -> Option<RawEvent> {
        Some(lock(&self.latest).take()?.0)
    }
}

/// Pops the context when it is dropped, if that had to be pushed.
pub(super) struct ContextGuard {
    has_pushed: bool,
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        if self.has_pushed {
            // SAFETY: the pointer is valid for a write.
            let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}

/// Puts back the thread's capture mode when it is dropped.
pub(super) struct Relaxation {
    mode: sys::CUstreamCaptureMode,
}

impl Drop for Relaxation {
    fn drop(&mut self) {
        // SAFETY: the pointer is valid for a read and a write.
        let _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.mode) };
    }
}
