//! Finds the moments at which a slice has to be cut, for the slices of its track to nest.

use crate::base::sorting::Sorting;

/// The slices of one track that may have ended before others that began inside them.
pub(super) struct EarlyExits {
    /// When they ended, in order.
    ends: Vec<u64>,
    /// A binary tree, in which node `n` has the lesser of nodes `2n` and `2n + 1`. Its second half,
    /// the leaves, says when each of the slices began.
    earliest_starts: Vec<u64>,
}

impl EarlyExits {
    /// Takes the start and the end of each slice.
    pub(super) fn new(mut exits: Vec<(u64, u64)>) -> Self {
        exits.order_by_key(|&(_, end)| end);
        let leaves = exits.len().next_power_of_two();
        let mut tree = vec![u64::MAX; 2 * leaves];
        for (leaf, &(start, _)) in tree[leaves..].iter_mut().zip(&exits) {
            *leaf = start;
        }
        for node in (1..leaves).rev() {
            tree[node] = tree[2 * node].min(tree[2 * node + 1]);
        }
        Self { ends: exits.into_iter().map(|(_, end)| end).collect(), earliest_starts: tree }
    }

    /// The moments at which a slice from `start` to `end` must be cut, in order. They are the ends of
    /// the slices that began before it and ended inside it.
    pub(super) fn cuts(&self, start: u64, end: u64) -> impl Iterator<Item = u64> {
        let first = self.next_begun_before(start, self.ends.partition_point(|&it| it <= start));
        let next = move |&index: &usize| self.next_begun_before(start, index + 1);
        let ends = std::iter::successors(first, next).map(|index| self.ends[index]);
        ends.take_while(move |&cut| cut < end)
    }

    /// The first index from `from` on whose slice began before `moment`.
    fn next_begun_before(&self, moment: u64, from: usize) -> Option<usize> {
        let tree = &self.earliest_starts;
        let leaves = tree.len() / 2;
        if from >= leaves {
            return None;
        }
        let mut node = leaves + from;
        while tree[node] >= moment {
            // Move to the largest subtree that begins just after this one.
            node = (node + 1) >> (node + 1).trailing_zeros();
            if node == 1 {
                return None;
            }
        }
        while node < leaves {
            node = if tree[2 * node] < moment { 2 * node } else { 2 * node + 1 };
        }
        Some(node - leaves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cuts_are_those_of_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut slice = || {
            let start = random.u64(0..60);
            (start, start + random.u64(0..40))
        };
        for count in 0..70 {
            let exits: Vec<_> = (0..count).map(|_| slice()).collect();
            let tree = EarlyExits::new(exits.clone());
            for (start, end) in (0..30).map(|_| slice()) {
                let cutting = exits.iter().filter(|it| it.0 < start && start < it.1 && it.1 < end);
                let mut expected: Vec<_> = cutting.map(|exit| exit.1).collect();
                expected.sort_unstable();
                assert_eq!(tree.cuts(start, end).collect::<Vec<_>>(), expected);
            }
        }
    }
}
