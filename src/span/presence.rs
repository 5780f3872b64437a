//! Keeps track of whether any thread is inside a span.
//!
//! A span's life is a series of periods. One begins when a thread enters the span while no other
//! is inside, and lasts until all threads have left. The thread that opens a period is nearly
//! always alone in it, so it leaves with a plain store. Only those that join it are counted.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::base::sync::{AtomicU32, AtomicU64};
use crate::base::thread::ThreadNumber;

#[derive(Debug, Default)]
pub(crate) struct SharedPresence {
    /// The latest period in the upper half, and the threads that have joined it in the lower.
    state: AtomicU64,
    /// The thread that opened the latest period, until it leaves.
    opener: AtomicU32,
    /// The latest period whose opener has left.
    left: AtomicU32,
}

/// What a [`SharedPresence`] said at one moment.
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

    /// Whether one thread is inside, and no other has been before.
    pub(crate) fn is_first_entry_alone(self) -> bool {
        (self.state, self.left) == (1 << 32, 0)
    }

    /// Whether one thread has been inside, once, and has left.
    #[inline]
    pub(crate) fn has_been_left_once(self) -> bool {
        self.state == 1 << 32 && self.left == 1
    }

    /// The number of the present or latest period, from 1.
    #[inline]
    pub(crate) fn period(self) -> u64 {
        self.state >> 32
    }
}

impl SharedPresence {
    #[inline]
    pub(crate) fn reset(&self) {
        self.state.store(0, Relaxed);
        self.opener.store(0, Relaxed);
        self.left.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn load(&self) -> Presence {
        // In this order, `left` is never of a later period than `state`.
        let left = self.left.load(Acquire);
        Presence { state: self.state.load(Acquire), left }
    }

    /// Counts one more thread inside, and returns how things stood before.
    #[inline(always)]
    pub(crate) fn arrive(&self, thread: ThreadNumber) -> Presence {
        // Most spans are entered only once.
        if self.state.load(Relaxed) == 0
            && self.state.compare_exchange(0, 1 << 32, AcqRel, Relaxed).is_ok()
        {
            self.opener.store(thread, Relaxed);
            return Presence { state: 0, left: 0 };
        }
        loop {
            let before = self.load();
            let state = match before.is_entered() {
                true => before.state + 1,
                false => ((before.period() + 1) << 32).max(1 << 32),
            };
            if self.state.compare_exchange(before.state, state, AcqRel, Relaxed).is_ok() {
                if !before.is_entered() {
                    self.opener.store(thread, Relaxed);
                }
                return before;
            }
        }
    }

    /// Notes that `thread` is no longer inside.
    #[inline]
    pub(crate) fn leave(&self, thread: ThreadNumber) {
        if thread == self.opener.load(Relaxed) || !self.leave_as_joiner() {
            self.opener.store(0, Relaxed);
            self.left.store((self.state.load(Relaxed) >> 32) as u32, Release);
        }
    }

    #[inline(always)]
    fn leave_as_joiner(&self) -> bool {
        self.state
            .fetch_update(Release, Relaxed, |state| (state as u32 > 0).then(|| state - 1))
            .is_ok()
    }
}
