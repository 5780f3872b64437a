//! What Linux says of any thread of this process, even one that never makes a span.

use std::ffi::CStr;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::activity::Activity;
use super::os::{read_clock, thread_id};
use super::system_call;

/// A thread of this process, by the kernel's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SystemThread(pub u32);

impl SystemThread {
    pub(crate) const CAN_BE_LISTED: bool = true;

    /// This may be called in a signal handler.
    pub(crate) fn current() -> Self {
        Self(thread_id() as u32)
    }

    /// Every thread. While others start and end, one may be missed.
    ///
    /// The program may close the directory's descriptor meanwhile, at which `fs::read_dir` panics.
    pub(crate) fn all() -> Vec<Self> {
        let mut threads = Vec::new();
        // SAFETY: the directory is used only while it is open, and an entry's name is a C string.
        unsafe {
            let directory = libc::opendir(c"/proc/self/task".as_ptr());
            if directory.is_null() {
                return threads;
            }
            while let Some(entry) = NonNull::new(libc::readdir(directory)) {
                let name = CStr::from_ptr((&raw const (*entry.as_ptr()).d_name).cast());
                threads.extend(name.to_string_lossy().parse().map(Self));
            }
            libc::closedir(directory);
        }
        threads
    }

    /// This is how Linux numbers a thread's CPU clock. The C library needs a `pthread_t` for it.
    pub(super) fn cpu_clock(self) -> libc::clockid_t {
        (!(self.0 as libc::clockid_t) << 3) | 6
    }

    /// Nanoseconds used so far, or nothing once the thread is gone.
    pub(crate) fn cpu(self) -> Option<u64> {
        read_clock(self.cpu_clock())
    }

    /// The first 15 bytes of its name, if it has one. Until a thread names itself, it has the name
    /// of the thread that started it, which is usually that of the program.
    pub(crate) fn name(self) -> Option<String> {
        let main = Self(std::process::id());
        if self == main {
            return Some("main".to_owned());
        }
        self.read("comm")
            .filter(|name| !name.is_empty() && Some(name) != main.read("comm").as_ref())
    }

    /// Whether it has started a process that is still there, or is waiting for one to end.
    pub(crate) fn has_child(self) -> bool {
        self.read("children").is_some_and(|children| !children.is_empty())
            || self.read("wchan").is_some_and(|function| function == "do_wait")
    }

    /// If it is blocked, and the kernel says where: whether that is at a lock, a channel or a join.
    pub(crate) fn waits_for_a_thread(self) -> Option<bool> {
        let function = self.read("wchan").filter(|function| function != "0")?;
        Some(function.contains("futex"))
    }

    /// Whether [`Self::activity`] can be trusted on this system.
    pub(crate) fn has_known_activities() -> bool {
        let own = Self::current().read("syscall");
        own.is_some_and(|file| system_call::is_of_its_reader(&file))
    }

    /// What it is doing now. `has_children` says whether the process has any.
    pub(crate) fn activity(self, has_children: bool) -> Option<Activity> {
        system_call::activity(&self.read("syscall")?, || has_children && self.has_child())
    }

    /// The start of one of its files. The kernel makes the text anew for each read, so there is
    /// only one.
    fn read(self, file: &str) -> Option<String> {
        let mut bytes = [0; 256];
        let mut file = fs::File::open(format!("/proc/self/task/{}/{file}", self.0)).ok()?;
        let length = file.read(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes[..length]).trim_end().to_owned())
    }
}

/// Says how many threads the process has.
pub(crate) struct ThreadCount {
    /// glibc's flag for a process that has never started a thread.
    is_single: Option<&'static AtomicU8>,
}

impl ThreadCount {
    pub(crate) fn new() -> Self {
        // SAFETY: the name is a C string. If the symbol exists, it is a byte that lasts as long as
        // the process, and that glibc lets any thread read.
        let is_single = unsafe {
            let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr());
            symbol.cast::<AtomicU8>().as_ref()
        };
        Self { is_single }
    }

    /// Whether a second thread is known to have been started. This only reads memory.
    pub(crate) fn has_grown(&self) -> bool {
        self.is_single.is_some_and(|is_single| is_single.load(Relaxed) == 0)
    }

    /// The number of threads now. Their directory has a link for each, and two more.
    pub(crate) fn now() -> Option<usize> {
        usize::try_from(fs::metadata("/proc/self/task").ok()?.nlink()).ok()?.checked_sub(2)
    }
}

/// Asks for the shortest turns on a core for the calling thread, with an ordinary priority.
///
/// From Linux 6.12, such a thread runs as soon as it wakes. Otherwise it may run only when another
/// thread blocks, and would then see more of the program's hand-overs than there really are.
pub(crate) fn wake_promptly() {
    // SAFETY: all zeroes is a valid `sched_attr`, and the kernel only reads it.
    unsafe {
        let mut wanted: libc::sched_attr = std::mem::zeroed();
        wanted.size = size_of::<libc::sched_attr>() as u32;
        wanted.sched_nice = libc::getpriority(libc::PRIO_PROCESS, 0);
        wanted.sched_runtime = 100_000;
        libc::syscall(libc::SYS_sched_setattr, 0, &raw const wanted, 0);
    }
}

/// Whether the process has children, running or ended. None is reaped.
pub(crate) fn has_children() -> bool {
    // SAFETY: all zeroes is a valid `siginfo_t`, and the pointer is valid for a write.
    unsafe {
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0
    }
}

/// The calling thread's [name](SystemThread::name), or else the program's.
pub(super) fn own_name() -> [u8; 16] {
    let mut name = [0; 16];
    if SystemThread::current().0 == std::process::id() {
        name[..4].copy_from_slice(b"main");
    } else {
        // SAFETY: the call writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    }
    name
}
