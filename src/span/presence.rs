//! Keeps track of whether any thread is inside a span.
//!
//! A span's life is a series of *periods*. A period begins when a thread enters the span while no
//! other is inside, and lasts until all threads have left. Each poll of a future is one period.
//!
//! ```text
//! thread 1   [ enter ....... exit ]              [ enter .. exit ]
//! thread 2           [ enter ........ exit ]
//!            |---------- period 1 ---------|     |-- period 2 ---|
//! ```
//!
//! The first thread of a period is nearly always alone in it, so it leaves with plain stores. Only
//! the threads that join it are counted, and pay for an atomic update when they leave.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::base::sync::{AtomicU32, AtomicU64};
use crate::base::thread::ThreadNumber;

#[derive(Debug, Default)]
pub(crate) struct SharedPresence {
    /// The upper 32 bits have the number of the latest period. The lower have the number of threads
    /// that have joined it and are still inside.
    state: AtomicU64,
    /// The thread that began the latest period, or zero once it has left.
    first_thread: AtomicU32,
    /// The number of the latest period whose first thread has left.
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
        // Nobody is inside if the latest period's first thread has left, and no joiners remain.
        self.state != u64::from(self.left) << 32
    }

    #[inline]
    pub(crate) fn was_ever_entered(self) -> bool {
        self.state != 0
    }

    /// Whether the span is in its first period, and the thread that began it is the only one
    /// inside.
    pub(crate) fn is_first_entry_alone(self) -> bool {
        (self.state, self.left) == (1 << 32, 0)
    }

    /// Whether the span has had exactly one period, and that is over.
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
        self.first_thread.store(0, Relaxed);
        self.left.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn load(&self) -> Presence {
        // Reading `left` first makes sure that it is not from a later period than `state`.
        let left = self.left.load(Acquire);
        Presence { state: self.state.load(Acquire), left }
    }

    /// Counts one more thread inside, and returns the presence from just before that.
    #[inline(always)]
    pub(crate) fn arrive(&self, thread: ThreadNumber) -> Presence {
        // Most spans are entered only once.
        if self.state.load(Relaxed) == 0
            && self.state.compare_exchange(0, 1 << 32, AcqRel, Relaxed).is_ok()
        {
            self.first_thread.store(thread, Relaxed);
            return Presence { state: 0, left: 0 };
        }
        loop {
            let before = self.load();
            let state = if before.is_entered() {
                before.state + 1
            } else {
                // If the period's number wraps round, it skips zero, which means "never entered".
                ((before.period() + 1) << 32).max(1 << 32)
            };
            if self.state.compare_exchange(before.state, state, AcqRel, Relaxed).is_ok() {
                if !before.is_entered() {
                    self.first_thread.store(thread, Relaxed);
                }
                return before;
            }
        }
    }

    /// Notes that `thread` is no longer inside.
    #[inline]
    pub(crate) fn leave(&self, thread: ThreadNumber) {
        if thread == self.first_thread.load(Relaxed) || !self.leave_as_joiner() {
            self.first_thread.store(0, Relaxed);
            self.left.store((self.state.load(Relaxed) >> 32) as u32, Release);
        }
    }

    /// Counts one joiner fewer, and says whether there was one.
    #[inline(always)]
    fn leave_as_joiner(&self) -> bool {
        self.state
            .fetch_update(Release, Relaxed, |state| (state as u32 > 0).then(|| state - 1))
            .is_ok()
    }
}
