//! Gives each new thread a buffer, and takes it back when the thread ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::buffer::{Owner, ThreadBuffer};
use super::shared::{Settings, Shared};
use super::thread::ThreadState;
use super::timer::LOG_LIMIT;
use crate::base::fork::Process;
use crate::base::handoff::{Reader, Writer, handoff};
use crate::base::sync::lock;
use crate::base::thread::{HOME, Thread};
use crate::measure::{CpuClocks, Sampler};
use crate::place::SampledRow;

/// How many ended threads keep their buffers until the next collection, and so can be listed by
/// name. Past that, each new thread carries on in the oldest of those buffers. So a program that
/// starts threads for ever stays in bounded memory, even if nothing is ever collected.
const MOST_ENDED: usize = 64;

pub(super) struct Threads {
    pub shared: Arc<Shared>,
    pub process: Process,
    pub sampler: Option<Sampler>,
    started: AtomicU64,
    buffers: Mutex<Buffers>,
}

#[derive(Default)]
struct Buffers {
    /// The collector's ends of the buffers that it has yet to hear of.
    new: Vec<Reader<ThreadBuffer>>,
    /// The buffers of the threads that have ended since the last collection, oldest first.
    ended: VecDeque<Writer<ThreadBuffer>>,
}

impl Threads {
    pub(super) fn new(settings: Settings) -> Self {
        let (samples, shared) = (settings.samples, Arc::new(Shared::new(settings)));
        let sampled = Arc::clone(&shared);
        let account_of =
            move |stack| SampledRow::now(&sampled.places, stack).map(SampledRow::packed);
        let sampler = samples.then(|| Sampler::start(account_of)).flatten();
        let (started, buffers) = Default::default();
        Self { shared, process: Process::current(), sampler, started, buffers }
    }

    /// Starts recording on the calling thread, unless this is a forked child.
    pub(super) fn start(&self) -> Option<ThreadState> {
        let state = self.process.is_current().then(|| self.new_state())?;
        self.sampler
            .as_ref()
            .inspect(|sampler| sampler.introduce_thread(state.placer.stack().index));
        Some(state)
    }

    fn new_state(&self) -> ThreadState {
        // After four billion threads, numbers come round again, but never the home thread's.
        let number = match self.started.fetch_add(1, Relaxed) {
            0 => HOME,
            started => (started as u32).wrapping_add(1).max(HOME + 1),
        };
        let current = std::thread::current();
        let thread = Arc::new(Thread::new(number, current.name()));
        let clocks = CpuClocks::new(&self.shared.time, current.id());
        let owner = Arc::new(Owner { thread, clocks });
        let reused = {
            let ended = &mut lock(&self.buffers).ended;
            (ended.len() > MOST_ENDED).then(|| ended.pop_front()).flatten()
        };
        if let Some(buffer) = reused {
            return ThreadState::new(&self.shared, &owner, buffer);
        }
        let mut first = ThreadBuffer::new(&self.shared, &owner, None);
        first.stack.table.log.reserve(LOG_LIMIT);
        let second = ThreadBuffer::new(&self.shared, &owner, Some(&first));
        let (writer, reader) = handoff(first, second);
        let state = ThreadState::new(&self.shared, &owner, writer);
        lock(&self.buffers).new.push(reader);
        state
    }

    pub(super) fn end(&self, state: ThreadState) {
        // What the home thread ran must stay apart from what any other thread did.
        let is_home = state.placer.thread() == HOME;
        let buffer = state.end(&self.shared).filter(|_| !is_home);
        lock(&self.buffers).ended.extend(buffer);
    }

    /// Gives the collector its ends of the new buffers. It also lets go of the ended threads'
    /// buffers, so that they are freed once they have been read.
    pub(super) fn take_new_buffers(&self) -> Vec<Reader<ThreadBuffer>> {
        let buffers = std::mem::take(&mut *lock(&self.buffers));
        buffers.new
    }
}
