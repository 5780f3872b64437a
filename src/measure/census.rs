//! Adds up the CPU time of the process's threads by their names. It reads no clock itself.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::profile::{OTHER, pool_of};

/// Past this many names, threads count as having none.
pub(super) const MOST_NAMES: usize = 256;

/// Tells apart the threads that are alive at one time.
pub(crate) type ThreadKey = u32;

#[derive(Default)]
pub(crate) struct Census {
    threads: FxHashMap<ThreadKey, Counted>,
    used: CpuByName,
    /// How much the threads' clocks have risen since the last scan.
    explained: Nanos,
}

struct Counted {
    name: Arc<str>,
    /// The latest reading of its clock.
    cpu: Nanos,
    /// The part of that which is not yet in `used`.
    fresh: Nanos,
    /// Its CPU time when the system was last asked for its name. This is absent for a thread that
    /// records, which gives its name itself, and also gives its last reading as it ends.
    named_at: Option<Nanos>,
    /// Whether the last scan found it gone. It is kept until the next, for its last samples.
    is_gone: bool,
}

/// What all the threads' clocks read at one moment.
pub(crate) struct Scan {
    /// A thread that is gone has no reading.
    pub threads: Vec<(ThreadKey, Option<Nanos>)>,
    /// What the process has used since the last scan.
    pub process_cpu: Nanos,
    /// The time since then.
    pub elapsed: Nanos,
}

impl Census {
    /// The threads that were alive at the last scan, or have been introduced since.
    pub(crate) fn keys(&self) -> impl Iterator<Item = ThreadKey> {
        self.threads.iter().filter(|(_, thread)| !thread.is_gone).map(|(&key, _)| key)
    }

    /// The same threads, each with its name and the latest reading of its clock.
    pub(crate) fn alive(&self) -> impl Iterator<Item = (ThreadKey, &Arc<str>, Nanos)> {
        let alive = self.threads.iter().filter(|(_, thread)| !thread.is_gone);
        alive.map(|(&key, thread)| (key, &thread.name, thread.cpu))
    }

    pub(crate) fn is_alive(&self, key: ThreadKey) -> bool {
        self.threads.get(&key).is_some_and(|thread| !thread.is_gone)
    }

    /// The thread's CPU time, as the last scan found it.
    pub(crate) fn cpu(&self, key: ThreadKey) -> Option<Nanos> {
        self.threads.get(&key).filter(|thread| !thread.is_gone).map(|thread| thread.cpu)
    }

    pub(crate) fn name(&self, key: ThreadKey) -> Option<&Arc<str>> {
        Some(&self.threads.get(&key)?.name)
    }

    /// Counts a thread under the name that it gives. If it is new here, its first `before` of CPU
    /// time is left out.
    pub(crate) fn introduce(&mut self, key: ThreadKey, name: Option<&str>, before: Nanos) {
        let thread = self.threads.entry(key).or_insert_with(|| Counted::new(before));
        thread.name = name.unwrap_or(OTHER).into();
        thread.named_at = None;
    }

    /// Notes a reading of a thread's clock, unless a later one is known.
    pub(crate) fn update(&mut self, key: ThreadKey, cpu: Nanos) {
        if let Some(thread) = self.threads.get_mut(&key) {
            let rise = cpu.saturating_sub(thread.cpu);
            thread.cpu += rise;
            thread.fresh += rise;
            self.explained += rise;
        }
    }

    pub(crate) fn remove(&mut self, key: ThreadKey) {
        if let Some(thread) = self.threads.remove(&key) {
            self.used.add(&thread.name, Used { all: thread.fresh, in_spans: 0 });
        }
    }

    /// Notes that a thread of this name used so much of its CPU time in spans.
    pub(crate) fn add_in_spans(&mut self, name: Option<&str>, cpu: Nanos) {
        self.used.add_in_spans(name, cpu);
    }

    pub(crate) fn scan(&mut self, scan: Scan, name_of: impl Fn(ThreadKey) -> Option<String>) {
        let gone = self.threads.iter().filter(|(_, thread)| thread.is_gone).map(|(&key, _)| key);
        gone.collect::<Vec<_>>().into_iter().for_each(|key| self.remove(key));

        let mut ended_unseen = Vec::new();
        let mut started = 0;
        for (key, cpu) in scan.threads {
            match (cpu, self.threads.get_mut(&key)) {
                (Some(cpu), known) => {
                    started += usize::from(known.is_none());
                    self.see(key, cpu, &name_of);
                }
                (None, Some(thread)) => {
                    thread.is_gone = true;
                    if thread.named_at.is_some() {
                        ended_unseen.push(key);
                    }
                }
                (None, None) => {}
            }
        }
        // If the process has used more than the live threads' clocks explain, the rest was used by
        // the threads that ended without giving a last reading. They share it equally. While
        // threads are being started, others may have come and gone unseen, so a share is left over
        // for each new one.
        let missing = scan.process_cpu.saturating_sub(std::mem::take(&mut self.explained));
        let shares = (ended_unseen.len() + started) as Nanos;
        let share = missing.checked_div(shares).unwrap_or(0).min(scan.elapsed);
        for key in ended_unseen {
            self.threads.entry(key).and_modify(|thread| thread.fresh += share);
        }
    }

    fn see(&mut self, key: ThreadKey, cpu: Nanos, name_of: impl Fn(ThreadKey) -> Option<String>) {
        // A clock never goes back, so this would be a new thread with an old one's number.
        if self.threads.get(&key).is_some_and(|thread| cpu < thread.cpu) {
            self.remove(key);
        }
        let thread = self.threads.entry(key).or_insert_with(|| Counted::new(0));
        // A thread names itself once it runs, so it may have been seen too early. Asking again
        // whenever its CPU time has doubled costs next to nothing.
        if thread.named_at.is_some_and(|named_at| cpu / 2 >= named_at) {
            thread.name = name_of(key).map_or_else(|| Arc::clone(&thread.name), Arc::from);
            thread.named_at = Some(cpu.max(1));
        }
        self.update(key, cpu);
    }

    /// What has been used since the last call.
    pub(crate) fn take(&mut self) -> CpuByName {
        for thread in self.threads.values_mut() {
            self.used
                .add(&thread.name, Used { all: std::mem::take(&mut thread.fresh), in_spans: 0 });
        }
        std::mem::take(&mut self.used)
    }
}

impl Counted {
    fn new(cpu: Nanos) -> Self {
        Self { name: OTHER.into(), cpu, fresh: 0, named_at: Some(0), is_gone: false }
    }
}

/// CPU time by the name of its thread. The numbered threads of a pool count as one.
#[derive(Clone, Default)]
pub(crate) struct CpuByName {
    /// By pool: what to call it, and what it has used.
    pools: FxHashMap<String, (String, Used)>,
}

/// The CPU time of one name. The two figures come from different readings, taken a moment apart. So
/// one is subtracted from the other only after both have been summed over the whole run.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Used {
    all: Nanos,
    in_spans: Nanos,
}

impl CpuByName {
    pub(crate) fn add_in_spans(&mut self, name: Option<&str>, cpu: Nanos) {
        self.add(name.unwrap_or(OTHER), Used { all: 0, in_spans: cpu });
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        other.pools.values().for_each(|(name, used)| self.add(name, *used));
    }

    /// Each name, with its CPU time in no span.
    pub(crate) fn outside_spans(&self) -> impl Iterator<Item = (&str, Nanos)> {
        self.pools.values().map(|(name, used)| (&**name, used.all.saturating_sub(used.in_spans)))
    }

    fn add(&mut self, name: &str, used: Used) {
        let pool = pool_of(name);
        // What has no room here is still in the process's CPU time, and so in the remainder.
        if used == Used::default()
            || (self.pools.len() >= MOST_NAMES && !self.pools.contains_key(&pool))
        {
            return;
        }
        let (shown, sum) =
            self.pools.entry(pool.clone()).or_insert_with(|| (name.to_owned(), Used::default()));
        if shown != name {
            *shown = pool;
        }
        sum.all = sum.all.saturating_add(used.all);
        sum.in_spans = sum.in_spans.saturating_add(used.in_spans);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Scans 10 ns after the last time. Thread `n` is called `names[n]`.
    fn scan(census: &mut Census, threads: &[Option<Nanos>], process_cpu: Nanos, names: &[&str]) {
        let threads = (0..).zip(threads.iter().copied()).collect();
        let name_of = |key| names.get(key as usize).map(|&name| name.to_owned());
        census.scan(Scan { threads, process_cpu, elapsed: 10 }, name_of);
    }

    fn outside(census: &mut Census) -> String {
        let used = census.take();
        let mut lines: Vec<_> =
            used.outside_spans().map(|(name, cpu)| format!("{name} {cpu}")).collect();
        lines.sort();
        lines.join(", ")
    }

    #[test]
    fn a_thread_that_ends_between_scans_gets_what_no_other_explains() {
        let mut census = Census::default();
        let names = ["main", "indexer"];
        scan(&mut census, &[Some(1), Some(9)], 10, &names);
        scan(&mut census, &[Some(3), None], 8, &names);
        assert_eq!(outside(&mut census), "indexer 15, main 3");
        scan(&mut census, &[Some(4)], 5, &names);
        assert_eq!((outside(&mut census), census.threads.len()), ("main 1".to_owned(), 1));
    }

    #[test]
    fn it_does_not_get_all_of_that_while_other_threads_come_and_go() {
        let mut census = Census::default();
        let names = ["indexer", "job"];
        scan(&mut census, &[Some(9)], 9, &names);
        scan(&mut census, &[None, Some(1)], 9, &names);
        assert_eq!(outside(&mut census), "indexer 13, job 1");
    }

    #[test]
    fn it_gets_no_more_than_the_time_that_has_passed() {
        let mut census = Census::default();
        scan(&mut census, &[Some(5)], 5, &["indexer"]);
        scan(&mut census, &[None], 500, &[]);
        assert_eq!(outside(&mut census), "indexer 15");
    }

    #[test]
    fn a_thread_that_was_seen_before_it_had_its_name_is_counted_under_that_name() {
        let mut census = Census::default();
        scan(&mut census, &[Some(0)], 0, &[]);
        scan(&mut census, &[Some(9)], 9, &["indexer"]);
        assert_eq!(outside(&mut census), "indexer 9");
    }

    #[test]
    fn a_thread_that_makes_spans_gives_its_whole_name_and_its_own_last_reading() {
        let mut census = Census::default();
        scan(&mut census, &[Some(4)], 4, &["a-name-that-was"]);
        census.introduce(0, Some("a-name-that-was-cut"), 0);
        census.update(0, 11);
        census.add_in_spans(Some("a-name-that-was-cut"), 5);
        scan(&mut census, &[None], 10, &[]);
        assert_eq!(outside(&mut census), "a-name-that-was-cut 6");
    }

    #[test]
    fn a_number_that_is_used_again_is_a_new_thread() {
        let mut census = Census::default();
        scan(&mut census, &[Some(9)], 9, &["old"]);
        scan(&mut census, &[Some(2)], 2, &["new"]);
        assert_eq!(outside(&mut census), "new 2, old 9");
    }

    #[test]
    fn numbered_threads_share_a_name_and_one_alone_keeps_its_own() {
        let mut census = Census::default();
        scan(&mut census, &[Some(1), Some(2), Some(4)], 7, &["pool-9", "pool-10", "sha256"]);
        assert_eq!(outside(&mut census), "pool-* 3, sha256 4");
    }
}
