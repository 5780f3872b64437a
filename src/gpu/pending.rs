//! The work whose entry has ended, until the device has finished it too.
//!
//! It is polled as entries end, by a thread of the layer's own while there is any, and when a
//! profile is wanted. An exit handler may not call a driver, so whatever has not been polled by
//! then is missing from the report. Each queue is polled by one thread at a time. A span waits
//! for that thread only when the limit on pending events is reached, and it would otherwise be lost.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::task::Poll;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::ledger::{Job, Ledger};
use super::shutdown::{holding_off_exit, may_call_driver, stop_before_driver_does};
use super::work::{Measured, NoDeviceTime, QueueId, Work};
use crate::base::clock::Nanos;
use crate::base::platform::{self, Instant};
use crate::base::sync::lock;

/// Each entry that ends earns one credit, and polling a queue costs this many. So in the long run
/// a queue is polled after every eighth entry, and a short burst of entries is polled after each.
const POLL_COST: isize = 8;
const MOST_CREDIT: isize = 128 * POLL_COST;
/// How often the layer's own thread polls.
const TICK: Duration = Duration::from_millis(20);
/// How long a span waits for another thread's poll, if it would otherwise be lost.
const PATIENCE: Duration = Duration::from_secs(2);
/// A device that is waiting for launches finishes sooner than this after the last of them.
const BACKLOG_LAG: Nanos = 1_000_000;

/// A job, and the driver's events that time it. The ledger holds room for each of those.
pub(super) struct Launched {
    pub job: Job,
    pub work: Box<dyn Work>,
}

pub(super) struct Pending {
    ledger: Arc<Ledger>,
    queues: Mutex<FxHashMap<QueueId, Arc<Backlog>>>,
    credit: AtomicIsize,
    /// How much work has ever been pushed.
    pushed: AtomicUsize,
    /// Whether the layer's own thread is running. It changes only while `queues` is locked.
    is_watched: AtomicBool,
}

/// The pending work of one queue.
#[derive(Default)]
struct Backlog {
    /// In the order in which the entries ended, each with that moment.
    waiting: Mutex<VecDeque<(Nanos, Launched)>>,
    /// Whether work has come since the last poll began.
    has_new_work: AtomicBool,
    /// Whether the poll that is under way has outlasted a span's patience.
    is_stuck: AtomicBool,
    /// Held by the thread that is polling. It is the last moment at which work was seen unfinished.
    turn: Mutex<Nanos>,
}

impl Backlog {
    /// The thread that is polling may have lost its core, and waiting gives it one. If it is stuck in
    /// the driver instead, only the first to wait loses time.
    fn wait_for_turn(&self) -> Option<MutexGuard<'_, Nanos>> {
        let start = Instant::now();
        loop {
            match self.turn.try_lock() {
                Ok(turn) => return Some(turn),
                Err(TryLockError::Poisoned(turn)) => return Some(turn.into_inner()),
                Err(_) if self.is_stuck.load(Relaxed) => return None,
                Err(_) if start.elapsed() > PATIENCE => self.is_stuck.store(true, Relaxed),
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

impl Launched {
    /// Lets go of the events, and gives the ledger the result.
    pub(super) fn finish(self, result: Result<Measured, NoDeviceTime>, ledger: &Ledger) {
        ledger.release(self.work.events());
        drop(self.work);
        ledger.finish(self.job, result);
    }
}

impl Pending {
    pub(super) fn new(ledger: Arc<Ledger>) -> Self {
        Self {
            ledger,
            queues: Mutex::default(),
            credit: AtomicIsize::new(MOST_CREDIT),
            pushed: AtomicUsize::new(0),
            is_watched: AtomicBool::new(false),
        }
    }

    pub(super) fn push(self: &Arc<Self>, queue: QueueId, launched: Launched) {
        let ended = self.ledger.now();
        let was_watched = {
            let mut queues = lock(&self.queues);
            let backlog = queues.entry(queue).or_default();
            lock(&backlog.waiting).push_back((ended, launched));
            backlog.has_new_work.store(true, SeqCst);
            self.pushed.fetch_add(1, SeqCst);
            self.is_watched.swap(true, Relaxed)
        };
        if !was_watched {
            stop_before_driver_does();
            let pending = Arc::downgrade(self);
            // Without the thread, results still arrive in the other two ways.
            let _ = platform::spawn(move || Self::watch(&pending));
        }
    }

    /// Makes room for so many events or tickets. That fails only if the limit is taken up by work
    /// that has been seen to be unfinished, and not by work that has merely not been polled.
    pub(super) fn hold(&self, count: usize) -> Result<(), NoDeviceTime> {
        let mut room = self.ledger.hold(count);
        while room.is_err() && may_call_driver() {
            let pushed = self.pushed.load(SeqCst);
            for backlog in self.backlogs() {
                if let Some(turn) = backlog.wait_for_turn()
                    && backlog.has_new_work.load(SeqCst)
                {
                    self.poll(&backlog, turn);
                }
            }
            // When there is no room no entry ends, so older work has to be polled from here too.
            room = self.ledger.hold(count).or_else(|_| {
                self.poll_if_due();
                self.ledger.hold(count)
            });
            // Otherwise, other threads have used up the room that was made.
            if self.pushed.load(SeqCst) == pushed {
                break;
            }
        }
        room
    }

    /// Polls if that is due, leaving out any queue that another thread is polling.
    pub(super) fn poll_if_due(&self) {
        if self.earn(1) < POLL_COST {
            return;
        }
        for backlog in self.backlogs() {
            if let Ok(turn) = backlog.turn.try_lock() {
                let in_vain = self.poll(&backlog, turn);
                self.earn(-POLL_COST.max(in_vain as isize));
            }
        }
    }

    /// Polls every queue, and says whether nothing is left.
    pub(super) fn poll_all(&self) -> bool {
        for backlog in &self.backlogs() {
            self.poll(backlog, lock(&backlog.turn));
        }
        self.backlogs().iter().all(|backlog| {
            let _turn = lock(&backlog.turn);
            lock(&backlog.waiting).is_empty()
        })
    }

    /// Changes the credit, and returns what there is now. A debt is limited as savings are.
    fn earn(&self, amount: isize) -> isize {
        // A change that is lost to another thread's only moves a poll a little.
        let credit = (self.credit.load(Relaxed) + amount).clamp(-MOST_CREDIT, MOST_CREDIT);
        self.credit.store(credit, Relaxed);
        credit
    }

    /// Those that have work, or that some thread is polling. The others are forgotten.
    fn backlogs(&self) -> Vec<Arc<Backlog>> {
        let mut queues = lock(&self.queues);
        queues.retain(|_, it| Arc::strong_count(it) > 1 || !lock(&it.waiting).is_empty());
        queues.values().cloned().collect()
    }

    /// Finishes all of a queue's work that the device has completed. Returns how many polls found
    /// work that was still running.
    fn poll(&self, backlog: &Backlog, mut seen_unfinished: MutexGuard<'_, Nanos>) -> usize {
        backlog.has_new_work.store(false, SeqCst);
        backlog.is_stuck.store(false, Relaxed);
        let mut waiting = std::mem::take(&mut *lock(&backlog.waiting));
        let Some((_, first)) = waiting.front() else { return 0 };
        let prepared = first.work.prepare_to_poll();
        let now = self.ledger.now();
        let mut finished = Vec::new();
        let mut unfinished = Vec::new();
        while let Some((ended, mut launched)) = waiting.pop_front() {
            let held = launched.work.events();
            let poll = match &prepared {
                Ok(_) => launched.work.poll(),
                // This thread may not call the driver, but another may.
                Err(NoDeviceTime::Skipped) => Poll::Pending,
                Err(reason) => Poll::Ready(Err(reason.clone())),
            };
            self.ledger.release(held - launched.work.events());
            launched.job.was_backlogged = seen_unfinished.saturating_sub(ended) >= BACKLOG_LAG;
            let holds_up_the_rest = poll.is_pending() && launched.work.is_in_order();
            match poll {
                Poll::Ready(result) => finished.push((launched, result)),
                Poll::Pending => unfinished.push((ended, launched)),
            }
            if holds_up_the_rest {
                break;
            }
        }
        let in_vain = unfinished.len();
        if in_vain > 0 && prepared.is_ok() {
            *seen_unfinished = now;
        }
        // Dropping work may destroy what the thread was prepared with, so this comes first.
        drop(prepared);
        unfinished.into_iter().rev().for_each(|item| waiting.push_front(item));
        {
            let mut newer = lock(&backlog.waiting);
            waiting.append(&mut newer);
            *newer = waiting;
        }
        finished.into_iter().for_each(|(launched, result)| launched.finish(result, &self.ledger));
        in_vain
    }

    /// The layer's own thread, which ends once nothing is pending.
    fn watch(pending: &Weak<Self>) {
        let tick = || {
            let pending = pending.upgrade()?;
            pending.ledger.recorder.without_recording(|| pending.poll_all());
            let queues = lock(&pending.queues);
            pending.is_watched.store(!queues.is_empty(), Relaxed);
            (!queues.is_empty()).then_some(())
        };
        loop {
            std::thread::sleep(TICK);
            if holding_off_exit(tick).flatten().is_none() {
                return;
            }
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !may_call_driver() || !self.ledger.recorder.is_live() {
            std::mem::forget(std::mem::take(&mut self.queues));
        }
    }
}
