//! The standard streams, which may be terminals.

use std::io::{self, IsTerminal, Write};

use terminal_size::{Width, terminal_size_of};

use crate::base::platform;
use crate::report::Options;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stderr,
    Stdout,
}

impl Stream {
    /// Sends what `write` writes in one piece, fitted to the stream if it is a terminal.
    pub(crate) fn send(
        self,
        options: &Options,
        write: impl FnOnce(&Options, &mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let (is_terminal, size) = match self {
            Self::Stderr => (io::stderr().is_terminal(), terminal_size_of(io::stderr())),
            Self::Stdout => (io::stdout().is_terminal(), terminal_size_of(io::stdout())),
        };
        let mut text = Vec::new();
        write(&fitted(options, is_terminal, size.map(|size| size.0)), &mut text)?;
        match self {
            Self::Stderr => platform::unlocked(io::stderr())?.write_all(&text),
            Self::Stdout => platform::unlocked(io::stdout())?.write_all(&text),
        }
    }
}

/// Adds a terminal's width and colours to `options`.
fn fitted(options: &Options, is_terminal: bool, width: Option<Width>) -> Options {
    let has_color = is_terminal
        && !anstyle_query::no_color()
        && anstyle_query::windows::enable_ansi_colors()
            .unwrap_or_else(anstyle_query::term_supports_color);
    Options {
        width: options.width.or(width.map(|Width(columns)| columns.into())),
        color: options.color.or(Some(has_color)),
        ..options.clone()
    }
}
