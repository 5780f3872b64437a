//! What `{}` prints for a profile and for a diff.

use std::{fmt, io};

use super::diff::DiffView;
use super::options::Options;
use super::pipeline::pipeline;
use crate::profile::{Diff, Profile};

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(formatter, |options, out| pipeline(self, options, out))
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(formatter, |options, out| DiffView(self).write(options, out))
    }
}

/// Formats a view, with the default options.
fn display(
    formatter: &mut fmt::Formatter<'_>,
    view: impl FnOnce(&Options, &mut Vec<u8>) -> io::Result<()>,
) -> fmt::Result {
    let mut text = Vec::new();
    view(&Options::default(), &mut text).map_err(|_| fmt::Error)?;
    formatter.write_str(&String::from_utf8_lossy(&text))
}
