//! Counts of samples, with the evidence of whom their threads worked for.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::census::ThreadKey;
use crate::base::platform::Binary;
use crate::base::sorting::Sorting;
use crate::place::SampledRow;
use crate::tree::RowId;

/// The samples are thinned out when they take this many words.
const MOST_WORDS: usize = 500_000;
/// About what a distinct sample takes, besides a word for each address.
const WORDS_PER_SAMPLE: usize = 16;

/// What samples are counted by. Those with the same key cannot be told apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SampleKey {
    pub row: SampledRow,
    /// The thread, if it was in no span.
    pub thread: Option<SampledThread>,
    pub stack: CallStack,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallStack {
    /// The code that was running, and then each call that led to it.
    pub code: Arc<[Code]>,
    /// As [`Callers::outer`](crate::base::platform::Callers::outer).
    pub outer: Option<u8>,
}

/// An address, and which binary was loaded there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Code(u64);

impl Code {
    const ADDRESS_BITS: u32 = 48;

    /// Code that was made at run time is in no binary, and all of it is alike.
    pub(super) fn new(binary: Option<u16>, address: usize) -> Self {
        let address = address as u64 % (1 << Self::ADDRESS_BITS);
        Self(binary.map_or(0, |index| (u64::from(index) + 1) << Self::ADDRESS_BITS | address))
    }

    /// Its binary's index in [`Samples::binaries`].
    pub(crate) fn binary(self) -> Option<usize> {
        ((self.0 >> Self::ADDRESS_BITS) as usize).checked_sub(1)
    }

    pub(crate) fn address(self) -> usize {
        (self.0 % (1 << Self::ADDRESS_BITS)) as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SampledThread {
    pub key: Option<ThreadKey>,
    /// Its name, with any numbers left out.
    pub pool: Arc<str>,
}

/// How often a row's thread was seen blocked, while a thread in no span was running.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SeenWaits {
    pub all: u64,
    /// At a lock, a channel or a join, and so not for a timer, I/O or a child process.
    pub for_a_thread: u64,
}

impl SeenWaits {
    pub(crate) fn add(&mut self, other: Self) {
        self.all += other.all;
        self.for_a_thread += other.for_a_thread;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Samples {
    counts: FxHashMap<SampleKey, u64>,
    /// About how many words `counts` takes.
    words: usize,
    /// How many it took when it had last been thinned out.
    words_when_thinned: usize,
    pub binaries: Vec<Arc<Binary>>,
    pub waits: FxHashMap<RowId, SeenWaits>,
    /// The rows during which a thread of each pool had its last sample before it ended.
    pub ends: FxHashSet<(Arc<str>, RowId)>,
}

impl Samples {
    pub(super) fn add(&mut self, sample: SampleKey, count: u64) {
        self.insert(sample, count);
        if self.words > MOST_WORDS.max(self.words_when_thinned + MOST_WORDS / 8) {
            self.thin_out();
        }
    }

    fn insert(&mut self, sample: SampleKey, count: u64) {
        let words = WORDS_PER_SAMPLE + sample.stack.code.len();
        *self.counts.entry(sample).or_insert_with(|| {
            self.words += words;
            0
        }) += count;
    }

    /// Pairs off the rarer stacks of each row and thread. One of a pair gets the count of both, and
    /// the commoner is likelier to. So every total stays exact, and no function's share is biased.
    ///
    /// If that did not help enough the last time, the threads of a pool are no longer told apart.
    fn thin_out(&mut self) {
        let mut all: Vec<_> = self.counts.drain().collect();
        if self.words_when_thinned > MOST_WORDS / 8 * 7 {
            all.iter_mut().flat_map(|(sample, _)| &mut sample.thread).for_each(|it| it.key = None);
        }
        all.order_by_key(|&(_, count)| count);
        let median = all.get(all.len() / 2).map_or(0, |&(_, count)| count);
        let mut unpaired = FxHashMap::<_, (SampleKey, u64)>::default();
        self.words = 0;
        for (sample, count) in all {
            let group = (sample.row, sample.thread.clone());
            if count > median {
                self.insert(sample, count);
            } else if let Some((other, others)) = unpaired.remove(&group) {
                let chance =
                    FxBuildHasher.hash_one((&sample, self.words)) % (count + others).max(1);
                self.insert(if chance < count { sample } else { other }, count + others);
            } else {
                unpaired.insert(group, (sample, count));
            }
        }
        unpaired.into_values().for_each(|(sample, count)| self.insert(sample, count));
        self.words_when_thinned = self.words;
    }

    pub(crate) fn add_all(&mut self, other: Self) {
        other.counts.into_iter().for_each(|(sample, count)| self.add(sample, count));
        other
            .waits
            .into_iter()
            .for_each(|(row, seen)| self.waits.entry(row).or_default().add(seen));
        self.ends.extend(other.ends);
        if other.binaries.len() > self.binaries.len() {
            self.binaries = other.binaries;
        }
    }

    /// Each sample, and how often it was taken.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&SampleKey, u64)> {
        self.counts.iter().map(|(sample, &count)| (sample, count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_the_total_is_kept() {
        let mut samples = Samples::default();
        let pool = Arc::<str>::from("pool");
        for address in 1..=160_000 {
            let thread = Some(SampledThread { key: Some(address as u32), pool: Arc::clone(&pool) });
            let stack = CallStack { code: [Code::new(Some(0), address)].into(), outer: None };
            samples.add(SampleKey { row: SampledRow::Nowhere, thread, stack }, 2);
        }
        assert!(samples.iter().count() < 2 * MOST_WORDS / WORDS_PER_SAMPLE);
        assert_eq!(samples.iter().map(|(_, count)| count).sum::<u64>(), 320_000);
    }

    #[test]
    fn a_caller_keeps_its_share_though_no_stack_comes_twice() {
        let mut samples = Samples::default();
        for address in 0..100_000 {
            // The second caller comes late, and has 30% of the samples.
            let caller = Code::new(Some(0), usize::from(address >= 70_000));
            let code =
                std::iter::repeat_n(Code::new(Some(1), address), 30).chain([caller]).collect();
            let stack = CallStack { code, outer: Some(1) };
            samples.add(SampleKey { row: SampledRow::Nowhere, thread: None, stack }, 1);
        }
        assert!(samples.words <= MOST_WORDS);
        let of_second = samples.iter().filter(|(sample, _)| sample.stack.code[30].address() == 1);
        assert!(of_second.map(|(_, count)| count).sum::<u64>().abs_diff(30_000) < 2_000);
    }
}
