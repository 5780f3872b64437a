//! Gives the rows of a profile their sampled functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::symbols::Symbols;
use crate::measure::Samples;
use crate::place::SampledRow;
use crate::profile::{Function, Row};
use crate::tree::RowId;

/// With fewer samples than this, a row's own thread may simply not have been seen at the work.
const ENOUGH_TO_DISPROVE: u64 = 10;

/// `index_of` says where a recorded row is in `rows`, and `has_waited` whether the threads in it
/// were off the processor for much of the time.
pub(super) fn add_functions(
    rows: &mut [Row],
    (samples, symbols): (&Samples, &Symbols),
    index_of: impl Fn(RowId) -> Option<usize>,
    has_waited: impl Fn(usize) -> bool,
) {
    // By row: the functions of the threads that were in it, and of those that seemed to work for it.
    let (mut own, mut guessed) = (ByRow::default(), ByRow::default());
    let mut all = Vec::new();
    for (sample, samples) in samples.iter() {
        let row = SampledRow::unpack(sample.account);
        let function = Function { samples, ..symbols.function_at(sample.address) };
        match row {
            SampledRow::Own(row) => own.note(index_of(row), &function),
            SampledRow::Parallel(_) => {}
            SampledRow::Guessed(rows) => {
                rows.into_iter().for_each(|row| guessed.note(index_of(row), &function))
            }
        }
        all.push((row, function));
    }

    // A thread that hands out work either waits for it or takes a share, as with workers' spans.
    let is_owner = |index: &usize| {
        has_waited(*index)
            || own.0.get(index).zip(guessed.0.get(index)).is_none_or(|(own, guessed)| {
                own.samples() < ENOUGH_TO_DISPROVE || own.shares_work_with(guessed)
            })
    };
    let owners: FxHashSet<usize> = guessed.0.keys().copied().filter(is_owner).collect();
    let mut by_line = FxHashMap::<_, Function>::default();
    for (row, function) in all {
        let index = match row {
            SampledRow::Own(row) | SampledRow::Parallel(row) => index_of(row),
            SampledRow::Guessed(rows) => {
                rows.into_iter().filter_map(&index_of).find(|index| owners.contains(index))
            }
        };
        let Some(index) = index else { continue };
        let (samples, key) = (function.samples, (index, function.name.clone(), function.line));
        let sum = by_line.entry(key).or_insert(Function { samples: 0, ..function });
        sum.samples += samples;
        sum.worker_samples += if matches!(row, SampledRow::Own(_)) { 0 } else { samples };
    }
    by_line.into_iter().for_each(|((index, ..), function)| rows[index].functions.push(function));
    rows.iter_mut().for_each(|row| Function::tidy(&mut row.functions));
}

#[derive(Default)]
struct ByRow(FxHashMap<usize, Seen>);

/// Samples by the name of their function.
#[derive(Default)]
struct Seen(FxHashMap<String, u64>);

impl Seen {
    fn samples(&self) -> u64 {
        self.0.values().sum()
    }

    /// Whether a quarter of the workers' samples are in functions that were also seen here. A few
    /// would prove nothing, since every thread allocates and copies.
    fn shares_work_with(&self, workers: &Self) -> bool {
        let shared = workers.0.iter().filter(|(name, _)| self.0.contains_key(*name));
        shared.map(|(_, samples)| samples).sum::<u64>() * 4 >= workers.samples()
    }
}

impl ByRow {
    fn note(&mut self, row: Option<usize>, function: &Function) {
        if let Some(seen) = row.map(|row| self.0.entry(row).or_default()) {
            *seen.0.entry(function.name.clone()).or_default() += function.samples;
        }
    }
}
