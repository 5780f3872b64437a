//! Device time in the tree.
//!
//! A kernel launch returns at once, so a host timer charges the work to whichever span waits for
//! it later. These put it on the row that launched it, without forcing any synchronisation:
//!
//! | Source | How |
//! |---|---|
//! | CUDA (feature `cuda`) | `cuda::set_stream`, and `timing.gpu = true` on spans |
//! | OpenCL (feature `opencl`) | `opencl::attach` with each kernel's event |
//! | Anything else | [`record`] with a time measured elsewhere |
//!
//! The functions act on the timing layer of the current subscriber, and do nothing without one.
//! [`Launch`] works out the figures that a tuning table wants beside the times.

#[cfg(feature = "cuda")]
pub mod cuda;
mod devices;
mod nest;
mod occupancy;
#[cfg(feature = "opencl")]
pub mod opencl;
mod work;

use std::time::Duration;

pub(crate) use devices::Devices;
pub use occupancy::{DeviceLimits, Launch, Occupancy, tile_efficiency};
pub(crate) use work::forbid_driver_calls;

use crate::TimingLayer;

/// Reports device time that was measured elsewhere, such as by an inference engine's profiler
/// callback, as one call of a row named `name` under the current span.
///
/// ```
/// use std::time::Duration;
/// use tracing_subscriber::prelude::*;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
///
/// tracing::info_span!("infer").in_scope(|| {
///     tracing_timetree::gpu::record("conv1", Duration::from_micros(120));
/// });
/// assert_eq!(guard.handle().take().find(["infer", "conv1"]).unwrap().gpu_ns, Some(120_000));
/// ```
pub fn record(name: &str, time: Duration) {
    with_devices(|devices| devices.record(name, time.as_nanos().try_into().unwrap_or(u64::MAX)));
}

fn with_devices(mut work: impl FnMut(&Devices)) {
    tracing::dispatcher::get_default(|dispatch| {
        if let Some(layer) = dispatch.downcast_ref::<TimingLayer>() {
            work(layer.devices());
        }
    });
}
