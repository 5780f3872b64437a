//! Windows.

use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, GetProcessTimes, GetThreadTimes, OpenThread,
    THREAD_QUERY_LIMITED_INFORMATION,
};

#[path = "windows_exit.rs"]
mod exit;
#[path = "windows_stream.rs"]
mod stream;

pub(crate) use exit::{at_exit, holds_up_other_threads};
pub(crate) use stream::unlocked;

/// How far a thread's CPU clock may lag behind the truth: one tick of the scheduler.
pub(crate) const CPU_CLOCK_STEP: u64 = 15_625_000;

/// One thread's CPU clock.
#[derive(Debug)]
pub(crate) struct ThreadCpuClock(OwnedHandle);

impl ThreadCpuClock {
    /// The clock of the calling thread.
    pub(crate) fn current() -> Option<Self> {
        // SAFETY: the calls take no pointers, and a handle that is not null is ours to close.
        unsafe {
            let handle = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, GetCurrentThreadId());
            (!handle.is_null()).then(|| Self(OwnedHandle::from_raw_handle(handle)))
        }
    }

    /// Nanoseconds used so far.
    pub(crate) fn read(&self) -> Option<u64> {
        // SAFETY: the handle is open, and the four pointers are valid for writes.
        cpu_time(|[a, b, c, d]| unsafe { GetThreadTimes(self.0.as_raw_handle(), a, b, c, d) })
    }
}

/// CPU time of the whole process, in nanoseconds.
pub(crate) fn process_cpu() -> Option<u64> {
    // SAFETY: the pseudo handle is always valid, and the four pointers are valid for writes.
    cpu_time(|[a, b, c, d]| unsafe { GetProcessTimes(GetCurrentProcess(), a, b, c, d) })
}

/// Windows adds that up only for the processes of a job object.
pub(crate) fn children_cpu() -> Option<u64> {
    None
}

pub(crate) fn ancestors() -> Vec<u32> {
    Vec::new()
}

pub(crate) fn peak_rss() -> Option<u64> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the pseudo handle is always valid, and the pointer is valid for a write of that size.
    let succeeded =
        unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) } != 0;
    succeeded.then_some(counters.PeakWorkingSetSize as u64)
}

/// Windows keeps no count that a thread can read cheaply.
pub(crate) fn thread_switches() -> Option<[u64; 2]> {
    None
}

fn cpu_time(query: impl FnOnce(&mut [FILETIME; 4]) -> i32) -> Option<u64> {
    let mut times = [FILETIME::default(); 4];
    let succeeded = query(&mut times) != 0;
    let [_created, _exited, kernel, user] =
        times.map(|time| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime));
    succeeded.then(|| (kernel + user) * 100)
}

/// Windows has no `fork`.
pub(crate) fn in_forked_child(_hook: extern "C" fn()) {}

pub(crate) fn columns(stream: impl AsHandle) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

/// A failed write raises no signal here.
pub(crate) fn without_fatal_signals<R>(write: impl FnOnce() -> R) -> R {
    write()
}

pub(super) fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) fn host_name() -> Option<String> {
    Some(gethostname::gethostname().to_string_lossy().into_owned())
}
