//! The histograms of one buffer.
//!
//! A histogram has buckets for every *octave*, or doubling, of duration, but a row's durations fall
//! in only a few octaves. So each octave gets a page of counts when it is first needed, and each
//! histogram has an index page that lists those pages. A row that is rarely run needs less: no page
//! for one duration, and one page for a list of its first few dozen.

use super::pages::HistogramPages;
use crate::base::clock::Nanos;
use crate::profile::{BUCKETS_PER_OCTAVE, Distribution, bucket_of};

/// Pages kept spare, so that an outlier in a known row finds room without allocating.
const HEADROOM: usize = 32;

/// The durations of one row's entries in one buffer.
#[derive(Clone, Debug)]
pub(crate) struct RowHistogram {
    /// The latest duration. It is added to the other fields only when the next one comes. Its
    /// bucket depends on a clock reading that is slow to arrive, so counting it straight away would
    /// stall the processor.
    latest: Nanos,
    total: Nanos,
    min: Nanos,
    max: Nanos,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Empty,
    /// There is only the latest duration.
    Single,
    /// `page` has the bucket of each duration before the latest, and there are `count` of them.
    Listed {
        page: u32,
        count: u8,
    },
    /// `index` is the page that lists the octaves' pages. The octave that was last used is
    /// remembered with its page, since the next duration is likely to be in it too.
    Paged {
        index: u32,
        octave: u16,
        page: u32,
    },
}

impl Default for RowHistogram {
    fn default() -> Self {
        Self { latest: 0, total: 0, min: Nanos::MAX, max: 0, state: State::Empty }
    }
}

impl RowHistogram {
    #[inline(always)]
    fn include(&mut self, duration: Nanos) {
        self.total = self.total.saturating_add(duration);
        self.min = self.min.min(duration);
        self.max = self.max.max(duration);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Histograms {
    /// Page 0 is always a list or an index, so 0 in an index can mean "no page".
    pages: HistogramPages,
    /// The counts that no page can hold: those of entries over a minute long, and the overflow of
    /// counts that have wrapped. Each item has the histogram's index page, the bucket and the
    /// count.
    spill: Vec<(u32, u16, u64)>,
}

impl Histograms {
    /// Empty histograms for the thread's other buffer, which grow to the same size as these.
    pub(super) fn partner(&self) -> Self {
        Self { pages: self.pages.partner(), spill: Vec::new() }
    }

    pub(super) fn recycle(&mut self) {
        self.pages.recycle();
        self.spill.clear();
    }

    #[inline(always)]
    pub(super) fn record(&mut self, histogram: &mut RowHistogram, duration: Nanos) {
        let previous = std::mem::replace(&mut histogram.latest, duration);
        let State::Paged { index, octave, page } = histogram.state else {
            return self.record_without_index(histogram, previous);
        };
        histogram.include(previous);
        let bucket = bucket_of(previous);
        if bucket / BUCKETS_PER_OCTAVE as u16 == octave {
            self.count_on_page(index, page, bucket);
        } else {
            self.count(histogram, index, bucket);
        }
    }

    pub(crate) fn distribution(&self, histogram: &RowHistogram) -> Distribution {
        let RowHistogram { latest, total, min, max, state } = *histogram;
        let mut buckets = match state {
            State::Empty => return Distribution::default(),
            State::Single => Vec::with_capacity(1),
            State::Listed { page, count } => {
                let list = &self.pages.get(page)[..count.into()];
                list.iter().map(|&bucket| (bucket as u16, 1)).collect()
            }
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
    fn count(&mut self, histogram: &mut RowHistogram, index: u32, bucket: u16) {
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

    /// Counts the `previous` duration, if there is one, of a histogram that has no index yet. A list
    /// that is full becomes the index.
    #[cold]
    fn record_without_index(&mut self, histogram: &mut RowHistogram, previous: Nanos) {
        let (page, count) = match histogram.state {
            State::Listed { page, count } => (page, count),
            State::Single => (self.pages.add(), 0),
            _ => return histogram.state = State::Single,
        };
        self.pages.reserve(HEADROOM);
        histogram.include(previous);
        let list = self.pages.get_mut(page);
        list[usize::from(count)] = bucket_of(previous).into();
        histogram.state = State::Listed { page, count: count + 1 };
        if usize::from(count + 1) == list.len() {
            histogram.state = State::Paged { index: page, octave: u16::MAX, page: 0 };
            for bucket in std::mem::take(list) {
                self.count(histogram, page, bucket as u16);
            }
        }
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
    fn every_duration_is_kept_as_a_histogram_gets_its_pages() {
        let mut histograms = Histograms::default();
        let mut histogram = RowHistogram::default();
        let mut expected = Distribution::default();
        for duration in [5, 900, 5, 70_000, 1 << 40, 901, 3, 5, 64, 70_000, 2].repeat(4) {
            histograms.record(&mut histogram, duration);
            let buckets = vec![(bucket_of(duration), 1)];
            expected.merge(&Distribution::new(duration, duration, duration, buckets));
            assert_eq!(histograms.distribution(&histogram), expected);
        }
    }

    #[test]
    fn so_is_each_if_all_are_too_long_for_a_page() {
        let mut histograms = Histograms::default();
        let mut histogram = RowHistogram::default();
        (0..40).for_each(|_| histograms.record(&mut histogram, 1 << 40));
        assert_eq!(histograms.distribution(&histogram).count(), 40);
    }

    #[test]
    fn a_counter_that_wraps_keeps_its_count() {
        let mut histograms = Histograms::default();
        let mut histogram = RowHistogram::default();
        (0..=BUCKETS_PER_OCTAVE).for_each(|_| histograms.record(&mut histogram, 7));
        histograms.pages.get_mut(1)[7] = u32::MAX;
        histograms.record(&mut histogram, 7);
        histograms.record(&mut histogram, 7);
        assert_eq!(histograms.buckets(0), [(7, 1), (7, 1 << 32)]);
        assert_eq!(histograms.distribution(&histogram).count(), (1 << 32) + 2);
    }
}
