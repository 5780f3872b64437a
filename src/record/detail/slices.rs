//! The timeline's slices, from all threads and for the whole run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::queues::Queues;
use super::shortest_first::ShortestFirst;
use super::slice_log::SliceLog;
use crate::base::clock::Nanos;
use crate::base::deferring::Deferring;
use crate::base::thread::{Thread, ThreadNumber};
use crate::profile::{Slice, SliceKind, Timeline};
use crate::tree::RowId;

/// The most threads whose names are kept. Later ones are shown by their numbers, so that the names
/// take bounded memory.
const MOST_NAMES: usize = 10_000;

/// While the store is locked, full logs wait in a queue. The queue may take the timeline's limit on
/// memory divided by this, in addition to that limit.
const SHARE_OF_WAITING_LOGS: usize = 8;

pub(crate) struct Slices {
    /// A copy of [`ShortestFirst::shortest`], so that a thread can drop a short slice without
    /// locking the store.
    shortest: Arc<AtomicU64>,
    store: Deferring<Store>,
}

struct Store {
    slices: ShortestFirst,
    shortest: Arc<AtomicU64>,
    /// The log of each running thread, and how many of its slices are in `slices` already.
    logs: FxHashMap<ThreadNumber, (Arc<SliceLog>, usize)>,
    threads: Vec<Arc<Thread>>,
    queues: Queues,
}

impl Slices {
    pub(crate) fn new(most_bytes: usize) -> Self {
        let shortest = Arc::new(AtomicU64::new(0));
        let store = Store {
            slices: ShortestFirst::new(most_bytes),
            shortest: Arc::clone(&shortest),
            logs: FxHashMap::default(),
            threads: Vec::new(),
            queues: Queues::default(),
        };
        let most_waiting = most_bytes / SHARE_OF_WAITING_LOGS / size_of::<SliceLog>();
        Self { shortest, store: Deferring::new(store, most_waiting) }
    }

    pub(super) fn start_thread(&self, thread: &Arc<Thread>) -> Arc<SliceLog> {
        let named = Arc::clone(thread);
        self.change(|store| {
            if store.threads.len() < MOST_NAMES {
                store.threads.push(named);
            }
        });
        self.start_log(thread.number)
    }

    /// Adds a slice by way of the log of the calling thread, whose number is `thread`.
    #[inline(always)]
    pub(super) fn log(&self, log: &mut Arc<SliceLog>, thread: ThreadNumber, slice: Slice) {
        if slice.duration() < self.shortest.load(Relaxed) {
            log.note_dropped();
        } else if log.push(slice) {
            *log = self.start_log(thread);
        }
    }

    /// Gives a thread an empty log, in place of any that it has.
    #[cold]
    fn start_log(&self, thread: ThreadNumber) -> Arc<SliceLog> {
        let log = Arc::new(SliceLog::new());
        let stored = Arc::clone(&log);
        self.change(move |store| {
            store.take_in_log(thread);
            store.logs.insert(thread, (stored, 0));
        });
        log
    }

    pub(super) fn end_thread(&self, thread: ThreadNumber) {
        self.change(move |store| store.take_in_log(thread));
    }

    /// Adds a slice that did not end on its own thread.
    pub(crate) fn add(&self, slice: Slice) {
        self.change(move |store| store.slices.add(slice));
    }

    /// Adds device work. `launched` is a time on the layer's clock, and `ran` is the start and end
    /// on the queue's.
    pub(crate) fn add_on_queue(
        &self,
        queue: Arc<str>,
        row: RowId,
        launched: Nanos,
        ran: (Nanos, Nanos),
    ) {
        self.change(move |store| {
            if let Some(track) = store.queues.track(&queue, launched, ran.0) {
                store.slices.add(Slice::new(SliceKind::Device, row.0, track, ran));
            }
        });
    }

    /// How many slices have been dropped, and the duration below which slices are dropped.
    pub(crate) fn dropped(&self) -> (u64, Nanos) {
        self.store.read(Store::catch_up)
    }

    /// A timeline with the slices that have ended, the names of their tracks, and nothing else.
    pub(crate) fn timeline(&self) -> Timeline {
        let (timeline, threads) = self.store.read(|store| {
            let (dropped, shortest_ns) = store.catch_up();
            let blocks = store.slices.blocks();
            let queues = store.queues.tracks();
            let timeline = Timeline { blocks, queues, dropped, shortest_ns, ..Timeline::default() };
            (timeline, store.threads.clone())
        });
        let thread_names = threads.iter().map(|thread| (thread.number, thread.label())).collect();
        Timeline { thread_names, ..timeline }
    }

    fn change(&self, change: impl FnOnce(&mut Store) + Send + 'static) {
        self.store.change(|store| {
            change(store);
            store.publish_shortest();
        });
    }
}

impl Store {
    fn publish_shortest(&self) {
        // Every thread reads this for every entry. A write would take it out of their caches, so it
        // is written only if it has changed.
        if self.shortest.load(Relaxed) != self.slices.shortest() {
            self.shortest.store(self.slices.shortest(), Relaxed);
        }
    }

    /// Takes in the rest of a log that its thread has finished with.
    fn take_in_log(&mut self, thread: ThreadNumber) {
        if let Some((log, read)) = self.logs.remove(&thread) {
            log.after(read).for_each(|slice| self.slices.add(slice));
            self.slices.dropped += log.dropped();
        }
    }

    /// Takes in what the running threads have logged, and returns what [`Slices::dropped`] does.
    fn catch_up(&mut self) -> (u64, Nanos) {
        let mut dropped = 0;
        for (log, read) in self.logs.values_mut() {
            let unread = log.after(*read);
            *read += unread.len();
            unread.for_each(|slice| self.slices.add(slice));
            dropped += log.dropped();
        }
        self.publish_shortest();
        (dropped + self.slices.dropped, self.slices.shortest())
    }
}
