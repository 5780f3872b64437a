//! How a layer reads the heap's books.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::accounts::{Estimate, Holder};
use super::books::Books;
use super::history::SHORTEST_RUN;
use crate::base::clock::{Nanos, Time};

/// Growth counts only if it is this many times the error of the level.
const LEAST_GROWTH: u64 = 4;

/// A layer's hold on the books. While it lasts, blocks belong to that layer's rows. There is only one
/// heap, so one layer at a time can have this.
pub(crate) struct HeapWatch {
    books: &'static Books,
    pub(in crate::measure) generation: u32,
    is_active: AtomicBool,
    began: Nanos,
}

/// Who held the heap in some stretch of time. A holder may be listed more than once.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeapReading {
    /// When it was at its highest.
    pub peak: Vec<(Holder, Estimate)>,
    /// At the end.
    pub retained: Vec<(Holder, Estimate)>,
    /// How much each holder that keeps growing has gained in the last half of the run.
    pub growth: Vec<(Holder, u64)>,
    /// The widest interval between samples so far.
    pub interval: u64,
    /// The highest that the heap has been since the process began.
    pub highest: u64,
}

impl HeapWatch {
    /// Begins, unless the program has another allocator, or another layer is watching.
    pub(crate) fn begin(time: &Time) -> Option<Self> {
        let books = Books::in_use().filter(|books| !books.is_watched.swap(true, Relaxed))?;
        let watch = Self {
            books,
            generation: books.generation.fetch_add(1, Relaxed).wrapping_add(1),
            is_active: AtomicBool::new(true),
            began: time.now(0),
        };
        books.periods.begin(time.injected().is_none());
        watch.begin_next_peak(books.peak.load(Relaxed));
        Some(watch)
    }

    pub(in crate::measure) fn is_active(&self) -> bool {
        self.is_active.load(Relaxed)
    }

    /// Lets another layer watch.
    pub(crate) fn end(&self) {
        if self.is_active.swap(false, Relaxed) {
            self.books.generation.fetch_add(1, Relaxed);
            self.books.is_watched.store(false, Relaxed);
        }
    }

    /// Tells the books the time, which the allocator cannot always read for itself.
    #[inline]
    pub(crate) fn note_time(&self, now: Nanos) {
        if self.is_active() {
            self.books.periods.note(now.saturating_sub(self.began));
        }
    }

    /// Reads the time since the last reading, unless the watch has ended.
    pub(crate) fn read(&self, now: Nanos) -> Option<HeapReading> {
        let books = self.is_active().then_some(self.books)?;
        self.note_time(now);
        let mut reading = HeapReading {
            interval: books.widest.load(Relaxed),
            highest: books.highest.load(Relaxed),
            ..HeapReading::default()
        };
        let is_long = now.saturating_sub(self.began) >= SHORTEST_RUN;
        let highest = books.peak.load(Relaxed);
        for (holder, account) in books.accounts.all(self.generation) {
            let retained = account.now();
            let at_peak = account.at_peak(books.accounts.peaks.load(Relaxed));
            reading.peak.extend((at_peak.bytes > 0).then_some((holder, at_peak)));
            reading.retained.extend((retained.bytes > 0).then_some((holder, retained)));
            let growth = account.history.growth(books.periods.present(), retained.bytes);
            let least = LEAST_GROWTH * retained.error(reading.interval);
            reading
                .growth
                .extend(growth.filter(|&it| is_long && it > least).map(|it| (holder, it)));
        }
        self.begin_next_peak(highest);
        Some(reading)
    }

    /// Makes the present level the peak. If the heap has risen above `highest` meanwhile, that peak is
    /// left for the next reading.
    fn begin_next_peak(&self, highest: u64) {
        let total = self.books.total.0.load(Relaxed);
        if self.books.peak.compare_exchange(highest, total, Relaxed, Relaxed).is_ok() {
            self.books.accounts.peaks.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for HeapWatch {
    fn drop(&mut self) {
        self.end();
    }
}

impl HeapReading {
    /// Appends a later stretch of time.
    pub(crate) fn add_later(&mut self, mut later: Self) {
        if Estimate::total(&self.peak) > Estimate::total(&later.peak) {
            later.peak = std::mem::take(&mut self.peak);
        }
        *self = later;
    }
}
