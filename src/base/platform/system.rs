//! What the standard library knows of the system. On the web, `web.rs` stands in for this.

use std::ffi::OsString;
pub(crate) use std::time::Instant;
use std::time::{Duration, SystemTime};

pub(crate) fn date() -> SystemTime {
    SystemTime::now()
}

/// Zero on a system that has no processes, such as WASI, where asking would panic.
pub(crate) fn process_id() -> u32 {
    if cfg!(any(unix, windows)) { std::process::id() } else { 0 }
}

/// The names of the environment's variables.
pub(crate) fn variable_names() -> impl Iterator<Item = OsString> {
    std::env::vars_os().map(|(name, _)| name)
}

/// Lets other threads run for a while, and says whether this system allows that.
pub(crate) fn sleep(duration: Duration) -> bool {
    std::thread::sleep(duration);
    true
}
