//! Everything that depends on the operating system or the processor.
//!
//! Each `os` module offers the same items, which `unix.rs` documents.

#![allow(unsafe_code)]

mod activity;
#[cfg_attr(
    not(all(
        feature = "sample",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_binaries.rs"
)]
pub(crate) mod binaries;
mod code;
mod cycles;
mod fences;
mod last_call;
mod owed_report;
mod own_threads;
#[cfg(all(unix, feature = "signals"))]
pub(crate) mod signals;

#[cfg_attr(unix, path = "unix_claims.rs")]
#[cfg_attr(windows, path = "windows_claims.rs")]
#[cfg_attr(not(any(unix, windows)), path = "no_claims.rs")]
mod claims;
#[cfg_attr(not(unix), path = "no_descriptors.rs")]
mod descriptors;
// No system in CI needs the `pthread` half of this, so its tests run on Linux.
#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
#[allow(unused)]
mod keyed_locals;
#[cfg_attr(
    any(
        all(windows, not(target_env = "msvc")),
        target_env = "ohos",
        all(
            unix,
            not(any(
                target_os = "linux",
                target_os = "freebsd",
                target_os = "netbsd",
                target_vendor = "apple"
            ))
        )
    ),
    path = "keyed_locals.rs"
)]
pub(crate) mod locals;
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
#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "web.rs")]
mod system;
#[cfg(target_os = "linux")]
mod system_call;
#[cfg_attr(not(target_os = "linux"), path = "no_system_thread.rs")]
mod system_thread;

use std::sync::atomic::AtomicU64;

pub(crate) use activity::Activity;
pub(crate) use claims::is_claimed_by_another;
pub(crate) use code::{Binary, Callers, Frame, Registers, SpanFrame};
pub(crate) use cycles::CycleCounter;
pub(crate) use descriptors::{note_streams, pipe_writer, use_own_descriptors};
pub(crate) use fences::Fences;
pub(crate) use last_call::LastCall;
pub(crate) use os::{
    CPU_CLOCK_STEP, ThreadCpuClock, ancestors, at_exit, children_cpu, columns, host_name,
    in_forked_child, peak_rss, process_cpu, thread_switches, unlocked, without_fatal_signals,
};
pub(crate) use owed_report::OwedReport;
pub(crate) use own_threads::{
    can_wait_for_threads, is_own_thread, join, spawn, with_own_descriptors,
};
pub(crate) use pages::{Pages, ZeroedAtomics};
pub(crate) use queue_clock::{OwnQueueClock, QueueClock};
pub(crate) use system::{Instant, date, process_id, sleep, variable_names};
pub(crate) use system_thread::{SystemThread, ThreadCount, has_children, wake_promptly};

/// The start of a thread's name, with zeroes after it.
pub(crate) type ThreadName = [u8; 16];

/// The name that the system has for the calling thread, if it has one. This allocates nothing.
pub(crate) fn own_name() -> ThreadName {
    #[cfg(target_os = "linux")]
    return system_thread::own_name();
    #[cfg(not(target_os = "linux"))]
    ThreadName::default()
}

/// Whether the system would grant so many more bytes. Only Unix can be asked without using them.
pub(crate) fn has_memory(bytes: usize) -> bool {
    !cfg!(unix) || Pages::<AtomicU64>::new(bytes / size_of::<u64>()).is_some()
}

// SAFETY: its default is zero.
unsafe impl ZeroedAtomics for AtomicU64 {}
