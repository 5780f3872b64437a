//! Documents as plain text, aligned for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::branches::leads;
use crate::report::document::{Block, Document, Item, Table, Tone};
use crate::report::options::Options;
use crate::report::text;

const GAP: &str = "  ";
/// Spare columns are given up until names have this much room.
const NAME_ROOM: usize = 28;
/// A name is never cut shorter than this, even if the line then overflows.
const SHORTEST_NAME: usize = 8;
/// The note beside an item's name starts after this many columns, if the name leaves room.
const ITEM_NAME_WIDTH: usize = 49;

pub(crate) fn write(document: &Document, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let width = options.width.or(options.preferred_width).unwrap_or(usize::MAX);
    let limit = options.width.unwrap_or(usize::MAX);
    Terminal { out, width, limit, has_color: options.color == Some(true) }.document(document)
}

struct Terminal<'a> {
    out: &'a mut dyn Write,
    /// Sentences are wrapped and spare columns left out, to fit into this.
    width: usize,
    /// Names are cut to fit into this.
    limit: usize,
    has_color: bool,
}

/// A column of a table, with its cells as text.
struct Printed<'a> {
    title: &'a str,
    cells: Vec<String>,
    width: usize,
    spare: u8,
}

/// What follows the figures on one line.
struct LineEnd<'a> {
    lead: &'a str,
    name: &'a str,
    marks: &'a str,
}

impl Terminal<'_> {
    fn document(&mut self, document: &Document) -> io::Result<()> {
        document.blocks.iter().try_for_each(|block| self.block(block))
    }

    fn block(&mut self, block: &Block) -> io::Result<()> {
        match block {
            Block::Heading { text, order: None } => self.sentence(text, Tone::Strong),
            Block::Heading { text, order: Some(order) } => {
                self.sentence(&format!("{text}, sorted by {order}"), Tone::Strong)
            }
            Block::Sentence(text, tone) => self.sentence(text, *tone),
            Block::Gap => writeln!(self.out),
            Block::Table(table) => self.table(table),
            Block::Item(item) => self.item(item),
            Block::Ranking(title, remarks) => {
                self.sentence(&format!("{title}:"), Tone::Strong)?;
                writeln!(self.out)?;
                for (rank, (_, text)) in (1..).zip(remarks) {
                    self.sentence(&format!("{rank}. {text}"), Tone::Plain)?;
                }
                Ok(())
            }
            Block::Group(document) => self.document(document),
        }
    }

    /// Writes a sentence, over several lines if need be.
    fn sentence(&mut self, sentence: &str, tone: Tone) -> io::Result<()> {
        let style = self.style(tone);
        let lines = text::wrap(&text::printable(sentence), self.width);
        lines.iter().try_for_each(|line| writeln!(self.out, "{style}{line}{style:#}"))
    }

    fn item(&mut self, item: &Item) -> io::Result<()> {
        let strong = self.style(Tone::Strong);
        let faint = self.style(Tone::Faint);
        let aside = text::printable(&item.aside);
        let room =
            |width: usize| width.saturating_sub(aside.width() + GAP.len()).max(SHORTEST_NAME);
        let name =
            text::fit(&text::printable(&item.name.to_string()), room(self.limit)).into_owned();
        write!(self.out, "{strong}{name}{strong:#}")?;
        if !aside.is_empty() {
            let padding = ITEM_NAME_WIDTH.min(room(self.width)).saturating_sub(name.width());
            write!(self.out, "{:padding$}{GAP}{faint}{aside}{faint:#}", "")?;
        }
        writeln!(self.out)?;
        for detail in &item.details {
            let line = format!("{GAP}{}", text::printable(&detail.text()));
            writeln!(self.out, "{}", text::fit(&line, self.limit))?;
        }
        Ok(())
    }

    fn table(&mut self, table: &Table) -> io::Result<()> {
        let columns = printed_columns(table);
        let names: Vec<_> = table.lines.iter().map(|line| line.name.to_string()).collect();
        let columns_beside = |leads: &[String]| {
            let labels = table.lines.iter().zip(leads).zip(&names);
            let widths =
                labels.map(|((it, lead), name)| lead.width() + name.width() + it.marks.width());
            columns_that_fit(&columns, widths.max().unwrap_or(0).min(NAME_ROOM), self.width)
        };
        // A tree that is short of room is drawn more tightly, which may leave room for more columns.
        let room = self.width.saturating_sub(width_of(&columns_beside(&leads(table, usize::MAX))));
        let leads = leads(table, room);
        let shown = columns_beside(&leads);

        let titles = shown.iter().map(|column| (column.title, column.width));
        self.line(titles, &LineEnd { lead: "", name: &table.name_title, marks: "" }, Tone::Strong)?;
        for (index, line) in table.lines.iter().enumerate() {
            let cells = shown.iter().map(|column| (column.cells[index].as_str(), column.width));
            let end = LineEnd { lead: &leads[index], name: &names[index], marks: &line.marks };
            self.line(cells, &end, line.tone)?;
        }
        Ok(())
    }

    /// Writes one line of a table. Each of `cells` comes with the width of its column.
    fn line<'a>(
        &mut self,
        cells: impl Iterator<Item = (&'a str, usize)>,
        end: &LineEnd<'_>,
        tone: Tone,
    ) -> io::Result<()> {
        let style = self.style(tone);
        let faint = self.style(Tone::Faint);
        let name = text::printable(end.name);
        let marks = text::printable(end.marks);

        let mut figures = String::new();
        let mut taken = end.lead.width() + marks.width();
        for (cell, width) in cells {
            figures.extend(std::iter::repeat_n(" ", width - cell.width()).chain([cell, GAP]));
            taken += width + GAP.len();
        }
        let has_label = !(name.is_empty() && marks.is_empty());
        let figures = if has_label { &figures } else { figures.trim_end() };
        write!(self.out, "{style}{figures}{style:#}")?;

        let room = self.limit.saturating_sub(taken).max(SHORTEST_NAME);
        let marks_style = if name.is_empty() { style } else { faint };
        for (style, part) in
            [(faint, end.lead), (style, &text::fit(&name, room)), (marks_style, &marks)]
        {
            if !part.is_empty() {
                write!(self.out, "{style}{part}{style:#}")?;
            }
        }
        writeln!(self.out)
    }

    fn style(&self, tone: Tone) -> Style {
        match if self.has_color { tone } else { Tone::Plain } {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Hot => AnsiColor::Yellow.on_default().bold(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Best => AnsiColor::Green.on_default().bold(),
        }
    }
}

fn printed_columns(table: &Table) -> Vec<Printed<'_>> {
    let mut printed = Vec::new();
    for (index, column) in table.used_columns() {
        let cells: Vec<_> = table.lines.iter().map(|line| line.cell(index).text()).collect();
        let width = cells.iter().map(|cell| cell.width()).fold(column.title.width(), usize::max);
        printed.push(Printed { title: &column.title, cells, width, spare: column.spare });
    }
    printed
}

/// Gives up spare columns until they and `name_room` fit into `width`, or none is left.
fn columns_that_fit<'a>(
    columns: &'a [Printed<'a>],
    name_room: usize,
    width: usize,
) -> Vec<&'a Printed<'a>> {
    let mut shown: Vec<_> = columns.iter().collect();
    while width_of(&shown) + name_room > width {
        let spare = shown.iter().map(|column| column.spare).max();
        let Some(spare) = spare.filter(|&spare| spare > 0) else { break };
        shown.retain(|column| column.spare != spare);
    }
    shown
}

fn width_of(columns: &[&Printed<'_>]) -> usize {
    columns.iter().map(|column| column.width + GAP.len()).sum()
}
