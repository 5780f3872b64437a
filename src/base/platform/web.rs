//! Stands in for `system.rs`, which documents it, on `wasm32-unknown-unknown`.
//!
//! The standard library panics when it is asked for any of these. The clocks are JavaScript's.

use std::ffi::OsString;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) use web_time::Instant;

pub(crate) fn date() -> SystemTime {
    UNIX_EPOCH + web_time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) fn process_id() -> u32 {
    0
}

pub(crate) fn variable_names() -> impl Iterator<Item = OsString> {
    std::iter::empty()
}

/// Whatever the caller waits for can only happen once it has returned to JavaScript.
pub(crate) fn sleep(_duration: Duration) -> bool {
    false
}
