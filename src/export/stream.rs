//! The standard streams, which may be terminals.

use std::io::{self, BufWriter, IsTerminal, Write};

use crate::base::platform::{self, columns};
use crate::report::Options;

/// A usual report fits in one part.
const PART_BYTES: usize = 64 << 10;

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
        let mut text = Vec::new();
        write(&self.fit(options), &mut text)?;
        self.open()?.write_all(&text)
    }

    /// As [`send`](Self::send), but passes the output on as it is made, so that it may be larger
    /// than memory. Another thread's output may then come in between.
    pub(super) fn send_in_parts(
        self,
        options: &Options,
        write: impl FnOnce(&Options, &mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(PART_BYTES, self.open()?);
        write(&self.fit(options), &mut out)?;
        out.flush()
    }

    fn open(self) -> io::Result<Box<dyn Write>> {
        Ok(match self {
            Self::Stderr => Box::new(platform::unlocked(io::stderr())?),
            Self::Stdout => Box::new(platform::unlocked(io::stdout())?),
        })
    }

    fn fit(self, options: &Options) -> Options {
        match self {
            Self::Stderr => fitted(options, io::stderr().is_terminal(), columns(io::stderr())),
            Self::Stdout => fitted(options, io::stdout().is_terminal(), columns(io::stdout())),
        }
    }
}

/// Adds a terminal's width and colours to `options`.
fn fitted(options: &Options, is_terminal: bool, width: Option<usize>) -> Options {
    let has_color = is_terminal
        && !anstyle_query::no_color()
        && anstyle_query::windows::enable_ansi_colors()
            .unwrap_or_else(anstyle_query::term_supports_color);
    Options {
        width: options.width.or(width),
        color: options.color.or(Some(has_color)),
        ..options.clone()
    }
}
