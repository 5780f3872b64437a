//! The spans that are open at one moment, for a program that seems to hang.

use std::io::{self, Write};

use super::document::{Block, Cell, Column, Document, Line, Nesting, Table};
use super::options::Options;
use super::render::plain;
use super::text;
use crate::profile::OpenSpan;

pub(crate) fn open_spans(
    spans: &[OpenSpan],
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    // It follows a report, from which it is set apart.
    let mut document = Document { blocks: vec![Block::Gap] };
    if spans.is_empty() {
        document.heading("Open spans: none");
    } else {
        let columns = [Column::new("For"), Column::new("Thread")];
        let table = Table::new(columns, "Name", spans.iter().map(line).collect());
        document.heading("Open spans:");
        document.table(Table { nesting: Nesting::Stacks, ..table });
    }
    plain::write(&document, options, out)
}

fn line(span: &OpenSpan) -> Line {
    let (place, depth) = match &span.entered_on {
        Some((thread, depth)) => (thread.to_string(), *depth),
        None => (format!("{} idle", text::count(span.count)), 0),
    };
    Line { depth, ..Line::new([Cell::Time(span.nanos), Cell::Text(place)], &span.name) }
}
