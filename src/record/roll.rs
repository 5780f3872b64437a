//! The roll: all that is known of the process's threads, including those that never make a span.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::buffer::RecordingThread;
use super::observer::{Observer, Sight};
use super::shared::Shared;
use crate::base::clock::{Nanos, nanos};
use crate::base::deferring::Deferring;
use crate::base::platform::{self, Instant, SystemThread, ThreadCount};
use crate::base::thread::{HOME, Thread};
use crate::measure::{
    Census, ChildProcesses, CpuByName, LastSighting, Samples, Sampling, Scan, ThreadKey,
};
use crate::path::Looks;

/// A thread that starts or ends during a scan queues its change to the list. It waits for the scan
/// only if this many changes are queued already.
const MOST_QUEUED: usize = 16_384;
/// How many threads that have stopped recording are remembered until the next scan.
const MOST_DEPARTED: usize = 256;

pub(super) struct Roll {
    pub children: Arc<ChildProcesses>,
    pub list: Deferring<List>,
    /// Whether the watcher finds threads by scanning the process. If not, only those that record
    /// are known.
    pub scans: bool,
}

pub(super) struct List {
    pub census: Census,
    pub members: FxHashMap<ThreadKey, Member>,
    /// Absent until the watcher runs, and where it cannot see what threads are doing.
    pub observer: Option<Observer>,
    /// When the watcher was started, if it has been.
    pub watched_since: Nanos,
    home: Option<ThreadKey>,
    /// The latest threads to stop recording, oldest first.
    departed: VecDeque<ThreadKey>,
    /// When the last scan was, and the process's CPU time then.
    scanned: (Instant, Nanos),
}

/// A thread that records.
pub(super) struct Member {
    pub recorded_by: Arc<RecordingThread>,
    /// The index of its public stack.
    pub stack: u32,
    pub last_sighting: Arc<LastSighting>,
}

impl Roll {
    pub(super) fn new(scans: bool) -> Self {
        let list = List {
            census: Census::default(),
            members: FxHashMap::default(),
            observer: None,
            watched_since: 0,
            home: None,
            departed: VecDeque::new(),
            scanned: (Instant::now(), 0),
        };
        Self { children: Arc::default(), list: Deferring::new(list, MOST_QUEUED), scans }
    }

    /// Adds the calling thread as a member, and counts it under its own name from now on. `cpu` is
    /// the CPU time that it has used so far.
    pub(super) fn introduce(&self, member: Member, cpu: Option<Nanos>) {
        // With scans, what a thread used before the layer was built has been taken off already.
        let before = cpu.filter(|_| !self.scans).unwrap_or(0);
        let key = self.key(&member.recorded_by.thread);
        self.list.change(move |list| {
            list.census.introduce(key, member.recorded_by.thread.name(), before);
            if member.recorded_by.thread.number == HOME {
                list.home = Some(key);
            }
            list.members.insert(key, member);
        });
    }

    /// Notes that the calling thread has stopped recording. `cpu` is the CPU time that it has used
    /// in all.
    pub(super) fn note_end(&self, thread: &Thread, cpu: Option<Nanos>) {
        let key = self.key(thread);
        let scans = self.scans;
        self.list.change(move |list| {
            list.members.remove(&key);
            list.census.update(key, cpu.unwrap_or(0));
            if scans { list.note_departure(key) } else { list.census.remove(key) }
        });
    }

    /// Notes the CPU time in spans of an ended thread whose buffer has passed to another. The
    /// collector would not find that time under the ended thread's name.
    pub(super) fn add_in_spans(&self, thread: Arc<Thread>, cpu: Nanos) {
        self.list.change(move |list| list.census.add_in_spans(thread.name(), cpu));
    }

    /// What the threads have used since the last call, and the looks at them.
    pub(super) fn take(&self, shared: &Shared) -> (CpuByName, Looks) {
        self.list.read(|list| {
            if self.scans {
                list.scan();
            } else {
                for (&key, member) in &list.members {
                    list.census.update(key, member.recorded_by.clocks.thread_cpu().unwrap_or(0));
                }
            }
            let looks = list.observe(shared, false, |observer, sight| observer.take(sight));
            let mut looks = looks.unwrap_or_default();
            looks.began = list.watched_since;
            looks.home = list.home;
            if let Some((home, name)) = list.home.and_then(|it| Some((it, list.census.name(it)?))) {
                looks.names.insert(home, Arc::clone(name));
            }
            (list.census.take(), looks)
        })
    }

    /// The samples since the last call.
    pub(super) fn take_samples(&self, sampling: &Sampling) -> Samples {
        self.list.read(|list| {
            // Scan first, so that a thread which was joined a moment ago is known to have ended.
            if self.scans {
                list.scan();
            }
            sampling.take(&list.census)
        })
    }

    /// The key of the calling thread, which is `thread`.
    fn key(&self, thread: &Thread) -> ThreadKey {
        if self.scans { SystemThread::current().0 } else { thread.number }
    }
}

impl List {
    /// Reads every thread's clock, and returns the CPU time that the process has used since the last
    /// scan.
    pub(super) fn scan(&mut self) -> Nanos {
        let read = |key| (key, SystemThread(key).cpu());
        let mut threads: Vec<_> = self.census.keys().map(read).collect();
        // Listing the threads takes far longer than counting them.
        let alive = threads.iter().filter(|(_, cpu)| cpu.is_some()).count();
        if ThreadCount::now() != Some(alive) {
            let listed = SystemThread::all().into_iter().map(|thread| thread.0);
            threads.extend(listed.filter(|&key| !self.census.is_alive(key)).map(read));
        }
        // The process's clock is read after the threads'. Reading a running thread's clock makes
        // the kernel bring the process's total up to date.
        let now = Instant::now();
        let cpu_now = platform::process_cpu().unwrap_or(0);
        let (before, cpu_before) = std::mem::replace(&mut self.scanned, (now, cpu_now));
        let elapsed = nanos(now - before);
        let process_cpu = cpu_now.saturating_sub(cpu_before);
        self.census.scan(Scan { threads, process_cpu, elapsed }, |key| SystemThread(key).name());
        process_cpu
    }

    /// Has the observer, if there is one, `work` on the threads as the last scan found them.
    pub(super) fn observe<R>(
        &mut self,
        shared: &Shared,
        has_children: bool,
        work: impl FnOnce(&mut Observer, &Sight<'_>) -> R,
    ) -> Option<R> {
        let Self { census, members, observer, .. } = self;
        let stack_of = &|key| Some(members.get(&key)?.stack);
        Some(work(observer.as_mut()?, &Sight { shared, census, stack_of, has_children }))
    }

    /// Notes that a thread has stopped recording.
    ///
    /// The thread may run on for a while, so it stays in the census, or the next scan would take it
    /// for a new one. But threads may come and go much faster than scans do. So once there are
    /// many, the oldest is removed here if it has really ended.
    fn note_departure(&mut self, key: ThreadKey) {
        self.departed.push_back(key);
        if self.departed.len() > MOST_DEPARTED
            && let Some(oldest) = self.departed.pop_front()
            && SystemThread(oldest).cpu().is_none()
        {
            self.census.remove(oldest);
        }
    }
}
