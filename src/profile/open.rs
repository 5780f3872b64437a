//! The spans that are open at one moment.

/// A span that a thread is in, or the spans of one row that are between entries.
#[derive(Debug)]
pub(crate) struct OpenSpan {
    /// The thread's name and the span's depth on it, unless no thread is in it.
    pub entered_on: Option<(String, usize)>,
    pub name: String,
    /// The time since the entry. For spans between entries, it is the longest time since a last exit.
    pub nanos: u64,
    pub count: u64,
}
