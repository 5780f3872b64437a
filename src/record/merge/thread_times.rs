//! Busy time by thread, in memory that follows the live threads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::profile::ThreadTime;
use crate::record::ThreadNumber;
use crate::record::clock::Nanos;
use crate::record::local::Thread;

/// Up to this many threads are listed one by one, even if they have ended.
const MOST_LISTED: usize = 64;

#[derive(Clone, Default)]
pub(super) struct ThreadTimes {
    listed: BTreeMap<ThreadNumber, (Arc<Thread>, Nanos)>,
    pool: Pool,
}

#[derive(Clone, Copy, Default)]
struct Pool {
    count: u64,
    busy: Nanos,
    longest: Nanos,
}

impl Pool {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.busy = self.busy.saturating_add(other.busy);
        self.longest = self.longest.max(other.longest);
    }
}

impl ThreadTimes {
    pub(super) fn count(&self) -> u64 {
        self.listed.len() as u64 + self.pool.count
    }

    pub(super) fn record(&mut self, thread: &Arc<Thread>, busy: Nanos) {
        if busy > 0 {
            self.listed.entry(thread.number).or_insert_with(|| (Arc::clone(thread), 0)).1 += busy;
        }
    }

    /// Adds the times from a later window of the same row.
    pub(super) fn add_later(&mut self, other: &Self) {
        other.listed.values().for_each(|(thread, busy)| self.record(thread, *busy));
        self.pool.add(other.pool);
        if self.listed.len() > MOST_LISTED || self.pool.count > 0 {
            self.listed.retain(|_, (thread, busy)| {
                let retired = thread.retired.load(Relaxed);
                if retired {
                    self.pool.add(Pool { count: 1, busy: *busy, longest: *busy });
                }
                !retired
            });
        }
    }

    /// Adds the times of a sibling row, whose pooled threads are taken to be the same ones.
    pub(super) fn add_sibling(&mut self, other: &Self) {
        other.listed.values().for_each(|(thread, busy)| self.record(thread, *busy));
        let count = self.pool.count.max(other.pool.count);
        self.pool.add(other.pool);
        self.pool.count = count;
    }

    /// In the order in which the threads first recorded.
    pub(super) fn to_profile(&self) -> Vec<ThreadTime> {
        let listed = self.listed.values().map(|(thread, busy)| {
            let name = thread.label();
            ThreadTime { name, count: 1, busy_ns: *busy, longest_ns: *busy }
        });
        let Pool { count, busy, longest } = self.pool;
        let pooled = (count > 0).then(|| ThreadTime {
            name: "ended threads".to_owned(),
            count,
            busy_ns: busy,
            longest_ns: longest,
        });
        listed.chain(pooled).collect()
    }
}
