//! The table that every view is written as: columns of figures, and a name at the end.
//!
//! The name comes last so that nothing in it, however wide or in whichever direction, can move
//! a figure.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::{Options, text};

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const HOT: Style = AnsiColor::Yellow.on_default().bold();

const GAP: &str = "  ";
/// Spare columns are given up until names have this much room.
const NAME_ROOM: usize = 28;
/// A name is never cut shorter than this, even if the line then overflows.
const SHORTEST_NAME: usize = 8;

pub(super) struct Column {
    title: Cow<'static, str>,
    /// In a narrow terminal, columns are given up from the highest number down to 1.
    spare: u8,
}

impl Column {
    pub(super) const fn new(title: &'static str) -> Self {
        Self::spare(title, 0)
    }

    pub(super) const fn spare(title: &'static str, spare: u8) -> Self {
        Self { title: Cow::Borrowed(title), spare }
    }

    /// With the user's text as its title.
    pub(super) fn titled(title: &str) -> Self {
        Self { title: text::printable(title).into_owned().into(), spare: 0 }
    }
}

/// One line. A column in which every line's cell is empty is left out.
#[derive(Default)]
pub(super) struct Line {
    pub cells: Vec<String>,
    /// The lines of the tree, or an indent.
    pub lead: String,
    /// Any text, which is escaped and cut to fit.
    pub name: String,
    /// Marks after the name, which are escaped but never cut.
    pub marks: String,
    pub style: Style,
}

impl Line {
    pub(super) fn new(cells: impl Into<Vec<String>>, name: impl Into<String>) -> Self {
        Self { cells: cells.into(), name: name.into(), ..Self::default() }
    }

    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// Where a view is written to, and how.
pub(super) struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub options: &'a Options,
}

impl Page<'_> {
    /// Writes a sentence, over several lines if need be.
    pub(super) fn sentence(&mut self, sentence: &str, style: Style) -> io::Result<()> {
        let style = self.style(style);
        let lines =
            text::wrap(&text::printable(sentence), self.options.width.unwrap_or(usize::MAX));
        lines.iter().try_for_each(|line| writeln!(self.out, "{style}{line}{style:#}"))
    }

    pub(super) fn blank(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    /// Writes notes below a table, if there are any.
    pub(super) fn notes(&mut self, notes: &[String]) -> io::Result<()> {
        if !notes.is_empty() {
            self.blank()?;
        }
        notes.iter().try_for_each(|note| self.sentence(note, FAINT))
    }

    /// Writes a table, after an empty line.
    pub(super) fn table(
        &mut self,
        columns: &[Column],
        name: &str,
        lines: &[Line],
    ) -> io::Result<()> {
        let widths = self.widths(columns, lines);
        let titles: Vec<_> = columns.iter().map(|column| column.title.to_string()).collect();
        self.blank()?;
        self.line(&widths, &Line { style: STRONG, ..Line::new(titles, name) })?;
        lines.iter().try_for_each(|line| self.line(&widths, line))
    }

    /// The room that the table's figures leave for names, if the width is limited.
    pub(super) fn name_room(&self, columns: &[Column], lines: &[Line]) -> Option<usize> {
        Some(self.options.width?.saturating_sub(figures_width(&self.widths(columns, lines))))
    }

    /// The index and width of each column that is shown.
    fn widths(&self, columns: &[Column], lines: &[Line]) -> Vec<(usize, usize)> {
        let widest = |column| {
            lines.iter().map(|line| line.cell(column).width()).max().filter(|&width| width > 0)
        };
        let used = columns
            .iter()
            .enumerate()
            .filter_map(|(index, column)| Some((index, widest(index)?.max(column.title.width()))));
        let mut widths: Vec<_> = used.collect();
        if let Some(page) = self.options.width {
            let longest = lines
                .iter()
                .map(|line| line.lead.width() + line.name.width() + line.marks.width())
                .max();
            while figures_width(&widths) + longest.unwrap_or(0).min(NAME_ROOM) > page {
                let spare = widths.iter().map(|&(index, _)| columns[index].spare).max();
                let Some(spare) = spare.filter(|&spare| spare > 0) else { break };
                widths.retain(|&(index, _)| columns[index].spare != spare);
            }
        }
        widths
    }

    fn line(&mut self, widths: &[(usize, usize)], line: &Line) -> io::Result<()> {
        let (style, faint) = (self.style(line.style), self.style(FAINT));
        let mut figures = String::new();
        for &(column, width) in widths {
            let cell = line.cell(column);
            figures.extend(std::iter::repeat_n(" ", width - cell.width()).chain([cell, GAP]));
        }
        let has_text = !(line.name.is_empty() && line.marks.is_empty());
        write!(self.out, "{style}{}", if has_text { &figures } else { figures.trim_end() })?;
        let (name, marks) = (text::printable(&line.name), text::printable(&line.marks));
        let taken = figures_width(widths) + line.lead.width() + marks.width();
        let room = self
            .options
            .width
            .map_or(usize::MAX, |page| page.saturating_sub(taken).max(SHORTEST_NAME));
        write!(self.out, "{style:#}")?;
        for (style, part) in [
            (faint, line.lead.as_str()),
            (style, &text::fit(&name, room)),
            (if name.is_empty() { style } else { faint }, &marks),
        ] {
            if !part.is_empty() {
                write!(self.out, "{style}{part}{style:#}")?;
            }
        }
        self.blank()
    }

    fn style(&self, style: Style) -> Style {
        if self.options.color == Some(true) { style } else { PLAIN }
    }
}

fn figures_width(widths: &[(usize, usize)]) -> usize {
    widths.iter().map(|(_, width)| width + GAP.len()).sum()
}
