//! The table that every view is written as: columns of figures, and a name at the end.
//!
//! The name comes last so that nothing in it, however wide or in whichever direction, can move
//! a figure.

#[cfg(feature = "html")]
pub(crate) mod html;
mod markdown;
mod plain;

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{Options, text};

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const HOT: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();

/// What a page is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Markup {
    Plain,
    Markdown,
    #[cfg(feature = "html")]
    Html,
}

pub(super) struct Column {
    pub title: Cow<'static, str>,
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

    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// Where a view is written to, and how.
pub(super) struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub options: &'a Options,
}

impl Page<'_> {
    /// Writes a sentence, which is a heading if it is [`STRONG`]. Names in it are in backticks.
    pub(super) fn sentence(&mut self, sentence: &str, style: Style) -> io::Result<()> {
        let sentence = text::printable(sentence);
        match self.options.markup {
            Markup::Plain => plain::sentence(self, &sentence, style),
            Markup::Markdown => markdown::sentence(self.out, &sentence, style),
            #[cfg(feature = "html")]
            Markup::Html => html::sentence(self.out, &sentence, style),
        }
    }

    /// Leaves an empty line, unless the markup spaces its parts by itself.
    pub(super) fn blank(&mut self) -> io::Result<()> {
        if self.options.markup == Markup::Plain { writeln!(self.out) } else { Ok(()) }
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
        self.blank()?;
        let table = Table::new(columns, name, lines);
        match self.options.markup {
            Markup::Plain => plain::table(self, &table),
            Markup::Markdown => markdown::table(self.out, &table),
            #[cfg(feature = "html")]
            Markup::Html => html::table(self, &table),
        }
    }

    /// The room that the table's figures leave for names, if the width is limited.
    pub(super) fn name_room(&self, columns: &[Column], lines: &[Line]) -> Option<usize> {
        let width = self.options.width.filter(|_| self.options.markup == Markup::Plain)?;
        Some(plain::name_room(&Table::new(columns, "", lines), width))
    }
}

struct Table<'a> {
    /// The columns that have something in them, each with the index of its cells.
    columns: Vec<(usize, &'a Column)>,
    /// The title of the last column.
    name: &'a str,
    lines: &'a [Line],
}

impl<'a> Table<'a> {
    fn new(columns: &'a [Column], name: &'a str, lines: &'a [Line]) -> Self {
        let is_used =
            |&(index, _): &(usize, _)| lines.iter().any(|line| !line.cell(index).is_empty());
        Self { columns: columns.iter().enumerate().filter(is_used).collect(), name, lines }
    }
}

/// The pieces of a sentence, each with whether it is a name. If names with backticks of their own
/// leave that in doubt, it is all one piece.
fn pieces(sentence: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_clear = sentence.matches('`').count().is_multiple_of(2) && !sentence.contains("``");
    sentence.split(move |c| is_clear && c == '`').zip([false, true].into_iter().cycle())
}
