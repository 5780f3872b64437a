//! How many bytes each holder has now, and had when the heap was at its highest.
//!
//! Copying every account at each new peak would take too long. So the peaks are numbered, and an
//! account copies itself just before its first change after one. An account that has no copy for the
//! latest peak has not changed since.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustc_hash::FxBuildHasher;

use super::history::History;
use crate::base::platform::ThreadName;
use crate::tree::RowId;

const ACCOUNTS: usize = 1 << 14;
/// A holder's account is among this many, from the one that its key selects.
const PROBES: usize = 64;
/// The account for the holders that there was no room for.
const OVERFLOW: usize = 0;
/// A copy has a level in this many bits, and the number of its peak in the others.
const LEVEL_BITS: u32 = 40;

/// Whom a block belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Row(RowId),
    /// The threads of one pool, while they are in no span.
    Threads(ThreadName),
    /// Whatever ran before the layer that is watching was built.
    Earlier,
    Unknown,
}

/// An amount of memory, as far as the followed blocks tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Estimate {
    pub bytes: u64,
    /// How many of the blocks behind it are samples, and so are not exact.
    pub samples: u64,
}

impl Estimate {
    pub(crate) fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.samples += other.samples;
    }

    /// The bytes of all these holders together.
    pub(crate) fn total(all: &[(Holder, Self)]) -> u64 {
        all.iter().map(|(_, estimate)| estimate.bytes).sum()
    }

    /// Its standard error at most, if no sample was taken at a wider `interval` than this.
    pub(crate) fn error(self, interval: u64) -> u64 {
        let each = self.bytes.checked_div(self.samples).map_or(interval, |it| it.min(interval));
        // One more sample might have been taken, even where none was.
        (((self.samples + 1) as f64).sqrt() * each as f64) as u64
    }
}

/// All zeroes is an empty table.
pub(super) struct Accounts {
    /// The number of the latest peak.
    pub peaks: AtomicU32,
    /// Each account's [`key`], or zero if it has never been used.
    keys: [AtomicU64; ACCOUNTS],
    accounts: [Account; ACCOUNTS],
}

#[repr(align(64))]
pub(super) struct Account {
    bytes: Gauge,
    samples: Gauge,
    pub history: History,
    /// The name of one of its threads, if it is theirs.
    name: [AtomicU64; 2],
}

struct Gauge {
    now: AtomicU64,
    copy: AtomicU64,
}

const IS_THREADS: u64 = 1 << 32;
const IS_USED: u64 = 1 << 33;

/// Tells the holders apart, and those of one `generation` from the others'.
fn key(generation: u32, holder: Holder) -> u64 {
    let id = match holder {
        Holder::Row(row) => row.0.into(),
        Holder::Threads(name) => {
            let letters = name.map(|byte| Some(byte).filter(|it| *it != 0 && !it.is_ascii_digit()));
            let hash = letters
                .into_iter()
                .flatten()
                .fold(0, |hash, it| FxBuildHasher.hash_one((hash, it)));
            IS_THREADS | u64::from(hash as u32)
        }
        Holder::Earlier | Holder::Unknown => 0,
    };
    generation_bits(generation) | IS_USED | id
}

fn generation_bits(generation: u32) -> u64 {
    u64::from(generation) << 34
}

fn is_of(generation: u32, key: u64) -> bool {
    key >> 34 == generation_bits(generation) >> 34
}

impl Accounts {
    /// The index of the holder's account, which is opened if need be.
    pub(super) fn open(&self, generation: u32, holder: Holder) -> usize {
        let wanted = key(generation, holder);
        let indexes = (0..PROBES).map(|probe| (wanted as usize).wrapping_add(probe) % ACCOUNTS);
        let indexes = indexes.filter(|&index| index != OVERFLOW);
        let key_at = |index: usize| self.keys[index].load(Relaxed);
        // Another holder's account is taken only if there is no other, and nothing would be lost.
        let is_empty = |&index: &usize| {
            let account = &self.accounts[index];
            account.now().bytes == 0 && account.at_peak(self.peaks.load(Relaxed)).bytes == 0
        };
        for index in indexes.clone() {
            match key_at(index) {
                found if found == wanted => return index,
                0 if self.take(index, (0, wanted), holder) => return index,
                _ => {}
            }
        }
        let take = |&index: &usize| {
            let found = key_at(index);
            is_empty(&index) && self.take(index, (found, wanted), holder)
        };
        indexes.into_iter().find(take).unwrap_or(OVERFLOW)
    }

    /// Changes an account's key from `found` to the holder's, and says whether it now has that one.
    fn take(&self, index: usize, (found, key): (u64, u64), holder: Holder) -> bool {
        let account = &self.accounts[index];
        let exchange = self.keys[index].compare_exchange(found, key, Relaxed, Relaxed);
        let is_taken = exchange.is_ok() || exchange == Err(key);
        if let (true, Holder::Threads(name)) = (is_taken, holder) {
            let name = u128::from_le_bytes(name);
            account.name[0].store(name as u64, Relaxed);
            account.name[1].store((name >> 64) as u64, Relaxed);
        }
        is_taken
    }

    pub(super) fn bytes(&self, index: usize) -> u64 {
        self.accounts[index % ACCOUNTS].bytes.now.load(Relaxed)
    }

    /// Changes an account, in this `period` of its history.
    pub(super) fn change(&self, index: usize, bytes: i64, samples: i64, period: u32) {
        let account = &self.accounts[index % ACCOUNTS];
        let before = account.bytes.change(bytes, &self.peaks);
        if samples != 0 {
            account.samples.change(samples, &self.peaks);
        }
        account.history.note(period, before, before.saturating_add_signed(bytes));
    }

    /// Each account that has been used, with its holder as this `generation` sees it.
    pub(super) fn all(&self, generation: u32) -> impl Iterator<Item = (Holder, &Account)> {
        self.keys.iter().zip(&self.accounts).enumerate().filter_map(
            move |(index, (key, account))| {
                let key = key.load(Relaxed);
                let holder = if index == OVERFLOW {
                    Holder::Unknown
                } else if key == 0 {
                    return None;
                } else if !is_of(generation, key) {
                    Holder::Earlier
                } else if key & IS_THREADS != 0 {
                    let [low, high] =
                        [0, 1].map(|half| u128::from(account.name[half].load(Relaxed)));
                    Holder::Threads((high << 64 | low).to_le_bytes())
                } else {
                    Holder::Row(RowId(key as u32))
                };
                Some((holder, account))
            },
        )
    }
}

impl Account {
    pub(super) fn now(&self) -> Estimate {
        Estimate { bytes: self.bytes.now.load(Relaxed), samples: self.samples.now.load(Relaxed) }
    }

    /// What it had at the peak with this number, which must be the latest.
    pub(super) fn at_peak(&self, peak: u32) -> Estimate {
        Estimate { bytes: self.bytes.at_peak(peak), samples: self.samples.at_peak(peak) }
    }
}

impl Gauge {
    /// Returns the level before the change.
    fn change(&self, amount: i64, peaks: &AtomicU32) -> u64 {
        // The copy is read first, so that it cannot be of a later peak than the one that is read.
        let copy = self.copy.load(Acquire);
        let peak = peaks.load(Relaxed);
        if level_in(copy, peak).is_none() {
            let level = self.now.load(Relaxed).min((1 << LEVEL_BITS) - 1);
            let new = u64::from(peak) << LEVEL_BITS | level;
            // If this fails, another thread has made the copy.
            let _ = self.copy.compare_exchange(copy, new, Release, Relaxed);
        }
        self.now.fetch_add(amount as u64, Release)
    }

    fn at_peak(&self, peak: u32) -> u64 {
        let now = self.now.load(Acquire);
        level_in(self.copy.load(Relaxed), peak).unwrap_or(now)
    }
}

/// The level in a copy, if that was made for this peak.
fn level_in(copy: u64, peak: u32) -> Option<u64> {
    Some(copy ^ (u64::from(peak) << LEVEL_BITS)).filter(|level| level >> LEVEL_BITS == 0)
}
