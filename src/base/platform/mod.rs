//! Everything that depends on the operating system or the processor.
//!
//! Each `os` module offers the same items, which `unix.rs` documents.

#![allow(unsafe_code)]

mod code;
mod cycles;
mod fences;
#[cfg(all(unix, feature = "signals"))]
pub(crate) mod signals;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "fallback.rs")]
mod os;
#[cfg_attr(not(unix), path = "kept_pages.rs")]
mod pages;
#[cfg_attr(not(target_os = "linux"), path = "no_queue_clock.rs")]
mod queue_clock;
#[cfg_attr(
    not(all(
        feature = "sample",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_sampling.rs"
)]
pub(crate) mod sampling;

use std::io;
use std::thread::{self, JoinHandle};

pub(crate) use code::{Code, Frame};
pub(crate) use cycles::CycleCounter;
pub(crate) use fences::Fences;
pub(crate) use os::{
    CPU_CLOCK_STEP, ThreadCpuClock, at_exit, in_forked_child, process_cpu, thread_switches,
    unlocked, without_fatal_signals,
};
pub(crate) use pages::{Pages, ZeroedAtomics};
pub(crate) use queue_clock::{OwnQueueClock, QueueClock};

/// Starts one of the layer's own threads. It is never given a signal that was meant for the program.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    os::with_signals_blocked(|| thread::Builder::new().name("timetree".to_owned()).spawn(work))
}

pub(crate) fn host_name() -> Option<String> {
    #[cfg(any(unix, windows))]
    return Some(gethostname::gethostname().to_string_lossy().into_owned());
    #[cfg(not(any(unix, windows)))]
    None
}
