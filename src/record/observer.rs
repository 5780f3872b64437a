//! Takes the watcher's looks at what each thread is doing, which the critical path is found from.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::shared::Shared;
use crate::base::clock::Nanos;
use crate::base::platform::{Activity, SystemThread};
use crate::base::sorting::Sorting;
use crate::measure::{Census, ThreadKey};
use crate::path::{Look, Looks, Seen, Yielding};
use crate::profile::OWN_THREADS;
use crate::tree::RowId;

pub(super) struct Observer {
    looks: Looks,
    /// The last look is kept back, since the next one may show that a thread in it was only yielding.
    latest: Option<Look>,
    yielding: Yielding,
    /// When the last look was.
    looked_at: Nanos,
    /// For each thread that was blocked then, its CPU time and what it waited for. While its CPU
    /// time stays the same it has not run, so the system need not be asked again.
    blocked: FxHashMap<ThreadKey, (Nanos, Activity)>,
}

/// What there is to look at.
pub(super) struct Sight<'a> {
    pub shared: &'a Shared,
    /// It must have been scanned a moment ago.
    pub census: &'a Census,
    /// Gives the index of a thread's public stack, if it has one.
    pub stack_of: &'a dyn Fn(ThreadKey) -> Option<u32>,
    pub has_children: bool,
}

impl Observer {
    /// There is none unless the system says what threads are doing. The first look will stand for
    /// the time since the moment `began`.
    pub(super) fn new(began: Nanos) -> Option<Self> {
        let (looks, latest, yielding, blocked) = Default::default();
        SystemThread::has_known_activities().then_some(Self {
            looks,
            latest,
            yielding,
            looked_at: began,
            blocked,
        })
    }

    pub(super) fn look(&mut self, sight: &Sight<'_>) {
        let now = sight.shared.time.now(self.looked_at);
        let duration = now - std::mem::replace(&mut self.looked_at, now);
        let threads = self.see(sight);
        self.latest = Some(Look { duration, threads });
    }

    /// The looks since the last call, with one more at this moment.
    pub(super) fn take(&mut self, sight: &Sight<'_>) -> Looks {
        self.looks.last = self.see(sight);
        std::mem::take(&mut self.looks)
    }

    fn see(&mut self, sight: &Sight<'_>) -> Box<[Seen]> {
        let cpu_of = |thread| sight.census.cpu(thread);
        if let Some(mut look) = self.latest.take() {
            self.yielding.mark_older(&mut look.threads, cpu_of);
            self.looks.push(look);
        }
        let mut threads = Vec::new();
        for (thread, name, cpu) in sight.census.alive().filter(|it| **it.1 != *OWN_THREADS) {
            let Some(activity) = self.activity(thread, cpu, sight.has_children) else { continue };
            let entry = (sight.stack_of)(thread).and_then(|it| sight.shared.places.innermost(it));
            if entry.is_none() && activity == Activity::Thread {
                continue;
            }
            self.looks.names.insert(thread, Arc::clone(name));
            let row = entry.map_or(RowId::ROOT, |it| it.row);
            let seen = Seen { thread, row, activity, wait: cpu as u32 };
            threads.push((entry.map(|it| it.start), seen));
        }
        self.blocked.retain(|&thread, _| sight.census.is_alive(thread));
        threads.order_by_key(|&(start, _)| Reverse(start));
        let mut threads: Box<[_]> = threads.into_iter().map(|(_, seen)| seen).collect();
        self.yielding.mark_newer(&mut threads, cpu_of);
        threads
    }

    fn activity(&mut self, thread: ThreadKey, cpu: Nanos, has_children: bool) -> Option<Activity> {
        if let Some(&(_, activity)) = self.blocked.get(&thread).filter(|known| known.0 == cpu) {
            return Some(activity);
        }
        let activity = SystemThread(thread).activity(has_children)?;
        if activity != Activity::Computing {
            self.blocked.insert(thread, (cpu, activity));
        }
        Some(activity)
    }
}
