//! The places that a report can go.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use terminal_size::{Width, terminal_size_of};

use crate::export::{self, Format};
use crate::report::{Layout, Options, text};
use crate::{Profile, platform};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Stderr,
    Stdout,
    File(PathBuf, Format),
}

impl Destination {
    /// `stderr`, `stdout`, or a file with a known extension.
    pub(crate) fn parse(name: &Path) -> Result<Self, String> {
        if name.as_os_str().eq_ignore_ascii_case("stderr") {
            return Ok(Self::Stderr);
        }
        if name.as_os_str().eq_ignore_ascii_case("stdout") {
            return Ok(Self::Stdout);
        }
        let format = Format::of(name).ok_or_else(|| {
            format!(
                "unknown output `{}`: use stderr, stdout, none, or a file ending in {}",
                name.display(),
                Format::extensions()
            )
        })?;
        // Resolved now, since the program may change its directory before it reports.
        Ok(Self::File(std::path::absolute(name).unwrap_or_else(|_| name.to_owned()), format))
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File(..))
    }

    pub(super) fn write(&self, profile: &Profile, layout: &Layout) -> io::Result<()> {
        match self {
            Self::File(path, Format::Json) => export::replace(path, |out| profile.write_json(out)),
            Self::Stderr | Self::Stdout if profile.rows.is_empty() => Ok(()),
            _ => {
                self.write_text(&layout.options, |options, out| layout.write(profile, options, out))
            }
        }
    }

    /// A stream gets the text in one piece, fitted to it if it is a terminal.
    pub(super) fn write_text(
        &self,
        options: &Options,
        write: impl FnOnce(&Options, &mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let (is_terminal, size) = match self {
            Self::File(path, _) => return export::replace(path, |out| write(options, out)),
            Self::Stderr => (io::stderr().is_terminal(), terminal_size_of(io::stderr())),
            Self::Stdout => (io::stdout().is_terminal(), terminal_size_of(io::stdout())),
        };
        let mut text = Vec::new();
        write(&for_stream(options, is_terminal, size.map(|size| size.0)), &mut text)?;
        match self {
            Self::Stdout => platform::unlocked(io::stdout())?.write_all(&text),
            _ => platform::unlocked(io::stderr())?.write_all(&text),
        }
    }
}

/// Adds a terminal's width and colours to `options`.
fn for_stream(options: &Options, is_terminal: bool, width: Option<Width>) -> Options {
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

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stderr => formatter.write_str("stderr"),
            Self::Stdout => formatter.write_str("stdout"),
            Self::File(path, _) => path.display().fmt(formatter),
        }
    }
}

/// Says something in one line on stderr. Unlike `eprintln!`, it cannot panic.
pub(crate) fn warn(message: impl fmt::Display) {
    let line = format!("timetree: {}\n", text::printable(&message.to_string()));
    let _ = platform::without_fatal_signals(|| {
        platform::unlocked(io::stderr())?.write_all(line.as_bytes())
    });
}
