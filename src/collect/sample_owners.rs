//! Finds out which rows the sampled threads that were in no span worked for.
//!
//! This adds up the evidence for each guess. The rules that judge it are in
//! `place/sample_checks.rs`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::clock::Nanos;
use crate::measure::{SampleKey, SampledThread, Samples, SeenWaits};
use crate::place::{FunctionCounts, GuessedSamples, RowWaits, SampledRow};
use crate::tree::RowId;

/// A distinct sample, with the name of the function that was running and how often it was taken.
#[derive(Clone, Copy)]
pub(super) struct NamedSample<'a> {
    pub sample: &'a SampleKey,
    pub running: &'a str,
    pub count: u64,
}

/// The guesses that have passed: pairs of a thread and the index of a row that it worked for.
pub(super) struct SampleOwners<'a>(FxHashSet<(&'a SampledThread, usize)>);

impl<'a> SampleOwners<'a> {
    /// `named` has each of the `samples`.
    pub(super) fn new(
        samples: &Samples,
        named: &[NamedSample<'a>],
        index_of: impl Fn(RowId) -> Option<usize>,
        waits: impl Fn(usize) -> RowWaits,
    ) -> Self {
        let mut own = FxHashMap::<usize, FunctionCounts<'_>>::default();
        let mut guessed = FxHashMap::<_, FunctionCounts<'_>>::default();
        for &NamedSample { sample, running, count } in named {
            if let SampledRow::Own(row) = sample.row
                && let Some(index) = index_of(row)
            {
                own.entry(index).or_default().add(running, count);
            }
            for pair in pairs(sample, &index_of) {
                guessed.entry(pair).or_default().add(running, count);
            }
        }
        let mut seen_waits = FxHashMap::<_, SeenWaits>::default();
        for (&row, &seen) in &samples.waits {
            seen_waits.entry(index_of(row)).or_default().add(seen);
        }
        let nothing = FunctionCounts::default();
        guessed.retain(|&(_, row), theirs| {
            let waits = waits(row);
            let seen = seen_waits.get(&Some(row)).copied().unwrap_or_default();
            theirs.were_waited_for(waits, blocked_on_threads(waits, seen))
                || theirs.were_shared_with(own.get(&row).unwrap_or(&nothing), waits)
        });
        let mut owners = Self(guessed.into_keys().collect());

        // A thread with work of its own may have passed by chance. It stays only under a row that
        // joined it, which means that the row waited and the thread ended meanwhile.
        let independent = owners.independent_threads(named, &index_of);
        let ends = samples.ends.iter().filter_map(|(pool, row)| Some((pool, index_of(*row)?)));
        let ends: FxHashSet<_> = ends.collect();
        owners.0.retain(|&(thread, row)| {
            let was_joined = waits(row).has_waited() && ends.contains(&(&thread.pool, row));
            was_joined || !independent.contains(thread)
        });
        owners
    }

    /// The index of the row that the sample belongs to, if it belongs to any.
    pub(super) fn of(
        &self,
        sample: &SampleKey,
        index_of: impl Fn(RowId) -> Option<usize>,
    ) -> Option<usize> {
        match sample.row.certain() {
            Some(row) => index_of(row),
            None => pairs(sample, index_of).find(|pair| self.0.contains(pair)).map(|(_, row)| row),
        }
    }

    /// The threads that have work of their own.
    fn independent_threads(
        &self,
        named: &[NamedSample<'a>],
        index_of: impl Fn(RowId) -> Option<usize>,
    ) -> FxHashSet<&'a SampledThread> {
        let mut by_thread = FxHashMap::<_, GuessedSamples>::default();
        for &NamedSample { sample, count, .. } in named {
            let (SampledRow::Guessed(_), Some(thread)) = (sample.row, &sample.thread) else {
                continue;
            };
            let counts = by_thread.entry(thread).or_default();
            counts.all += count;
            if self.of(sample, &index_of).is_none() {
                counts.unrelated += count;
            }
        }
        by_thread.retain(|_, counts| counts.show_independence());
        by_thread.into_keys().collect()
    }
}

/// Pairs the sample's thread with each row that was guessed for it, the likelier row first.
fn pairs(
    sample: &SampleKey,
    index_of: impl Fn(RowId) -> Option<usize>,
) -> impl Iterator<Item = (&SampledThread, usize)> {
    let rows = sample.row.guesses().iter();
    rows.filter_map(move |&row| sample.thread.as_ref().zip(index_of(row)))
}

/// Estimates how much of a row's blocked time was spent waiting for other threads, from the waits
/// that the watcher has `seen`. If it has seen none, all of the time counts.
fn blocked_on_threads(waits: RowWaits, seen: SeenWaits) -> Nanos {
    if seen.all == 0 {
        return waits.blocked;
    }
    (u128::from(waits.blocked) * u128::from(seen.for_a_thread) / u128::from(seen.all)) as Nanos
}
