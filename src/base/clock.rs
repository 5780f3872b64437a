//! Where time comes from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::ThreadId;
use std::time::Duration;

use super::platform::{CycleCounter, Instant, process_cpu};

/// A moment or a duration, in nanoseconds.
pub(crate) type Nanos = u64;

/// A source of time to use in place of the system's, so that a test can assert exact numbers.
///
/// The methods are called from any thread, inside the layer's callbacks. They must not panic,
/// and spans that they open are not recorded.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicU64, Ordering};
/// use std::time::Duration;
/// use tracing_subscriber::prelude::*;
///
/// #[derive(Clone, Default)]
/// struct Millis(Arc<AtomicU64>);
///
/// impl tracing_timetree::Clock for Millis {
///     fn now(&self) -> Duration {
///         Duration::from_millis(self.0.load(Ordering::SeqCst))
///     }
/// }
///
/// let clock = Millis::default();
/// let (timing, guard) = tracing_timetree::builder().with_clock(clock.clone()).layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
///
/// tracing::info_span!("work").in_scope(|| clock.0.fetch_add(30, Ordering::SeqCst));
/// assert_eq!(guard.handle().take().rows[0].wall_ns, 30_000_000);
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// The CPU time that `thread` has used. Without it, rows have no CPU time.
    fn thread_cpu(&self, thread: ThreadId) -> Option<Duration> {
        let _ = thread;
        None
    }

    /// How often `thread` has blocked, as on a lock or in a sleep. Without it, there is less
    /// evidence of which span a worker works for.
    fn thread_blocks(&self, thread: ThreadId) -> Option<u64> {
        let _ = thread;
        None
    }

    /// How long `thread` has been runnable but waiting for a core. Without it, time off the
    /// processor is not split into blocked and queued.
    fn thread_queued(&self, thread: ThreadId) -> Option<Duration> {
        let _ = thread;
        None
    }

    /// The CPU time that the process has used. Without it, rows have no core count, and the profile
    /// has no CPU time outside spans.
    fn process_cpu(&self) -> Option<Duration> {
        None
    }
}

/// The clock that all threads of one layer share.
pub(crate) struct Time {
    source: TimeSource,
    /// The sum of the steps backwards that the source has taken.
    offset: AtomicU64,
}

enum TimeSource {
    Cycles(CycleCounter),
    Monotonic(Instant),
    Injected(Arc<dyn Clock>),
}

/// Cores may disagree by less than this without the clock having stepped.
const SKEW: Nanos = 100_000;

impl Time {
    pub(crate) fn new(injected: Option<Arc<dyn Clock>>) -> Self {
        let source = injected
            .map(TimeSource::Injected)
            .or_else(|| CycleCounter::get().map(TimeSource::Cycles))
            .unwrap_or_else(|| TimeSource::Monotonic(Instant::now()));
        Self { source, offset: AtomicU64::new(0) }
    }

    /// The clock that the user gave in place of the system's.
    pub(crate) fn injected(&self) -> Option<&Arc<dyn Clock>> {
        match &self.source {
            TimeSource::Injected(clock) => Some(clock),
            _ => None,
        }
    }

    /// The CPU time that the process has used.
    pub(crate) fn process_cpu(&self) -> Option<Nanos> {
        self.injected().map_or_else(process_cpu, |clock| clock.process_cpu().map(nanos))
    }

    /// The time, never less than `earlier`, which this clock gave before.
    ///
    /// A step backwards moves the clock for every thread, so only the gap that held the step
    /// is lost.
    #[inline(always)]
    pub(crate) fn now(&self, earlier: Nanos) -> Nanos {
        let offset = self.offset.load(Relaxed);
        let now = offset.wrapping_add(self.source.now());
        if now >= earlier { now } else { self.step_back(offset, earlier - now, earlier) }
    }

    /// The time, for a caller that will check for itself that the clock has not stepped backwards.
    #[inline(always)]
    pub(crate) fn unchecked(&self) -> Nanos {
        self.source.now().wrapping_add(self.offset.load(Relaxed))
    }

    #[cold]
    fn step_back(&self, offset: Nanos, step: Nanos, earlier: Nanos) -> Nanos {
        if step > SKEW {
            self.offset.fetch_max(offset.saturating_add(step), Relaxed);
        }
        earlier
    }
}

impl TimeSource {
    #[inline(always)]
    fn now(&self) -> Nanos {
        match self {
            Self::Cycles(counter) => counter.now(),
            slower => slower.call(),
        }
    }

    #[inline(never)]
    fn call(&self) -> Nanos {
        match self {
            Self::Cycles(counter) => counter.now(),
            Self::Monotonic(start) => nanos(start.elapsed()),
            Self::Injected(clock) => nanos(clock.now()),
        }
    }
}

/// Saturates at 292 years, so that a duration can still be added to the result.
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().min(i64::MAX as u128) as Nanos
}
