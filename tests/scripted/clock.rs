//! A clock that moves only when told to.

use std::collections::HashMap;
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
}

impl ManualClock {
    pub fn advance(&self, time: Duration) {
        let mut state = self.0.lock().unwrap();
        state.now += time;
        state.threads.values_mut().filter(|thread| thread.1).for_each(|thread| thread.0 += time);
    }

    pub fn step_back(&self, time: Duration) {
        self.0.lock().unwrap().now -= time;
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

    fn process_cpu(&self) -> Option<Duration> {
        Some(self.0.lock().unwrap().threads.values().map(|thread| thread.0).sum())
    }
}
