//! The calls that took long enough to be printed as they end, on their way to the thread that
//! prints them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_queue::SegQueue;

use super::call::RecordedCall;
use crate::base::clock::Nanos;

/// The most calls that wait. It is more than the printer takes at once.
const MOST_WAITING: usize = 256;

pub(crate) struct SlowQueue {
    /// The least duration of a call that is printed.
    pub over: Nanos,
    waiting: SegQueue<RecordedCall>,
    skipped: AtomicU64,
}

impl SlowQueue {
    pub(crate) fn new(over: Nanos) -> Self {
        Self { over, waiting: SegQueue::new(), skipped: AtomicU64::new(0) }
    }

    /// Adds a copy of a call, or counts it as skipped if there is no room.
    ///
    /// A call that is not `certain` may turn out to be a worker's job, which is not printed. Such
    /// calls get only half of the room, and are not counted.
    pub(super) fn add(&self, call: &RecordedCall, is_certain: bool) {
        let room = if is_certain { MOST_WAITING } else { MOST_WAITING / 2 };
        if self.waiting.len() < room {
            self.waiting.push(call.clone());
        } else if is_certain {
            self.skipped.fetch_add(1, Relaxed);
        }
    }

    /// The calls that are waiting, oldest first, and how many were skipped since the last time.
    pub(crate) fn take(&self) -> (Vec<RecordedCall>, u64) {
        let calls = std::iter::from_fn(|| self.waiting.pop()).take(MOST_WAITING).collect();
        (calls, self.skipped.swap(0, Relaxed))
    }
}
