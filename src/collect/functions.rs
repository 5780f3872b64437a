//! Gives the rows of a profile, and the threads in no span, their sampled functions and stacks.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::call_paths::call_path;
use super::sample_owners::{NamedSample, SampleOwners};
use super::symbols::{Symbol, Symbols};
use crate::base::sorting::in_key_order;
use crate::measure::Samples;
use crate::place::{RowWaits, SampledRow};
use crate::profile::{Function, OutsideTime, Row, StackFrame, StackTree, UNKNOWN_CALLERS};
use crate::tree::RowId;

/// Where a sample is listed.
#[derive(Clone, PartialEq, Eq, Hash)]
enum ListedUnder {
    Row(usize),
    Pool(Arc<str>),
}

/// The samples that are listed in one place.
#[derive(Default)]
struct Listing<'a> {
    /// A function has an entry for each of its lines, so that the commonest can be found.
    by_line: FxHashMap<(&'a str, Option<u32>), Function>,
    stacks: StackTree<'a>,
}

/// Adds each sample to the functions of its row. Returns the samples that belong to no row, by the
/// pool of their thread.
///
/// `index_of` says where a recorded row is in `rows`, and `waits` what the threads in each of
/// `rows` did.
pub(super) fn add_functions(
    rows: &mut [Row],
    samples: &Samples,
    symbols: &Symbols,
    index_of: impl Fn(RowId) -> Option<usize>,
    waits: impl Fn(usize) -> RowWaits,
) -> Vec<OutsideTime> {
    let named = samples.iter().filter_map(|(sample, count)| {
        let running = symbols.at(*sample.stack.code.first()?).last()?;
        Some(NamedSample { sample, running: &running.name, count })
    });
    let named: Vec<_> = named.collect();
    let owners = SampleOwners::new(samples, &named, &index_of, waits);

    let mut pools = FxHashMap::<Arc<str>, OutsideTime>::default();
    let mut listings = FxHashMap::<_, Listing<'_>>::default();
    for &NamedSample { sample, count, .. } in &named {
        let row = owners.of(sample, &index_of);
        let pool = sample.thread.as_ref().map(|thread| Arc::clone(&thread.pool));
        if let Some(pool) = pool.as_ref().filter(|_| row.is_some()) {
            pools.entry(Arc::clone(pool)).or_default().worker_samples += count;
        }
        let is_workers = row.is_some() && pool.is_some();
        let Some(place) = row.map(ListedUnder::Row).or(pool.map(ListedUnder::Pool)) else {
            continue;
        };
        let span = row.filter(|_| matches!(sample.row, SampledRow::Own(_))).map(|row| &rows[row]);
        let (path, is_whole) = call_path(&sample.stack, symbols, span);
        listings.entry(place).or_default().add(&path, is_whole, count, is_workers);
    }
    for (place, listing) in listings {
        match place {
            ListedUnder::Row(index) => {
                (rows[index].functions, rows[index].stacks) = listing.finish()
            }
            ListedUnder::Pool(pool) => {
                let pool = pools.entry(pool).or_default();
                (pool.functions, pool.stacks) = listing.finish();
            }
        }
    }
    let pools = in_key_order(pools).into_iter();
    pools.map(|(pool, all)| OutsideTime { thread: pool.to_string(), ..all }).collect()
}

impl<'a> Listing<'a> {
    fn add(&mut self, path: &[&'a Symbol], is_whole: bool, count: u64, is_workers: bool) {
        let names = path.iter().map(|symbol| &*symbol.name);
        self.stacks
            .add_path((!is_whole).then_some(UNKNOWN_CALLERS).into_iter().chain(names), count);
        // A function that is on the stack twice counts once.
        let mut seen = FxHashSet::default();
        for (depth, symbol) in path.iter().rev().enumerate().filter(|(_, it)| seen.insert(&it.name))
        {
            let function =
                self.by_line.entry((&symbol.name, symbol.line)).or_insert_with(|| Function {
                    name: symbol.name.to_string(),
                    file: symbol.file.as_deref().map(str::to_owned),
                    line: symbol.line,
                    ..Function::default()
                });
            function.total_samples += count;
            if depth == 0 {
                function.samples += count;
                function.worker_samples += if is_workers { count } else { 0 };
            }
        }
    }

    fn finish(self) -> (Vec<Function>, Vec<StackFrame>) {
        let mut functions = self.by_line.into_values().collect();
        Function::tidy(&mut functions);
        (functions, self.stacks.finish())
    }
}
