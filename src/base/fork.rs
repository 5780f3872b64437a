//! Tells a forked child from its parent.
//!
//! The child has copies of the parent's numbers, and of locks held by threads that it does not
//! have. So whatever was made before the fork does nothing in the child.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process that made this value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    forks: u32,
}

impl Process {
    pub(crate) fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        static WATCH: Once = Once::new();
        WATCH.call_once(|| super::platform::in_forked_child(count_fork));
        Self { forks: FORKS.load(Relaxed) }
    }

    pub(crate) fn is_current(self) -> bool {
        self.forks == FORKS.load(Relaxed)
    }
}
