//! Systems with no CPU clocks, exit handlers or `fork`. Only the guard reports there.

use std::io::{self, Write};

#[path = "no_thread_clock.rs"]
mod thread_clock;

pub(crate) use thread_clock::ThreadCpuClock;

pub(crate) const CPU_CLOCK_STEP: u64 = 0;

pub(crate) fn process_cpu() -> Option<u64> {
    None
}

pub(crate) fn children_cpu() -> Option<u64> {
    None
}

pub(crate) fn ancestors() -> Vec<u32> {
    Vec::new()
}

pub(crate) fn peak_rss() -> Option<u64> {
    None
}

pub(crate) fn thread_switches() -> Option<[u64; 2]> {
    None
}

pub(crate) fn at_exit(_hook: extern "C" fn()) {}

pub(crate) fn in_forked_child(_hook: extern "C" fn()) {}

pub(crate) fn unlocked(stream: impl Write) -> io::Result<impl Write> {
    Ok(stream)
}

pub(crate) fn columns(_stream: impl Write) -> Option<usize> {
    None
}

/// A failed write raises no signal here.
pub(crate) fn without_fatal_signals<R>(write: impl FnOnce() -> R) -> R {
    write()
}

pub(super) fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) fn host_name() -> Option<String> {
    None
}
