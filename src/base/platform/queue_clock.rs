//! How long a thread has been runnable but waiting for a core, from Linux's `schedstat` file.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::descriptors::Descriptor;
use super::os::thread_id;

/// Each clock keeps a file open. Together they take at most one in this many of the descriptors
/// that the process may have, and never more than [`MOST_FILES`].
const SHARE_OF_FILES: u64 = 16;
const MOST_FILES: u64 = 256;

static OPEN_FILES: AtomicU64 = AtomicU64::new(0);

/// The clock of the thread that opened it, which is quick to read.
pub(crate) struct OwnQueueClock(Descriptor);

impl OwnQueueClock {
    /// Gives nothing if the system has no such clock, or too many threads have theirs open.
    pub(crate) fn open() -> Option<Self> {
        let most = (file_limit() / SHARE_OF_FILES).min(MOST_FILES);
        OPEN_FILES.fetch_update(Relaxed, Relaxed, |open| (open < most).then_some(open + 1)).ok()?;
        // A daemon that has closed its standard streams expects to get their numbers back.
        let descriptor = File::open("/proc/thread-self/schedstat")
            .ok()
            .filter(|file| file.as_raw_fd() > libc::STDERR_FILENO)
            .and_then(|file| Descriptor::at(file.into_raw_fd()));
        if descriptor.is_none() {
            OPEN_FILES.fetch_sub(1, Relaxed);
        }
        descriptor.map(Self)
    }

    /// Nanoseconds so far.
    pub(crate) fn read(&self) -> Option<u64> {
        queue_time(self.0.file()?)
    }
}

impl Drop for OwnQueueClock {
    fn drop(&mut self) {
        if let Some(file) = self.0.file() {
            // SAFETY: the descriptor is still the one that `open` made, and is not used again.
            unsafe { libc::close(file.as_raw_fd()) };
        }
        OPEN_FILES.fetch_sub(1, Relaxed);
    }
}

/// One thread's clock, which any thread may read. That is slow, but keeps no file open.
pub(crate) struct QueueClock {
    thread: libc::pid_t,
}

impl QueueClock {
    /// The clock of the calling thread.
    pub(crate) fn current() -> Self {
        Self { thread: thread_id() }
    }

    /// Nanoseconds so far, and whether the thread may be in a queue now. The kernel adds a wait
    /// only once it is over.
    pub(crate) fn read(&self) -> Option<(u64, bool)> {
        let path = |name| format!("/proc/self/task/{}/{name}", self.thread);
        let status = fs::read(path("stat")).ok()?;
        // The state follows the thread's name, which is in brackets and may be any bytes.
        let is_runnable = status.rsplit(|&byte| byte == b')').next()?.starts_with(b" R");
        let time = queue_time(&File::open(path("schedstat")).ok()?)?;
        Some((time, is_runnable && self.thread != thread_id()))
    }
}

/// The file has the time on a processor, the time in a queue, and the number of turns.
fn queue_time(file: &File) -> Option<u64> {
    let mut text = [0; 64];
    let length = file.read_at(&mut text, 0).ok()?;
    let mut numbers = str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace();
    let time = numbers.nth(1)?.parse().ok()?;
    let turns = numbers.next()?;
    // A kernel that keeps no such account answers with zeroes.
    (turns != "0").then_some(time)
}

fn file_limit() -> u64 {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid for a write.
    unsafe { libc::getrlimit64(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur
}
