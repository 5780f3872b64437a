//! Gives each new thread a buffer, and takes it back when the thread ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::buffer::{RecordingThread, ThreadBuffer};
use super::roll::Roll;
use super::shared::{Settings, Shared};
use super::thread::ThreadState;
use super::timer::LOG_LIMIT;
use crate::base::fork::Process;
use crate::base::handoff::{Reader, Writer, handoff};
use crate::base::sync::lock;
use crate::base::thread::{HOME, Thread, current_name};
use crate::base::warn::warn;
use crate::measure::{CpuClocks, Sampler, Sampling};
use crate::place::SampledRow;

/// How many ended threads keep their buffers until the next collection, and so can be listed by
/// name. Past that, each new thread carries on in the oldest of those buffers. So a program that
/// starts threads for ever stays in bounded memory, even if nothing is ever collected.
const MOST_ENDED: usize = 64;

pub(super) struct Threads {
    pub shared: Arc<Shared>,
    pub process: Process,
    pub roll: Arc<Roll>,
    pub sampler: Option<Sampler>,
    started: AtomicU64,
    buffers: Mutex<Buffers>,
}

#[derive(Default)]
struct Buffers {
    /// The reading ends of the buffers that the collector does not know of yet.
    new: Vec<Reader<ThreadBuffer>>,
    /// The buffers of the threads that have ended since the last collection, oldest first.
    ended: VecDeque<Writer<ThreadBuffer>>,
}

impl Threads {
    pub(super) fn new(settings: Settings) -> Self {
        let Settings { samples, samples_if_possible, .. } = settings;
        let shared = Arc::new(Shared::new(settings));
        let sampled = Arc::clone(&shared);
        let row_of = move |stack| {
            (SampledRow::now(&sampled.places, stack), SampledRow::frame_now(&sampled.places, stack))
        };
        let sampler = (samples || samples_if_possible).then(|| Sampler::start(row_of));
        if samples && let Some(Err(cause)) = sampler {
            warn(format_args!("no functions will be sampled: {cause}"));
        }
        Self {
            shared,
            process: Process::current(),
            roll: Arc::new(Roll::new(false)),
            sampler: sampler.and_then(Result::ok),
            started: AtomicU64::new(0),
            buffers: Mutex::default(),
        }
    }

    pub(super) fn sampling(&self) -> Option<&Arc<Sampling>> {
        self.sampler.as_ref()?.sampling()
    }

    /// Starts recording on the calling thread, unless this is a forked child. `is_ending` says
    /// whether the thread's destructors have begun.
    pub(super) fn start(&self, is_ending: bool) -> Option<ThreadState> {
        if !self.process.is_current() {
            return None;
        }
        let mut state = self.new_state(is_ending);
        if let Some(sampling) = self.sampling() {
            state.is_sampled = true;
            state.has_extras = true;
            sampling.introduce_thread(state.placer.stack().index);
        }
        Some(state)
    }

    fn new_state(&self, is_ending: bool) -> ThreadState {
        // After four billion threads, numbers come round again, but never the home thread's.
        let number = match self.started.fetch_add(1, Relaxed) {
            0 => HOME,
            started => (started as u32).wrapping_add(1).max(HOME + 1),
        };
        let thread = Arc::new(Thread::new(number, current_name()));
        let clocks = CpuClocks::new(&self.shared.time, is_ending);
        let recorded_by = Arc::new(RecordingThread { thread, clocks });
        let reused = {
            let ended = &mut lock(&self.buffers).ended;
            if ended.len() > MOST_ENDED { ended.pop_front() } else { None }
        };
        if let Some(buffer) = reused {
            return ThreadState::new(&self.shared, &self.roll, &recorded_by, buffer);
        }
        let mut first = ThreadBuffer::new(&self.shared, &recorded_by, None);
        first.stack.table.log.reserve(LOG_LIMIT);
        let second = ThreadBuffer::new(&self.shared, &recorded_by, Some(&first));
        let (writer, reader) = handoff(first, second);
        let state = ThreadState::new(&self.shared, &self.roll, &recorded_by, writer);
        lock(&self.buffers).new.push(reader);
        state
    }

    pub(super) fn end(&self, state: ThreadState) {
        // The home thread's buffer is never passed on, since the checks of guesses need to know
        // which rows that thread ran.
        let is_home = state.placer.thread() == HOME;
        let ThreadBuffer { recorded_by, off_cpu, .. } = state.buffer.peek();
        // An injected clock may need thread-locals that are gone by now.
        let cpu = match self.shared.time.injected() {
            Some(_) => off_cpu.thread_cpu(),
            None => recorded_by.clocks.thread_cpu(),
        };
        self.roll.note_end(&recorded_by.thread, cpu);
        let buffer = state.end(&self.shared).filter(|_| !is_home);
        lock(&self.buffers).ended.extend(buffer);
    }

    /// Gives the collector the reading ends of the new buffers. It also lets go of the ended
    /// threads' buffers, so that they are freed once they have been read.
    pub(super) fn take_new_buffers(&self) -> Vec<Reader<ThreadBuffer>> {
        let buffers = std::mem::take(&mut *lock(&self.buffers));
        buffers.new
    }
}
