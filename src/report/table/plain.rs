//! Pages as plain text, aligned for a terminal.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::content::{Item, Line, Table};
use super::style::{FAINT, PLAIN, STRONG};
use crate::report::options::Options;
use crate::report::text;

const GAP: &str = "  ";
/// Spare columns are given up until names have this much room.
const NAME_ROOM: usize = 28;
/// A name is never cut shorter than this, even if the line then overflows.
const SHORTEST_NAME: usize = 8;

/// A column that is shown.
struct Shown {
    index: usize,
    width: usize,
    spare: u8,
}

/// Writes a sentence, over several lines if need be.
pub(super) fn sentence(
    out: &mut dyn Write,
    options: &Options,
    sentence: &str,
    style: Style,
) -> io::Result<()> {
    let style = if_colored(options, style);
    let lines = text::wrap(sentence, options.width.unwrap_or(usize::MAX));
    lines.iter().try_for_each(|line| writeln!(out, "{style}{line}{style:#}"))
}

/// The note starts in one column where the name leaves room. Lines are cut to fit the width.
pub(super) fn item(out: &mut dyn Write, options: &Options, item: &Item<'_>) -> io::Result<()> {
    const NAME_WIDTH: usize = 49;
    let (strong, faint) = (if_colored(options, STRONG), if_colored(options, FAINT));
    let (width, aside) = (options.width.unwrap_or(usize::MAX), text::printable(item.aside));
    let room = width.saturating_sub(aside.width() + GAP.len()).max(SHORTEST_NAME);
    let name = text::fit(&text::printable(item.name), room).into_owned();
    write!(out, "{strong}{name}{strong:#}")?;
    if !aside.is_empty() {
        let padding = NAME_WIDTH.min(room).saturating_sub(name.width());
        write!(out, "{:padding$}{GAP}{faint}{aside}{faint:#}", "")?;
    }
    writeln!(out)?;
    item.details.iter().try_for_each(|detail| {
        writeln!(out, "{}", text::fit(&format!("{GAP}{}", text::printable(detail)), width))
    })
}

pub(super) fn table(out: &mut dyn Write, options: &Options, table: &Table<'_>) -> io::Result<()> {
    let shown = fit(table, options.width);
    let mut titles = Line { style: STRONG, ..Line::new([], table.name) };
    for &(index, column) in &table.columns {
        titles.cells.resize(index, String::new());
        titles.cells.push(column.title.to_string());
    }
    [&titles].into_iter().chain(table.lines).try_for_each(|each| line(out, options, &shown, each))
}

pub(super) fn name_room(table: &Table<'_>, width: usize) -> usize {
    width.saturating_sub(figures_width(&fit(table, Some(width))))
}

/// The columns that there is room for.
fn fit(table: &Table<'_>, width: Option<usize>) -> Vec<Shown> {
    let columns = table.columns.iter().map(|&(index, column)| {
        let cells = table.lines.iter().map(|line| line.cell(index).width());
        Shown { index, width: cells.fold(column.title.width(), usize::max), spare: column.spare }
    });
    let mut shown: Vec<_> = columns.collect();
    if let Some(width) = width {
        let names = table
            .lines
            .iter()
            .map(|line| line.lead.width() + line.name.width() + line.marks.width());
        let wanted = names.max().unwrap_or(0).min(NAME_ROOM);
        while figures_width(&shown) + wanted > width {
            let spare = shown.iter().map(|column| column.spare).max();
            let Some(spare) = spare.filter(|&spare| spare > 0) else { break };
            shown.retain(|column| column.spare != spare);
        }
    }
    shown
}

fn line(out: &mut dyn Write, options: &Options, shown: &[Shown], line: &Line) -> io::Result<()> {
    let (style, faint) = (if_colored(options, line.style), if_colored(options, FAINT));
    let mut figures = String::new();
    for column in shown {
        let cell = line.cell(column.index);
        figures.extend(std::iter::repeat_n(" ", column.width - cell.width()).chain([cell, GAP]));
    }
    let has_text = !(line.name.is_empty() && line.marks.is_empty());
    write!(out, "{style}{}{style:#}", if has_text { &figures } else { figures.trim_end() })?;

    let (name, marks) = (text::printable(&line.name), text::printable(&line.marks));
    let taken = figures_width(shown) + line.lead.width() + marks.width();
    let room =
        options.width.map_or(usize::MAX, |width| width.saturating_sub(taken).max(SHORTEST_NAME));
    for (style, part) in [
        (faint, line.lead.as_str()),
        (style, &text::fit(&name, room)),
        (if name.is_empty() { style } else { faint }, &marks),
    ] {
        if !part.is_empty() {
            write!(out, "{style}{part}{style:#}")?;
        }
    }
    writeln!(out)
}

fn if_colored(options: &Options, style: Style) -> Style {
    if options.color == Some(true) { style } else { PLAIN }
}

fn figures_width(shown: &[Shown]) -> usize {
    shown.iter().map(|column| column.width + GAP.len()).sum()
}
