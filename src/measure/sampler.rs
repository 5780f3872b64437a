//! Samples the stack of every thread in the process.

use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use super::census::Census;
use super::inbox::{Inbox, RawSample};
use super::samples::{Samples, SeenWaits};
use super::stack_copies::StackCopies;
use super::tally::Tally;
use crate::base::deferring::Deferring;
use crate::base::fork::Process;
use crate::base::platform::sampling::{Listener, ListenerId, SampleTimer, keep_out_of_handlers};
use crate::base::platform::{SpanFrame, SystemThread};
use crate::base::sync::lock;
use crate::place::SampledRow;
use crate::tree::RowId;

/// Each timer counts against the user's limit on pending signals.
const MOST_THREADS: usize = 1_024;
/// The tag of a thread that has not introduced itself.
const NO_TAG: u32 = u32::MAX;

/// Samples arrive for as long as this lives.
pub(crate) struct Sampler {
    /// Absent only while this is being dropped.
    running: Option<(Arc<Sampling>, Listener)>,
    process: Process,
}

/// The timers and their samples. Some thread has to call [`Self::round`] every few milliseconds.
pub(crate) struct Sampling {
    inbox: Arc<Inbox>,
    /// Absent if the system had no room for them.
    stacks: Option<Arc<StackCopies>>,
    tally: Mutex<Tally>,
    timers: Deferring<Timers>,
}

struct Timers {
    listener: ListenerId,
    /// Absent once sampling has had to stop.
    by_thread: Option<FxHashMap<SystemThread, SampleTimer>>,
    /// The first reason why samples are missing.
    trouble: Option<String>,
}

impl Sampler {
    /// Starts sampling. The error says why there can be no samples.
    ///
    /// `row_of` is given the tag of the sampled thread, if it has one. It returns the thread's row,
    /// and where the thread entered that row's span. It runs in a signal handler, so it must not
    /// lock, allocate or panic.
    pub(crate) fn start(
        row_of: impl Fn(Option<u32>) -> (SampledRow, Option<SpanFrame>) + Send + Sync + 'static,
    ) -> Result<Self, &'static str> {
        let inbox = Arc::new(Inbox::new());
        let stacks = Listener::IS_SUPPORTED.then(StackCopies::new).flatten().map(Arc::new);
        let (handlers_inbox, handlers_stacks) = (Arc::clone(&inbox), stacks.clone());
        let listener = Listener::new(Box::new(move |tag, registers, ticks| {
            let (row, span) = row_of(Some(tag).filter(|&tag| tag != NO_TAG));
            handlers_inbox.put(|| RawSample {
                row,
                thread: SystemThread::current().0,
                address: registers.code,
                ticks,
                stack: handlers_stacks.as_ref().and_then(|stacks| stacks.make(registers, span)),
            });
        }))?;
        keep_out_of_handlers();

        let by_thread = Some(FxHashMap::default());
        let timers = Timers { listener: listener.id, by_thread, trouble: None };
        let timers = Deferring::new(timers, MOST_THREADS);
        let sampling = Arc::new(Sampling { inbox, stacks, tally: Mutex::default(), timers });
        Ok(Self { running: Some((sampling, listener)), process: Process::current() })
    }

    pub(crate) fn sampling(&self) -> Option<&Arc<Sampling>> {
        self.running.as_ref().map(|(sampling, _)| sampling)
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // In a forked child, the numbers of our timers may by now be those of the child's own.
        if !self.process.is_current() {
            std::mem::forget(self.running.take());
        }
    }
}

impl Sampling {
    /// Gives the calling thread's samples a tag from now on.
    pub(crate) fn introduce_thread(&self, tag: u32) {
        keep_out_of_handlers();
        let thread = SystemThread::current();
        self.timers.change(move |timers| {
            if let Some(by_thread) = &mut timers.by_thread {
                by_thread.remove(&thread);
            }
            timers.watch(thread, tag);
        });
    }

    /// Samples these threads, and lets go of the timers of those that have ended.
    pub(crate) fn watch_only(&self, threads: Vec<SystemThread>) {
        self.timers.read(|timers| timers.watch_only(threads.into_iter().collect()));
    }

    /// Empties the inbox, and returns the rows that were guessed for the samples in it.
    pub(crate) fn round(&self, census: &Census) -> FxHashSet<RowId> {
        keep_out_of_handlers();
        // Reading also makes the changes that have had to wait.
        self.timers.read(|timers| {
            if Listener::is_displaced() {
                timers.stop();
            }
        });
        let raw = self.gather(&mut lock(&self.tally), census);
        raw.iter().flat_map(|sample| sample.row.guesses()).copied().collect()
    }

    /// Notes that a thread in `row` is blocked at this moment.
    pub(crate) fn note_wait(&self, row: RowId, for_a_thread: bool) {
        let seen = SeenWaits { all: 1, for_a_thread: for_a_thread.into() };
        lock(&self.tally).samples.waits.entry(row).or_default().add(seen);
    }

    /// The samples since the last call.
    pub(crate) fn take(&self, census: &Census) -> Samples {
        let mut tally = lock(&self.tally);
        self.gather(&mut tally, census);
        tally.take()
    }

    /// A sentence that says why samples are missing, if any are.
    pub(crate) fn trouble(&self) -> Option<String> {
        self.timers.read(|timers| timers.trouble.clone())
    }

    fn gather(&self, tally: &mut Tally, census: &Census) -> Vec<RawSample> {
        let raw: Vec<_> = self.inbox.drain().collect();
        tally.add(&raw, self.stacks.as_deref(), census);
        raw
    }
}

impl Timers {
    fn watch(&mut self, thread: SystemThread, tag: u32) {
        let Some(by_thread) = &mut self.by_thread else { return };
        if by_thread.contains_key(&thread) {
            return;
        }
        if by_thread.len() >= MOST_THREADS {
            self.trouble.get_or_insert_with(|| {
                format!("some threads were not sampled, since there were over {MOST_THREADS}")
            });
            return;
        }
        match SampleTimer::start(thread, self.listener, tag) {
            Ok(timer) => _ = by_thread.insert(thread, timer),
            Err(error) if thread.cpu().is_some() => {
                self.trouble.get_or_insert_with(|| {
                    format!("threads were not sampled, since the system refused a timer: {error}")
                });
            }
            // The thread has ended since it was seen.
            Err(_) => {}
        }
    }

    fn watch_only(&mut self, threads: FxHashSet<SystemThread>) {
        if let Some(by_thread) = &mut self.by_thread {
            // A thread may have introduced itself since the list was made.
            by_thread.retain(|thread, _| threads.contains(thread) || thread.cpu().is_some());
        }
        for thread in threads {
            self.watch(thread, NO_TAG);
        }
    }

    fn stop(&mut self) {
        self.by_thread = None;
        self.trouble.get_or_insert_with(|| {
            "sampling stopped when the program put in a handler for SIGURG".to_owned()
        });
    }
}
