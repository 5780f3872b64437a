//! How the layer tells the user of a mistake.

use std::fmt;
use std::io::{self, Write};

use super::platform;
use super::text::printable;

/// Says something in one line on stderr. Unlike `eprintln!`, it cannot panic.
pub(crate) fn warn(message: impl fmt::Display) {
    let line = format!("timetree: {}\n", printable(&message.to_string()));
    let _ = platform::without_fatal_signals(|| {
        platform::unlocked(io::stderr())?.write_all(line.as_bytes())
    });
}
