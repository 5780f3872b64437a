//! The histograms of one buffer, in pages that exist only for the durations that were seen.

use super::pages::Pages;
use crate::base::clock::Nanos;
use crate::profile::{BUCKETS_PER_OCTAVE, Distribution, bucket_of};

/// Pages kept spare, so that an outlier in a known row finds room without allocating.
const HEADROOM: usize = 32;

/// The durations of one row's entries in one buffer.
#[derive(Clone, Debug)]
pub(crate) struct Histogram {
    /// The latest duration, which is added to the other fields only when the next one comes. Its
    /// bucket depends on a clock reading that is slow to arrive, and would stall the processor.
    latest: Nanos,
    total: Nanos,
    min: Nanos,
    max: Nanos,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Empty,
    /// There is only the latest duration. Most rows of a large tree never need a page.
    Single,
    /// `index` is the page that lists the octaves' pages. The octave that was last used is
    /// remembered with its page, since the next duration is likely to be in it too.
    Paged {
        index: u32,
        octave: u16,
        page: u32,
    },
}

impl Default for Histogram {
    fn default() -> Self {
        Self { latest: 0, total: 0, min: Nanos::MAX, max: 0, state: State::Empty }
    }
}

impl Histogram {
    #[inline(always)]
    fn include(&mut self, duration: Nanos) {
        self.total = self.total.saturating_add(duration);
        (self.min, self.max) = (self.min.min(duration), self.max.max(duration));
    }
}

#[derive(Debug, Default)]
pub(crate) struct Histograms {
    /// Page 0 is always an index, so 0 in an index can mean "no page".
    pages: Pages,
    /// Counts that no page can hold, as index page, bucket and count: entries of over a minute,
    /// and counters that have wrapped.
    spill: Vec<(u32, u16, u64)>,
}

impl Histograms {
    /// Empty histograms that are used in turns with these.
    pub(super) fn partner(&self) -> Self {
        Self { pages: self.pages.partner(), spill: Vec::new() }
    }

    pub(super) fn recycle(&mut self) {
        self.pages.recycle();
        self.spill.clear();
    }

    #[inline(always)]
    pub(super) fn record(&mut self, histogram: &mut Histogram, duration: Nanos) {
        let previous = std::mem::replace(&mut histogram.latest, duration);
        let State::Paged { index, octave, page } = histogram.state else {
            return self.start_paging(histogram, previous);
        };
        histogram.include(previous);
        let bucket = bucket_of(previous);
        match bucket / BUCKETS_PER_OCTAVE as u16 == octave {
            true => self.count_on_page(index, page, bucket),
            false => self.count(histogram, index, bucket),
        }
    }

    pub(crate) fn distribution(&self, histogram: &Histogram) -> Distribution {
        let Histogram { latest, total, min, max, state } = *histogram;
        let mut buckets = match state {
            State::Empty => return Distribution::default(),
            State::Single => Vec::with_capacity(1),
            State::Paged { index, .. } => self.buckets(index),
        };
        buckets.push((bucket_of(latest), 1));
        Distribution::new(total.saturating_add(latest), min.min(latest), max.max(latest), buckets)
    }

    /// The buckets that are not empty, with their counts, in no set order.
    fn buckets(&self, index: u32) -> Vec<(u16, u64)> {
        let octaves = self.pages.get(index).iter().enumerate().filter(|&(_, &page)| page != 0);
        let paged = octaves.flat_map(|(octave, &page)| {
            ((octave * BUCKETS_PER_OCTAVE) as u16..).zip(self.pages.get(page).map(u64::from))
        });
        let spilt =
            self.spill.iter().filter(|spill| spill.0 == index).map(|spill| (spill.1, spill.2));
        paged.chain(spilt).filter(|&(_, count)| count > 0).collect()
    }

    /// Counts a duration in any octave.
    #[inline(never)]
    fn count(&mut self, histogram: &mut Histogram, index: u32, bucket: u16) {
        let octave = bucket / BUCKETS_PER_OCTAVE as u16;
        let page = match self.pages.get(index).get(usize::from(octave)) {
            Some(0) => self.add_octave(index, octave.into()),
            Some(&page) => page,
            None => return self.spill(index, bucket, 1),
        };
        histogram.state = State::Paged { index, octave, page };
        self.count_on_page(index, page, bucket);
    }

    #[inline(always)]
    fn count_on_page(&mut self, index: u32, page: u32, bucket: u16) {
        let count = &mut self.pages.get_mut(page)[usize::from(bucket) % BUCKETS_PER_OCTAVE];
        *count = count.wrapping_add(1);
        if *count == 0 {
            self.spill(index, bucket, 1 << u32::BITS);
        }
    }

    #[cold]
    fn start_paging(&mut self, histogram: &mut Histogram, first: Nanos) {
        if let State::Empty = histogram.state {
            histogram.state = State::Single;
            return;
        }
        self.pages.reserve(HEADROOM);
        let index = self.pages.add();
        histogram.state = State::Paged { index, octave: u16::MAX, page: 0 };
        histogram.include(first);
        self.count(histogram, index, bucket_of(first));
    }

    #[cold]
    fn add_octave(&mut self, index: u32, octave: usize) -> u32 {
        let page = self.pages.add();
        self.pages.get_mut(index)[octave] = page;
        page
    }

    #[cold]
    fn spill(&mut self, index: u32, bucket: u16, count: u64) {
        match self.spill.iter_mut().find(|spill| (spill.0, spill.1) == (index, bucket)) {
            Some(spill) => spill.2 += count,
            None => self.spill.push((index, bucket, count)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_wraps_keeps_its_count() {
        let (mut histograms, mut histogram) = (Histograms::default(), Histogram::default());
        histograms.record(&mut histogram, 7);
        histograms.record(&mut histogram, 7);
        histograms.pages.get_mut(1)[7] = u32::MAX;
        histograms.record(&mut histogram, 7);
        histograms.record(&mut histogram, 7);
        assert_eq!(histograms.buckets(0), [(7, 1), (7, 1 << 32)]);
        assert_eq!(histograms.distribution(&histogram).count(), (1 << 32) + 2);
    }
}
