//! Pages as fragments of HTML, which `web/page.css` styles.

use std::io::{self, Write};

use anstyle::Style;

use super::content::{Item, Table};
use super::pieces::pieces;
use super::style::{FAINT, GOOD, HOT, STRONG};
use crate::report::notes::FOLDED;
use crate::report::options::Options;
use crate::report::text;

/// A browser is slow to lay out more, so a table stops here unless every row was asked for.
const MOST_LINES: usize = 500;

pub(super) fn sentence(out: &mut dyn Write, sentence: &str, style: Style) -> io::Result<()> {
    let tag = if style == STRONG { "h2" } else { "p" };
    write!(out, "<{tag}{}>", class(style))?;
    for (piece, is_name) in pieces(sentence) {
        match is_name {
            true => write!(out, "<code>{}</code>", escape(piece))?,
            false => write!(out, "{}", escape(piece))?,
        }
    }
    writeln!(out, "</{tag}>")
}

pub(super) fn item(out: &mut dyn Write, item: &Item<'_>) -> io::Result<()> {
    let [name, aside] = [item.name, item.aside].map(escape);
    write!(out, "<dl><dt><bdi>{name}</bdi> <bdi class=faint>{aside}</bdi>")?;
    item.details.iter().try_for_each(|detail| write!(out, "<dd>{}", escape(detail)))?;
    writeln!(out, "</dl>")
}

pub(super) fn table(out: &mut dyn Write, options: &Options, table: &Table<'_>) -> io::Result<()> {
    let most = if options.threshold > 0.0 { MOST_LINES } else { usize::MAX };
    let left_out = table.lines.len().saturating_sub(most);
    write!(out, "<table><thead><tr>")?;
    for (_, column) in &table.columns {
        write!(out, "<th>{}", escape(&column.title))?;
    }
    writeln!(out, "<th>{}<tbody>", escape(table.name))?;
    for line in table.lines.iter().take(most) {
        write!(out, "<tr{}>", class(line.style))?;
        for &(index, _) in &table.columns {
            write!(out, "<td>{}", escape(line.cell(index)))?;
        }
        let [name, marks] = [&line.name, &line.marks].map(|text| escape(text));
        writeln!(out, "<td><i>{}</i><bdi>{name}</bdi><i>{marks}</i>", line.lead)?;
    }
    writeln!(out, "</table>")?;
    if left_out > 0 {
        sentence(out, &text::more(left_out), FAINT)?;
        sentence(out, FOLDED, FAINT)?;
    }
    Ok(())
}

fn class(style: Style) -> &'static str {
    let classes = [
        (STRONG, " class=strong"),
        (FAINT, " class=faint"),
        (HOT, " class=hot"),
        (GOOD, " class=good"),
    ];
    classes.into_iter().find(|class| class.0 == style).map_or("", |class| class.1)
}

/// Any text, made fit to stand between tags.
pub(crate) fn escape(text: &str) -> String {
    text::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
