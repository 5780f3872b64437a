//! Interrupts threads as they use CPU time, and says which code they were running.
//!
//! Each thread has a timer of its own, on its own CPU clock. So a thread that sleeps is never
//! interrupted, and neither `exec` nor `fork` passes a timer on. The signal is `SIGURG`, which
//! leaves `SIGPROF` to other profilers, and is ignored by a process that has no handler for it.

use std::ffi::{CStr, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::{fs, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGURG, c_int, sighandler_t, siginfo_t};

use super::code::{Code, Frame};
use super::os::{in_forked_child, thread_id};

/// The kernel checks these timers only at its tick, which is every 1 to 10 ms.
const PERIOD: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// Is given a timer's tag and the interrupted address. It runs in a signal handler, so it must not
/// lock, allocate, panic or change `errno`.
pub(crate) type OnSample = Box<dyn Fn(usize, usize) + Send + Sync>;

static ON_SAMPLE: AtomicPtr<OnSample> = AtomicPtr::new(ptr::null_mut());
/// How many handlers may be using that function.
static HANDLERS: AtomicUsize = AtomicUsize::new(0);

/// Receives the samples of all timers, for as long as it lives. A process has at most one.
pub(crate) struct Listener(());

impl Listener {
    /// The error says why there can be no samples.
    pub(crate) fn new(on_sample: OnSample) -> Result<Self, &'static str> {
        extern "C" fn forget() {
            ON_SAMPLE.store(ptr::null_mut(), SeqCst);
            HANDLERS.store(0, SeqCst);
        }
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| in_forked_child(forget));

        if ![SIG_DFL, SIG_IGN, our_handler()].contains(&handler()) {
            return Err("the program has a handler for SIGURG, which sampling needs");
        }
        let on_sample = Box::into_raw(Box::new(on_sample));
        if ON_SAMPLE.compare_exchange(ptr::null_mut(), on_sample, SeqCst, SeqCst).is_err() {
            // SAFETY: the pointer came from a box just now, and was never shared.
            drop(unsafe { Box::from_raw(on_sample) });
            return Err("another layer is sampling this process");
        }
        // SAFETY: all zeroes is a valid `sigaction`, and the handler takes `SA_SIGINFO`'s arguments.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = our_handler();
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigaction(SIGURG, &action, ptr::null_mut());
        }
        Ok(Self(()))
    }

    /// Whether the program has since put a handler of its own in the place of ours.
    pub(crate) fn is_displaced() -> bool {
        handler() != our_handler()
    }
}

impl Drop for Listener {
    /// The handler stays, and does nothing from here on.
    fn drop(&mut self) {
        let on_sample = ON_SAMPLE.swap(ptr::null_mut(), SeqCst);
        // A handler is only caught at work if its thread was preempted. Waiting for that thread
        // could take long, so the function is then leaked.
        if !on_sample.is_null() && HANDLERS.load(SeqCst) == 0 {
            // SAFETY: the pointer came from a box. No handler is using it, and none can find it.
            drop(unsafe { Box::from_raw(on_sample) });
        }
    }
}

extern "C" fn on_signal(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    HANDLERS.fetch_add(1, SeqCst);
    // SAFETY: the function is not freed while this handler is counted. The other two pointers are
    // the kernel's, or null from a later handler that passes the signal on.
    unsafe {
        if let Some(on_sample) = ON_SAMPLE.load(SeqCst).as_ref()
            && let Some(info) = info.as_ref().filter(|info| info.si_code == libc::SI_TIMER)
            && let Some(context) = context.cast::<libc::ucontext_t>().as_ref()
        {
            #[cfg(target_arch = "x86_64")]
            let address = context.uc_mcontext.gregs[libc::REG_RIP as usize];
            #[cfg(target_arch = "aarch64")]
            let address = context.uc_mcontext.pc;
            on_sample(info.si_value().sival_ptr.addr(), address as usize);
        }
    }
    HANDLERS.fetch_sub(1, SeqCst);
}

fn our_handler() -> sighandler_t {
    on_signal as extern "C" fn(c_int, *mut siginfo_t, *mut c_void) as sighandler_t
}

fn handler() -> sighandler_t {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action this only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGURG, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// A thread of this process, by the kernel's number for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SystemThread(libc::pid_t);

impl SystemThread {
    pub(crate) fn current() -> Self {
        Self(thread_id())
    }

    /// Every thread, with those that never make a span.
    pub(crate) fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Self).collect()
    }

    pub(crate) fn is_alive(self) -> bool {
        // SAFETY: signal 0 only asks whether the thread exists.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), self.0, 0) == 0 }
    }
}

/// Has one thread sampled, for as long as this lives.
pub(crate) struct SampleTimer(libc::timer_t);

// SAFETY: the pointer is only the name of a timer, which belongs to the whole process.
unsafe impl Send for SampleTimer {}

impl SampleTimer {
    pub(crate) fn start(SystemThread(thread): SystemThread, tag: usize) -> Option<Self> {
        // This is how Linux numbers a thread's CPU clock. The C library needs a `pthread_t` for it.
        let clock = (!thread << 3) | 6;
        let every = libc::itimerspec { it_interval: PERIOD, it_value: PERIOD };
        // SAFETY: all zeroes is a valid `sigevent`, and every pointer is to a live value.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = (mem::zeroed(), ptr::null_mut());
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, thread);
            (event.sigev_signo, event.sigev_value.sival_ptr) =
                (SIGURG, ptr::without_provenance_mut(tag));
            (libc::timer_create(clock, &mut event, &mut timer) == 0).then(|| {
                libc::timer_settime(timer, 0, &every, ptr::null_mut());
                Self(timer)
            })
        }
    }
}

impl Drop for SampleTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// What the symbols and debug info say of an address.
pub(crate) fn code_at(address: usize) -> Code {
    let mut frames = Vec::new();
    // `resolve` expects a return address, and looks at the byte before it.
    backtrace::resolve(ptr::without_provenance_mut(address.wrapping_add(1)), |symbol| {
        frames.extend(symbol.name().map(|name| Frame {
            function: format!("{name:#}"),
            file: symbol.filename().map(|file| file.to_string_lossy().into_owned()),
            line: symbol.lineno(),
        }));
    });
    let ours = object_at(our_handler());
    Code { frames, library: object_at(address).filter(|object| Some(object) != ours.as_ref()) }
}

/// The file name of the executable or shared library that holds an address.
fn object_at(address: usize) -> Option<String> {
    // SAFETY: all zeroes is a valid `Dl_info`, and the address is only compared with others. A
    // name that is not null is a C string.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(ptr::without_provenance(address), &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?.to_string_lossy()
    };
    path.rsplit('/').next().map(str::to_owned)
}
