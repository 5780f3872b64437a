//! Samples the running address of every thread in the process.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::samples::{Inbox, Sample, Samples};
use crate::base::fork::Process;
use crate::base::platform;
use crate::base::platform::sampling::{Listener, SampleTimer, SystemThread};
use crate::base::sync::lock;
use crate::base::warn::warn;

/// How often the inbox is emptied, and at most how often new threads are looked for.
const ROUND: Duration = Duration::from_millis(20);
/// Looking for threads takes at most one part in this many of a core.
const SEARCH_SHARE: u32 = 500;
/// Each timer counts against the user's limit on pending signals.
const MOST_THREADS: usize = 1_024;
/// The tag of a thread that has not introduced itself.
const NO_TAG: usize = usize::MAX;

pub(crate) struct Sampler {
    /// Absent only while this is being dropped.
    running: Option<(Arc<State>, Listener)>,
    process: Process,
}

struct State {
    inbox: Arc<Inbox>,
    samples: Mutex<Samples>,
    /// Absent once sampling has had to stop.
    timers: Mutex<Option<FxHashMap<SystemThread, SampleTimer>>>,
}

impl Sampler {
    /// Starts sampling, or says on stderr why it cannot.
    ///
    /// `account_of` is given the tag of the sampled thread, if it has one, and says what to charge.
    /// It runs in a signal handler, so it must not lock, allocate or panic.
    pub(crate) fn start(
        account_of: impl Fn(Option<u32>) -> Option<u64> + Send + Sync + 'static,
    ) -> Option<Self> {
        let inbox = Arc::new(Inbox::new());
        let (samples, timers) = (Mutex::default(), Mutex::new(Some(FxHashMap::default())));
        let state = Arc::new(State { inbox: Arc::clone(&inbox), samples, timers });
        let listener = Listener::new(Box::new(move |tag, address| {
            account_of(tag.try_into().ok())
                .inspect(|&account| inbox.put(Sample { account, address }));
        }));
        let listener = listener.inspect_err(|cause| refuse(cause)).ok()?;

        let (weak, mut next_search) = (Arc::downgrade(&state), Instant::now());
        let helper = platform::spawn(move || {
            while weak.upgrade().map(|state| state.round(&mut next_search)).is_some() {
                std::thread::sleep(ROUND);
            }
        });
        helper
            .inspect_err(|error| refuse(format_args!("a thread could not be started: {error}")))
            .ok()?;
        Some(Self { running: Some((state, listener)), process: Process::current() })
    }

    /// Gives the calling thread's samples a tag from now on.
    pub(crate) fn introduce_thread(&self, tag: u32) {
        if let Some((state, _)) = &self.running
            && let Some(timers) = &mut *lock(&state.timers)
        {
            let thread = SystemThread::current();
            timers.remove(&thread);
            watch(timers, thread, tag as usize);
        }
    }

    /// The samples since the last call.
    pub(crate) fn take(&self) -> Samples {
        let Some((state, _)) = &self.running else { return Samples::default() };
        let mut samples = lock(&state.samples);
        state.inbox.empty_into(&mut samples);
        std::mem::take(&mut samples)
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

impl State {
    fn round(&self, next_search: &mut Instant) {
        self.inbox.empty_into(&mut lock(&self.samples));
        if Listener::is_displaced() && lock(&self.timers).take().is_some() {
            warn("sampling has stopped, since the program now has a handler for SIGURG");
        }
        if Instant::now() >= *next_search {
            let threads = self.watch_new_threads();
            *next_search = Instant::now() + SEARCH_SHARE * Duration::from_micros(threads as u64);
        }
    }

    /// A pool's threads may never make a span, so they have to be looked for. That takes about a
    /// microsecond for each thread, and this returns how many there are.
    fn watch_new_threads(&self) -> usize {
        let threads: FxHashSet<_> = SystemThread::all().into_iter().collect();
        if let Some(timers) = &mut *lock(&self.timers) {
            // A thread may have introduced itself since the list was made.
            timers.retain(|thread, _| threads.contains(thread) || thread.is_alive());
            threads.iter().for_each(|&thread| watch(timers, thread, NO_TAG));
        }
        threads.len()
    }
}

fn watch(timers: &mut FxHashMap<SystemThread, SampleTimer>, thread: SystemThread, tag: usize) {
    if timers.len() < MOST_THREADS && !timers.contains_key(&thread) {
        timers.extend(SampleTimer::start(thread, tag).map(|timer| (thread, timer)));
    }
}

fn refuse(cause: impl std::fmt::Display) {
    warn(format_args!("no functions will be sampled: {cause}"));
}
