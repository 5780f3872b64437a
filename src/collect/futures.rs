//! Decides which rows are instrumented futures, and so have drops and cancelled calls.
//!
//! A row is judged by all its calls together, so their order makes no difference.

use crate::profile::Row;
use crate::record::{Ending, Endings, Resumptions};

/// The signs by which a row is judged to be a future or not.
pub(super) struct Signs {
    pub endings: Endings,
    pub resumptions: Resumptions,
    pub ran_on_runtime_thread: bool,
}

/// Whether this is a name that tokio gives to its threads, or what Linux keeps of one.
pub(super) fn is_runtime_thread(name: &str) -> bool {
    matches!(name, "tokio-rt-worker" | "tokio-runtime-worker" | "tokio-runtime-w")
}

/// Decides which of `rows` are futures, and counts their drops and their cancelled calls. `signs`
/// has one item for each row.
///
/// Returns, for each row, the endings that mean that a call of that row was cancelled.
pub(super) fn mark_futures(
    rows: &mut [Row],
    signs: impl Iterator<Item = Signs>,
) -> Vec<&'static [Ending]> {
    let mut cancellations = Vec::with_capacity(rows.len());
    for (index, signs) in signs.enumerate() {
        let is_future = signs.ends_in_drops(&rows[index]) && signs.show_an_executor(rows, index);
        let row = &mut rows[index];
        if is_future {
            row.drops = signs.endings.last_entries;
        }
        let endings: &[Ending] = if is_future && !signs.show_middleware() {
            &[Ending::CutOff, Ending::Late]
        } else if row.is_async() {
            &[Ending::CutOff]
        } else {
            &[]
        };
        row.cancelled = endings.iter().map(|&ending| signs.endings.of(ending)).sum();
        cancellations.push(endings);
    }
    cancellations
}

impl Signs {
    /// Whether at least half of the calls ended as a finished future does.
    fn ends_in_drops(&self, row: &Row) -> bool {
        let prompt = self.endings.of(Ending::Prompt);
        prompt > 0 && 2 * prompt >= row.ended_calls().max(row.latencies.count())
    }

    /// Whether anything shows that an executor polled the row's spans. Ending like a future is not
    /// enough, since synchronous code can also enter a span twice in quick succession.
    fn show_an_executor(&self, rows: &[Row], index: usize) -> bool {
        let row = &rows[index];
        let is_awaited = !row.detached && row.parent.is_some_and(|parent| rows[parent].is_async());
        self.resumptions.after_wait > self.resumptions.at_once
            || is_awaited
            || self.ran_on_runtime_thread
            || row.target.starts_with("tokio::task")
    }

    /// Whether the row looks like HTTP middleware, for which a late ending is no cancellation.
    ///
    /// Middleware enters its span to make a future, straight away again to poll it, and at the end
    /// to poll the response's body. That last entry looks like a drop. If the response has no body,
    /// the last entry is a late poll, which looks like a cancellation.
    fn show_middleware(&self) -> bool {
        self.resumptions.at_once > self.resumptions.after_wait
    }
}
