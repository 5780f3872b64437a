//! Takes every thread's numbers, without the threads' help, and makes profiles of them.

use std::sync::Mutex;
use std::time::Duration;

use super::assemble::{TimedRows, assemble};
use super::open_calls::OpenCalls;
use super::outside::{process_between, process_so_far};
use super::slow_calls::{self, SlowCalls};
use super::slowest::{RunStart, Slowest};
use super::source::Source;
use super::symbols::Symbols;
use super::timeline::timeline;
use super::totals::{OpenRows, Totals};
use super::window::Window;
use crate::base::clock::Nanos;
use crate::base::identity::{Identity, timestamp};
use crate::base::platform::{self, Instant};
use crate::base::sync::lock;
use crate::measure::HeapWatch;
use crate::profile::{ProcessUsage, Profile, Timeline};
use crate::record::{Cost, Recorder, Shared};
use crate::tree::Limit;

/// How long to wait for a thread that is in the middle of writing to its buffer. A write takes
/// nanoseconds, unless the thread has lost the processor or a debugger has stopped it.
const PATIENCE: Duration = Duration::from_secs(2);
/// The wait grows by this much for each thread, since one that has lost the processor may have to
/// wait until every other has had a turn.
const PATIENCE_PER_THREAD: Duration = Duration::from_millis(10);

/// Makes profiles of what a recorder has recorded.
///
/// Its methods return `None` in a forked child, and on a thread that is already inside the layer's
/// own code.
pub(crate) struct Collector {
    recorder: Recorder,
    identity: Identity,
    /// The reading of the clock when the layer was built.
    built_at: Nanos,
    /// Only the threads that ask for profiles take this lock, never those that record.
    collected: Mutex<Collected>,
}

/// What a report is made from.
pub(crate) struct NewAndWhole {
    /// What no report has shown yet.
    pub new: Profile,
    /// The same as [`Collector::snapshot`]. It is absent for the first report, in which everything
    /// is new.
    pub whole: Option<Profile>,
}

/// What makes a report worth writing, if there has been one before.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Always,
    /// The home thread has made calls since. After the guard's report, other threads may go on
    /// working for as long as the process lives, and that alone is not worth another.
    HomeCalls,
    /// Any thread has.
    AnyCalls,
}

impl Occasion {
    fn has_come(self, new: &Totals) -> bool {
        match self {
            Self::Always => true,
            Self::HomeCalls => new.home_calls > 0,
            Self::AnyCalls => new.rows.iter().any(|(_, row)| row.sums.calls > 0),
        }
    }
}

#[derive(Default)]
struct Collected {
    sources: Vec<Source>,
    /// The moment of the latest collection.
    now: Nanos,
    /// What the process had used by then.
    process: Option<ProcessUsage>,
    /// When the layer was dropped. Spans that were entered then count no further.
    stopped_at: Option<Nanos>,
    /// The totals since the start or the last `take`.
    totals: Totals,
    /// The part of `totals` that has come since the last report. It is absent until there has been
    /// one.
    unreported: Option<Totals>,
    open: OpenRows,
    open_calls: OpenCalls,
    symbols: Symbols,
    unread_threads: usize,
}

impl Collector {
    pub(crate) fn new(recorder: Recorder, identity: Identity) -> Self {
        // Throw away the CPU time that was used before now, since it belongs to no profile.
        recorder.without_recording(|| recorder.take_cpu_and_looks());
        let time = &recorder.shared().time;
        let process = process_so_far(time);
        let now = time.now(0);
        Self {
            recorder,
            identity,
            built_at: now,
            collected: Mutex::new(Collected { now, process, ..Collected::default() }),
        }
    }

    /// The profile since the start or the last `take`.
    pub(crate) fn snapshot(&self) -> Option<Profile> {
        self.collect(|collected| self.profile(collected, &collected.totals))
    }

    /// As [`Self::snapshot`], and starts afresh.
    pub(crate) fn take(&self) -> Option<Profile> {
        self.collect(|collected| {
            if let Some(unreported) = &mut collected.unreported {
                *unreported = Totals::default();
            }
            let totals = std::mem::take(&mut collected.totals);
            self.profile(collected, &totals)
        })
    }

    /// The profiles for a report. What is new in this one is not new in the next.
    ///
    /// The device times that arrive during `wait_for_devices` are included. The wait itself is
    /// not, since that is the layer's time and not the program's.
    pub(crate) fn report(
        &self,
        occasion: Occasion,
        wait_for_devices: impl FnOnce(),
    ) -> Option<NewAndWhole> {
        self.collect(|_| ())?;
        wait_for_devices();
        self.recorder.without_recording(|| {
            let collected = &mut *lock(&self.collected);
            collected.add_late_numbers(self.recorder.shared());
            let unreported = collected.unreported.replace(Totals::default());
            let whole = || self.profile(collected, &collected.totals);
            match unreported {
                None => Some(NewAndWhole { new: whole(), whole: None }),
                Some(new) if !occasion.has_come(&new) => None,
                Some(new) => {
                    Some(NewAndWhole { new: self.profile(collected, &new), whole: Some(whole()) })
                }
            }
        })?
    }

    /// The timeline up to the latest collection, if one is being recorded.
    pub(crate) fn timeline(&self) -> Option<Timeline> {
        self.recorder.without_recording(|| {
            let Collected { now, stopped_at, .. } = *lock(&self.collected);
            let period = (self.built_at, stopped_at.unwrap_or(now));
            timeline(self.recorder.shared(), &self.identity, period)
        })?
    }

    /// The calls that are waiting to be printed.
    pub(crate) fn slow_calls(&self) -> Option<SlowCalls> {
        let shared = self.recorder.shared();
        let queue = shared.detail.calls.as_ref()?.to_print.as_ref()?;
        let (calls, skipped) = self.recorder.without_recording(|| queue.take())?;
        let name = |Collected { totals, open, open_calls, .. }: &mut Collected| {
            let wanted = slow_calls::rows_of(&calls);
            let timed = TimedRows::new(shared, totals, open, open_calls, &wanted);
            slow_calls::named(shared, &timed, &calls, self.run_start())
        };
        let calls = match slow_calls::need_figures(shared, &calls) {
            true => self.collect(name),
            false => self.recorder.without_recording(|| name(&mut Collected::default())),
        };
        Some(SlowCalls { calls: calls?, skipped })
    }

    /// Stops the clocks of the spans that are entered, whose exits will never be seen.
    pub(crate) fn stop(&self) {
        self.collect(|collected| collected.stopped_at = Some(collected.now));
        self.recorder.shared().heap.iter().for_each(HeapWatch::end);
    }

    /// Whether the samples so far have shown that the program has no symbols.
    pub(crate) fn is_program_stripped(&self) -> bool {
        self.recorder.without_recording(|| lock(&self.collected).symbols.is_program_stripped())
            == Some(true)
    }

    /// Runs a collection, and calls `then` with the result.
    fn collect<R: Send>(&self, then: impl FnOnce(&mut Collected) -> R + Send) -> Option<R> {
        self.recorder.charge_allocations();
        let collect = || {
            self.recorder.without_recording(|| {
                let mut collected = lock(&self.collected);
                collected.bring_up_to_date(&self.recorder);
                then(&mut collected)
            })
        };
        match self.recorder.shared().time.injected() {
            // An injected clock is the program's code, and may need the program's file descriptors.
            Some(_) => collect(),
            None => platform::with_own_descriptors(collect),
        }
    }

    fn run_start(&self) -> RunStart {
        RunStart { clock: self.built_at, date: self.identity.started }
    }

    fn profile(&self, collected: &Collected, totals: &Totals) -> Profile {
        let shared = self.recorder.shared();
        let run_start = self.run_start();
        let Collected { open, open_calls, symbols, .. } = collected;
        let profile =
            assemble(shared, totals, open, open_calls, symbols, run_start, &self.identity);
        let (timeline_dropped, timeline_shortest_ns) =
            shared.detail.slices.as_ref().map(|slices| slices.dropped()).unwrap_or_default();
        let enters = profile.rows.iter().map(|row| row.enters).sum();
        let cost = Cost::with(shared);
        let Identity { program, host, rank, started, .. } = self.identity.clone();
        Profile {
            program,
            host,
            rank,
            started_at: timestamp(
                started,
                totals.end.saturating_sub(self.built_at + totals.elapsed),
            ),
            span_cost_ns: cost.map(|cost| cost.span),
            overhead_ns: cost.map(|cost| cost.of(enters, totals.readings)),
            limits_met: Limit::met(shared.rows().limits().into_iter().chain(shared.sites.limits())),
            unread_threads: collected.unread_threads as u64,
            timeline_dropped,
            timeline_shortest_ns,
            ..profile
        }
    }
}

impl Collected {
    /// One collection: takes every thread's buffer, and adds the time since the last collection to
    /// the totals.
    fn bring_up_to_date(&mut self, recorder: &Recorder) {
        let shared = recorder.shared();
        let new_sources = || recorder.take_new_buffers().into_iter().map(Source::new);
        self.sources.extend(new_sources());
        self.sources.iter_mut().for_each(Source::prepare);
        // Preparing can take milliseconds, in which more threads may have started.
        self.sources.extend(new_sources());

        // The foreign exits and the time are read before any buffer is asked for. So a thread has
        // taken these exits by the time that it is on its next buffer, and whatever it does there
        // comes after `now`.
        let stacks = shared.places.stacks();
        let exits = stacks.iter().filter(|stack| stack.has_foreign_exits());
        let exits: Vec<_> = exits.map(|stack| (stack.thread(), stack.foreign_exits())).collect();
        // The samples and the calls are taken first too, so that every row which they
        // mention is in the buffers.
        let samples = recorder.take_samples();
        let call_paths = shared.tracer.take();
        let calls = shared.detail.calls.as_ref();
        let slowest = Slowest {
            most: calls.map(|calls| calls.most),
            are_top_level: calls.is_some_and(|calls| calls.are_top_level),
            calls: calls.iter().flat_map(|calls| calls.take()).collect(),
        };
        let now = shared.time.now(self.now);
        let heap = shared.heap.as_ref().and_then(|heap| heap.read(now));
        Source::synchronise(&mut self.sources);
        // All are asked at once, so that every buffer ends at nearly the same moment.
        self.sources.iter_mut().for_each(Source::ask);
        Source::synchronise(&mut self.sources);

        let mut window = Window::new(shared, (self.now, now));
        self.unread_threads = wait_for_buffers(shared, &mut self.sources, &mut window);
        let (cpu_by_name, looks) = recorder.take_cpu_and_looks();
        let before = std::mem::replace(&mut self.process, process_so_far(&shared.time));
        let process = before.zip(self.process).map(|(before, now)| process_between(before, now));
        // If this thread was preempted while it asked, some buffers run on well past `now`.
        let end = self.sources.iter().filter_map(Source::latest_event).fold(now, Nanos::max);
        Source::synchronise(&mut self.sources);
        // Charge each thread's open entries up to the end of the window. A thread that has moved on
        // to its next buffer is charged only up to `now`, since that buffer may have begun at any
        // later moment.
        for source in &mut self.sources {
            let until = if source.is_idle() { end } else { now };
            source.account(&mut window, self.stopped_at.unwrap_or(until), &exits);
        }

        window.add_open_work(self.sources.iter().filter_map(Source::stack));

        // Note which rows are open, counting those that ended threads have left entered.
        let ended = stacks
            .iter()
            .filter(|stack| stack.stopped_at().is_some())
            .flat_map(|stack| stack.all_entries());
        let live = self.sources.iter().flat_map(Source::open_rows);
        self.open = ended
            .map(|entry| (entry.row, false))
            .chain(live.map(|row| (row, self.stopped_at.is_none())))
            .collect();
        self.sources.retain_mut(Source::finish);
        // The open calls are counted as soon after the buffers as possible, so that few calls end
        // in between. Only a program that enters spans again can have any.
        let has_reentries = self.totals.has_reentries() || window.has_reentries();
        self.open_calls = if has_reentries {
            OpenCalls::at(self.stopped_at.unwrap_or(end), shared)
        } else {
            OpenCalls::default()
        };

        let mut totals = Totals {
            process,
            heap,
            looks,
            call_paths,
            samples,
            slowest,
            ..window.finish(shared.late.take())
        };
        totals.cpu_by_name.add_all(&cpu_by_name);
        self.symbols.learn(&totals.samples);
        self.add(totals, shared);
    }

    /// Adds the device times that have arrived since the latest collection. It takes no buffers, so
    /// the elapsed time stays as it is.
    fn add_late_numbers(&mut self, shared: &Shared) {
        let late = Window::new(shared, (self.now, self.now)).finish(shared.late.take());
        self.add(late, shared);
    }

    fn add(&mut self, totals: Totals, shared: &Shared) {
        self.now = totals.end;
        if let Some(unreported) = &mut self.unreported {
            unreported.add(totals.clone(), shared.rows());
        }
        self.totals.add(totals, shared.rows());
    }
}

/// Waits until every thread's buffer can be read, or until the deadline. Returns how many threads
/// could not be read.
fn wait_for_buffers(shared: &Shared, sources: &mut [Source], window: &mut Window<'_>) -> usize {
    let deadline = Instant::now() + PATIENCE + PATIENCE_PER_THREAD * sources.len() as u32;
    let mut waiting: Vec<_> = sources.iter_mut().collect();
    for tries in 0_u32.. {
        // The last try comes after the deadline, in case it was this thread that was stopped.
        let is_last = Instant::now() > deadline;
        waiting.retain_mut(|source| !source.poll(shared, window));
        if waiting.is_empty() || is_last {
            break;
        } else if tries > 100 {
            platform::sleep(Duration::from_micros(100));
        }
    }
    waiting.len()
}
