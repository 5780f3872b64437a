//! What a row waits for, in words.

use super::text::{duration, share};
use crate::profile::{OTHER, Row, Wait, WaitCause};

/// A wait is listed if it has this percentage of the row's self time.
const LEAST_SHARE: f64 = 5.0;
/// A row has several threads in it if its self time is this percentage of its wall time.
const SEVERAL_THREADS: f64 = 130.0;

/// Such as "waits 2.000 s for a timer, and 300.0 ms for I/O".
pub(super) fn listed(row: &Row) -> Option<String> {
    let large =
        row.waits.iter().filter(|it| share(it.time_ns as f64, row.self_ns as f64) >= LEAST_SHARE);
    let each = large
        .map(|wait| format!("{} for {}", duration(wait.time_ns.min(row.self_ns)), what(row, wait)));
    each.reduce(|all, next| format!("{all}, and {next}")).map(|all| format!("waits {all}"))
}

/// What follows "waits for".
pub(super) fn what(row: &Row, wait: &Wait) -> String {
    match (wait.cause, &wait.row, &wait.thread) {
        (WaitCause::Timer, ..) => "a timer".to_owned(),
        (WaitCause::Io, ..) => "I/O".to_owned(),
        (WaitCause::ChildProcess, ..) => "a child process".to_owned(),
        (WaitCause::Event, ..) => "an event from outside the process".to_owned(),
        (_, Some(_), _) if is_at_a_lock(row, wait) => {
            "another thread in the same row, as at a lock".to_owned()
        }
        (_, Some(_), _) if is_for_its_pool(row, wait) => "its pool of threads".to_owned(),
        (_, Some(other), _) => format!("another thread, in `{other}`"),
        (_, _, Some(thread)) => threads(thread),
        _ => "another thread".to_owned(),
    }
}

pub(super) fn is_at_a_lock(row: &Row, wait: &Wait) -> bool {
    wait.row.as_ref() == Some(&row.name) && has_several_threads(row)
}

/// Whether it waits for threads in no span that do its work.
pub(super) fn is_for_its_pool(row: &Row, wait: &Wait) -> bool {
    wait.row.as_ref() == Some(&row.name) && !has_several_threads(row)
}

pub(super) fn has_several_threads(row: &Row) -> bool {
    share(row.self_ns as f64, row.wall_ns as f64) >= SEVERAL_THREADS
}

/// The threads with this name, in a sentence.
pub(super) fn threads(name: &str) -> String {
    match name {
        OTHER => "threads with no name".to_owned(),
        pool if pool.contains('*') => format!("the threads `{pool}`"),
        name => format!("the thread `{name}`"),
    }
}
