//! What `{}` prints for a profile and for a diff.

use std::fmt;

use super::analysis::Analysis;
use super::diff::DiffView;
use super::document::Document;
use super::options::Options;
use super::pipeline;
use super::render::plain;
use crate::profile::{Diff, Profile};

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(&pipeline::document(&Analysis::new(self), &Options::default()), formatter)
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(&DiffView::new(self).document(&Options::default()), formatter)
    }
}

fn display(document: &Document, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = Vec::new();
    plain::write(document, &Options::default(), &mut text).map_err(|_| fmt::Error)?;
    formatter.write_str(&String::from_utf8_lossy(&text))
}
