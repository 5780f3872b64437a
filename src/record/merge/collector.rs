//! Takes every thread's sheet, without the thread's help, and adds it to the totals.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::totals::Totals;
use super::window::{Overruns, Window};
use crate::record::Shared;
use crate::record::clock::{Nanos, Reading};
use crate::record::handoff::{Reader, Take};
use crate::record::local::Thread;
use crate::record::rows::RowId;
use crate::record::sheet::{Moment, Sheet};
use crate::record::span::SpanId;

/// How long to wait for threads that are stuck inside the layer, stopped by a debugger perhaps.
/// Their numbers then come with a later collection.
const PATIENCE: Duration = Duration::from_secs(2);

/// The rows that are entered, and whether any thread's clock is still running in each.
pub(crate) type OpenRows = FxHashMap<RowId, bool>;

pub(crate) struct Collector {
    sources: Vec<Source>,
    /// The moment of the latest collection.
    now: Nanos,
    overruns: Overruns,
    /// Since the start or the last `take`.
    pub totals: Totals,
    /// Since the last report as well, once there has been one.
    unreported: Option<Totals>,
    pub open: OpenRows,
}

/// One thread, as the collector sees it.
pub(crate) struct Source {
    thread: Arc<Thread>,
    sheet: Reader<Sheet>,
    /// Accounts for the time since the last event on the sheet that was last taken.
    shadow: Option<Sheet>,
    /// The spans that were entered on that sheet, and the latest departure that it had seen.
    entered: Vec<SpanId>,
    departure: u64,
    ended: bool,
}

impl Collector {
    pub(crate) fn new(now: Nanos) -> Self {
        Self {
            sources: Vec::new(),
            now,
            overruns: Overruns::default(),
            totals: Totals::default(),
            unreported: None,
            open: OpenRows::default(),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.sources.len()
    }

    /// Brings the totals up to the present and to `departure`. `arrivals` are the new threads.
    pub(crate) fn collect(
        &mut self,
        shared: &Shared,
        departure: u64,
        arrivals: Vec<Source>,
        late: Totals,
    ) {
        // Clocks are read before sheets are taken. A thread that has not touched its sheet by
        // then can therefore only begin its next one at a later moment.
        self.sources.extend(arrivals);
        let readings: Vec<_> = self.sources.iter().map(Source::read_clocks).collect();
        let now = shared.time.now(self.now);
        let deadline = Instant::now() + PATIENCE;
        let taken: Vec<_> = self.sources.iter().map(|source| source.take(deadline)).collect();
        let stuck = taken.iter().any(|taken| matches!(taken, Take::Writing));
        let end = taken.iter().fold(now, |end, taken| match taken {
            Take::Fresh(sheet) => end.max(sheet.now),
            _ => end,
        });

        let mut window = Window::new(&shared.rows);
        self.open.clear();
        for ((source, reading), taken) in self.sources.iter_mut().zip(readings).zip(taken) {
            let moment = Moment { reading: Reading { now, ..reading }, departure };
            source.account(shared, taken, moment, &mut window);
            if let Some(shadow) = &source.shadow {
                for frame in shadow.frames() {
                    *self.open.entry(frame.row).or_default() |= !shadow.ended;
                }
            }
        }
        self.forget_what_is_over(shared, if stuck { 0 } else { departure });

        let mut window = window.finish(now, &mut self.overruns);
        window.elapsed = end - std::mem::replace(&mut self.now, end);
        window.end = end;
        window.add(late, &shared.rows);
        if let Some(unreported) = &mut self.unreported {
            unreported.add(window.clone(), &shared.rows);
        }
        self.totals.add(window, &shared.rows);
    }

    /// Returns the totals, and starts afresh.
    pub(crate) fn take(&mut self) -> Totals {
        self.unreported.as_mut().map(std::mem::take);
        std::mem::take(&mut self.totals)
    }

    /// Notes that the totals are being reported. If they have been before, returns what is new.
    pub(crate) fn mark_reported(&mut self) -> Option<Totals> {
        self.unreported.replace(Totals::default())
    }

    /// The stacks as of the latest collection.
    #[cfg(all(unix, feature = "signals"))]
    pub(crate) fn stacks(&self) -> impl Iterator<Item = (&Thread, &[crate::record::sheet::Frame])> {
        self.sources
            .iter()
            .filter_map(|source| Some((&*source.thread, source.shadow.as_ref()?.frames())))
    }

    /// Stops every thread's clock.
    pub(crate) fn stop(&mut self) {
        self.sources
            .iter_mut()
            .flat_map(|source| &mut source.shadow)
            .for_each(|shadow| shadow.ended = true);
    }

    /// Drops the threads that have ended and left every span, and the departures up to `latest`
    /// that no thread has yet to learn of.
    fn forget_what_is_over(&mut self, shared: &Shared, latest: u64) {
        self.sources.retain(|source| {
            source.thread.retired.store(source.ended, Relaxed);
            !source.ended
                || source.shadow.as_ref().is_some_and(|shadow| !shadow.frames().is_empty())
        });
        let mut unseen_after = FxHashMap::<SpanId, u64>::default();
        for source in &self.sources {
            for &span in &source.entered {
                let seen = unseen_after.entry(span).or_insert(u64::MAX);
                *seen = source.departure.min(*seen);
            }
        }
        shared.departures.retain(|departure| {
            departure.number
                > unseen_after.get(&departure.span).map_or(latest, |&seen| seen.min(latest))
        });
    }
}

impl Source {
    pub(crate) fn new(thread: Arc<Thread>, sheet: Reader<Sheet>) -> Self {
        Self { thread, sheet, shadow: None, entered: Vec::new(), departure: 0, ended: false }
    }

    fn read_clocks(&self) -> Reading {
        match self.ended {
            true => Reading { now: 0, thread_cpu: None, process_cpu: None },
            false => self.thread.clocks.read(0, true),
        }
    }

    fn take(&self, deadline: Instant) -> Take<Sheet> {
        let mut tries = 0_u64;
        loop {
            match self.sheet.take() {
                // A write lasts nanoseconds, unless its thread has lost the processor.
                Take::Writing if tries < 1_000 => std::hint::spin_loop(),
                Take::Writing if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_micros(20))
                }
                taken => return taken,
            }
            tries += 1;
        }
    }

    /// Adds the thread's time up to `moment` to the window.
    fn account(
        &mut self,
        shared: &Shared,
        taken: Take<Sheet>,
        moment: Moment,
        window: &mut Window<'_>,
    ) {
        match taken {
            Take::Writing => return,
            Take::Unchanged => {}
            Take::Fresh(sheet) => {
                self.advance_shadow(shared, sheet.began, false, window);
                window.add(&self.thread, &sheet);
                self.shadow =
                    (!sheet.frames().is_empty()).then(|| sheet.shadow(&shared.rows, false));
                self.entered = sheet.frames().iter().map(|frame| frame.span).collect();
                (self.departure, self.ended) = (sheet.departure, sheet.ended);
            }
        }
        self.advance_shadow(shared, moment, true, window);
    }

    fn advance_shadow(
        &mut self,
        shared: &Shared,
        moment: Moment,
        is_present: bool,
        window: &mut Window<'_>,
    ) {
        let Some(mut shadow) = self.shadow.take() else { return };
        shadow.catch_up(shared, moment);
        if is_present && !shadow.ended {
            // If the thread has moved on, its entries may have ended in good time, and its
            // next sheet will tell.
            shadow.judge_if(shared, || self.sheet.is_unchanged());
        }
        shadow.settle(&shared.rows);
        window.add(&self.thread, &shadow);
        self.shadow = Some(shadow.shadow(&shared.rows, true));
    }
}
