//! Passes `SIGUSR1`, `SIGINT` and `SIGTERM` to a thread, unless the program handles them.
//!
//! This does not go through signal-hook's registry, which tokio shares: a handler added there
//! later could not be detected, and ending the process would cut its shutdown short. Here a
//! later handler replaces this one, and is noticed even if it passes the signal on.
//!
//! The handler sets a flag and unparks the thread. The usual pipe would not do, since the program
//! may close its descriptor and get the same number for a file of its own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::{io, mem, process, ptr};

use libc::{SIG_DFL, SIGINT, SIGTERM, SIGUSR1, c_int, sighandler_t};

#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Status,
    Fatal,
}

struct Listener {
    thread: Thread,
    /// The process that has the thread. A forked child does not.
    process: u32,
}

static LISTENER: OnceLock<Listener> = OnceLock::new();
static IS_STATUS_WANTED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The signal that is to end the process once the report has been written, or zero.
static FATAL_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Calls `handle` on a new thread for each signal, and after a fatal one ends the process as
/// the signal would have. Says whether `SIGUSR1` was free.
pub(crate) fn listen(handle: fn(Signal)) -> io::Result<bool> {
    let thread = super::spawn(move || {
        while FATAL_SIGNAL.load(SeqCst) == 0 {
            if IS_STATUS_WANTED.swap(false, SeqCst) {
                handle(Signal::Status);
            } else {
                thread::park();
            }
        }
        handle(Signal::Fatal);
        die_if_signalled();
    })?;
    LISTENER.get_or_init(|| Listener { thread: thread.thread().clone(), process: process::id() });
    let [status, ..] = [SIGUSR1, SIGINT, SIGTERM].map(|signal| {
        let is_free = handler_of(signal) == SIG_DFL;
        if is_free {
            set_handler(signal, our_handler());
        }
        is_free
    });
    Ok(status)
}

/// Ends the process if a fatal signal has been held back for the sake of a report.
///
/// The program runs on while that report is made. If it got to its own end first, whoever sent the
/// signal would be told that it had succeeded.
pub(crate) fn die_if_signalled() {
    let signal = FATAL_SIGNAL.load(SeqCst);
    if signal != 0 && listener().is_some() {
        die(signal);
    }
}

/// Lets the fatal signals end the process at once, since there is nothing left to report.
pub(crate) fn stop_holding_back() {
    IS_EXITING.store(true, SeqCst);
    for signal in [SIGINT, SIGTERM] {
        if handler_of(signal) == our_handler() {
            set_handler(signal, SIG_DFL);
        }
    }
    die_if_signalled();
}

fn listener() -> Option<&'static Thread> {
    let listener = LISTENER.get().filter(|listener| listener.process == process::id())?;
    Some(&listener.thread)
}

fn our_handler() -> sighandler_t {
    on_signal as extern "C" fn(c_int) as sighandler_t
}

/// The code that was interrupted may be about to read `errno`, so this leaves it as it was.
extern "C" fn on_signal(signal: c_int) {
    let before = errno::errno();
    pass_on(signal);
    errno::set_errno(before);
}

/// This neither allocates nor takes a lock that the interrupted code could hold: only these
/// handlers unpark the listener, and none of them interrupts another.
fn pass_on(signal: c_int) {
    let handler = handler_of(signal);
    let is_ours = handler == our_handler();
    match listener() {
        Some(listener) if signal == SIGUSR1 => {
            IS_STATUS_WANTED.store(true, SeqCst);
            listener.unpark();
        }
        // `stop_holding_back` ran just after the signal arrived.
        _ if handler == SIG_DFL && IS_EXITING.load(SeqCst) => die(signal),
        // The program has put in a handler of its own, which has passed the signal on to this one.
        _ if !is_ours => {}
        Some(listener) if FATAL_SIGNAL.swap(signal, SeqCst) == 0 => listener.unpark(),
        // In a forked child there is nobody to tell, and a second Ctrl-C does not wait.
        _ => die(signal),
    }
}

/// Raises the signal on this thread, so that the thread cannot go on to exit with another status.
fn die(signal: c_int) {
    set_handler(signal, SIG_DFL);
    // SAFETY: all zeroes is a valid set, and only this thread's mask changes.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
    }
}

fn handler_of(signal: c_int) -> sighandler_t {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action this only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set_handler(signal: c_int, handler: sighandler_t) {
    // SAFETY: all zeroes is a valid `sigaction`, and the handler is the default or `on_signal`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}
