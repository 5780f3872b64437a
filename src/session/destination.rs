//! The places that a report can go.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::export::{self, Stream};
use crate::report::Layout;
use crate::{Error, Format, Profile, Report};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Stream(Stream),
    File(PathBuf, Format),
}

impl Destination {
    pub(crate) const STDERR: Self = Self::Stream(Stream::Stderr);

    /// `stderr`, `stdout`, or a file with a known extension.
    pub(crate) fn parse(name: &Path) -> Result<Self, Error> {
        if name.as_os_str().eq_ignore_ascii_case("stderr") {
            return Ok(Self::STDERR);
        }
        if name.as_os_str().eq_ignore_ascii_case("stdout") {
            return Ok(Self::Stream(Stream::Stdout));
        }
        let format = Format::of_path_or(name, "stderr, stdout, none, or a file")?;
        // Resolved now, since the program may change its directory before it reports.
        Ok(Self::File(std::path::absolute(name).unwrap_or_else(|_| name.to_owned()), format))
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File(..))
    }

    /// Whether a write can wait for a reader. A named pipe can, as well as a stream.
    pub(super) fn may_block(&self) -> bool {
        match self {
            Self::Stream(_) => true,
            Self::File(path, _) => path.metadata().is_ok_and(|file| !file.is_file()),
        }
    }

    pub(super) fn write(&self, profile: &Profile, layout: &Layout) -> io::Result<()> {
        let report = Report::new(profile).with_layout(layout.clone());
        match self {
            Self::File(path, format) => export::replace(path, |out| report.write(*format, out)),
            Self::Stream(_) if profile.rows.is_empty() => Ok(()),
            Self::Stream(stream) => report.send(Format::Text, *stream),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stream(Stream::Stderr) => formatter.write_str("stderr"),
            Self::Stream(Stream::Stdout) => formatter.write_str("stdout"),
            Self::File(path, _) => path.display().fmt(formatter),
        }
    }
}
