//! Recognises the spans that tokio gives its own tasks when it is built with `tokio_unstable`.
//!
//! They are all named `runtime.spawn`, and their `loc.file` and `loc.line` fields say where the
//! task was spawned.

use crate::profile::{Profile, Row};

const ASYNC_TARGET: &str = "tokio::task";
const BLOCKING_TARGET: &str = "tokio::task::blocking";

/// Whether the row's tasks have a thread to themselves, and are meant to block it. These are the
/// closures of `spawn_blocking`, and the loops of the runtime's workers. tokio wraps each in a
/// future, whose one poll lasts as long as the whole task.
pub(super) fn is_meant_to_block(row: &Row) -> bool {
    row.target == BLOCKING_TARGET
}

/// How to get a row for each place that spawns tasks, if they now share rows.
pub(super) fn hint(profile: &Profile) -> Option<String> {
    let is_shared = |row: &Row| {
        [ASYNC_TARGET, BLOCKING_TARGET].contains(&row.target.as_str())
            && !row.fields.iter().any(|(name, _)| name == "loc.line")
    };
    let hint = "tokio names every task runtime.spawn: tell them apart with TIMETREE_SPLIT=loc.file,loc.line";
    profile.rows.iter().any(is_shared).then(|| hint.to_owned())
}
