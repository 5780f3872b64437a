//! For systems where one thread cannot read another's CPU clock. Reports leave CPU time out.

/// A clock that cannot be had.
#[derive(Debug)]
pub(crate) enum ThreadCpuClock {}

impl ThreadCpuClock {
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn read(&self) -> Option<u64> {
        match *self {}
    }
}
