//! Device time from OpenCL events, through `opencl3`.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::task::Poll;

use opencl3::command_queue::{
    CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    get_command_queue_info,
};
use opencl3::device::Device;
use opencl3::error_codes::{CL_PROFILING_INFO_NOT_AVAILABLE, ClError};
use opencl3::event::{CL_COMPLETE, Event, retain_event};
use smallvec::SmallVec;

use super::work::{Extent, Measured, NoDeviceTime, QueueId, Work};
use crate::base::clock::Nanos;
use crate::profile::GpuEntry;

/// Counts a command as work of the span that this thread is in. Its queue must have been made
/// with `CL_QUEUE_PROFILING_ENABLE`.
///
/// An entry's time on a device runs from the earliest start of its events there to the latest end.
/// Nothing waits for the event, and the queue is not flushed.
///
/// ```no_run
/// # fn launch() -> opencl3::Result<opencl3::event::Event> { unimplemented!() }
/// let _span = tracing::info_span!("blur").entered();
/// let event = launch()?;
/// tracing_timetree::gpu::opencl::attach(&event);
/// # Ok::<(), opencl3::error_codes::ClError>(())
/// ```
pub fn attach(event: &Event) {
    super::current::with_devices(|devices| {
        devices.attach(|group: &mut EntryEvents, room| group.add(event, room))
    });
}

/// As [`attach`], from a `cl_event`, for a program on `ocl` or on another version of `opencl3`.
/// The layer takes a reference of its own, so the program keeps and releases its own as usual.
///
/// ```no_run
/// # let event: *mut std::ffi::c_void = std::ptr::null_mut();
/// let _span = tracing::info_span!("blur").entered();
/// // SAFETY: the launch has just given us this event.
/// unsafe { tracing_timetree::gpu::opencl::attach_raw(event) };
/// ```
///
/// # Safety
///
/// `event` must be null, which counts as lost, or valid for the length of the call. It must come
/// from the system's OpenCL loader.
pub unsafe fn attach_raw(event: *mut c_void) {
    attach(&ManuallyDrop::new(Event::new(event)));
}

/// The events of one entry.
#[derive(Default)]
struct EntryEvents {
    devices: SmallVec<[OnDevice; 1]>,
    /// Each with its index in `devices`.
    unfinished: VecDeque<(Event, usize)>,
    /// The queue of the latest event, and its device's index.
    latest_queue: Option<(usize, usize)>,
    /// Whether the events are on several queues, or on one that runs its commands in any order.
    is_unordered: bool,
    failure: Option<NoDeviceTime>,
}

/// The finished events on one device. Each device has a clock of its own.
struct OnDevice {
    /// The first queue that the entry used there. Its clock is the device's handle.
    queue: QueueId,
    megahertz: Option<u32>,
    /// The earliest start and the latest end.
    extent: Option<(Nanos, Nanos)>,
    kernels: u64,
    kernel_ns: Nanos,
}

impl EntryEvents {
    fn add(&mut self, event: &Event, room: Result<(), NoDeviceTime>) {
        if self.failure.is_none() {
            self.failure = self.absorb().and(room).and_then(|()| self.keep(event)).err();
        }
    }

    fn keep(&mut self, event: &Event) -> Result<(), NoDeviceTime> {
        if event.get().is_null() {
            return Err(NoDeviceTime::lost("a null OpenCL event"));
        }
        let device = self.device_of(event)?;
        // SAFETY: `event` keeps the handle alive for the call, and the new `Event` releases it.
        unsafe { retain_event(event.get()) }.map_err(failure("clRetainEvent"))?;
        self.unfinished.push_back((Event::new(event.get()), device));
        Ok(())
    }

    /// The index of the event's device, which is added if it is new.
    fn device_of(&mut self, event: &Event) -> Result<usize, NoDeviceTime> {
        let queue = event.command_queue().map_err(failure("clGetEventInfo"))?;
        if queue.is_null() {
            return Err(NoDeviceTime::lost("an OpenCL user event, which has no times"));
        }
        if let Some((_, index)) = self.latest_queue.filter(|latest| latest.0 == queue.addr()) {
            return Ok(index);
        }
        let ask =
            |what| get_command_queue_info(queue, what).map_err(failure("clGetCommandQueueInfo"));
        let device = isize::from(ask(CL_QUEUE_DEVICE)?) as usize;
        self.is_unordered |= self.latest_queue.is_some()
            || u64::from(ask(CL_QUEUE_PROPERTIES)?) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        let index = self.devices.iter().position(|known| known.queue.clock == device);
        let index = index.unwrap_or_else(|| {
            self.devices.push(OnDevice {
                queue: QueueId { name: format!("OpenCL queue {queue:p}").into(), clock: device },
                megahertz: Device::new(device as _).max_clock_frequency().ok(),
                extent: None,
                kernels: 0,
                kernel_ns: 0,
            });
            self.devices.len() - 1
        });
        self.latest_queue = Some((queue.addr(), index));
        Ok(index)
    }

    /// Counts and lets go of the oldest events, for as long as they have finished.
    fn absorb(&mut self) -> Result<(), NoDeviceTime> {
        while let Some((event, device)) = self.unfinished.front() {
            // Asking an unfinished event for its times gives the same error as a queue without
            // profiling, so the status comes first. A negative one is the command's error.
            match event.command_execution_status().map_err(failure("clGetEventInfo"))?.0 {
                CL_COMPLETE => self.devices[*device].add(event)?,
                error @ ..CL_COMPLETE => return Err(failure("a command")(error)),
                _ => break,
            }
            self.unfinished.pop_front();
        }
        Ok(())
    }
}

impl OnDevice {
    fn add(&mut self, event: &Event) -> Result<(), NoDeviceTime> {
        let explain = |error: ClError| match error.0 {
            CL_PROFILING_INFO_NOT_AVAILABLE => NoDeviceTime::lost(
                "CL_PROFILING_INFO_NOT_AVAILABLE (-7), as on a queue without CL_QUEUE_PROFILING_ENABLE",
            ),
            _ => failure("clGetEventProfilingInfo")(error),
        };
        let start = event.profiling_command_start().map_err(explain)?;
        let end = event.profiling_command_end().map_err(explain)?;
        let length = end.checked_sub(start).ok_or(NoDeviceTime::BACKWARDS)?;
        let (first, last) = self.extent.unwrap_or((start, end));
        self.extent = Some((first.min(start), last.max(end)));
        self.kernels += 1;
        self.kernel_ns = self.kernel_ns.saturating_add(length);
        Ok(())
    }
}

impl Work for EntryEvents {
    fn is_in_order(&self) -> bool {
        !self.is_unordered
    }

    fn events(&self) -> usize {
        self.unfinished.len()
    }

    fn end(&mut self) -> Result<QueueId, NoDeviceTime> {
        let first = self.devices.first().map(|device| device.queue.clone());
        self.failure.take().map_or(first.ok_or(NoDeviceTime::Skipped), Err)
    }

    fn poll(&mut self) -> Poll<Result<Measured, NoDeviceTime>> {
        self.absorb()?;
        if !self.unfinished.is_empty() {
            return Poll::Pending;
        }
        let mut measured = Measured::default();
        for device in &self.devices {
            let Some((start, end)) = device.extent else { continue };
            let cycles = |megahertz: u32| (end - start).saturating_mul(megahertz.into()) / 1_000;
            measured.details.add(&GpuEntry {
                kernels: Some(device.kernels),
                kernel_ns: Some(device.kernel_ns),
                estimated_cycles: device.megahertz.map(cycles),
                ..GpuEntry::default()
            });
            measured.extents.push(Extent { queue: device.queue.clone(), start, end });
        }
        Poll::Ready(Ok(measured))
    }
}

/// Turns an error from `source` into the reason why an entry has no time.
fn failure<E: Into<ClError>>(source: &'static str) -> impl Fn(E) -> NoDeviceTime {
    move |error| {
        let error = error.into();
        NoDeviceTime::Lost(format!("{error} ({}) from {source}", error.0).into())
    }
}
