//! Which period of the accounts' histories the run is in.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::history::period_after;
use crate::base::clock::{Nanos, nanos};
use crate::base::platform::Instant;

/// The moment from which the allocator counts its own time.
static ORIGIN: OnceLock<Instant> = OnceLock::new();

/// All zeroes is the state before any layer. The periods of one layer follow those of the last.
pub(super) struct Periods {
    present: AtomicU32,
    /// The first period of the layer that is watching.
    first: AtomicU32,
    /// How long after that layer's start the next period begins.
    next_after: AtomicU64,
    /// Whether the allocator reads the system's clock.
    has_clock: AtomicBool,
    /// When that layer started, counting from [`ORIGIN`].
    began: AtomicU64,
}

impl Periods {
    pub(super) fn present(&self) -> u32 {
        self.present.load(Relaxed)
    }

    /// Starts the periods of a new layer.
    ///
    /// A span may leak for minutes with no event, so the allocator reads the time for itself. It may not
    /// if the layer's clock is the program's code, or if reading it calls JavaScript.
    pub(super) fn begin(&self, has_system_clock: bool) {
        let has_clock = has_system_clock && !cfg!(target_family = "wasm");
        self.has_clock.store(false, Relaxed);
        self.first.store(self.present.fetch_add(1, Relaxed) + 1, Relaxed);
        self.next_after.store(0, Relaxed);
        if has_clock {
            self.began.store(nanos(ORIGIN.get_or_init(Instant::now).elapsed()), Relaxed);
            self.has_clock.store(true, Relaxed);
        }
    }

    /// Notes that the layer has run for this long.
    #[inline]
    pub(super) fn note(&self, elapsed: Nanos) {
        if elapsed >= self.next_after.load(Relaxed) {
            let (period, next_after) = period_after(elapsed);
            self.present.fetch_max(self.first.load(Relaxed) + period, Relaxed);
            self.next_after.store(next_after, Relaxed);
        }
    }

    pub(super) fn read_clock(&self) {
        if let Some(origin) = ORIGIN.get().filter(|_| self.has_clock.load(Relaxed)) {
            self.note(nanos(origin.elapsed()).saturating_sub(self.began.load(Relaxed)));
        }
    }
}
