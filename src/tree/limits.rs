//! The bounds on what a layer keeps.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub rows: usize,
    pub depth: usize,
    /// Distinct values of one field at one call site.
    pub values: usize,
    pub label_bytes: usize,
    /// The slowest calls of one row.
    pub slowest: usize,
    pub timeline_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            rows: 100_000,
            depth: 256,
            values: 256,
            label_bytes: 200,
            slowest: 5,
            timeline_bytes: 64 << 20,
        }
    }
}

/// One limit, which remembers having been met.
#[derive(Debug)]
pub(crate) struct Limit {
    name: &'static str,
    most: AtomicUsize,
    met: AtomicBool,
}

impl Limit {
    pub(crate) fn new(name: &'static str, most: usize) -> Self {
        // Row ids have 31 bits, and each row may get two `(other)` children.
        Self { name, most: most.min(1 << 29).into(), met: AtomicBool::new(false) }
    }

    pub(crate) fn most(&self) -> usize {
        self.most.load(Relaxed)
    }

    pub(crate) fn lower_to(&self, most: usize) {
        self.most.fetch_min(most, Relaxed);
    }

    /// Whether `amount` is within the limit.
    pub(crate) fn allows(&self, amount: usize) -> bool {
        let fits = amount <= self.most();
        if !fits {
            self.note_met();
        }
        fits
    }

    /// Notes that something went past the limit.
    pub(crate) fn note_met(&self) {
        if !self.met.load(Relaxed) {
            self.met.store(true, Relaxed);
        }
    }

    /// The name and value of each of `limits` that has been met.
    pub(crate) fn met<'a>(limits: impl IntoIterator<Item = &'a Self>) -> BTreeMap<String, u64> {
        let met = limits.into_iter().filter(|limit| limit.met.load(Relaxed));
        met.map(|limit| (limit.name.to_owned(), limit.most() as u64)).collect()
    }
}
