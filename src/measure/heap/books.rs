//! All that is known of the process's heap, and how the allocator keeps that up to date.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::accounts::{Accounts, Holder};
use super::blocks::Blocks;
use super::periods::Periods;
use super::picker::{Picker, Weight};

/// The interval is the heap's peak divided by this. A tenth of the peak then has 800 samples, which
/// makes an error of 3.5% at most.
const SAMPLES_AT_PEAK: u64 = 8_192;
const SHORTEST_INTERVAL: u64 = 1 << 10;
/// Following blocks that are soon freed only costs time. So a holder that has next to nothing gets a
/// longer interval, the *idle* one. That doubles after each [`SAMPLES_AT_PEAK`] blocks, up to this
/// length, and falls back whenever the heap has grown by an eighth.
const LONGEST_IDLE_INTERVAL: u64 = 32 << 10;
/// A holder has next to nothing if it has less than the peak divided by this.
const IDLE_SHARE: u64 = 256;
/// In a heap whose peak is under this, every holder has.
const SMALL_HEAP: u64 = 4 << 20;
/// A block's value has the index of its account in this many bits, and its weight in the others.
const INDEX_BITS: u32 = 16;

/// All zeroes is the state at the start of the process.
pub(in crate::measure) struct Books {
    blocks: Blocks,
    pub(super) accounts: Accounts,
    pub(super) total: Total,
    /// The highest that `total` has been since the last reading.
    pub(super) peak: AtomicU64,
    /// How many blocks have been followed since the idle interval last fell back.
    followed: AtomicU64,
    /// Whether a layer is watching.
    pub(super) is_watched: AtomicBool,
    /// Rises whenever a layer starts or stops watching, so that the rows of one are not taken for
    /// those of the next.
    pub(super) generation: AtomicU32,
    pub(super) periods: Periods,
    /// The widest interval that has been used.
    pub(super) widest: AtomicU64,
    /// The highest that the heap has ever been.
    pub(super) highest: AtomicU64,
    /// What `highest` was when the idle interval last fell back.
    last_growth: AtomicU64,
}

/// The size of the heap. Every followed block changes it, so it has a cache line of its own.
#[repr(align(64))]
pub(super) struct Total(pub AtomicU64);

/// Only the allocator names this, so a program that has none is linked without it.
static BOOKS: MaybeUninit<Books> = MaybeUninit::zeroed();
/// Points to [`BOOKS`] once the allocator has used them.
static IN_USE: AtomicPtr<Books> = AtomicPtr::new(std::ptr::null_mut());

#[allow(unsafe_code)]
impl Books {
    #[inline(always)]
    pub(in crate::measure) fn get() -> &'static Self {
        // SAFETY: the books consist of atomics, for which zero is a valid value.
        unsafe { BOOKS.assume_init_ref() }
    }

    /// The books, if the program has our allocator.
    pub(super) fn in_use() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or came from `get`.
        unsafe { IN_USE.load(Relaxed).as_ref() }
    }
}

impl Books {
    pub(in crate::measure) fn note_use(&'static self) {
        if IN_USE.load(Relaxed).is_null() {
            IN_USE.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
        }
    }

    /// Decides on a new block that has passed its thread's next mark, which lies `mark` bytes into
    /// it. Returns how far after its end the next mark is.
    ///
    /// `holder` is given the present generation, if a layer is watching.
    pub(in crate::measure) fn add(
        &self,
        (address, size): (usize, u64),
        (picker, mark): (&mut Picker, u64),
        holder: impl FnOnce(u32) -> Holder,
    ) -> u64 {
        let peak = self.peak.load(Relaxed);
        let (interval, idle_interval) = self.intervals(peak);
        let seed = || {
            let followed = self.followed.fetch_add(1, Relaxed);
            (address as u64 ^ followed << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let (weight, next_mark) = picker.pick(size, mark, interval, seed);
        let Some(mut weight) = weight else { return next_mark };
        let generation = self.generation.load(Relaxed);
        let holder =
            if self.is_watched.load(Relaxed) { holder(generation) } else { Holder::Earlier };
        let account = self.accounts.open(generation, holder);

        let bytes = if let Weight::Sample(bytes) = weight { bytes } else { size };
        let is_idle = self.accounts.bytes(account) < peak / IDLE_SHARE;
        if is_idle && interval < idle_interval && bytes < idle_interval {
            if !picker.draws(bytes, idle_interval) {
                return next_mark;
            }
            weight = Weight::Sample(idle_interval);
        }
        if idle_interval < LONGEST_IDLE_INTERVAL {
            self.followed.fetch_add(1, Relaxed);
        }
        self.periods.read_clock();
        let sampled = if let Weight::Sample(bytes) = weight { bytes } else { 0 };
        let value = sampled << INDEX_BITS | account as u64;
        self.follow(address, size, value);
        next_mark
    }

    #[inline(always)]
    pub(in crate::measure) fn may_follow(&self, address: usize) -> bool {
        self.blocks.may_have(address)
    }

    /// Stops following a block, if it is followed. The result is its value.
    #[cold]
    pub(in crate::measure) fn remove(&self, address: usize, size: u64) -> Option<u64> {
        self.blocks.remove(address).inspect(|&value| self.change(value, size, -1))
    }

    /// Follows a block, which also undoes [`Self::remove`].
    #[cold]
    pub(in crate::measure) fn follow(&self, address: usize, size: u64, value: u64) {
        if self.blocks.insert(address, value) {
            self.change(value, size, 1);
        }
    }

    /// Adds a block to its account if `sign` is 1, or takes it off if that is -1.
    fn change(&self, value: u64, size: u64, sign: i64) {
        let (bytes, samples) = match value >> INDEX_BITS {
            0 => (sign * size as i64, 0),
            bytes => (sign * bytes as i64, sign),
        };
        let account = (value % (1 << INDEX_BITS)) as usize;
        self.accounts.change(account, bytes, samples, self.periods.present());
        let Self { total: Total(total), peak, followed, .. } = self;
        let total = total.fetch_add(bytes as u64, Relaxed).wrapping_add_signed(bytes);
        if sign < 0 || total <= peak.load(Relaxed) || peak.fetch_max(total, Relaxed) >= total {
            return;
        }
        self.accounts.peaks.fetch_add(1, Relaxed);
        self.highest.fetch_max(total, Relaxed);
        if total / 9 * 8 > self.last_growth.load(Relaxed) {
            self.last_growth.store(total, Relaxed);
            followed.store(0, Relaxed);
        }
    }

    /// About how many bytes of small blocks each sample is to stand for: as a rule, and for a holder
    /// that has next to nothing.
    fn intervals(&self, peak: u64) -> (u64, u64) {
        let usual = SHORTEST_INTERVAL.max(peak / SAMPLES_AT_PEAK);
        let doublings = (self.followed.load(Relaxed) / SAMPLES_AT_PEAK).min(u32::BITS.into());
        let idle = LONGEST_IDLE_INTERVAL.min(SHORTEST_INTERVAL << doublings).max(usual);
        if idle > self.widest.load(Relaxed) {
            self.widest.fetch_max(idle, Relaxed);
        }
        (if peak < SMALL_HEAP { idle } else { usual }, idle)
    }
}
