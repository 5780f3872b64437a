//! The layer's own thread, which looks at the process's other threads now and then.
//!
//! A thread's name and CPU clock are gone once it ends, and nothing tells the layer what a thread
//! is waiting for. So these have to be read from outside, while it lives. The watcher also does the
//! sampler's chores.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::locals::{is_thread_ending, without_recording};
use super::observer::Observer;
use super::pace::Pace;
use super::roll::{List, Member, Roll};
use super::shared::Shared;
use super::threads::Threads;
use crate::base::clock::Nanos;
use crate::base::platform::{self, Fences, SystemThread, ThreadCount};
use crate::base::thread::{HOME, ThreadNumber};
use crate::base::warn::warn;
use crate::measure::Sampling;
use crate::place::SampledRow;

/// In one round, no more threads than this are asked what they are waiting for.
const MOST_ASKED: usize = 4;

/// The watcher's references are weak, and are upgraded for one round at a time. So it keeps nothing
/// alive, and ends when the layer is dropped.
struct Watcher {
    shared: Weak<Shared>,
    roll: Weak<Roll>,
    sampling: Option<Weak<Sampling>>,
}

/// A watcher that starts once the program has a second thread. With one thread, all time is
/// critical and there is no other thread to name.
pub(super) struct LaterWatcher {
    count: ThreadCount,
    has_started: AtomicBool,
}

/// Starts the watcher if it is needed now, or returns one to start later. `is_wanted` is the user's
/// choice, if there is one. No thread may have begun to record.
pub(super) fn start(threads: &mut Threads, is_wanted: Option<bool>) -> Option<LaterWatcher> {
    let samples = threads.sampler.is_some();
    let can_scan = SystemThread::CAN_BE_LISTED && threads.shared.time.injected().is_none();
    if !(samples || (is_wanted != Some(false) && can_scan)) {
        return None;
    }
    threads.roll = Arc::new(Roll::new(can_scan));
    // Set the fences up now. That takes milliseconds once the process has a second thread.
    Fences::get();
    if !samples && is_wanted.is_none() && ThreadCount::now() == Some(1) {
        return Some(LaterWatcher {
            count: ThreadCount::new(),
            has_started: AtomicBool::new(false),
        });
    }
    if let Err(error) = Watcher::spawn(threads)
        && threads.sampler.take().is_some()
    {
        warn(format_args!("no functions will be sampled: a thread could not be started: {error}"));
    }
    None
}

impl LaterWatcher {
    /// This is called after each long gap, and starting a thread makes one. `caller` is the thread
    /// that had the gap.
    #[inline]
    pub(super) fn start_if_due(&self, threads: &Threads, caller: ThreadNumber) {
        if !self.has_started.load(Relaxed) && (caller != HOME || self.count.has_grown()) {
            self.start(threads);
        }
    }

    #[cold]
    fn start(&self, threads: &Threads) {
        if !is_thread_ending() && !self.has_started.swap(true, Relaxed) {
            // Without a watcher the profile has no critical path, and is otherwise the same.
            let _ = Watcher::spawn(threads);
        }
    }
}

impl Watcher {
    fn spawn(threads: &Threads) -> std::io::Result<()> {
        let watcher = Self {
            shared: Arc::downgrade(&threads.shared),
            roll: Arc::downgrade(&threads.roll),
            sampling: threads.sampling().map(Arc::downgrade),
        };
        let began = if threads.roll.scans { threads.shared.time.now(0) } else { 0 };
        threads.roll.list.change(move |list| list.watched_since = began);
        platform::spawn(move || watcher.run(began)).map(drop)
    }

    fn run(self, began: Nanos) {
        // The watcher opens files, and so wants a table of descriptors of its own. Without one, the
        // program might close the watcher's descriptor and open a file with the same number, which
        // the watcher would then close. That risk is taken only if sampling was asked for.
        if !platform::use_own_descriptors() && self.sampling.is_none() {
            return;
        }
        platform::wake_promptly();
        if let Some(roll) = self.roll.upgrade().filter(|roll| roll.scans) {
            without_recording(|| roll.list.read(|list| list.observer = Observer::new(began)));
        }
        let mut pace = Pace::new();
        while platform::sleep(pace.next_sleep(self.sampling.is_some()))
            && let Some((roll, shared)) = self.roll.upgrade().zip(self.shared.upgrade())
        {
            let sampling = self.sampling.as_ref().and_then(Weak::upgrade);
            let round = |list: &mut List| {
                if pace.may_look() {
                    pace.note_look(look(&shared, &roll, list, sampling.as_deref()));
                }
                if let Some(sampling) = &sampling {
                    gather_samples(&shared, &roll, list, sampling);
                    pace.excuse();
                }
            };
            // The round allocates, and the program's allocator may open spans. Those must not be
            // recorded.
            without_recording(|| roll.list.read(round));
        }
    }
}

/// Takes in the new samples. If some were guessed to be work for a row, it also looks at what the
/// threads in that row are waiting for, as evidence for the guess.
fn gather_samples(shared: &Shared, roll: &Roll, list: &List, sampling: &Sampling) {
    let guessed = sampling.round(&list.census);
    if !roll.scans || guessed.is_empty() {
        return;
    }
    let row_of = |member: &Member| SampledRow::now(&shared.places, Some(member.stack));
    let owners = list.members.iter().filter_map(|(&key, member)| match row_of(member) {
        SampledRow::Own(row) if guessed.contains(&row) => Some((key, member, row)),
        _ => None,
    });
    for (key, member, row) in owners.take(MOST_ASKED) {
        let waits = SystemThread(key).waits_for_a_thread();
        if let Some(for_a_thread) = waits.filter(|_| row_of(member) == SampledRow::Own(row)) {
            sampling.note_wait(row, for_a_thread);
        }
    }
}

/// Looks for threads and child processes, and at what the threads are doing. Returns the CPU time
/// that the process has used since the last look, if that is known.
fn look(
    shared: &Shared,
    roll: &Roll,
    list: &mut List,
    sampling: Option<&Sampling>,
) -> Option<Nanos> {
    if !roll.scans {
        if let Some(sampling) = sampling {
            sampling.watch_only(SystemThread::all());
        }
        return None;
    }
    let has_children = platform::has_children();
    if has_children {
        let parents = list.members.iter().filter(|(key, _)| SystemThread(**key).has_child());
        roll.children.note_sighting(parents.map(|(_, member)| &*member.last_sighting));
    }
    let used = list.scan();
    list.observe(shared, has_children, Observer::look);
    if let Some(sampling) = sampling {
        sampling.watch_only(list.census.keys().map(SystemThread).collect());
    }
    Some(used)
}
