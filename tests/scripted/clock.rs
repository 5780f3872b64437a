//! A clock that moves only when told to.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct ManualClock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: Duration,
    /// Each thread's CPU time, and whether it is on a processor.
    threads: HashMap<ThreadId, (Duration, bool)>,
    blocks: HashMap<ThreadId, u64>,
    hides_blocks: bool,
    /// The threads that have blocked, and not run since.
    asleep: HashSet<ThreadId>,
    /// The threads that are waiting for a core, and how long each thread has so far.
    in_queue: HashSet<ThreadId>,
    queued: HashMap<ThreadId, Duration>,
}

impl ManualClock {
    /// A clock that does not say how often threads block, as on every system but Linux.
    pub fn without_blocks() -> Self {
        Self(Arc::new(Mutex::new(State { hides_blocks: true, ..State::default() })))
    }

    pub fn advance(&self, time: Duration) {
        let state = &mut *self.0.lock().unwrap();
        state.now += time;
        for (&thread, (cpu, is_computing)) in &mut state.threads {
            if *is_computing {
                *cpu += time;
            } else if state.in_queue.contains(&thread) {
                *state.queued.entry(thread).or_default() += time;
            } else if state.asleep.insert(thread) {
                *state.blocks.entry(thread).or_default() += 1;
            }
        }
    }

    /// Notes that the thread has run, so that it blocks anew if it waits when time next passes.
    pub fn wake(&self, thread: ThreadId) {
        self.0.lock().unwrap().asleep.remove(&thread);
    }

    pub fn step_back(&self, time: Duration) {
        self.0.lock().unwrap().now -= time;
    }

    pub fn set_queued(&self, thread: ThreadId, is_queued: bool) {
        let in_queue = &mut self.0.lock().unwrap().in_queue;
        _ = if is_queued { in_queue.insert(thread) } else { in_queue.remove(&thread) };
    }

    pub fn set_computing(&self, thread: ThreadId, computing: bool) {
        self.0.lock().unwrap().threads.entry(thread).or_default().1 = computing;
    }
}

impl tracing_timetree::Clock for ManualClock {
    fn now(&self) -> Duration {
        self.0.lock().unwrap().now
    }

    fn thread_cpu(&self, thread: ThreadId) -> Option<Duration> {
        Some(self.0.lock().unwrap().threads.entry(thread).or_default().0)
    }

    fn thread_blocks(&self, thread: ThreadId) -> Option<u64> {
        let mut state = self.0.lock().unwrap();
        state.asleep.remove(&thread);
        (!state.hides_blocks).then(|| state.blocks.get(&thread).copied().unwrap_or(0))
    }

    fn thread_queued(&self, thread: ThreadId) -> Option<Duration> {
        Some(self.0.lock().unwrap().queued.get(&thread).copied().unwrap_or_default())
    }

    fn process_cpu(&self) -> Option<Duration> {
        Some(self.0.lock().unwrap().threads.values().map(|thread| thread.0).sum())
    }
}
