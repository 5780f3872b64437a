//! Turns raw samples into ones that still mean something when their thread or library is gone.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::census::{Census, MOST_NAMES, ThreadKey};
use super::inbox::RawSample;
use super::samples::{CallStack, Code, SampleKey, SampledThread, Samples};
use super::stack_copies::StackCopies;
use crate::base::platform::binaries::{self, Unwinder};
use crate::base::platform::{Binary, Callers};
use crate::place::SampledRow;
use crate::profile::{OTHER, pool_of};

/// The most binaries that are told apart. Only a program that loads libraries for ever has more.
const MOST_BINARIES: usize = 4_096;

#[derive(Default)]
pub(super) struct Tally {
    pub samples: Samples,
    /// Every binary that has been listed. A [`Code`] has an index into this.
    binaries: Vec<Arc<Binary>>,
    /// The indexes of the binaries as they were last listed, and the time before.
    listed: [Vec<u16>; 2],
    unwinder: Unwinder,
    pools: FxHashSet<Arc<str>>,
    /// The latest sample of each live thread that was then in no span.
    latest: FxHashMap<ThreadKey, (Arc<str>, SampledRow)>,
}

impl Tally {
    pub(super) fn add(&mut self, raw: &[RawSample], stacks: Option<&StackCopies>, census: &Census) {
        if !raw.is_empty() {
            self.list_binaries();
        }
        for &RawSample { row, thread: key, address, ticks, stack } in raw {
            let mut thread = None;
            if !matches!(row, SampledRow::Own(_)) {
                let pool = self.pool(census.name(key).map_or(OTHER, |name| name));
                self.latest.insert(key, (Arc::clone(&pool), row));
                thread = Some(SampledThread { key: Some(key), pool });
            }
            let Self { binaries, listed, unwinder, .. } = self;
            // A library may have been unloaded just after the sample.
            let index_at = |address: usize| {
                let mut indexes = listed.iter().flatten().copied();
                indexes.find(|&index| binaries[usize::from(index)].addresses.contains(&address))
            };
            let binary_at = |address| Some(&*binaries[usize::from(index_at(address)?)]);
            let callers =
                stacks.zip(stack).and_then(|(stacks, number)| stacks.take(number)).map(|copy| {
                    unwinder.callers(
                        copy.registers,
                        copy.span,
                        &|address| copy.read(address),
                        &binary_at,
                    )
                });
            let Callers { addresses, outer } = callers.unwrap_or_default();
            let addresses = std::iter::once(address).chain(addresses);
            let code = addresses.map(|address| Code::new(index_at(address), address)).collect();
            self.samples
                .add(SampleKey { row, thread, stack: CallStack { code, outer } }, ticks.into());
        }
        for (_, (pool, row)) in self.latest.extract_if(|&key, _| !census.is_alive(key)) {
            self.samples.ends.extend(row.guesses().iter().map(|&row| (Arc::clone(&pool), row)));
        }
    }

    /// The samples since the last call.
    pub(super) fn take(&mut self) -> Samples {
        let mut samples = std::mem::take(&mut self.samples);
        samples.binaries.clone_from(&self.binaries);
        samples
    }

    fn list_binaries(&mut self) {
        let loaded = binaries::loaded();
        let latest = self.listed[0].iter().map(|&index| &*self.binaries[usize::from(index)]);
        if latest.eq(&loaded) {
            return;
        }
        let index_of = |binary: Binary| {
            let known = self.binaries.iter().position(|known| **known == binary);
            if known.is_none() && self.binaries.len() < MOST_BINARIES {
                self.binaries.push(Arc::new(binary));
                return Some(self.binaries.len() as u16 - 1);
            }
            known.map(|index| index as u16)
        };
        let indexes = loaded.into_iter().filter_map(index_of).collect();
        self.listed[1] = std::mem::replace(&mut self.listed[0], indexes);
    }

    fn pool(&mut self, name: &str) -> Arc<str> {
        let pool = pool_of(name);
        if let Some(known) = self.pools.get(&*pool) {
            return Arc::clone(known);
        }
        let pool: Arc<str> = if self.pools.len() < MOST_NAMES { pool.into() } else { OTHER.into() };
        self.pools.insert(Arc::clone(&pool));
        pool
    }
}
