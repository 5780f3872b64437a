//! Interrupts threads as they use CPU time, and says which code they were running.
//!
//! Each thread has a timer of its own, on its own CPU clock. So a thread that sleeps is never
//! interrupted, and neither `exec` nor `fork` passes a timer on. The signal is `SIGURG`, which
//! leaves `SIGPROF` to other profilers, and is ignored by a process that has no handler for it.

use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGURG, c_int, sighandler_t, siginfo_t};

use super::code::Registers;
use super::os::in_forked_child;
use super::system_thread::SystemThread;

/// Is given a timer's tag, the interrupted thread's registers, and how many [ticks](tick) of CPU time the thread
/// has used since its last sample. It runs in a signal handler, so it must not lock, allocate, panic
/// or change `errno`.
pub(crate) type OnSample = Box<dyn Fn(u32, Registers, u32) + Send + Sync>;

/// Tells the timers of one [`Listener`] from those of earlier ones, whose signals may still be
/// pending, and from any that the program has made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListenerId(u32);

struct Receiver {
    listener: ListenerId,
    on_sample: OnSample,
}

static RECEIVER: AtomicPtr<Receiver> = AtomicPtr::new(ptr::null_mut());
/// How many handlers may be using that receiver.
static HANDLERS: AtomicUsize = AtomicUsize::new(0);
/// No address or small number has this as its upper half, so neither has a timer of the program's.
static NEXT_LISTENER: AtomicU32 = AtomicU32::new(1 << 31);

/// Receives the samples of all timers, for as long as it lives. A process has at most one.
pub(crate) struct Listener {
    pub id: ListenerId,
}

impl Listener {
    pub(crate) const IS_SUPPORTED: bool = true;

    /// The error says why there can be no samples.
    pub(crate) fn new(on_sample: OnSample) -> Result<Self, &'static str> {
        extern "C" fn forget() {
            RECEIVER.store(ptr::null_mut(), SeqCst);
            HANDLERS.store(0, SeqCst);
        }
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| in_forked_child(forget));

        if ![SIG_DFL, SIG_IGN, our_handler()].contains(&handler()) {
            return Err("the program has a handler for SIGURG, which sampling needs");
        }
        let id = ListenerId(NEXT_LISTENER.fetch_add(1, SeqCst));
        let receiver = Box::into_raw(Box::new(Receiver { listener: id, on_sample }));
        if RECEIVER.compare_exchange(ptr::null_mut(), receiver, SeqCst, SeqCst).is_err() {
            // SAFETY: the pointer came from a box just now, and was never shared.
            drop(unsafe { Box::from_raw(receiver) });
            return Err("another layer is sampling this process");
        }
        // SAFETY: all zeroes is a valid `sigaction`, and the handler takes `SA_SIGINFO`'s arguments.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = our_handler();
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            // A signal stack may have no room for a handler of the program's on top of this one.
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(SIGURG, &action, ptr::null_mut());
        }
        Ok(Self { id })
    }

    /// Whether the program has since put a handler of its own in the place of ours.
    pub(crate) fn is_displaced() -> bool {
        handler() != our_handler()
    }
}

impl Drop for Listener {
    /// The handler stays, and does nothing from here on.
    fn drop(&mut self) {
        let receiver = RECEIVER.swap(ptr::null_mut(), SeqCst);
        // A handler is only caught at work if its thread was preempted. Waiting for that thread
        // could take long, so the receiver is then leaked.
        if !receiver.is_null() && HANDLERS.load(SeqCst) == 0 {
            // SAFETY: the pointer came from a box. No handler is using it, and none can find it.
            drop(unsafe { Box::from_raw(receiver) });
        }
    }
}

extern "C" fn on_signal(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    HANDLERS.fetch_add(1, SeqCst);
    // SAFETY: the receiver is not freed while this handler is counted. The other two pointers are
    // the kernel's, or null from a later handler that passes the signal on.
    unsafe {
        if let Some(receiver) = RECEIVER.load(SeqCst).as_ref()
            && let Some(info) = info.as_ref().filter(|info| info.si_code == libc::SI_TIMER)
            && let Some(context) = context.cast::<libc::ucontext_t>().as_ref()
        {
            let value = info.si_value().sival_ptr.addr();
            if ListenerId((value >> 32) as u32) == receiver.listener {
                // No signal arrives during a system call, so the next one counts the ticks that
                // had none. That is `si_overrun`, which shares its place with `si_uid`.
                let ticks = info.si_uid().saturating_add(1);
                (receiver.on_sample)(value as u32, registers(&context.uc_mcontext), ticks);
            }
        }
    }
    HANDLERS.fetch_sub(1, SeqCst);
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::mcontext_t) -> Registers {
    let get = |register: c_int| context.gregs[register as usize] as usize;
    Registers {
        code: get(libc::REG_RIP),
        stack: get(libc::REG_RSP),
        frame: get(libc::REG_RBP),
        link: 0,
    }
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::mcontext_t) -> Registers {
    let [frame, link] = [context.regs[29] as usize, context.regs[30] as usize];
    Registers { code: context.pc as usize, stack: context.sp as usize, frame, link }
}

/// Fills `words` with the process's own memory from `address` on, as far as that can be read, and
/// returns how many it has filled. This may run in a signal handler.
///
/// Nothing says where a stack ends, since a program may make its own. So the kernel does the
/// copying, and stops at a page that would have made this thread fault.
pub(crate) fn copy_memory(address: usize, words: &[AtomicU64]) -> usize {
    let length = size_of_val(words);
    let to = libc::iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: length };
    let from = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len: length };
    // SAFETY: the kernel checks the source, and writes only to `words`, which are atomics. `errno`
    // is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        let thread = SystemThread::current().0 as libc::c_long;
        let (one, no_flags) = (1 as libc::c_ulong, 0 as libc::c_ulong);
        let copied =
            libc::syscall(libc::SYS_process_vm_readv, thread, &to, one, &from, one, no_flags);
        *libc::__errno_location() = errno;
        usize::try_from(copied).unwrap_or(0) / size_of::<u64>()
    }
}

fn our_handler() -> sighandler_t {
    on_signal as extern "C" fn(c_int, *mut siginfo_t, *mut c_void) as sighandler_t
}

fn handler() -> sighandler_t {
    action_of(SIGURG).sa_sigaction
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action this only reads.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

/// Has `SIGURG` wait for the end of each handler of the program's that runs on a signal stack.
///
/// The kernel needs over 3 KiB of stack for a signal, and such a stack often has only 8 KiB. A
/// sample in the middle of that handler could overflow it, which ends the process.
pub(crate) fn keep_out_of_handlers() {
    if Listener::is_displaced() {
        return;
    }
    for signal in 1..=libc::SIGRTMAX() {
        let mut wanted = action_of(signal);
        let mut in_place = wanted;
        // SAFETY: every action is one that the kernel has just given us for this signal.
        unsafe {
            if wanted.sa_flags & libc::SA_ONSTACK == 0
                || [SIG_DFL, SIG_IGN].contains(&wanted.sa_sigaction)
                || libc::sigismember(&wanted.sa_mask, SIGURG) == 1
            {
                continue;
            }
            // If the program has changed its handler meanwhile, the new one has to be put back.
            loop {
                libc::sigaddset(&mut wanted.sa_mask, SIGURG);
                let mut replaced = in_place;
                libc::sigaction(signal, &wanted, &mut replaced);
                if replaced.sa_sigaction == in_place.sa_sigaction {
                    break;
                }
                in_place = mem::replace(&mut wanted, replaced);
            }
        }
    }
}

/// Has one thread sampled, for as long as this lives.
pub(crate) struct SampleTimer(libc::timer_t);

// SAFETY: the pointer is only the name of a timer, which belongs to the whole process.
unsafe impl Send for SampleTimer {}

impl SampleTimer {
    /// The thread's samples go to `listener`, with `tag`.
    pub(crate) fn start(thread: SystemThread, listener: ListenerId, tag: u32) -> io::Result<Self> {
        let period = libc::timespec { tv_sec: 0, tv_nsec: tick() as _ };
        // The first tick that finds the thread running takes a sample. If that were a period later, a
        // thread that is shorter than a tick would never have one.
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 1 };
        let every = libc::itimerspec { it_interval: period, it_value: at_once };
        let value = (listener.0 as usize) << 32 | tag as usize;
        // SAFETY: all zeroes is a valid `sigevent`, and every pointer is to a live value.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread.0 as libc::pid_t;
            event.sigev_signo = SIGURG;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(value);
            let mut timer = ptr::null_mut();
            if libc::timer_create(thread.cpu_clock(), &mut event, &mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            let timer = Self(timer);
            match libc::timer_settime(timer.0, 0, &every, ptr::null_mut()) {
                0 => Ok(timer),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}

impl Drop for SampleTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// The CPU time that one sample stands for, in nanoseconds. It is the kernel's tick, since the
/// timers are checked only then.
pub(crate) fn tick() -> u64 {
    let mut resolution = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid for a write.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut resolution) };
    (resolution.tv_nsec as u64).max(1_000_000)
}
