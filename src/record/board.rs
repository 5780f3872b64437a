//! One thread's stack, published for other threads to read.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::clock::Nanos;
use super::rows::{RowId, Rows};
use super::span::SpanId;

/// Entries deeper than this are not published.
const DEPTH: usize = 512;
/// The start of an entry that another thread has ended.
const WITHDRAWN: Nanos = Nanos::MAX;

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Board {
    depth: AtomicUsize,
    levels: [Level; DEPTH],
}

#[derive(Debug, Default)]
struct Level {
    span: AtomicU64,
    since: AtomicU64,
    row: AtomicU32,
}

impl Default for Board {
    fn default() -> Self {
        Self { depth: AtomicUsize::new(0), levels: std::array::from_fn(|_| Level::default()) }
    }
}

impl Board {
    /// Makes this the innermost entry, with `level` entries outside it.
    #[inline]
    pub(crate) fn push(&self, level: usize, span: SpanId, row: RowId, since: Nanos) {
        if let Some(slot) = self.levels.get(level) {
            slot.span.store(span, Relaxed);
            // In this order, a torn read pairs a row that has ended with a later start. That
            // can only make the row look as if it had not held an entry, which is true.
            slot.since.store(since, Relaxed);
            slot.row.store(row.0, Release);
            self.depth.store(level + 1, Release);
        }
    }

    #[inline]
    pub(crate) fn truncate(&self, depth: usize) {
        self.depth.store(depth.min(DEPTH), Release);
    }

    /// Hides `span` until the owner next publishes its whole stack. For use by other threads.
    pub(crate) fn withdraw(&self, span: SpanId) {
        for level in self.entered().iter().filter(|level| level.span.load(Relaxed) == span) {
            level.since.store(WITHDRAWN, Relaxed);
        }
    }

    /// The row and start of the entry at `level`.
    #[inline]
    pub(crate) fn get(&self, level: usize) -> Option<(RowId, Nanos)> {
        self.entered().get(level)?.read()
    }

    /// The level, row and start of the innermost entry.
    #[inline]
    pub(crate) fn innermost(&self) -> Option<(usize, (RowId, Nanos))> {
        let mut levels = self.entered().iter().enumerate().rev();
        levels.find_map(|(index, level)| Some((index, level.read()?)))
    }

    /// The nearest of `row` and its ancestors that this thread has been in ever since `start`.
    pub(crate) fn holder(&self, rows: &Rows, row: RowId, start: Nanos) -> RowId {
        let older =
            self.entered().iter().filter_map(Level::read).filter(|&(_, since)| since <= start);
        older.map(|(entered, _)| rows.common_ancestor(entered, row)).max().unwrap_or(RowId::ROOT)
    }

    #[inline]
    fn entered(&self) -> &[Level] {
        &self.levels[..self.depth.load(Acquire)]
    }
}

impl Level {
    #[inline]
    fn read(&self) -> Option<(RowId, Nanos)> {
        let (row, since) = (RowId(self.row.load(Acquire)), self.since.load(Relaxed));
        (since != WITHDRAWN).then_some((row, since))
    }
}
