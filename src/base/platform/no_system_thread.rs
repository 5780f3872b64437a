//! Systems whose threads are not listed. See `system_thread.rs`.

use super::activity::Activity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SystemThread(pub u32);

impl SystemThread {
    pub(crate) const CAN_BE_LISTED: bool = false;

    pub(crate) fn current() -> Self {
        Self(0)
    }

    pub(crate) fn all() -> Vec<Self> {
        Vec::new()
    }

    pub(crate) fn cpu(self) -> Option<u64> {
        None
    }

    pub(crate) fn name(self) -> Option<String> {
        None
    }

    pub(crate) fn has_child(self) -> bool {
        false
    }

    pub(crate) fn waits_for_a_thread(self) -> Option<bool> {
        None
    }

    pub(crate) fn has_known_activities() -> bool {
        false
    }

    pub(crate) fn activity(self, _has_children: bool) -> Option<Activity> {
        None
    }
}

pub(crate) struct ThreadCount;

impl ThreadCount {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn has_grown(&self) -> bool {
        false
    }

    pub(crate) fn now() -> Option<usize> {
        None
    }
}

pub(crate) fn wake_promptly() {}

pub(crate) fn has_children() -> bool {
    false
}
