//! Lets the command outlive Ctrl-C, so that it can report on what ran and remove its files.

#![allow(unsafe_code)]

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::Duration;

pub use system::{hold_back, is_alive};

pub const POLL: Duration = Duration::from_millis(5);

/// The latest signal that has asked the command to end, or zero.
static FATAL: AtomicI32 = AtomicI32::new(0);
/// Whether the program caught that signal, and ended with a status of its own.
static IS_HANDLED: AtomicBool = AtomicBool::new(false);

/// Where a program runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the command's own process group, and so with its terminal.
    Foreground,
    /// In a session of its own, which has no terminal. All of it gets the signals that the command does.
    Background,
}

pub fn has_happened() -> bool {
    FATAL.load(SeqCst) != 0
}

/// Makes the command end with a status, and not by the signal.
pub fn note_handled() {
    IS_HANDLED.store(true, SeqCst);
}

/// Runs a program to its end. It gets each signal that the command gets, and just once.
pub fn run(command: &mut Command, place: Place) -> io::Result<ExitStatus> {
    system::run(command, place).map_err(|error| {
        io::Error::other(format!("cannot run {}: {error}", command.get_program().display()))
    })
}

/// Ends the command by the signal that it has held back, so that a script around it stops too.
pub fn die_if_due() {
    if has_happened() && !IS_HANDLED.load(SeqCst) {
        // SAFETY: the signal is one that a handler has been given.
        unsafe {
            libc::signal(FATAL.load(SeqCst), libc::SIG_DFL);
            libc::raise(FATAL.load(SeqCst));
        }
    }
}

#[cfg(unix)]
mod system {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Stdio};
    use std::thread::sleep;

    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, c_int};

    use super::*;

    /// How long a signal that was sent to the whole group may take to reach the witness.
    const DELIVERY: Duration = Duration::from_millis(200);

    /// A signal that the program may not have got, or zero.
    static TO_PASS_ON: AtomicI32 = AtomicI32::new(0);

    /// Holds back the signals that would end the command. One that is ignored, as under `nohup`, stays
    /// so for the program to inherit.
    pub fn hold_back() {
        extern "C" fn note(signal: c_int) {
            // This one only asks the program for a report.
            if signal != SIGUSR1 {
                FATAL.store(signal, SeqCst);
            }
            TO_PASS_ON.store(signal, SeqCst);
        }
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1] {
            // SAFETY: the handler only stores to atomics.
            unsafe {
                let handler = note as extern "C" fn(c_int) as libc::sighandler_t;
                if libc::signal(signal, handler) == libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
        }
    }

    pub fn is_alive(process: u32) -> bool {
        // SAFETY: with a signal of zero, nothing is sent.
        process > 0 && unsafe { libc::kill(process as libc::pid_t, 0) } == 0
    }

    pub fn run(command: &mut Command, place: Place) -> io::Result<ExitStatus> {
        if place == Place::Background {
            // In a mere group, a program that used the terminal would be stopped, and never end.
            // SAFETY: the call is one that may be made between `fork` and `exec`.
            unsafe { command.pre_exec(|| Ok(_ = libc::setsid())) };
        }
        let mut witness = (place == Place::Foreground).then(Witness::new);
        let mut child = command.spawn()?;
        loop {
            if let signal @ 1.. = TO_PASS_ON.swap(0, SeqCst)
                && !witness.as_mut().is_some_and(Witness::has_got_it)
            {
                let id = child.id() as libc::pid_t;
                // SAFETY: the child has not been waited for, so the id is still its own.
                unsafe { libc::kill(if place == Place::Background { -id } else { id }, signal) };
            }
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            sleep(POLL);
        }
    }

    /// An idle process in the command's group, which dies of any signal that the whole group gets.
    ///
    /// Ctrl-C goes to the whole group, and so has reached the program already. A second one would cut
    /// its shutdown short. A `kill` may go to the command alone, and nothing in a signal says which.
    struct Witness(Option<Child>);

    impl Witness {
        fn new() -> Self {
            let mut idle = Command::new("cat");
            Self(
                idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok(),
            )
        }

        fn has_got_it(&mut self) -> bool {
            sleep(DELIVERY);
            // Waiting ends it in any case, and its status says whether the signal came first.
            let status = self.0.as_mut().and_then(|witness| witness.wait().ok());
            *self = Self::new();
            status.is_some_and(|status| status.signal().is_some())
        }
    }

    impl Drop for Witness {
        fn drop(&mut self) {
            // Waiting closes its input, at which it ends.
            let _ = self.0.as_mut().map(Child::wait);
        }
    }
}

/// The console sends Ctrl-C to every program that it has.
#[cfg(windows)]
mod system {
    use super::*;

    /// Holds back the first Ctrl-C.
    pub fn hold_back() {
        extern "C" fn note(signal: libc::c_int) {
            FATAL.store(signal, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(libc::SIGINT, note as extern "C" fn(_) as libc::sighandler_t) };
    }

    /// No layer reports on Ctrl-C here, so none is worth waiting for.
    pub fn is_alive(_process: u32) -> bool {
        false
    }

    pub fn run(command: &mut Command, _: Place) -> io::Result<ExitStatus> {
        command.status()
    }
}
