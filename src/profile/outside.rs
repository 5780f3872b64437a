//! Turns the CPU time and the memory that no span covers into rows, which diffs and files then treat like any others.

use super::heap::BEFORE_THE_LAYER;
use super::process::OutsideTime;
use super::remainder::OTHER;
use super::row::Row;
use super::run::Profile;

/// The target of these rows, which no module can have.
const TARGET: &str = "(outside spans)";
/// What the layer calls the threads that it starts for itself.
pub(crate) const OWN_THREADS: &str = "timetree";

/// Such as `thread indexer`, or `threads worker-*`.
fn threads_label(thread: &str) -> String {
    match thread {
        OTHER => "other threads".to_owned(),
        pool if pool.contains('*') => format!("threads {pool}"),
        thread => format!("thread {thread}"),
    }
}

impl OutsideTime {
    pub(crate) fn label(&self) -> String {
        threads_label(&self.thread)
    }

    /// Whether this is the layer's own time, and not the program's.
    pub(crate) fn is_the_layers(&self) -> bool {
        self.thread == OWN_THREADS
    }
}

impl Row {
    /// A top-level row with no figures, for something that is in no span.
    fn outside(label: &str) -> Self {
        let [target, category] = [TARGET; 2].map(str::to_owned);
        Self { name: format!("({label})"), target, category, ..Self::default() }
    }

    /// Whether it came from [`Profile::outside_rows`].
    pub(super) fn is_outside(&self) -> bool {
        self.target == TARGET
    }
}

impl Profile {
    /// A top-level row for each part of the heap that was allocated in no span.
    pub(crate) fn outside_memory_rows(&self) -> impl Iterator<Item = Row> {
        self.heap.iter().flat_map(|heap| &heap.outside).map(|each| Row {
            self_peak_bytes: each.peak_bytes,
            self_retained_bytes: each.retained_bytes,
            heap_error_bytes: each.error_bytes,
            growth_bytes: each.growth_bytes,
            ..Row::outside(&match &*each.thread {
                BEFORE_THE_LAYER => "before the layer".to_owned(),
                thread => threads_label(thread),
            })
        })
    }

    /// A label and a CPU time for each entry of `outside`, and last for the child processes, if any.
    pub(crate) fn outside_parts(&self) -> impl Iterator<Item = (String, u64)> {
        let children = self.process.and_then(|process| process.children_cpu_ns);
        let children =
            children.filter(|&cpu| cpu > 0).map(|cpu| ("child processes".to_owned(), cpu));
        let threads = self.outside.iter().filter(|each| each.cpu_ns > 0);
        threads.map(|each| (each.label(), each.cpu_ns)).chain(children)
    }

    /// A top-level row for each of the [`Self::outside_parts`]. Its only figure is its CPU time.
    pub(crate) fn outside_rows(&self) -> impl Iterator<Item = Row> {
        self.outside_parts().map(|(label, cpu)| Row { cpu_ns: Some(cpu), ..Row::outside(&label) })
    }
}
