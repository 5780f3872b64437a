//! Exits that did not come from the thread that entered.
//!
//! A guard held across an `.await` is dropped wherever the task next runs, and a span can close
//! while a forgotten guard still has it entered. The thread that entered learns of it here.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::clock::Nanos;
use super::lock;
use super::span::SpanId;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    /// Counts up from 1.
    pub number: u64,
    pub span: SpanId,
    pub at: Nanos,
}

#[derive(Debug, Default)]
pub(crate) struct Departures {
    latest: AtomicU64,
    /// In order of number.
    list: Mutex<Vec<Departure>>,
}

impl Departures {
    /// The number of the latest departure.
    #[inline]
    pub(crate) fn latest(&self) -> u64 {
        self.latest.load(Acquire)
    }

    /// Adds a departure, and returns how many are being kept.
    pub(crate) fn post(&self, span: SpanId, at: Nanos) -> usize {
        let mut list = lock(&self.list);
        let number = self.latest() + 1;
        list.push(Departure { number, span, at });
        self.latest.store(number, Release);
        list.len()
    }

    /// The departures numbered after `seen`, up to and including `latest`.
    pub(crate) fn between(&self, seen: u64, latest: u64) -> Vec<Departure> {
        let list = lock(&self.list);
        let after = |number| list.partition_point(|departure| departure.number <= number);
        list[after(seen)..after(latest.max(seen))].to_vec()
    }

    pub(crate) fn retain(&self, keep: impl FnMut(&Departure) -> bool) {
        lock(&self.list).retain(keep);
    }
}
