//! Measures what recording costs on this machine.

use std::hint::black_box;
use std::sync::OnceLock;

use super::shared::{Settings, Shared};
use super::thread::ThreadState;
use super::threads::Threads;
use crate::base::clock::Nanos;
use crate::base::platform::Instant;
use crate::base::thread::HOME;
use crate::measure::{CpuClocks, OwnChildren, OwnCpuClocks};
use crate::span::{NumberedSlot, NumberedSpans, Origin, SpanId};
use crate::tree::SiteId;

/// A span that goes through the layer costs about this many times the recorder's own work, because
/// the registry and its filters add theirs. Their part cannot be measured here, since even a
/// private registry calls the program's dispatcher.
const TIMES_WITH_REGISTRY: Nanos = 4;

/// What timing adds to a program in which the spans would otherwise be disabled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    /// For one span with one entry.
    pub span: Nanos,
    /// For one reading of the CPU clocks.
    reading: Nanos,
}

impl Cost {
    /// The cost with this recorder, or nothing if its clock is not the system's.
    pub(crate) fn with(shared: &Shared) -> Option<Self> {
        let own = shared.time.injected().is_none().then(Self::measure)?;
        let times = if shared.places.spans.numbered().is_some() { 1 } else { TIMES_WITH_REGISTRY };
        Some(Self { span: times * own.span, ..own })
    }

    /// Measures the cost, the first time that it is called.
    ///
    /// It drives a private recorder directly, since making a dispatcher would disturb the program's
    /// filters. That leaves out the work of `tracing` itself, which is made up for by taking no
    /// short cuts.
    fn measure() -> Self {
        static COST: OnceLock<Cost> = OnceLock::new();
        *COST.get_or_init(|| {
            let threads = Threads::new(Settings { numbers_spans: true, ..Settings::default() });
            let shared = &threads.shared;
            let Some(mut thread) = threads.start(false) else { return Self::default() };
            let clocks = CpuClocks::new(&shared.time, false);
            let children = OwnChildren::new(Default::default());
            let time = &shared.time;
            let mut own = OwnCpuClocks::new(time, children);
            let reading =
                least_time(20, || _ = black_box(own.read(&clocks, time, time.now(0), true)));
            // Most spans are inside another.
            enter(shared, &mut thread, SiteId(1));
            let span = least_time(100, || {
                if let Some((spans, id, slot)) = enter(shared, &mut thread, SiteId(2)) {
                    thread.exit(shared, id, &slot.span);
                    spans.release(id, slot, Some(&mut thread.spare_slots));
                }
            });
            Self { span, reading }
        })
    }

    /// The total cost of so many entries and readings of the CPU clocks.
    pub(crate) fn of(self, enters: u64, readings: u64) -> Nanos {
        self.span.saturating_mul(enters).saturating_add(self.reading.saturating_mul(readings))
    }
}

/// The time for one run of `work`, in the best of a few batches.
fn least_time(batch: u32, mut work: impl FnMut()) -> Nanos {
    let batches = (0..5).map(|_| {
        let start = Instant::now();
        (0..batch).for_each(|_| work());
        (start.elapsed() / batch).as_nanos() as Nanos
    });
    batches.min().unwrap_or(0)
}

fn enter<'a>(
    shared: &'a Shared,
    thread: &mut ThreadState,
    site: SiteId,
) -> Option<(&'a NumberedSpans, SpanId, &'a NumberedSlot)> {
    let spans = shared.places.spans.numbered()?;
    let (id, slot) = spans.claim(&mut thread.spare_slots, site)?;
    slot.span.init(site, 0, HOME);
    slot.span.set_origin(Origin::Contextual, thread.placer.current().unwrap_or_default());
    thread.enter(shared, id, &slot.span);
    Some((spans, id, slot))
}
