//! The spans that are open at one moment, for a program that seems to hang.

use std::io::{self, Write};

use super::options::Options;
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::STRONG;
use super::text;
use crate::profile::OpenSpan;

pub(crate) fn open_spans(
    spans: &[OpenSpan],
    options: &Options,
    mut out: impl Write,
) -> io::Result<()> {
    let mut page = Page { out: &mut out, options };
    page.blank()?;
    if spans.is_empty() {
        return page.sentence("Open spans: none", STRONG);
    }
    let lines = spans.iter().map(|span| {
        let (place, depth) = match &span.entered_on {
            Some((thread, depth)) => (text::printable(thread).into_owned(), *depth),
            None => (format!("{} idle", text::count(span.count)), 0),
        };
        Line {
            lead: "  ".repeat(depth.min(20)),
            ..Line::new([text::duration(span.nanos), place], &span.name)
        }
    });
    page.sentence("Open spans:", STRONG)?;
    page.table(&[Column::new("For"), Column::new("Thread")], "Name", &lines.collect::<Vec<_>>())
}
