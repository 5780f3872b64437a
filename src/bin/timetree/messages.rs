//! What the command says on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use clap::error::{ContextKind, ContextValue};

/// A usage error repeats at most this many characters of an argument.
const MOST_QUOTED: usize = 120;

/// Says something in one line. It may quote a file or a row, whose name must not drive the terminal.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "timetree: {}", escaped(&message.to_string()));
}

/// Repeats some lines of another program's output.
pub fn quote(lines: &[String]) {
    for line in lines {
        let _ = writeln!(io::stderr(), "| {}", escaped(&line.replace('\t', "    ")));
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// `error`, with any long argument in it cut short.
pub fn shortened(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && text.chars().count() > MOST_QUOTED
        {
            error.insert(kind, ContextValue::String(format!("{text:.MOST_QUOTED$}…")));
            // A tip would repeat the argument in full.
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
