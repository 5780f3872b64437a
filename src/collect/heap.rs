//! Gives the rows of a profile the memory that they held.

use rustc_hash::FxHashMap;

use super::outside::CUT_LENGTH;
use crate::base::sorting::{Sorting, in_key_order};
use crate::measure::{Estimate, HeapReading, Holder};
use crate::profile::{BEFORE_THE_LAYER, Heap, OTHER, OutsideMemory, Profile, pool_of};
use crate::tree::RowId;

/// A figure is given only if it is at least this many times its standard error.
const LEAST_PRECISION: u64 = 5;

/// Where a holder's memory is listed.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Listed {
    Row(usize),
    Outside(String),
}

#[derive(Default)]
struct Held {
    peak: Estimate,
    retained: Estimate,
    growth: Option<u64>,
}

/// The rows that have a hundredth of the heap, at its peak or at the end.
pub(super) fn large_holders(reading: &HeapReading) -> impl Iterator<Item = RowId> {
    [&reading.peak, &reading.retained].into_iter().flat_map(|all| {
        let least = Estimate::total(all) / 100;
        all.iter().filter_map(move |&(holder, estimate)| match holder {
            Holder::Row(row) if estimate.bytes >= least => Some(row),
            _ => None,
        })
    })
}

/// `index_of` says which of the profile's rows a recorded row has become.
pub(super) fn add_heap(
    profile: &mut Profile,
    reading: &HeapReading,
    program: Option<&str>,
    index_of: &dyn Fn(RowId) -> Option<usize>,
) {
    let mut all = FxHashMap::<_, Held>::default();
    let listed = |holder| match holder {
        Holder::Row(row) => index_of(row).map(Listed::Row),
        Holder::Threads(name) => Some(Listed::Outside(pool_name(&name, program))),
        Holder::Earlier => Some(Listed::Outside(BEFORE_THE_LAYER.to_owned())),
        Holder::Unknown => None,
    };
    for &(holder, estimate) in &reading.peak {
        all.entry(listed(holder)).or_default().peak.add(estimate);
    }
    for &(holder, estimate) in &reading.retained {
        all.entry(listed(holder)).or_default().retained.add(estimate);
    }
    for &(holder, growth) in &reading.growth {
        *all.entry(listed(holder)).or_default().growth.get_or_insert(0) += growth;
    }

    let mut outside = Vec::new();
    for (listed, Held { peak, retained, growth }) in in_key_order(all) {
        let [(peak_bytes, peak_error), (retained_bytes, retained_error)] =
            [peak, retained].map(|estimate| supported(estimate, reading.interval));
        let error_bytes = peak_error.max(retained_error);
        let growth_bytes = retained_bytes.and(growth);
        match listed {
            Some(Listed::Row(index)) => {
                let row = &mut profile.rows[index];
                (row.self_peak_bytes, row.self_retained_bytes) = (peak_bytes, retained_bytes);
                (row.heap_error_bytes, row.growth_bytes) = (error_bytes, growth_bytes);
            }
            Some(Listed::Outside(thread)) if peak_bytes.or(retained_bytes).is_some() => outside
                .push(OutsideMemory {
                    thread,
                    peak_bytes,
                    retained_bytes,
                    error_bytes,
                    growth_bytes,
                }),
            _ => {}
        }
    }
    outside.order_by_key(|each| std::cmp::Reverse(each.peak_bytes));
    let resident = profile.process.and_then(|process| process.peak_rss_bytes);
    profile.heap = Some(Heap {
        peak_bytes: Estimate::total(&reading.peak),
        retained_bytes: Estimate::total(&reading.retained),
        unseen_bytes: resident.map(|resident| resident.saturating_sub(reading.highest)),
        outside,
    });
}

/// The bytes, if the samples can support that figure, and how far off the result may be.
fn supported(estimate: Estimate, interval: u64) -> (Option<u64>, u64) {
    let error = estimate.error(interval);
    match estimate.bytes {
        bytes if bytes >= LEAST_PRECISION * error => (Some(bytes), error),
        0 => (None, 0),
        bytes => (None, bytes.max(error)),
    }
}

/// A thread that has not named itself has the start of the program's name.
fn pool_name(name: &[u8], program: Option<&str>) -> String {
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    let program = program.unwrap_or_default().as_bytes();
    if name.is_empty() || name == &program[..program.len().min(CUT_LENGTH)] {
        return OTHER.to_owned();
    }
    pool_of(&String::from_utf8_lossy(name))
}
