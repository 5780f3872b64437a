//! What the OpenCL examples and tests share: a device, a queue and a few wrappers.

#![allow(unsafe_code)]

use std::error::Error;
use std::ptr;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Gpu {
    pub device: Device,
    pub context: Context,
    /// In order, with profiling.
    pub queue: CommandQueue,
}

impl Gpu {
    /// The first device of any kind.
    pub fn open() -> Result<Self> {
        let devices = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        let device = Device::new(
            *devices.first().ok_or("no OpenCL device: install a driver, such as PoCL")?,
        );
        let context = Context::from_device(&device)?;
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
        Ok(Self { device, context, queue })
    }

    pub fn build(&self, source: &str, options: &str, name: &str) -> Result<Kernel> {
        Ok(Kernel::create(
            &Program::create_and_build_from_source(&self.context, source, options)?,
            name,
        )?)
    }

    pub fn upload(&self, data: &[f32]) -> Result<Buffer<f32>> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        // SAFETY: the pointer is to that many values, which are only copied.
        Ok(unsafe {
            Buffer::create(&self.context, flags, data.len(), ptr::from_ref(data).cast_mut().cast())?
        })
    }

    /// Waits for the queue, and reads the first `length` values.
    pub fn download(&self, buffer: &Buffer<f32>, length: usize) -> Result<Vec<f32>> {
        let mut data = vec![0.0; length];
        // SAFETY: the read blocks, so `data` outlives it.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut data, &[])? };
        Ok(data)
    }
}
