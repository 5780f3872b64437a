//! Linux, macOS and other Unix systems.

use std::ffi::CStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

pub(crate) use thread_clock::ThreadCpuClock;

use super::descriptors::Descriptor;

/// How far a thread's CPU clock may lag behind the truth, in nanoseconds.
pub(crate) const CPU_CLOCK_STEP: u64 = 1_000;

/// CPU time of the whole process, in nanoseconds.
pub(crate) fn process_cpu() -> Option<u64> {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// CPU time of the child processes that have ended and been waited for, in nanoseconds.
pub(crate) fn children_cpu() -> Option<u64> {
    let usage = usage(libc::RUSAGE_CHILDREN)?;
    let nanos =
        |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1_000;
    Some(nanos(usage.ru_utime) + nanos(usage.ru_stime))
}

/// The ids of the processes whose [`children_cpu`] this one may be added to: its parent and those
/// above that, nearest first. Only Linux names more than the parent.
pub(crate) fn ancestors() -> Vec<u32> {
    let parent_of = |id: &u32| status_number(&id.to_string(), "PPid")?.try_into().ok();
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of).collect()
}

/// The most memory that the process has had resident, in bytes.
pub(crate) fn peak_rss() -> Option<u64> {
    // There, `getrusage` also counts what the parent had when it started this program.
    if cfg!(any(target_os = "linux", target_os = "android")) {
        return status_number("self", "VmHWM")?.checked_mul(1024);
    }
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Some(usage(libc::RUSAGE_SELF)?.ru_maxrss as u64 * unit).filter(|&bytes| bytes > 0)
}

/// The number after `key` in Linux's status file for a process.
fn status_number(process: &str, key: &str) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.rsplit_once(&format!("\n{key}:"))?.1.split_whitespace().next()?.parse().ok()
}

/// How often the calling thread has blocked, and how often it has been preempted, where the
/// system can tell.
pub(crate) fn thread_switches() -> Option<[u64; 2]> {
    #[cfg(target_os = "linux")]
    {
        let usage = usage(libc::RUSAGE_THREAD)?;
        // Some sandboxes count nothing, and always answer zero.
        Some([usage.ru_nvcsw as u64, usage.ru_nivcsw as u64]).filter(|&switches| switches != [0, 0])
    }
    #[cfg(not(target_os = "linux"))]
    None
}

fn usage(who: libc::c_int) -> Option<libc::rusage> {
    let mut usage = MaybeUninit::zeroed();
    // SAFETY: the pointer is valid for a write, and all zeroes is valid for what is not written.
    unsafe { (libc::getrusage(who, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) }
}

/// The kernel's number for the calling thread.
#[cfg(target_os = "linux")]
pub(super) fn thread_id() -> libc::pid_t {
    // SAFETY: the call takes no arguments. Older C libraries have no function for it.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Runs `hook` when the process exits.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: `hook` is a safe function that lives as long as the code that registers it.
    unsafe { libc::atexit(hook) };
}

/// Runs `hook` in the child after each `fork`.
pub(crate) fn in_forked_child(hook: extern "C" fn()) {
    // SAFETY: as for `at_exit`; the other two handlers are optional.
    unsafe { libc::pthread_atfork(None, None, Some(hook)) };
}

/// A writer to a standard stream. It needs no free descriptor, and it does not need the stream's
/// lock, which another thread may hold for good.
pub(crate) fn unlocked(stream: impl AsRawFd) -> io::Result<Descriptor> {
    Descriptor::of_stream(stream.as_raw_fd())
}

/// The width of the terminal that a stream goes to.
pub(crate) fn columns(stream: impl AsRawFd) -> Option<usize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    unsafe { libc::ioctl(stream.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub(crate) fn host_name() -> Option<String> {
    let mut name = [0_u8; 256];
    // SAFETY: the pointer is valid for so many bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
}

/// Runs `write` so that a broken pipe or a limit on file size is an error, and not a signal
/// that kills the program.
pub(crate) fn without_fatal_signals<R>(write: impl FnOnce() -> R) -> R {
    const SIGNALS: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    // SAFETY: each set is initialised by `sigemptyset` before any other use, the signal numbers
    // are valid, and only this thread's mask changes.
    unsafe {
        let set_of = |signals: &[libc::c_int]| {
            let mut set = MaybeUninit::uninit();
            libc::sigemptyset(set.as_mut_ptr());
            signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
            set.assume_init()
        };
        let mut before = set_of(&[]);
        let mut pending = set_of(&[]);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&SIGNALS), &mut before);
        let result = write();
        libc::sigpending(&mut pending);
        for signal in SIGNALS {
            if libc::sigismember(&pending, signal) == 1 && libc::sigismember(&before, signal) == 0 {
                libc::sigwait(&set_of(&[signal]), &mut 0);
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// Runs `work` with signals blocked, so that a thread that it starts inherits that.
///
/// A program may block a signal on all its threads, and wait for it with `sigwait` or `signalfd`.
/// If a thread of ours did not block it too, the signal would go there and end the process.
pub(super) fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: `sigfillset` initialises the one set and `pthread_sigmask` the other, the signal
    // numbers are valid, and only this thread's mask changes.
    unsafe {
        let mut all = MaybeUninit::uninit();
        let mut before = MaybeUninit::uninit();
        libc::sigfillset(all.as_mut_ptr());
        // These report a thread's own fault, and must reach the handler that explains it.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the pointer is valid for a write, and success means that it was written.
    let time = unsafe {
        (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
    };
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

#[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod thread_clock {
    /// One thread's CPU clock.
    #[derive(Debug)]
    pub(crate) struct ThreadCpuClock(libc::clockid_t);

    impl ThreadCpuClock {
        /// The clock of the calling thread.
        pub(crate) fn current() -> Option<Self> {
            let mut clock = 0;
            // SAFETY: the calling thread is alive, and the pointer is valid for a write.
            let status = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
            (status == 0).then_some(Self(clock))
        }

        /// Nanoseconds used so far, or nothing once the thread is gone.
        pub(crate) fn read(&self) -> Option<u64> {
            super::read_clock(self.0)
        }
    }
}

#[cfg(target_vendor = "apple")]
mod thread_clock {
    use std::mem::MaybeUninit;

    /// One thread's CPU clock.
    #[derive(Debug)]
    pub(crate) struct ThreadCpuClock(libc::mach_port_t);

    impl ThreadCpuClock {
        /// The clock of the calling thread.
        pub(crate) fn current() -> Option<Self> {
            // SAFETY: the calling thread is alive. The port is borrowed, so nothing leaks.
            Some(Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) }))
        }

        /// Nanoseconds used so far, or nothing once the thread is gone.
        pub(crate) fn read(&self) -> Option<u64> {
            let mut info = MaybeUninit::<libc::thread_basic_info>::uninit();
            let mut count = libc::THREAD_BASIC_INFO_COUNT;
            let flavor = libc::THREAD_BASIC_INFO as libc::thread_flavor_t;
            // SAFETY: `count` is the size of `info`, which success fills. A dead port is an error.
            let info = unsafe {
                let status =
                    libc::thread_info(self.0, flavor, info.as_mut_ptr().cast(), &mut count);
                (status == libc::KERN_SUCCESS).then(|| info.assume_init())?
            };
            let nanos = |time: libc::time_value_t| {
                time.seconds as u64 * 1_000_000_000 + time.microseconds as u64 * 1_000
            };
            Some(nanos(info.user_time) + nanos(info.system_time))
        }
    }
}

#[cfg(not(any(
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd",
    target_vendor = "apple"
)))]
#[path = "no_thread_clock.rs"]
mod thread_clock;
