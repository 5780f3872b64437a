//! A CSV record for each row, with raw figures, and then for what the process used outside them.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use crate::profile::{Figure, Profile, Row, path_of};

#[derive(Clone, Copy)]
enum CsvColumn<'a> {
    Figure(Figure),
    /// The count with this name.
    Count(&'a str),
    /// Only the record of the whole process has this.
    PeakMemory,
    /// What is not in the table of metrics has a title, and a function that makes its cell.
    Other(&'static str, fn(&Row) -> String),
}

/// The columns after `path` and `index`. Counters and counts come last, so that these never move.
const COLUMNS: [CsvColumn<'_>; 23] = [
    CsvColumn::Other("parent", |row| optional(row.parent)),
    CsvColumn::Other("name", |row| inert(&row.name)),
    CsvColumn::Figure(Figure::Calls),
    CsvColumn::Figure(Figure::Enters),
    CsvColumn::Figure(Figure::Wall),
    CsvColumn::Figure(Figure::User),
    CsvColumn::Figure(Figure::SelfTime),
    CsvColumn::Figure(Figure::Cpu),
    CsvColumn::Figure(Figure::Gpu),
    CsvColumn::Other("idle_ns", |row| row.idle_ns.to_string()),
    CsvColumn::Other("cores", |row| optional(row.cores)),
    CsvColumn::Figure(Figure::Min),
    CsvColumn::Figure(Figure::Mean),
    CsvColumn::Figure(Figure::P50),
    CsvColumn::Figure(Figure::P99),
    CsvColumn::Figure(Figure::Max),
    CsvColumn::Other("inferred", |row| row.inferred.to_string()),
    CsvColumn::Other("detached", |row| row.detached.to_string()),
    CsvColumn::Other("open", |row| row.open.to_string()),
    CsvColumn::Other("target", |row| inert(&row.target)),
    CsvColumn::Other("category", |row| inert(&row.category)),
    CsvColumn::Other("file", |row| optional(row.file.as_deref().map(inert))),
    CsvColumn::Other("line", |row| optional(row.line)),
];

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let gain = profile.path_of().map(|_| Figure::Gain);
    let counters = Figure::counters_in(&profile.rows).chain(gain).map(CsvColumn::Figure);
    let counts = profile.count_names().into_iter().map(CsvColumn::Count);
    let peak = profile.process.and_then(|process| process.peak_rss_bytes);
    let columns = COLUMNS.into_iter().chain(counters).chain(counts);
    let columns: Vec<_> = columns.chain(peak.map(|_| CsvColumn::PeakMemory)).collect();
    // Quotes keep a name in one cell where the spreadsheet also splits at `;` or tabs.
    let mut csv = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    csv.write_record(
        ["path", "index"]
            .map(str::to_owned)
            .into_iter()
            .chain(columns.iter().map(CsvColumn::title)),
    )
    .map_err(as_io)?;
    for (index, row) in profile.rows.iter().enumerate() {
        let place = [inert(&path_of(&profile.rows, index)), index.to_string()];
        csv.write_record(place.into_iter().chain(columns.iter().map(|column| column.cell(row))))
            .map_err(as_io)?;
    }
    let process = peak.map(|_| (Row { name: "(process)".to_owned(), ..Row::default() }, peak));
    for (row, peak) in profile.outside_rows().map(|row| (row, None)).chain(process) {
        let cells = columns.iter().map(|column| match column {
            CsvColumn::PeakMemory => optional(peak),
            CsvColumn::Figure(Figure::Cpu) | CsvColumn::Other("name" | "target", _) => {
                column.cell(&row)
            }
            _ => String::new(),
        });
        csv.write_record([inert(&row.name), String::new()].into_iter().chain(cells))
            .map_err(as_io)?;
    }
    csv.flush()
}

impl CsvColumn<'_> {
    fn title(&self) -> String {
        match self {
            Self::Figure(figure) => figure.about().key.to_owned(),
            Self::Count(name) => format!("count.{name}"),
            Self::PeakMemory => "peak_rss_bytes".to_owned(),
            Self::Other(title, _) => (*title).to_owned(),
        }
    }

    fn cell(&self, row: &Row) -> String {
        match self {
            Self::Figure(figure) => optional(figure.of_row(row)),
            Self::Count(name) => optional(row.counts.get(*name)),
            Self::PeakMemory => String::new(),
            Self::Other(_, cell) => cell(row),
        }
    }
}

/// Keeps the kind of an I/O error, which the usual conversion hides. A broken pipe is told by it.
fn as_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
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
