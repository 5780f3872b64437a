//! The timeline's tracks for device queues, and how each queue's clock relates to the layer's.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::profile::QueueTrack;

/// The most queues that get a track. Work on any others is left out, so that the names take bounded
/// memory.
const MOST_QUEUES: usize = 1024;
/// The tracks of threads have lower numbers.
const FIRST_TRACK: u32 = 1 << 30;

#[derive(Default)]
pub(super) struct Queues {
    by_name: FxHashMap<String, (u32, i128)>,
}

impl Queues {
    /// Returns the track for some work on `queue`. The work was `launched` at a time on the layer's
    /// clock, and began at `start` on the queue's clock.
    ///
    /// Drivers do not say how the two clocks relate. But no work begins before it is launched, so
    /// we use the least offset between the clocks at which that holds for all the work so far.
    pub(super) fn track(&mut self, queue: &str, launched: Nanos, start: Nanos) -> Option<u32> {
        let least_offset = i128::from(launched) - i128::from(start);
        let known = self.by_name.len();
        if known < MOST_QUEUES && !self.by_name.contains_key(queue) {
            self.by_name.insert(queue.to_owned(), (FIRST_TRACK + known as u32, least_offset));
        }
        let (track, offset) = self.by_name.get_mut(queue)?;
        *offset = least_offset.max(*offset);
        Some(*track)
    }

    pub(super) fn tracks(&self) -> FxHashMap<u32, QueueTrack> {
        let queues = self.by_name.iter();
        queues
            .map(|(name, &(track, offset))| (track, QueueTrack { name: name.clone(), offset }))
            .collect()
    }
}
