//! Decides whether a sampled thread that was in no span worked for the row that was guessed for it.
//!
//! A thread that hands out work either waits for it or takes a share of it. If the sampled thread
//! keeps running while nobody does either, it has work of its own.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::base::platform::sampling::tick;

/// With fewer samples than this, a row's own threads may have shared the work without being seen at
/// it.
const ENOUGH_TO_DISPROVE: u64 = 10;

/// What the threads in a row did while it was their innermost row.
#[derive(Clone, Copy)]
pub(crate) struct RowWaits {
    pub time: Nanos,
    /// The part of `time` in which they were blocked.
    pub blocked: Nanos,
}

impl RowWaits {
    /// Whether the threads were blocked for a good part of their time.
    pub(crate) fn has_waited(self) -> bool {
        self.blocked > self.time / 4
    }
}

/// Numbers of samples, by the name of their function.
#[derive(Default)]
pub(crate) struct FunctionCounts<'a>(FxHashMap<&'a str, u64>);

impl<'a> FunctionCounts<'a> {
    pub(crate) fn add(&mut self, function: &'a str, samples: u64) {
        *self.0.entry(function).or_default() += samples;
    }

    /// Whether the row waited for the thread that these samples are from. It did if it was blocked
    /// on other threads for a good part of its own time, or for over half of the sampled time.
    ///
    /// `blocked_on_threads` is the part of `waits.blocked` that was spent at locks, channels and
    /// joins.
    pub(crate) fn were_waited_for(&self, waits: RowWaits, blocked_on_threads: Nanos) -> bool {
        RowWaits { blocked: blocked_on_threads, ..waits }.has_waited()
            || blocked_on_threads > self.total().saturating_mul(tick()) / 2
    }

    /// Whether the row's own threads, whose samples are `own`, ran the same functions as these. If
    /// they have too few samples to tell, it is enough that they were mostly running.
    pub(crate) fn were_shared_with(&self, own: &FunctionCounts<'_>, waits: RowWaits) -> bool {
        if own.total() < ENOUGH_TO_DISPROVE {
            return !waits.has_waited();
        }
        // A quarter must be in common. A few samples would prove nothing, since every thread
        // allocates and copies.
        let shared = self.0.iter().filter(|(name, _)| own.0.contains_key(*name));
        shared.map(|(_, samples)| samples).sum::<u64>() * 4 >= self.total()
    }

    fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

/// Counts those of one thread's samples for which a row was guessed.
#[derive(Default)]
pub(crate) struct GuessedSamples {
    pub all: u64,
    /// Those for which every guess has failed.
    pub unrelated: u64,
}

impl GuessedSamples {
    /// Whether the thread has work of its own: over a quarter of its samples, and more than one,
    /// were taken beside spans that had nothing to do with it.
    pub(crate) fn show_independence(&self) -> bool {
        self.unrelated > (self.all / 4).max(1)
    }
}
