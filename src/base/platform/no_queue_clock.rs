//! Systems that do not say how long a thread has waited for a core. See `queue_clock.rs`.

pub(crate) enum OwnQueueClock {}

impl OwnQueueClock {
    pub(crate) fn open() -> Option<Self> {
        None
    }

    pub(crate) fn read(&self) -> Option<u64> {
        match *self {}
    }
}

pub(crate) struct QueueClock;

impl QueueClock {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn read(&self) -> Option<(u64, bool)> {
        None
    }
}
