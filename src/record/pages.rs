//! Storage for the histograms of one buffer.

use crate::base::paired_vec::PairedVec;
use crate::profile::BUCKETS_PER_OCTAVE;

/// One octave's counts, or the page number of each octave of one histogram, or a list of buckets.
type HistogramPage = [u32; BUCKETS_PER_OCTAVE];

/// The lower bits of a page's number, this many, are its position in its segment. The upper bits
/// say which segment that is.
const POSITION_BITS: u32 = 28;
const SEGMENTS: usize = 1 << (u32::BITS - POSITION_BITS);

/// The pages are in segments that never move. Growing one vector would stop the thread for as
/// long as it takes to copy every page.
#[derive(Debug, Default)]
pub(super) struct HistogramPages {
    segments: [PairedVec<HistogramPage>; SEGMENTS],
    /// The segment that is being filled.
    current: usize,
}

impl HistogramPages {
    /// An empty store for the thread's other buffer, which grows to the same size as this one.
    pub(super) fn partner(&self) -> Self {
        Self { segments: self.segments.each_ref().map(PairedVec::partner), current: 0 }
    }

    pub(super) fn recycle(&mut self) {
        self.segments.iter_mut().for_each(PairedVec::recycle);
        self.current = 0;
    }

    #[inline(always)]
    pub(super) fn get(&self, number: u32) -> &HistogramPage {
        &self.segments[(number >> POSITION_BITS) as usize][number as usize % (1 << POSITION_BITS)]
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, number: u32) -> &mut HistogramPage {
        &mut self.segments[(number >> POSITION_BITS) as usize]
            [number as usize % (1 << POSITION_BITS)]
    }

    /// Makes sure that so many more pages, at most 64, can be added without allocating.
    pub(super) fn reserve(&mut self, pages: usize) {
        let last = self.current + usize::from(self.unused(self.current) < pages);
        for segment in self.current..=last {
            let unused = self.unused(segment);
            self.segments[segment].reserve(unused);
        }
    }

    /// Adds a page of zeroes, and returns its number.
    pub(super) fn add(&mut self) -> u32 {
        self.reserve(1);
        self.current += usize::from(self.unused(self.current) == 0);
        let segment = &mut self.segments[self.current];
        segment.push(HistogramPage::default());
        (self.current << POSITION_BITS | (segment.len() - 1)) as u32
    }

    /// How many more pages a segment can take. The first holds 64, and each further one four times
    /// as many as the one before.
    fn unused(&self, segment: usize) -> usize {
        (64 << (2 * segment)) - self.segments[segment].len()
    }
}
