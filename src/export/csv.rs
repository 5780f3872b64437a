//! A CSV record for each row, with raw figures.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use crate::profile::{Profile, Row, path_of};

/// A column's title, and its cell for a row.
type Column = (&'static str, fn(&Row) -> String);

/// The columns after `path` and `index`.
const COLUMNS: [Column; 23] = [
    ("parent", |row| optional(row.parent)),
    ("name", |row| inert(&row.name)),
    ("calls", |row| row.calls.to_string()),
    ("enters", |row| row.enters.to_string()),
    ("wall_ns", |row| row.wall_ns.to_string()),
    ("user_ns", |row| row.user_ns.to_string()),
    ("self_ns", |row| row.self_ns.to_string()),
    ("cpu_ns", |row| optional(row.cpu_ns)),
    ("gpu_ns", |row| optional(row.gpu_ns)),
    ("idle_ns", |row| row.idle_ns.to_string()),
    ("cores", |row| optional(row.cores)),
    ("min_ns", |row| optional(row.durations.min_ns())),
    ("mean_ns", |row| optional(row.durations.mean_ns())),
    ("p50_ns", |row| optional(row.durations.quantile_ns(0.5))),
    ("p99_ns", |row| optional(row.durations.quantile_ns(0.99))),
    ("max_ns", |row| optional(row.durations.max_ns())),
    ("inferred", |row| row.inferred.to_string()),
    ("detached", |row| row.detached.to_string()),
    ("open", |row| row.open.to_string()),
    ("target", |row| inert(&row.target)),
    ("category", |row| inert(&row.category)),
    ("file", |row| optional(row.file.as_deref().map(inert))),
    ("line", |row| optional(row.line)),
];

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    // Quotes keep a name in one cell where the spreadsheet also splits at `;` or tabs.
    let mut csv = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    csv.write_record(["path", "index"].into_iter().chain(COLUMNS.map(|column| column.0)))?;
    for (index, row) in profile.rows.iter().enumerate() {
        let place = [inert(&path_of(&profile.rows, index)), index.to_string()];
        csv.write_record(place.into_iter().chain(COLUMNS.map(|column| column.1(row))))?;
    }
    csv.flush()
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// With `'` in front, if a spreadsheet could take the text for a formula.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
