//! pprof's format: a gzipped protocol buffer, with a sample for each row.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use crate::profile::{Figure, Profile, Row, Unit, lineage};
use crate::report::{Origins, text};

/// The figures of a sample, before any counters. The first is the default.
const FIGURES: [Figure; 4] = [Figure::SelfTime, Figure::Calls, Figure::Cpu, Figure::Gpu];
const MAPPING: u64 = 1;

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = profile.with_stacks();
    rows.extend(profile.outside_memory_rows());
    let rows = &rows;
    let counts = profile.count_names();
    let figures: Vec<_> = FIGURES.into_iter().chain(Figure::counters_in(rows)).collect();
    let mut tables = Tables::new(profile, &figures, &counts);
    // pprof adds up the functions that have one name, whatever their files and lines.
    let origins = Origins::by_name(rows);
    let locations: Vec<_> =
        (0..rows.len()).map(|row| tables.location(&origins.name(rows, row), &rows[row])).collect();
    let mut gzip = GzEncoder::new(out, Compression::fast());
    gzip.write_all(&tables.message.encode_to_vec())?;

    // pprof adds up the samples under a frame, so each holds only the row's own part.
    let own_parts: Vec<_> = figures.iter().map(|figure| figure.own_parts(rows)).collect();
    // Messages that follow each other read as one, so the stacks need never be held together.
    for index in 0..rows.len() {
        let counted = counts.iter().map(|&name| rows[index].counts.get(name).copied().unwrap_or(0));
        let sample = proto::Sample {
            location_id: lineage(rows, index).map(|row| locations[row]).collect(),
            value: own_parts.iter().map(|parts| parts[index]).chain(counted).map(signed).collect(),
        };
        gzip.write_all(
            &proto::Profile { sample: vec![sample], ..Default::default() }.encode_to_vec(),
        )?;
    }
    gzip.finish().map(drop)
}

/// The name of a figure's sample type. pprof has a name of its own for retained memory.
fn type_name(figure: Figure) -> &'static str {
    if figure == Figure::RetainedBytes { "inuse_space" } else { figure.about().name }
}

/// The name by which pprof knows a unit.
fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Count => "count",
        Unit::Bytes => "bytes",
    }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// All of the message but its samples.
#[derive(Default)]
struct Tables {
    message: proto::Profile,
    strings: HashMap<String, i64>,
    locations: HashMap<(i64, i64, i64), u64>,
}

impl Tables {
    fn new(profile: &Profile, figures: &[Figure], counts: &BTreeSet<&str>) -> Self {
        let mut tables = Self::default();
        tables.string("");
        let figures =
            figures.iter().map(|figure| (type_name(*figure).to_owned(), figure.about().unit));
        let counts = counts.iter().map(|name| (format!("count.{name}"), Unit::Count));
        let types: Vec<_> =
            figures.chain(counts).map(|(name, unit)| tables.sample_type(&name, unit)).collect();
        let filename = tables.string(profile.program.as_deref().unwrap_or(""));
        let start = profile.started_at.as_deref().and_then(|start| {
            humantime::parse_rfc3339(start).ok()?.duration_since(std::time::UNIX_EPOCH).ok()
        });
        let peak = profile.process.and_then(|process| process.peak_rss_bytes);
        let comment =
            peak.map(|bytes| tables.string(&format!("Peak memory: {}", text::size(bytes))));
        tables.message = proto::Profile {
            comment: Vec::from_iter(comment),
            default_sample_type: types[0].r#type,
            sample_type: types,
            // Without these claims, pprof would look for the executable to get symbols from.
            mapping: vec![proto::Mapping {
                id: MAPPING,
                filename,
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
            }],
            time_nanos: start.and_then(|start| start.as_nanos().try_into().ok()).unwrap_or(0),
            duration_nanos: signed(profile.elapsed_ns),
            ..tables.message
        };
        tables
    }

    fn sample_type(&mut self, name: &str, unit: Unit) -> proto::ValueType {
        proto::ValueType { r#type: self.string(name), unit: self.string(unit_name(unit)) }
    }

    fn string(&mut self, text: &str) -> i64 {
        let table = &mut self.message.string_table;
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            table.push(text::printable(text).into_owned());
            table.len() as i64 - 1
        })
    }

    /// The id of the row's location, which is also that of its function.
    fn location(&mut self, name: &str, row: &Row) -> u64 {
        let name = self.string(name);
        let filename = self.string(row.file.as_deref().unwrap_or(""));
        let line = row.line.unwrap_or(0).into();
        let proto::Profile { function, location, .. } = &mut self.message;
        *self.locations.entry((name, filename, line)).or_insert_with(|| {
            let id = location.len() as u64 + 1;
            function.push(proto::Function { id, name, filename });
            location.push(proto::Location {
                id,
                mapping_id: MAPPING,
                line: vec![proto::Line { function_id: id, line }],
            });
            id
        })
    }
}

/// The fields of pprof's `profile.proto` that are used. Strings are indexes into the table.
pub(super) mod proto {
    use prost::Message;

    #[derive(Message)]
    pub(crate) struct Profile {
        #[prost(message, repeated, tag = "1")]
        pub sample_type: Vec<ValueType>,
        #[prost(message, repeated, tag = "2")]
        pub sample: Vec<Sample>,
        #[prost(message, repeated, tag = "3")]
        pub mapping: Vec<Mapping>,
        #[prost(message, repeated, tag = "4")]
        pub location: Vec<Location>,
        #[prost(message, repeated, tag = "5")]
        pub function: Vec<Function>,
        #[prost(string, repeated, tag = "6")]
        pub string_table: Vec<String>,
        #[prost(int64, tag = "9")]
        pub time_nanos: i64,
        #[prost(int64, tag = "10")]
        pub duration_nanos: i64,
        #[prost(int64, repeated, tag = "13")]
        pub comment: Vec<i64>,
        #[prost(int64, tag = "14")]
        pub default_sample_type: i64,
    }

    #[derive(Message)]
    pub(crate) struct ValueType {
        #[prost(int64, tag = "1")]
        pub r#type: i64,
        #[prost(int64, tag = "2")]
        pub unit: i64,
    }

    #[derive(Message)]
    pub(crate) struct Sample {
        #[prost(uint64, repeated, tag = "1")]
        pub location_id: Vec<u64>,
        #[prost(int64, repeated, tag = "2")]
        pub value: Vec<i64>,
    }

    #[derive(Message)]
    pub(crate) struct Mapping {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(int64, tag = "5")]
        pub filename: i64,
        #[prost(bool, tag = "7")]
        pub has_functions: bool,
        #[prost(bool, tag = "8")]
        pub has_filenames: bool,
        #[prost(bool, tag = "9")]
        pub has_line_numbers: bool,
    }

    #[derive(Message)]
    pub(crate) struct Location {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub mapping_id: u64,
        #[prost(message, repeated, tag = "4")]
        pub line: Vec<Line>,
    }

    #[derive(Message)]
    pub(crate) struct Line {
        #[prost(uint64, tag = "1")]
        pub function_id: u64,
        #[prost(int64, tag = "2")]
        pub line: i64,
    }

    #[derive(Message)]
    pub(crate) struct Function {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(int64, tag = "2")]
        pub name: i64,
        #[prost(int64, tag = "4")]
        pub filename: i64,
    }
}
