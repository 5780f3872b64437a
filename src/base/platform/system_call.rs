//! Tells what a thread is doing from its `syscall` file in Linux's `/proc`.

use super::activity::Activity;

/// The file says `running`, or has the number of the call that the thread is blocked in, and then
/// that call's arguments. `has_child` says whether the thread has started a process that is still
/// there.
#[cfg(target_pointer_width = "64")]
pub(super) fn activity(file: &str, has_child: impl FnOnce() -> bool) -> Option<Activity> {
    let mut words = file.split(' ');
    let number = match words.next()? {
        "running" => return Some(Activity::Computing),
        number => number.parse().ok()?,
    };
    Some(match number {
        libc::SYS_futex if words.nth(3)? == "0x0" => Activity::Thread,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Activity::Timer,
        libc::SYS_wait4 | libc::SYS_waitid => Activity::ChildProcess,
        libc::SYS_futex
        | libc::SYS_epoll_pwait
        | libc::SYS_rt_sigtimedwait
        | libc::SYS_rt_sigsuspend => Activity::Idle,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait | libc::SYS_pause => Activity::Idle,
        // A thread that takes a child's output waits at a pipe.
        _ if has_child() => Activity::ChildProcess,
        _ => Activity::Io,
    })
}

/// 32-bit systems have two sets of numbers for the calls that take a time.
#[cfg(not(target_pointer_width = "64"))]
pub(super) fn activity(_file: &str, _has_child: impl FnOnce() -> bool) -> Option<Activity> {
    None
}

/// Whether this is the file of a thread that is reading it. Under an emulator it is not, since the
/// numbers are then those of another processor.
pub(super) fn is_of_its_reader(file: &str) -> bool {
    file.split(' ').next().and_then(|number| number.parse().ok()) == Some(libc::SYS_read)
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn a_call_and_its_arguments_say_what_a_thread_waits_for() {
        let blocked = |number: libc::c_long, fourth: &str, has_child: bool| {
            activity(&format!("{number} 0x1 0x89 0x0 {fourth} 0x0 0xff 0x7f 0x7e"), || has_child)
        };
        assert_eq!(activity("running", || true), Some(Activity::Computing));
        assert_eq!(blocked(libc::SYS_futex, "0x0", true), Some(Activity::Thread));
        assert_eq!(blocked(libc::SYS_futex, "0x7ffd", true), Some(Activity::Idle));
        assert_eq!(blocked(libc::SYS_clock_nanosleep, "0x0", true), Some(Activity::Timer));
        assert_eq!(blocked(libc::SYS_read, "0x0", false), Some(Activity::Io));
        assert_eq!(blocked(libc::SYS_read, "0x0", true), Some(Activity::ChildProcess));
        // A thread that waits for a page of a file is in no call.
        assert_eq!(activity("-1 0x7f 0x7e", || false), Some(Activity::Io));
        assert_eq!(activity("", || false), None);
    }
}
