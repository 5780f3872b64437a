//! What kind of spans a row has, and so what one of its calls is.

use std::borrow::Cow;

use super::distribution::Distribution;
use super::row::Row;

/// From this many spans that wait, a row is taken for async work. From this many entries of each
/// span, its spans are taken to be reused.
const MANY: u64 = 10;
/// Spans whose busy time is this many times their idle time have not waited for anything.
const LEAST_WAIT: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    /// Each span is entered once.
    Synchronous,
    /// Its spans are kept, and entered for each piece of work, as a game's systems are each frame.
    Reused,
    /// Some spans are entered again, but nothing shows that they are futures.
    Reentered,
    /// Many spans wait between their entries, as when a future enters its span by hand in `poll`.
    Polled,
    /// Its spans end in the entry that an instrumented future makes when it is dropped, and an
    /// executor polls them.
    Future,
}

impl Row {
    /// How long the row's calls took, whether they are synchronous or async.
    ///
    /// A call lasts from its span's first entry to its last exit, waits included, and counts once
    /// it has ended. But a span that is kept and entered for each piece of work counts each time.
    ///
    /// ```
    /// let (subscriber, guard) = tracing_timetree::builder().subscriber();
    /// tracing::subscriber::with_default(subscriber, || {
    ///     (0..100).for_each(|_| tracing::info_span!("request").in_scope(|| ()));
    /// });
    ///
    /// let profile = guard.handle().take();
    /// let requests = profile.rows[0].call_durations();
    /// assert_eq!(requests.count(), 100);
    /// println!("p99: {:?} ns", requests.quantile_ns(0.99));
    /// ```
    pub fn call_durations(&self) -> Cow<'_, Distribution> {
        match self.kind() {
            RowKind::Synchronous | RowKind::Reused => Cow::Borrowed(&self.durations),
            _ => self.span_durations(),
        }
    }

    /// The time from first entry to last exit of each span that has ended, even if it was reused.
    pub(crate) fn span_durations(&self) -> Cow<'_, Distribution> {
        if self.several_entries_or_open() == 0 {
            return Cow::Borrowed(&self.durations);
        }
        let under_way =
            if self.open { self.enters.saturating_sub(self.durations.count()) } else { 0 };
        let entered_once =
            self.calls.saturating_sub(self.several_entries_or_open()).saturating_sub(under_way);
        if entered_once == 0 || self.kind() == RowKind::Future {
            return Cow::Borrowed(&self.latencies);
        }
        // A span with one entry has no latency on record, and its entry is mixed in with the polls
        // of other calls. It did all its work in that entry, so the longest entries stand for such spans.
        let mut calls = self.durations.longest(entered_once);
        calls.merge(&self.latencies);
        Cow::Owned(calls)
    }

    /// The busy time and the waiting time of a mean call. If any calls have ended, the two add up
    /// to the mean duration of those.
    pub(crate) fn mean_call_ns(&self) -> (u64, u64) {
        let busy = self.busy_ns() / self.spans().max(1);
        // The row's sums hold parts of open calls, and lack what came before the profile began.
        let has_parts = self.open_calls > 0 || self.latencies.count() >= self.calls;
        let ended = (has_parts && !self.latencies.is_empty()).then(|| self.span_durations());
        match ended.and_then(|ended| ended.mean_ns()) {
            Some(whole) => (busy.min(whole), whole.saturating_sub(busy)),
            None => (busy, self.waited_ns() / self.spans().max(1)),
        }
    }

    pub(crate) fn kind(&self) -> RowKind {
        if self.drops > 0 && self.drops >= self.latencies.count().div_ceil(2) {
            RowKind::Future
        } else if !self.was_reentered() && self.open_calls == 0 {
            RowKind::Synchronous
        } else if self.keeps_its_spans() {
            RowKind::Reused
        } else if self.several_entries_or_open() >= MANY && self.has_waits() {
            RowKind::Polled
        } else {
            RowKind::Reentered
        }
    }

    /// Whether its time is latency, and not time on a thread.
    pub(crate) fn is_async(&self) -> bool {
        matches!(self.kind(), RowKind::Polled | RowKind::Future)
    }

    /// Whether it is many async calls, as a service's requests are, and not a few background tasks.
    pub(crate) fn is_request(&self) -> bool {
        self.is_async() && self.several_entries_or_open() >= MANY
    }

    /// Whether its spans last longer than their entries, and so belong in the latency view.
    pub(crate) fn has_latency(&self) -> bool {
        self.kind() != RowKind::Synchronous
    }

    /// Whether a span of the row was entered again after an exit.
    pub(crate) fn was_reentered(&self) -> bool {
        !self.latencies.is_empty() || self.waited_ns() > 0
    }

    /// Whether the gaps between its entries are long enough to be real waits.
    pub(crate) fn has_waits(&self) -> bool {
        self.waited_ns().max(self.oldest_open_ns) > self.busy_ns() / LEAST_WAIT
    }

    pub(crate) fn ended_calls(&self) -> u64 {
        self.calls.saturating_sub(self.open_calls)
    }

    /// How many spans it had. That is more than its calls if some began before the profile did.
    fn spans(&self) -> u64 {
        self.calls.max(self.several_entries_or_open())
    }

    /// How many of its spans have closed after several entries, or are open.
    fn several_entries_or_open(&self) -> u64 {
        self.latencies.count().saturating_add(self.open_calls)
    }

    /// Whether its spans outlive the work that they are entered for.
    fn keeps_its_spans(&self) -> bool {
        let spans = self.spans();
        let has_many_entries = self.enters / MANY >= spans;
        let Some(life) = self.latencies.mean_ns() else {
            return has_many_entries || self.open_calls < MANY;
        };
        let lasts_throughout = match (self.extent_ns, &self.spread) {
            (Some((start, end)), _) => life >= end.saturating_sub(start) / 2,
            // A merged row has no extent, but one span in each process must have lasted throughout.
            (None, spread) => spans <= spread.as_ref().map_or(1, |spread| spread.count),
        };
        has_many_entries && lasts_throughout
    }
}
