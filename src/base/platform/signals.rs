//! Passes `SIGUSR1`, `SIGINT` and `SIGTERM` to a thread, unless the program handles them.
//!
//! This does not go through signal-hook's registry, which tokio shares: a handler added there
//! later could not be detected, and ending the process would cut its shutdown short. Here a
//! later handler replaces this one, and is noticed even if it passes the signal on.

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::{mem, ptr};

use libc::{SIG_DFL, SIGINT, SIGTERM, SIGUSR1, c_int, sighandler_t};

#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Status,
    Fatal,
}

static PIPE: AtomicI32 = AtomicI32::new(-1);
static LISTENER_PROCESS: AtomicI32 = AtomicI32::new(0);
static DYING: AtomicBool = AtomicBool::new(false);

/// Calls `handle` on a new thread for each signal, and after a fatal one ends the process as
/// the signal would have. Says whether `SIGUSR1` was free.
pub(crate) fn listen(handle: fn(Signal)) -> io::Result<bool> {
    let (mut signals, pipe) = io::pipe()?;
    super::spawn(move || {
        let mut byte = [0];
        while signals.read_exact(&mut byte).is_ok() {
            match c_int::from(byte[0]) {
                SIGUSR1 => handle(Signal::Status),
                fatal => {
                    handle(Signal::Fatal);
                    die(fatal);
                }
            }
        }
    })?;
    let pipe = pipe.into_raw_fd();
    // SAFETY: the descriptor is open and ours. A handler must not block on it.
    unsafe { libc::fcntl(pipe, libc::F_SETFL, libc::O_NONBLOCK) };
    PIPE.store(pipe, SeqCst);
    LISTENER_PROCESS.store(std::process::id() as i32, SeqCst);
    let [status, ..] = [SIGUSR1, SIGINT, SIGTERM].map(|signal| {
        let is_free = handler_of(signal) == SIG_DFL;
        if is_free {
            set_handler(signal, our_handler());
        }
        is_free
    });
    Ok(status)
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

/// Makes only async-signal-safe calls.
fn pass_on(signal: c_int) {
    let is_ours = handler_of(signal) == our_handler();
    let has_listener = LISTENER_PROCESS.load(SeqCst) == std::process::id() as i32;
    if signal != SIGUSR1 && !is_ours {
        return;
    }
    // In a forked child there is nobody to tell, and a second Ctrl-C does not wait.
    if is_ours && (!has_listener || (signal != SIGUSR1 && DYING.swap(true, SeqCst))) {
        return die(signal);
    }
    if has_listener {
        // SAFETY: the descriptor is never closed, and the pointer is to one byte.
        unsafe { libc::write(PIPE.load(SeqCst), [signal as u8].as_ptr().cast(), 1) };
    }
}

fn die(signal: c_int) {
    set_handler(signal, SIG_DFL);
    // SAFETY: this only sends a signal to this process.
    unsafe { libc::kill(libc::getpid(), signal) };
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
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}
