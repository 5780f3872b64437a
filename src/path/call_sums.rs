//! The critical paths of many calls, added up.

use rustc_hash::FxHashMap;

use super::call::CallPath;
use super::trace::CallSpan;
use crate::base::sorting::Sorting;
use crate::profile::{BUCKETS_PER_OCTAVE, bucket_of};
use crate::tree::RowId;

/// Calls are summed apart by their durations, so that the slow ones can be compared with the rest.
/// Each doubling of duration has this many classes.
const CLASSES_PER_OCTAVE: usize = 4;

/// By the row of the calls, and the class of their durations.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallSums(FxHashMap<(RowId, u16), SimilarCalls>);

/// The calls of one row that took about equally long.
#[derive(Clone, Debug, Default)]
pub(crate) struct SimilarCalls {
    /// How many were traced.
    pub traced: u64,
    /// How many those stand for. The figures below are for this many.
    pub calls: f64,
    pub duration: f64,
    pub path: CallPath,
}

impl CallSums {
    /// Adds a call that stands for `weight` calls.
    pub(crate) fn add(&mut self, call: &CallSpan, path: &CallPath, weight: f64) {
        let class = bucket_of(call.duration()) / (BUCKETS_PER_OCTAVE / CLASSES_PER_OCTAVE) as u16;
        let sum = self.0.entry((call.row, class)).or_default();
        sum.traced += 1;
        sum.calls += weight;
        sum.duration += weight * call.duration() as f64;
        sum.add_path(path, weight);
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        for (&key, more) in &other.0 {
            let sum = self.0.entry(key).or_default();
            sum.traced += more.traced;
            sum.calls += more.calls;
            sum.duration += more.duration;
            sum.add_path(&more.path, 1.0);
        }
    }

    /// Each class of calls, with its row, in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (RowId, &SimilarCalls)> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.order_by_key(|(key, _)| **key);
        all.into_iter().map(|(&(row, _), calls)| (row, calls))
    }
}

impl SimilarCalls {
    fn add_path(&mut self, path: &CallPath, weight: f64) {
        for (row, more) in path.iter() {
            let sum = self.path.share(row);
            sum.lasted += weight * more.lasted;
            sum.critical += weight * more.critical;
            sum.gain += weight * more.gain;
        }
    }
}
