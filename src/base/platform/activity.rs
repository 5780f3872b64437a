//! What a thread can be doing.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    allow(dead_code, reason = "only 64-bit Linux says what a thread is doing")
)]
pub(crate) enum Activity {
    /// It is on a core, or queued for one.
    Computing,
    /// It sleeps.
    Timer,
    /// It waits for a file, a pipe or a socket.
    Io,
    ChildProcess,
    /// It waits in a way that either another thread or something outside the process can end, as an
    /// async runtime does, or a channel with a timeout.
    Idle,
    /// It was seen as [`Self::Idle`] or [`Self::Thread`], but the other threads have shown that it
    /// waits for something outside the process.
    Event,
    /// It waits for another thread: at a lock, a channel or a join.
    Thread,
}
