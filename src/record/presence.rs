//! Counts the threads that are inside one span.
//!
//! A stint lasts while any thread is inside. The thread that opens it, which is nearly always
//! the only one, leaves with a plain store. Those that join it are counted.
//!
//! `tests/loom.rs` compiles this file against loom's atomics.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{AtomicU32, AtomicU64, ThreadNumber};

#[derive(Debug, Default)]
pub(crate) struct Entries {
    /// The latest stint in the upper half, and the threads that have joined it in the lower.
    state: AtomicU64,
    /// The thread that opened the latest stint, until it leaves.
    opener: AtomicU32,
    /// The latest stint whose opener has left.
    left: AtomicU32,
}

/// How a span stood at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Presence {
    state: u64,
    left: u32,
}

impl Presence {
    #[inline]
    pub(crate) fn is_entered(self) -> bool {
        self.state != u64::from(self.left) << 32
    }

    #[inline]
    pub(crate) fn was_ever_entered(self) -> bool {
        self.state != 0
    }

    /// The number of the present or latest stint, from 1.
    #[inline]
    pub(crate) fn stint(self) -> u64 {
        self.state >> 32
    }
}

impl Entries {
    #[inline]
    pub(crate) fn reset(&self) {
        self.state.store(0, Relaxed);
        self.opener.store(0, Relaxed);
        self.left.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn presence(&self) -> Presence {
        // In this order, `left` is never of a later stint than `state`.
        let left = self.left.load(Acquire);
        Presence { state: self.state.load(Acquire), left }
    }

    /// Counts one more thread inside, and returns how things stood before.
    #[inline]
    pub(crate) fn arrive(&self, thread: ThreadNumber) -> Presence {
        loop {
            let before = self.presence();
            let state = match before.is_entered() {
                true => before.state + 1,
                false => ((before.stint() + 1) << 32).max(1 << 32),
            };
            if self.state.compare_exchange(before.state, state, AcqRel, Relaxed).is_ok() {
                if !before.is_entered() {
                    self.opener.store(thread, Relaxed);
                }
                return before;
            }
        }
    }

    /// Counts one thread fewer inside: `thread`, or if that is not known, any.
    #[inline]
    pub(crate) fn leave(&self, thread: Option<ThreadNumber>) {
        if thread == Some(self.opener.load(Relaxed)) || !self.leave_as_joiner() {
            self.opener.store(0, Relaxed);
            self.left.store((self.state.load(Relaxed) >> 32) as u32, Release);
        }
    }

    #[inline(never)]
    fn leave_as_joiner(&self) -> bool {
        self.state
            .fetch_update(Release, Relaxed, |state| (state as u32 > 0).then(|| state - 1))
            .is_ok()
    }
}
