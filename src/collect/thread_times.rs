//! Each thread's busy time in a row. Ended threads are summed once there are many, so that memory
//! grows only with the number of live threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::clock::Nanos;
use crate::base::thread::Thread;
use crate::profile::ThreadTime;
use crate::record::EndedThreads;

/// Up to this many threads are listed one by one, even if they have ended.
const MOST_LISTED: usize = 64;

#[derive(Clone, Default)]
pub(super) struct ThreadTimes {
    /// In the order of the threads' numbers.
    listed: Vec<(Arc<Thread>, Nanos)>,
    pool: EndedThreads,
}

impl ThreadTimes {
    pub(super) fn count(&self) -> u64 {
        self.listed.len() as u64 + self.pool.count
    }

    /// Adds the time of `thread`, and that of the ended threads whose buffer it took over.
    pub(super) fn record(&mut self, thread: &Arc<Thread>, busy: Nanos, earlier: EndedThreads) {
        self.list(thread, busy);
        self.pool.add(earlier);
    }

    fn list(&mut self, thread: &Arc<Thread>, busy: Nanos) {
        match self.listed.binary_search_by_key(&thread.number, |(listed, _)| listed.number) {
            Ok(place) => self.listed[place].1 += busy,
            Err(place) if busy > 0 => self.listed.insert(place, (Arc::clone(thread), busy)),
            Err(_) => {}
        }
    }

    /// Adds the times from a later window of the same row.
    pub(super) fn add_later(&mut self, other: &Self) {
        other.listed.iter().for_each(|(thread, busy)| self.list(thread, *busy));
        self.pool.add(other.pool);
    }

    /// Once there are too many threads to list, counts all those that have ended as one.
    pub(super) fn pool_ended(&mut self) {
        if self.listed.len() > MOST_LISTED || self.pool.count > 0 {
            self.listed.retain(|(thread, busy)| {
                let is_finished = thread.is_finished.load(Relaxed);
                if is_finished {
                    self.pool.add_one(*busy);
                }
                !is_finished
            });
        }
    }

    /// Adds the times of a sibling row. Its ended threads are assumed to be the same ones as ours,
    /// so their times add up but their numbers do not.
    pub(super) fn add_sibling(&mut self, other: &Self) {
        let count = self.pool.count.max(other.pool.count);
        self.add_later(other);
        self.pool.count = count;
    }

    /// In the order in which the threads first recorded.
    pub(super) fn to_profile(&self) -> Vec<ThreadTime> {
        let listed = self.listed.iter().map(|(thread, busy)| {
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
