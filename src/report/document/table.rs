//! A table: columns of cells, and a name on each line.

use std::borrow::Cow;
use std::fmt;

use super::cell::Cell;
use crate::profile::Figure;
use crate::report::text;

pub(crate) struct Table {
    pub columns: Vec<Column>,
    /// The title over the names. Without one, the lines have only marks there.
    pub name_title: String,
    /// A line comes before the deeper ones that are under it.
    pub lines: Vec<Line>,
    pub nesting: Nesting,
    /// The title of the column that the lines are in order of, if the heading says so.
    #[cfg_attr(not(feature = "html"), expect(dead_code, reason = "only the HTML page sorts"))]
    pub sorted_by: Option<&'static str>,
}

impl Table {
    pub(crate) fn new(
        columns: impl Into<Vec<Column>>,
        name_title: impl Into<String>,
        lines: Vec<Line>,
    ) -> Self {
        Self {
            columns: columns.into(),
            name_title: name_title.into(),
            lines,
            nesting: Nesting::Branches,
            sorted_by: None,
        }
    }

    /// The columns that have something in them, each with its index. Only these are shown.
    pub(crate) fn used_columns(&self) -> Vec<(usize, &Column)> {
        let is_used = |column| self.lines.iter().any(|line| !line.cell(column).is_empty());
        self.columns.iter().enumerate().filter(|&(column, _)| is_used(column)).collect()
    }
}

/// What it means that one line is under another.
#[derive(Clone, Copy)]
pub(crate) enum Nesting {
    /// The lines are a tree.
    Branches,
    /// The deeper lines are examples of what the line above consists of.
    Examples,
    /// The lines are stacks, so each has at most one directly under it.
    #[cfg(all(unix, feature = "signals"))]
    Stacks,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "html"), expect(dead_code, reason = "some fields are for the HTML page"))]
pub(crate) struct Column {
    pub title: Cow<'static, str>,
    /// The figure of a row that it shows, if it is one from the table of metrics.
    pub figure: Option<Figure>,
    /// How readily it gives way when there is too little room. The highest number goes first.
    /// A terminal keeps every column at 0, but a phone may not have room for them all.
    pub spare: u8,
    /// Whether it has what the reader came to the table for, and so is the very last to give way.
    pub is_answer: bool,
}

impl Column {
    pub(crate) const fn new(title: &'static str) -> Self {
        Self::spare(title, 0)
    }

    pub(crate) const fn spare(title: &'static str, spare: u8) -> Self {
        Self { title: Cow::Borrowed(title), figure: None, spare, is_answer: false }
    }

    pub(crate) const fn answer(title: &'static str) -> Self {
        Self { title: Cow::Borrowed(title), figure: None, spare: 0, is_answer: true }
    }

    /// Device time is only measured on request, so where there is some, it is the answer.
    pub(crate) fn of_figure(figure: Figure, spare: u8) -> Self {
        let title = Cow::Borrowed(figure.about().title);
        Self { title, figure: Some(figure), spare, is_answer: figure == Figure::Gpu }
    }

    /// With the user's text as its title.
    pub(crate) fn titled(title: &str) -> Self {
        Self { title: text::printable(title).into_owned().into(), ..Self::new("") }
    }
}

#[derive(Default)]
#[cfg_attr(not(feature = "html"), expect(dead_code, reason = "some fields are for the HTML page"))]
pub(crate) struct Line {
    pub kind: LineKind,
    /// One for each column, though empty ones at the end may be left out.
    pub cells: Vec<Cell>,
    /// How many lines it is under.
    pub depth: usize,
    pub name: Name,
    /// What follows the name, such as ` (open)`. A name may be cut to fit, but its marks are not.
    pub marks: String,
    pub tone: Tone,
    /// The row of the tree that it is about, to which the HTML page links it.
    pub row: Option<usize>,
}

impl Line {
    pub(crate) fn new(cells: impl Into<Vec<Cell>>, name: impl Into<Name>) -> Self {
        Self { cells: cells.into(), name: name.into(), ..Self::default() }
    }

    /// The line that stands for `count` others.
    pub(crate) fn fold(cells: impl Into<Vec<Cell>>, count: usize) -> Self {
        Self { kind: LineKind::Fold, tone: Tone::Faint, ..Self::new(cells, text::more(count)) }
    }

    pub(crate) fn rest(cells: impl Into<Vec<Cell>>) -> Self {
        Self { kind: LineKind::Rest, ..Self::new(cells, "Rest") }
    }

    pub(crate) fn total(cells: impl Into<Vec<Cell>>) -> Self {
        Self { kind: LineKind::Total, tone: Tone::Strong, ..Self::new(cells, "Total") }
    }

    pub(crate) fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&Cell::Empty)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LineKind {
    /// One row, thread, candidate or the like.
    #[default]
    Single,
    /// Several that were too small to have a line each.
    Fold,
    /// The time that was in no span.
    Rest,
    Total,
}

/// How much attention a line or a sentence asks for, and why.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    /// A total, or a line that heads others.
    Strong,
    /// A note, or something minor.
    Faint,
    /// It takes much of the time, or has become worse.
    Hot,
    /// It has become better.
    Good,
    /// It has won a comparison.
    Best,
}

/// What a line or an item is called. It may be any text.
#[derive(Default)]
pub(crate) struct Name {
    pub own: String,
    /// The names of some rows above it, the nearest first, if no tree is drawn to show its place.
    pub above: Vec<String>,
}

impl Name {
    /// The names above it, as they follow its own.
    pub(crate) fn trail(&self) -> String {
        self.above.iter().flat_map(|name| [" ‹ ", name]).collect()
    }

    pub(crate) fn after(self, prefix: &str) -> Self {
        Self { own: format!("{prefix}{}", self.own), ..self }
    }
}

impl<Text: Into<String>> From<Text> for Name {
    fn from(own: Text) -> Self {
        Self { own: own.into(), above: Vec::new() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.own, self.trail())
    }
}
