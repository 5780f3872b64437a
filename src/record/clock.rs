//! Where time comes from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::base::platform::{self, CycleCounter, ThreadCpuClock};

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

    /// The CPU time that the process has used. Without it, rows have no core count.
    fn process_cpu(&self) -> Option<Duration> {
        None
    }
}

/// The clock that all threads of one layer share.
pub(crate) struct Time {
    source: Source,
    /// The sum of the steps backwards that the source has taken.
    offset: AtomicU64,
}

enum Source {
    Cycles(CycleCounter),
    Monotonic(Instant),
    Injected(Arc<dyn Clock>),
}

/// Cores may disagree by less than this without the clock having stepped.
const SKEW: Nanos = 100_000;

impl Time {
    pub(crate) fn new(injected: Option<Arc<dyn Clock>>) -> Self {
        let source = injected
            .map(Source::Injected)
            .or_else(|| CycleCounter::get().map(Source::Cycles))
            .unwrap_or_else(|| Source::Monotonic(Instant::now()));
        Self { source, offset: AtomicU64::new(0) }
    }

    pub(crate) fn is_injected(&self) -> bool {
        matches!(self.source, Source::Injected(_))
    }

    /// The time, never less than `earlier`, which this clock gave before.
    ///
    /// A step backwards moves the clock for every thread, so only the gap that held the step
    /// is lost.
    #[inline(always)]
    pub(crate) fn now(&self, earlier: Nanos) -> Nanos {
        let offset = self.offset.load(Relaxed);
        let now = offset.wrapping_add(match &self.source {
            Source::Cycles(counter) => counter.now(),
            slower => slower.now(),
        });
        if now >= earlier { now } else { self.step_back(offset, earlier - now, earlier) }
    }

    #[cold]
    fn step_back(&self, offset: Nanos, step: Nanos, earlier: Nanos) -> Nanos {
        if step > SKEW {
            self.offset.fetch_max(offset.saturating_add(step), Relaxed);
        }
        earlier
    }
}

impl Source {
    #[inline(never)]
    fn now(&self) -> Nanos {
        match self {
            Self::Cycles(counter) => counter.now(),
            Self::Monotonic(start) => nanos(start.elapsed()),
            Self::Injected(clock) => nanos(clock.now()),
        }
    }
}

/// The CPU clocks of one thread, which any thread may read.
pub(crate) struct CpuClocks {
    thread: ThreadSource,
    /// Only the home thread follows the process's clock.
    with_process: bool,
}

enum ThreadSource {
    System(Option<ThreadCpuClock>),
    Injected(Arc<dyn Clock>, ThreadId),
}

impl CpuClocks {
    /// The clocks of the calling thread, whose id is `thread`.
    pub(crate) fn current(time: &Time, thread: ThreadId, with_process: bool) -> Self {
        let thread = match &time.source {
            Source::Injected(clock) => ThreadSource::Injected(Arc::clone(clock), thread),
            _ => ThreadSource::System(ThreadCpuClock::current()),
        };
        Self { thread, with_process }
    }

    /// Reads the thread's clock, and the process's too if `process` asks for it. Each is a
    /// system call.
    pub(crate) fn read(&self, now: Nanos, process: bool) -> Reading {
        let process = process && self.with_process;
        let (thread_cpu, process_cpu) = match &self.thread {
            ThreadSource::System(clock) => (
                clock.as_ref().and_then(ThreadCpuClock::read),
                process.then(platform::process_cpu).flatten(),
            ),
            ThreadSource::Injected(clock, thread) => (
                clock.thread_cpu(*thread).map(nanos),
                process.then(|| clock.process_cpu()).flatten().map(nanos),
            ),
        };
        Reading { now, thread_cpu, process_cpu }
    }
}

/// The clocks of one thread at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub now: Nanos,
    pub thread_cpu: Option<Nanos>,
    pub process_cpu: Option<Nanos>,
}

/// Saturates at 292 years, so that a duration can still be added to the result.
fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().min(i64::MAX as u128) as Nanos
}
