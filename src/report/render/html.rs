//! Documents as fragments of HTML, which the files in `web/page` style, sort and search.
//!
//! The scripts read only attributes: `data-value` on a cell, `data-parent` and `data-row` on a line,
//! and `data-spare` on a heading.

use std::io::{self, Write};

use super::pieces::pieces;
use crate::report::document::{
    Block, Cell, Column, Detail, Document, Item, Line, LineKind, Name, Remark, Table, Tone,
};
use crate::report::text;

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    document.blocks.iter().try_for_each(|block| match block {
        Block::Heading { text, .. } => writeln!(out, "<h2>{}</h2>", with_code(text)),
        Block::Sentence(text, tone) => {
            writeln!(out, "<p class='{}'>{}</p>", class(*tone), with_code(text))
        }
        Block::Gap => Ok(()),
        Block::Table(contents) => table(out, contents),
        Block::Item(contents) => item(out, contents),
        Block::Ranking(title, remarks) => ranking(out, title, remarks),
        Block::Group(document) => {
            writeln!(out, "<div class=group>")?;
            write(document, out)?;
            writeln!(out, "</div>")
        }
    })
}

fn ranking(out: &mut dyn Write, title: &str, remarks: &[Remark]) -> io::Result<()> {
    writeln!(out, "<div class=ranked><h2>{}</h2><ol>", escape(title))?;
    for (row, text) in remarks {
        writeln!(out, "<li>{}", linked(*row, with_code(text)))?;
    }
    writeln!(out, "</ol></div>")
}

fn item(out: &mut dyn Write, item: &Item) -> io::Result<()> {
    let name = linked(item.row, name(&item.name));
    write!(out, "<dl{}><dt>{name}", attribute("data-row", item.row))?;
    write!(out, " <bdi class=faint>{}</bdi>", escape(&item.aside))?;
    for detail in &item.details {
        match detail {
            Detail::Fact(fact) => write!(out, "<dd class=fact>{}", escape(fact))?,
            Detail::Function { name, depth, place, samples, share } => {
                let amount = share.map_or(Cell::Count(*samples), Cell::Share);
                let place = escape(place.as_deref().unwrap_or_default());
                write!(out, "<dd class=function><span{}>{}</span>", meter(&amount), amount.text())?;
                write!(
                    out,
                    " <bdi style=margin-left:{}ch>{}</bdi> <i>{place}</i>",
                    2 * depth,
                    escape(name)
                )?;
            }
        }
    }
    writeln!(out, "</dl>")
}

fn table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let columns = table.used_columns();
    let sorted_by = attribute("data-sorted-by", table.sorted_by);
    write!(out, "<div class=scrolls><table{sorted_by}><thead><tr>")?;
    write!(out, "<th class=name>{}", escape(&table.name_title))?;
    for (_, column) in &columns {
        write!(out, "<th data-spare={}>{}</th>", spare(column), escape(&column.title))?;
    }
    write!(out, "<tbody>")?;

    // The lines from the top level down to the present one.
    let mut path: Vec<usize> = Vec::new();
    let mut is_in_footer = false;
    for (index, line) in table.lines.iter().enumerate() {
        // The footer stays at the end however the table is sorted.
        if matches!(line.kind, LineKind::Rest | LineKind::Total) && !is_in_footer {
            is_in_footer = true;
            write!(out, "<tfoot>")?;
        }
        path.truncate(line.depth);
        start_line(out, line, path.last().copied())?;
        path.push(index);
        for &(column, _) in &columns {
            let cell = line.cell(column);
            let value = attribute("data-value", cell.value());
            write!(out, "<td{value}{}>{}", meter(cell), escape(&cell.text()))?;
        }
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</table></div>")
}

/// Writes a line's opening tag and its name. The branches of a tree would no longer join up once
/// it is sorted, so a line is only indented.
fn start_line(out: &mut dyn Write, line: &Line, parent: Option<usize>) -> io::Result<()> {
    let fold = if line.kind == LineKind::Fold { " more" } else { "" };
    write!(out, "<tr class='{}{fold}'{}", class(line.tone), attribute("data-row", line.row))?;
    if let Some(parent) = parent {
        write!(out, " data-parent={parent} style=--depth:{}", line.depth)?;
    }
    write!(out, "><td class=name><div>")?;
    if !line.name.own.is_empty() {
        write!(out, "{}", linked(line.row, name(&line.name)))?;
    }
    if !line.marks.is_empty() {
        write!(out, "<i>{}</i>", escape(&line.marks))?;
    }
    write!(out, "</div>")
}

/// In a narrow window, the column with the highest of these numbers is the first to go.
pub(crate) fn spare(column: &Column) -> i16 {
    if column.is_answer { -1 } else { column.spare.into() }
}

/// An attribute with a space before it, if it has a value. That must not be the user's text.
fn attribute(name: &str, value: Option<impl std::fmt::Display>) -> String {
    value.map(|value| format!(" {name}='{value}'")).unwrap_or_default()
}

/// For a share, the attributes that draw it as a bar behind its text.
fn meter(cell: &Cell) -> String {
    match cell {
        Cell::Share(percent) | Cell::FineShare(percent) => {
            format!(" class=meter style=--share:{:.0}%", percent.clamp(0.0, 100.0))
        }
        _ => String::new(),
    }
}

/// A name, with those of any rows above it toned down.
fn name(name: &Name) -> String {
    match name.above.is_empty() {
        true => format!("<bdi>{}</bdi>", escape(&name.own)),
        false => format!("<bdi>{}<i>{}</i></bdi>", escape(&name.own), escape(&name.trail())),
    }
}

/// A sentence, with the names that it has in backticks as code.
fn with_code(sentence: &str) -> String {
    let piece = |(piece, is_name)| match is_name {
        true => format!("<code>{}</code>", escape(piece)),
        false => escape(piece),
    };
    pieces(sentence).map(piece).collect()
}

/// `markup` as a link to a row of the tree, if there is one.
fn linked(row: Option<usize>, markup: String) -> String {
    match row {
        Some(row) => format!("<a href='#view=tree&amp;row={row}'>{markup}</a>"),
        None => markup,
    }
}

pub(crate) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Hot => "hot",
        Tone::Good => "good",
        Tone::Best => "best",
    }
}

/// Any text, made fit to stand between tags.
pub(crate) fn escape(text: &str) -> String {
    text::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
