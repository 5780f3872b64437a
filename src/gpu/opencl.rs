//! Device time from OpenCL events, through `opencl3`.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::task::Poll;

use opencl3::command_queue::{CL_QUEUE_DEVICE, get_command_queue_info};
use opencl3::device::Device;
use opencl3::event::{CL_COMPLETE, Event, retain_event};

use super::work::{Gap, Lane, Measured, Work};
use crate::profile::GpuEntry;

/// Counts a command as work of the span that this thread is in. Its queue must have been made
/// with `CL_QUEUE_PROFILING_ENABLE`.
///
/// An entry's device time runs from the earliest start of its events to the latest end. Nothing
/// waits for the event, and the queue is not flushed.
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
        devices.attach(|| Group::new(event), |group, has_room| group.add(event, has_room))
    });
}

/// The events of one entry.
struct Group {
    device: usize,
    megahertz: Option<u32>,
    unfinished: VecDeque<Event>,
    /// The earliest start and the latest end of the finished events.
    extent: Option<(u64, u64)>,
    kernels: u64,
    kernel_ns: u64,
    failed: bool,
}

impl Group {
    fn new(event: &Event) -> Self {
        let queue = event.command_queue().ok().filter(|queue| !queue.is_null());
        let device = queue
            .and_then(|queue| get_command_queue_info(queue, CL_QUEUE_DEVICE).ok())
            .map(isize::from);
        let megahertz =
            device.and_then(|device| Device::new(device as _).max_clock_frequency().ok());
        let device = device.unwrap_or(0) as usize;
        Self {
            device,
            megahertz,
            unfinished: VecDeque::new(),
            extent: None,
            kernels: 0,
            kernel_ns: 0,
            failed: false,
        }
    }

    fn add(&mut self, event: &Event, has_room: bool) {
        self.absorb();
        // SAFETY: `event` keeps the handle alive for the call, and the new `Event` releases it.
        if has_room && unsafe { retain_event(event.get()) }.is_ok() {
            self.unfinished.push_back(Event::new(event.get()));
        } else {
            self.failed = true;
        }
    }

    /// Counts and lets go of the oldest events, for as long as they have finished.
    fn absorb(&mut self) {
        while let Some(event) = self.unfinished.front() {
            // Asking an unfinished event for its times gives the same error as a queue without
            // profiling, so the status comes first. A negative one is a failure.
            let status = event.command_execution_status().map_or(-1, |status| status.0);
            if status > CL_COMPLETE {
                return;
            }
            match (status, event.profiling_command_start(), event.profiling_command_end()) {
                (CL_COMPLETE, Ok(start), Ok(end)) if start <= end => {
                    self.extent =
                        Some(self.extent.map_or((start, end), |(first, last)| {
                            (first.min(start), last.max(end))
                        }));
                    self.kernels += 1;
                    self.kernel_ns = self.kernel_ns.saturating_add(end - start);
                }
                _ => self.failed = true,
            }
            self.unfinished.pop_front();
        }
    }
}

impl Work for Group {
    fn lane(&self) -> Lane {
        (0, self.device)
    }

    fn events(&self) -> usize {
        self.unfinished.len()
    }

    fn end(&mut self) -> Result<(), Gap> {
        if self.failed { Err(Gap::Lost) } else { Ok(()) }
    }

    fn poll(&mut self) -> Poll<Result<Measured, Gap>> {
        self.absorb();
        if !self.unfinished.is_empty() {
            return Poll::Pending;
        }
        Poll::Ready(self.extent.filter(|_| !self.failed).ok_or(Gap::Lost).map(|(start, end)| {
            let device_ns = end - start;
            let estimated_cycles =
                self.megahertz.map(|megahertz| device_ns.saturating_mul(megahertz.into()) / 1_000);
            let entry = GpuEntry {
                device_ns,
                kernels: Some(self.kernels),
                kernel_ns: Some(self.kernel_ns),
                estimated_cycles,
            };
            Measured { entry, start: Some(start) }
        }))
    }
}
