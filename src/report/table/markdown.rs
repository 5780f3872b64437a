//! Pages as CommonMark, with GitHub's tables.
//!
//! Names go in code spans, where nothing is markup, a link, or a mention of someone.

use std::io::{self, Write};

use anstyle::Style;

use super::content::{Item, Table};
use super::pieces::pieces;
use super::style::{HOT, STRONG};
use crate::report::text;

pub(super) fn sentence(out: &mut dyn Write, sentence: &str, style: Style) -> io::Result<()> {
    let text: String = pieces(sentence)
        .map(|(piece, is_name)| if is_name { code(piece) } else { escape(piece) })
        .collect();
    writeln!(out, "{}{text}\n", if style == STRONG { "### " } else { "" })
}

pub(super) fn item(out: &mut dyn Write, item: &Item<'_>) -> io::Result<()> {
    let code = |text: &str| code(text::printable(text).trim());
    writeln!(out, "{} {}\n", code(item.name), code(item.aside))?;
    item.details.iter().try_for_each(|detail| writeln!(out, "- {}", code(detail)))?;
    writeln!(out)
}

pub(super) fn table(out: &mut dyn Write, table: &Table<'_>) -> io::Result<()> {
    for (_, column) in &table.columns {
        write!(out, "| {} ", escape(&column.title))?;
    }
    writeln!(out, "| {} |\n{}|:--|", escape(table.name), "|--:".repeat(table.columns.len()))?;
    for line in table.lines {
        for &(index, _) in &table.columns {
            let cell = escape(line.cell(index).trim());
            let is_bold = [STRONG, HOT].contains(&line.style) && !cell.is_empty();
            write!(out, "| {bold}{cell}{bold} ", bold = if is_bold { "**" } else { "" })?;
        }
        // A cell loses its leading spaces, and ends at a bar even within a code span.
        let lead = escape(&line.lead).replace(' ', "\u{a0}");
        let name = code(&text::printable(&line.name)).replace('|', "\\|");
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
