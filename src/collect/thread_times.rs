//! Busy time by thread, in memory that follows the live threads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::clock::Nanos;
use crate::base::thread::{Thread, ThreadNumber};
use crate::profile::ThreadTime;
use crate::record::EndedThreads;

/// Up to this many threads are listed one by one, even if they have ended.
const MOST_LISTED: usize = 64;

#[derive(Clone, Default)]
pub(super) struct ThreadTimes {
    listed: BTreeMap<ThreadNumber, (Arc<Thread>, Nanos)>,
    pool: EndedThreads,
}

impl ThreadTimes {
    pub(super) fn count(&self) -> u64 {
        self.listed.len() as u64 + self.pool.count
    }

    /// Adds the time of `thread`, and that of the ended threads whose buffer it took over.
    pub(super) fn record(&mut self, thread: &Arc<Thread>, (busy, earlier): (Nanos, EndedThreads)) {
        self.list(thread, busy);
        self.pool.add(earlier);
    }

    fn list(&mut self, thread: &Arc<Thread>, busy: Nanos) {
        if busy > 0 {
            self.listed.entry(thread.number).or_insert_with(|| (Arc::clone(thread), 0)).1 += busy;
        }
    }

    /// Adds the times from a later window of the same row.
    pub(super) fn add_later(&mut self, other: &Self) {
        other.listed.values().for_each(|(thread, busy)| self.list(thread, *busy));
        self.pool.add(other.pool);
    }

    /// Once there are too many threads to list, counts all those that have ended as one.
    pub(super) fn pool_ended(&mut self) {
        if self.listed.len() > MOST_LISTED || self.pool.count > 0 {
            self.listed.retain(|_, (thread, busy)| {
                let is_finished = thread.is_finished.load(Relaxed);
                self.pool.add_one(if is_finished { *busy } else { 0 });
                !is_finished
            });
        }
    }

    /// Adds the times of a sibling row, whose pooled threads are taken to be the same ones.
    pub(super) fn add_sibling(&mut self, other: &Self) {
        let count = self.pool.count.max(other.pool.count);
        self.add_later(other);
        self.pool.count = count;
    }

    /// In the order in which the threads first recorded.
    pub(super) fn to_profile(&self) -> Vec<ThreadTime> {
        let listed = self.listed.values().map(|(thread, busy)| {
            let name = thread.label();
            ThreadTime { name, count: 1, busy_ns: *busy, longest_ns: *busy }
        });
        let EndedThreads { count, busy, longest } = self.pool;
        let pooled = (count > 0).then(|| ThreadTime {
            name: "ended threads".to_owned(),
            count,
            busy_ns: busy,
            longest_ns: longest,
        });
        listed.chain(pooled).collect()
    }
}
