//! Picks the blocks that are followed.
//!
//! Think of a thread's small blocks as laid end to end, with a mark after every gap of about one
//! *interval*. A block that has a mark in it is followed, and stands for the gap before that mark.
//! The gaps vary at random, so that no pattern of allocations can keep in step with them. A block
//! that is larger than any gap is always followed, and stands for itself.

/// What a followed block stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    /// Its own size.
    Exact,
    /// So many bytes of small blocks.
    Sample(u64),
}

/// One thread's state.
#[derive(Clone, Copy, Debug)]
pub(in crate::measure) struct Picker {
    /// The gap that ends at the next mark, or zero if none has been drawn yet.
    gap: u64,
    /// No gap is longer than this.
    longest_gap: u64,
    random: u64,
}

impl Picker {
    pub(in crate::measure) const NEW: Self = Self { gap: 0, longest_gap: 0, random: 0 };

    /// Decides on a block of `size` bytes that has passed the next mark, which lies `mark` bytes
    /// into it. Returns what the block stands for if it is followed, and how far after its end the
    /// next mark is.
    ///
    /// A thread's first block always comes here. `seed` is used only then.
    pub(super) fn pick(
        &mut self,
        size: u64,
        mut mark: u64,
        interval: u64,
        seed: impl FnOnce() -> u64,
    ) -> (Option<Weight>, u64) {
        if self.gap == 0 {
            self.random = seed();
        }
        // Large blocks draw no gap, so a thread that has only those would not notice a longer interval.
        if self.gap == 0 || (self.longest_gap..interval / 2 + interval).contains(&size) {
            mark = self.first_mark(interval);
        }
        if size >= self.longest_gap {
            return (Some(Weight::Exact), mark);
        }
        let mut bytes = 0;
        while mark < size {
            bytes += self.gap;
            mark += self.draw_gap(interval);
        }
        ((bytes > 0).then_some(Weight::Sample(bytes)), mark - size)
    }

    /// Says yes with a chance of `part` in `whole`.
    pub(super) fn draws(&mut self, part: u64, whole: u64) -> bool {
        self.below(whole) < part
    }

    /// Begins at a random place in a gap, so that a thread that allocates little has its fair chance
    /// of a mark. A long gap is likelier to be begun in than a short one.
    fn first_mark(&mut self, interval: u64) -> u64 {
        loop {
            let gap = self.draw_gap(interval);
            let mark = self.below(self.longest_gap);
            if mark < gap {
                return mark;
            }
        }
    }

    fn draw_gap(&mut self, interval: u64) -> u64 {
        self.longest_gap = interval / 2 + interval;
        self.gap = interval / 2 + self.below(interval);
        self.gap
    }

    /// A random number below `end`, from a linear congruential generator's upper bits.
    fn below(&mut self, end: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((u128::from(self.random) * u128::from(end)) >> 64) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimated bytes of each kind of block, over `threads` that allocate these sizes in turn.
    fn estimates<const N: usize>(threads: u64, rounds: u64, sizes: [u64; N]) -> [u64; N] {
        let mut sums = [0; N];
        for thread in 0..threads {
            let (mut picker, mut mark) = (Picker::NEW, 0);
            for (kind, size) in (0..rounds).flat_map(|_| sizes.into_iter().enumerate()) {
                if size <= mark {
                    mark -= size;
                    continue;
                }
                let weight;
                (weight, mark) =
                    picker.pick(size, mark, 1_024, || fastrand::Rng::with_seed(thread).u64(..));
                sums[kind] += match weight {
                    Some(Weight::Exact) => size,
                    Some(Weight::Sample(bytes)) => bytes,
                    None => 0,
                };
            }
        }
        sums
    }

    fn assert_close(estimate: u64, truth: u64) {
        assert!(estimate.abs_diff(truth) < truth / 25, "{estimate} for {truth}");
    }

    #[test]
    fn a_pattern_as_long_as_the_interval_is_estimated_fairly_and_large_blocks_exactly() {
        let [small, medium, large] = estimates(1, 200_000, [64, 960, 1_536]);
        assert_close(small, 64 * 200_000);
        assert_close(medium, 960 * 200_000);
        assert_eq!(large, 1_536 * 200_000);
    }

    #[test]
    fn threads_that_allocate_less_than_an_interval_are_counted_too() {
        for rounds in [3, 20, 40] {
            assert_close(estimates(100_000, rounds, [32])[0], 100_000 * rounds * 32);
        }
    }
}
