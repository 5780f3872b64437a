//! Documents as CommonMark, with GitHub's tables.
//!
//! Names go in code spans, where nothing is markup, a link, or a mention of someone.

use std::io::{self, Write};

use super::branches::leads;
use super::pieces::pieces;
use crate::report::document::{Block, Document, Item, Table, Tone};
use crate::report::text;

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    document.blocks.iter().try_for_each(|block| match block {
        Block::Heading { text, order: None } => paragraph(out, "### ", text),
        Block::Heading { text, order: Some(order) } => {
            paragraph(out, "### ", &format!("{text}, sorted by {order}"))
        }
        Block::Sentence(text, _) => paragraph(out, "", text),
        Block::Gap => Ok(()),
        Block::Table(contents) => table(out, contents),
        Block::Item(contents) => item(out, contents),
        Block::Ranking(title, remarks) => {
            paragraph(out, "### ", &format!("{title}:"))?;
            let mut numbered = (1..).zip(remarks);
            numbered.try_for_each(|(rank, (_, text))| paragraph(out, &format!("{rank}. "), text))
        }
        Block::Group(document) => write(document, out),
    })
}

/// `start` is markup, and `sentence` is text with names in backticks.
fn paragraph(out: &mut dyn Write, start: &str, sentence: &str) -> io::Result<()> {
    let text: String = pieces(&text::printable(sentence))
        .map(|(piece, is_name)| if is_name { code(piece) } else { escape(piece) })
        .collect();
    writeln!(out, "{start}{text}\n")
}

fn item(out: &mut dyn Write, item: &Item) -> io::Result<()> {
    let code = |text: &str| code(text::printable(text).trim());
    writeln!(out, "{} {}\n", code(&item.name.to_string()), code(&item.aside))?;
    item.details.iter().try_for_each(|detail| writeln!(out, "- {}", code(&detail.text())))?;
    writeln!(out)
}

fn table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let columns = table.used_columns();
    for (_, column) in &columns {
        write!(out, "| {} ", escape(&column.title))?;
    }
    writeln!(out, "| {} |\n{}|:--|", escape(&table.name_title), "|--:".repeat(columns.len()))?;
    for (line, lead) in table.lines.iter().zip(leads(table, usize::MAX)) {
        let stands_out = matches!(line.tone, Tone::Strong | Tone::Hot | Tone::Best);
        for &(index, _) in &columns {
            let cell = escape(line.cell(index).text().trim());
            let bold = if stands_out && !cell.is_empty() { "**" } else { "" };
            write!(out, "| {bold}{cell}{bold} ")?;
        }
        // A cell loses its leading spaces, and ends at a bar even within a code span.
        let lead = escape(&lead).replace(' ', "\u{a0}");
        let name = code(&text::printable(&line.name.to_string())).replace('|', "\\|");
        writeln!(out, "| {lead}{name}{} |", escape(&text::printable(&line.marks)))?;
    }
    writeln!(out)
}

fn escape(text: &str) -> String {
    let is_active = |c| "\\`*_[]<>&|~$#".contains(c);
    text.chars().flat_map(|c| is_active(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A code span that shows exactly `text`.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // A parser takes one space off each end, unless there is nothing but spaces.
    let needs_room =
        longest_run > 0 || (text.starts_with(' ') && !text.trim_matches(' ').is_empty());
    let room = if needs_room { " " } else { "" };
    format!("{fence}{room}{text}{room}{fence}")
}
