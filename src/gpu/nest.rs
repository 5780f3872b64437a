//! Keeps device time that lies within an outer entry's from counting twice.

use std::sync::{Arc, Mutex};

use super::work::Measured;
use crate::base::sync::lock;

/// Past this many pieces, neighbours are merged.
const MOST_PIECES: usize = 1024;

/// The device time of the entries inside one entry. Each of those holds a clone until it has
/// been measured.
#[derive(Clone, Debug, Default)]
pub(super) struct Nest(Arc<Mutex<Vec<Piece>>>);

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    nanos: u64,
    /// Where it lies on the device's clock. Without this it is wholly inside the outer entry.
    extent: Option<(u64, u64)>,
}

impl Nest {
    /// Whether every entry inside has been measured or given up.
    pub(super) fn is_complete(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// The part of `measured` that no entry inside accounts for. All of them, and this one,
    /// then count as inside `outer`.
    pub(super) fn finish(&self, measured: Option<&Measured>, outer: Option<&Self>) -> u64 {
        let mut pieces = std::mem::take(&mut *lock(&self.0));
        let mut own = 0;
        if let Some(Measured { entry, start }) = measured {
            let extent = start.map(|start| (start, start.saturating_add(entry.device_ns)));
            own = pieces
                .iter()
                .map(|piece| piece.within(extent))
                .fold(entry.device_ns, u64::saturating_sub);
            pieces.push(Piece { nanos: own, extent });
        }
        if let Some(outer) = outer {
            let mut all = lock(&outer.0);
            all.extend(pieces);
            while all.len() > MOST_PIECES {
                *all = all
                    .chunks(2)
                    .filter_map(|pair| pair.iter().copied().reduce(Piece::merge))
                    .collect();
            }
        }
        own
    }
}

impl Piece {
    fn within(&self, outer: Option<(u64, u64)>) -> u64 {
        let Some(((start, end), (from, to))) = self.extent.zip(outer) else { return self.nanos };
        let shared = end.min(to).saturating_sub(start.max(from));
        (u128::from(self.nanos) * u128::from(shared)).checked_div((end - start).into()).unwrap_or(0)
            as u64
    }

    fn merge(self, other: Self) -> Self {
        let extent = self.extent.zip(other.extent).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Self { nanos: self.nanos.saturating_add(other.nanos), extent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::GpuEntry;

    fn measured(start: u64, end: u64) -> Measured {
        Measured {
            entry: GpuEntry { device_ns: end - start, ..GpuEntry::default() },
            start: Some(start),
        }
    }

    #[test]
    fn only_the_overlap_with_inner_entries_is_taken_off() {
        let (outer, middle) = (Nest::default(), Nest::default());
        assert_eq!(Nest::default().finish(Some(&measured(10, 30)), Some(&middle)), 20);
        assert_eq!(middle.finish(Some(&measured(20, 50)), Some(&outer)), 20);
        assert_eq!(outer.finish(Some(&measured(0, 100)), None), 60);
    }

    #[test]
    fn many_inner_entries_stay_bounded_and_add_up() {
        let outer = Nest::default();
        for index in 0..10_000 {
            Nest::default().finish(Some(&measured(10 * index, 10 * index + 7)), Some(&outer));
        }
        assert!(lock(&outer.0).len() <= MOST_PIECES);
        assert_eq!(outer.finish(Some(&measured(0, 100_000)), None), 30_000);
    }
}
