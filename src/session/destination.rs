//! The places that a report can go.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use super::claim::substitute_if_taken;
use crate::collect::NewAndWhole;
use crate::export::{self, Stream};
use crate::profile::Timeline;
use crate::report::Layout;
use crate::{Error, Format, Report};

/// What one report is made of.
pub(super) struct Contents {
    pub profiles: NewAndWhole,
    /// Absent from the reports at intervals, since it is too large to write again and again.
    pub timeline: Option<Timeline>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Stream(Stream),
    File(PathBuf, Format),
    Timeline(PathBuf),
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
        // Resolved now, since the program may change its directory before it reports.
        let path = std::path::absolute(name).unwrap_or_else(|_| name.to_owned());
        if export::is_timeline(name) {
            return Ok(Self::Timeline(path));
        }
        let choices = "stderr, stdout, none, or a file ending in .trace,";
        Ok(Self::File(path, Format::of_path_or(name, choices)?))
    }

    pub(crate) fn is_timeline(&self) -> bool {
        matches!(self, Self::Timeline(_))
    }

    /// Claims the file for this process. If another has it, this becomes a file beside that one,
    /// and the result is the line that says so.
    pub(super) fn claim(&mut self) -> Option<String> {
        let is_replaced = !self.may_block();
        let (Self::File(path, _) | Self::Timeline(path)) = self else { return None };
        let substitute = is_replaced.then(|| substitute_if_taken(path))??;
        let taken = std::mem::replace(path, substitute);
        Some(format!("another process writes {}, so this one writes {self}", taken.display()))
    }

    /// Whether a write can wait for a reader. A named pipe can, as well as a stream.
    pub(super) fn may_block(&self) -> bool {
        match self {
            Self::Stream(_) => true,
            Self::File(path, _) | Self::Timeline(path) => {
                path.metadata().is_ok_and(|file| !file.is_file())
            }
        }
    }

    /// A stream gets what is new. A file is replaced, so it gets the whole, if that is more.
    pub(super) fn write(&self, contents: &Contents, layout: &Layout) -> io::Result<()> {
        let Contents { profiles: NewAndWhole { new, whole }, timeline } = contents;
        let report = |profile| Report::new(profile).with_layout(layout.clone());
        match self {
            Self::Stream(_) if new.rows.is_empty() => Ok(()),
            Self::Stream(stream) => report(new).send(Format::Text, *stream),
            Self::File(path, format) => {
                report(whole.as_ref().unwrap_or(new)).save_as(*format, path)
            }
            Self::Timeline(path) => timeline.iter().try_for_each(|timeline| {
                export::replace(path, |out| export::write_timeline(timeline, out))
            }),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stream(Stream::Stderr) => formatter.write_str("stderr"),
            Self::Stream(Stream::Stdout) => formatter.write_str("stdout"),
            Self::File(path, _) | Self::Timeline(path) => path.display().fmt(formatter),
        }
    }
}
