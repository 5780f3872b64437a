//! What the watcher has seen the threads doing, in bounded memory.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::clock::Nanos;
use crate::base::platform::Activity;
use crate::tree::RowId;

/// Past either of these, about every other look is dropped, and its time goes to a neighbour.
const MOST_LOOKS: usize = 1_024;
const MOST_SEEN: usize = 32_768;
/// So many looks are kept however many threads each has.
const ALWAYS_KEPT: usize = 256;

/// What one thread was doing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seen {
    pub thread: u32,
    /// Its innermost row, or the root if it was in no span.
    pub row: RowId,
    pub activity: Activity,
    /// Tells a thread's waits apart: it stays the same for as long as the thread does not run.
    pub wait: u32,
}

/// What the threads were doing at one moment. A thread that was in no span, and only waited for
/// another, is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Look {
    /// The time that it stands for, which is that since the look before.
    pub duration: Nanos,
    /// Those that were in a span come first, and of them, those whose spans began later.
    pub threads: Box<[Seen]>,
}

/// The looks over some stretch of time, in order.
#[derive(Clone, Default)]
pub(crate) struct Looks {
    pub all: Vec<Look>,
    /// How many threads they have, added up.
    seen: usize,
    /// A look takes in those after it until it stands for this much time.
    least: Nanos,
    /// What the threads were doing at the very end of that time.
    pub last: Box<[Seen]>,
    /// The moment at which the watcher began. The process had only one thread until then.
    pub began: Nanos,
    /// The home thread, once it has been seen.
    pub home: Option<u32>,
    pub names: FxHashMap<u32, Arc<str>>,
}

impl Looks {
    pub(crate) fn push(&mut self, look: Look) {
        self.add(look);
        let count = self.all.len();
        if count > MOST_LOOKS || (self.seen > MOST_SEEN && count > ALWAYS_KEPT) {
            self.thin_out();
        }
        if self.names.len() > 2 * self.seen + MOST_LOOKS {
            self.forget_unused_names();
        }
    }

    /// Appends the looks of a later stretch of time.
    pub(crate) fn add_later(&mut self, later: Self) {
        self.began = self.began.max(later.began);
        // Device times that arrive late come as a stretch of their own, with no looks.
        if later.home.is_some() {
            self.home = later.home;
            self.last = later.last;
        }
        later.all.into_iter().for_each(|look| self.push(look));
        self.names.extend(later.names);
    }

    fn add(&mut self, mut look: Look) {
        if let Some(last) = self.all.pop_if(|last| last.duration < self.least) {
            self.seen -= last.threads.len();
            let threads = if look.duration > last.duration { look.threads } else { last.threads };
            look = Look { duration: last.duration + look.duration, threads };
        }
        self.seen += look.threads.len();
        self.all.push(look);
    }

    /// Halves the number of looks. Later looks are kept at the same spacing, so that early and late
    /// stretches stay equally well known.
    fn thin_out(&mut self) {
        let whole: Nanos = self.all.iter().map(|look| look.duration).sum();
        // Each look then ends up a little over this, and about twice as long as the mean is now.
        self.least = (whole / self.all.len() as Nanos).saturating_mul(3) / 2 + 1;
        self.seen = 0;
        std::mem::take(&mut self.all).into_iter().for_each(|look| self.add(look));
    }

    fn forget_unused_names(&mut self) {
        let threads = self.all.iter().flat_map(|look| &look.threads);
        let kept: FxHashSet<_> = threads.map(|seen| seen.thread).chain(self.home).collect();
        self.names.retain(|thread, _| kept.contains(thread));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_four_hours_keeps_few_looks_and_each_phase_keeps_its_share() {
        const STEPS: u32 = 4 * 3_600 * 100;
        let mut looks = Looks::default();
        for step in 0..STEPS {
            let row = RowId(step / (STEPS / 4));
            let thread = step / 100;
            looks.names.entry(thread).or_insert_with(|| "short-lived".into());
            let threads = [Seen { thread, row, activity: Activity::Computing, wait: step }].into();
            looks.push(Look { duration: 10_000_000, threads });
        }
        assert!((MOST_LOOKS / 3..=MOST_LOOKS).contains(&looks.all.len()));
        assert!(looks.names.len() <= 3 * MOST_LOOKS);
        let minutes = |row| {
            let in_row = looks.all.iter().filter(|look| look.threads[0].row == RowId(row));
            (in_row.map(|look| look.duration).sum::<Nanos>() as f64 / 60e9).round()
        };
        assert_eq!([0, 1, 2, 3].map(minutes), [60.0; 4]);
    }
}
