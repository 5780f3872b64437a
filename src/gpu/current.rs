//! Finds the timing layer of the current subscriber.

use std::time::Duration;

use super::devices::Devices;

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

pub(super) fn with_devices(mut work: impl FnMut(&Devices)) {
    tracing::dispatcher::get_default(|dispatch| {
        if let Some(devices) = dispatch.downcast_ref::<Devices>() {
            work(devices);
        }
    });
}
