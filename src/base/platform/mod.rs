//! Everything that depends on the operating system or the processor.
//!
//! Each `os` module offers the same items, which `unix.rs` documents.

#![allow(unsafe_code)]

mod cycles;
#[cfg(all(unix, feature = "signals"))]
pub(crate) mod signals;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "fallback.rs")]
mod os;

pub(crate) use cycles::CycleCounter;
pub(crate) use os::{
    CPU_CLOCK_STEP, ThreadCpuClock, at_exit, in_forked_child, process_cpu, unlocked,
    without_fatal_signals,
};

pub(crate) fn host_name() -> Option<String> {
    #[cfg(any(unix, windows))]
    return Some(gethostname::gethostname().to_string_lossy().into_owned());
    #[cfg(not(any(unix, windows)))]
    None
}
