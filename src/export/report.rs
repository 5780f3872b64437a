//! Writes a profile or a diff in any format.

use std::io::{self, Write};
use std::path::Path;

use super::file::{naming, replace};
use super::folded;
use super::format::Format;
use super::stream::Stream;
use crate::base::error::Error;
use crate::profile::{Diff, Profile};
use crate::report::render::{markdown, plain};
use crate::report::{DiffView, Document, Layout, Options, View};

/// A profile or a diff, ready to be written in any [`Format`].
///
/// ```
/// use tracing_subscriber::prelude::*;
/// use tracing_timetree::report::View;
/// use tracing_timetree::{Format, Report};
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
/// tracing::info_span!("parse").in_scope(|| ());
///
/// let profile = guard.handle().take();
/// let mut page = Vec::new();
/// Report::new(&profile).with_views([View::List]).write(Format::Markdown, &mut page)?;
/// assert!(String::from_utf8_lossy(&page).contains("| `parse` |"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a report does nothing until it is written, saved or printed"]
pub struct Report<'a> {
    subject: Subject<'a>,
    pub(crate) layout: Layout,
}

#[derive(Clone, Copy, Debug)]
enum Subject<'a> {
    Profile(&'a Profile),
    Diff(&'a Diff),
}

impl<'a> Report<'a> {
    /// The report that the layer writes: the pipeline and the findings, with the latency of a
    /// service, the slowest calls and the ranks where the profile has them.
    pub fn new(profile: &'a Profile) -> Self {
        Self { subject: Subject::Profile(profile), layout: Layout::default() }
    }

    /// The report of a diff, which can be text, Markdown or HTML.
    pub fn of_diff(diff: &'a Diff) -> Self {
        Self { subject: Subject::Diff(diff), layout: Layout::default() }
    }

    /// The views of a profile in text and Markdown.
    pub fn with_views(mut self, views: impl IntoIterator<Item = View>) -> Self {
        self.layout.views = Some(views.into_iter().collect());
        self
    }

    /// How the views are written.
    pub fn with_options(mut self, options: Options) -> Self {
        self.layout.options = options;
        self
    }

    /// Writes the report, in many small writes.
    ///
    /// # Errors
    ///
    /// Those of `out`, and a format that cannot hold a diff.
    pub fn write(&self, format: Format, mut out: impl Write) -> io::Result<()> {
        self.write_with(&self.layout.options, format, &mut out)
    }

    /// Writes the report to a file, which is replaced in one step. Its extension picks the format.
    ///
    /// # Errors
    ///
    /// As for [`Format::of_path`] and [`write`](Self::write), with the file's name. An existing
    /// file is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let format = Format::of_path(path)?;
        self.save_as(format, path).map_err(|error| naming(path, &error))
    }

    /// Writes the report to stdout as it is made. On a terminal, text is coloured and fitted to
    /// the width.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write).
    pub fn print(&self, format: Format) -> io::Result<()> {
        io::stdout().flush()?;
        Stream::Stdout.send_in_parts(&self.layout.options, |options, out| {
            self.write_with(options, format, out)
        })
    }

    /// As [`print`](Self::print), to stderr.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write).
    pub fn eprint(&self, format: Format) -> io::Result<()> {
        Stream::Stderr.send_in_parts(&self.layout.options, |options, out| {
            self.write_with(options, format, out)
        })
    }

    pub(crate) fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub(crate) fn save_as(&self, format: Format, path: &Path) -> io::Result<()> {
        replace(path, |out| match (self.subject, format) {
            (Subject::Profile(profile), Format::Prometheus) => {
                super::prometheus::write(profile, path.file_name(), out)
            }
            _ => self.write(format, out),
        })
    }

    pub(crate) fn send(&self, format: Format, stream: Stream) -> io::Result<()> {
        stream.send(&self.layout.options, |options, out| self.write_with(options, format, out))
    }

    fn write_with(&self, options: &Options, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let mut as_text = |document: Document, options: &Options| match format {
            Format::Markdown => markdown::write(&document, out),
            _ => plain::write(&document, options, out),
        };
        match self.subject {
            Subject::Profile(profile) => match format {
                Format::Json => profile.write_json(out),
                Format::Text | Format::Markdown => {
                    as_text(self.layout.document(profile), &self.layout.text_options(options))
                }
                Format::Folded => folded::write(profile, out),
                Format::Prometheus => super::prometheus::write(profile, None, out),
                #[cfg(feature = "csv")]
                Format::Csv => super::csv::write(profile, out),
                #[cfg(feature = "html")]
                Format::Html => super::html::write_profile(profile, options, out),
                #[cfg(feature = "pprof")]
                Format::Pprof => super::pprof::write(profile, out),
            },
            Subject::Diff(diff) => match format {
                Format::Text | Format::Markdown => {
                    as_text(DiffView::new(diff).document(options), options)
                }
                #[cfg(feature = "html")]
                Format::Html => super::html::write_diff(diff, options, out),
                _ => Err(Error("a diff can only be text, Markdown or HTML".to_owned()).into()),
            },
        }
    }
}
