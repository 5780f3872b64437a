//! What a failed call to the driver means for an entry.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::gpu::work::NoDeviceTime;

pub(super) const OLD_DRIVER: NoDeviceTime =
    NoDeviceTime::lost("a function that the CUDA driver lacks");

/// These mean that a graph is being captured or a host callback is running, and nothing is broken.
const REFUSALS: [CUresult; 3] = [
    CUresult::CUDA_ERROR_NOT_PERMITTED,
    CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    CUresult::CUDA_ERROR_CAPTURED_EVENT,
];

/// The errors that are given by name as well as by number. A driver may be newer than cudarc, which
/// cannot safely print a code that it does not know.
const NAMED: [CUresult; 16] = [
    CUresult::CUDA_ERROR_INVALID_VALUE,
    CUresult::CUDA_ERROR_OUT_OF_MEMORY,
    CUresult::CUDA_ERROR_NOT_INITIALIZED,
    CUresult::CUDA_ERROR_DEINITIALIZED,
    CUresult::CUDA_ERROR_INVALID_CONTEXT,
    CUresult::CUDA_ERROR_ECC_UNCORRECTABLE,
    CUresult::CUDA_ERROR_INVALID_HANDLE,
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
    CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
    CUresult::CUDA_ERROR_UNKNOWN,
];

/// Turns an error of the driver's `function` into the reason why an entry has no time.
pub(super) fn from(function: &'static str) -> impl Fn(DriverError) -> NoDeviceTime {
    move |DriverError(error)| {
        let code = error as u32;
        let among = |known: &[CUresult]| known.iter().copied().find(|&known| known as u32 == code);
        match (among(&REFUSALS), among(&NAMED)) {
            (Some(_), _) => NoDeviceTime::Skipped,
            (_, Some(name)) => {
                NoDeviceTime::Lost(format!("{name:?} ({code}) from {function}").into())
            }
            _ => NoDeviceTime::Lost(format!("CUDA error {code} from {function}").into()),
        }
    }
}

/// Runs `calls`, and catches the panic with which cudarc reports a symbol that the driver lacks.
/// After one such panic, no more calls are tried.
pub(super) fn catching<R>(
    calls: impl FnOnce() -> Result<R, NoDeviceTime>,
) -> Result<R, NoDeviceTime> {
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    if HAS_PANICKED.load(Relaxed) {
        return Err(OLD_DRIVER);
    }
    catch_unwind(AssertUnwindSafe(calls)).unwrap_or_else(|_| {
        HAS_PANICKED.store(true, Relaxed);
        Err(OLD_DRIVER)
    })
}
