//! The layers view: self time by name, in the order in which the names first ran.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table};
use super::options::Options;
use super::origins::Origins;
use super::render::plain;
use super::{notes, text};
use crate::profile::{Distribution, Profile, Row};

const COLUMNS: [Column; 5] = [
    Column::new("Total"),
    Column::new("Mean"),
    Column::new("Median"),
    Column::new("%"),
    Column::new("Runs"),
];

#[derive(Default)]
struct Layer {
    name: String,
    /// The largest of the rows that it adds up.
    row: Option<usize>,
    self_ns: u64,
    runs: u64,
    /// The whole time of each run.
    durations: Distribution,
    /// Whether the runs include children's time, so that their median is not that of self time.
    has_children: bool,
}

/// Writes self time for each name and call site, in first-seen order, as inference engines do: on
/// the device if the profile has any device time, and else on the host.
///
/// Names with no time are left out. The iterations are the runs of the first name.
///
/// # Errors
///
/// Only those of `out`.
pub fn layers(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    analysis.profile.total_gpu_ns().is_some()
}

pub(super) fn document(analysis: &Analysis<'_>, _: &Options) -> Document {
    let profile = analysis.profile;
    let on_device = profile.total_gpu_ns().is_some();
    let mut layers: Vec<Layer> = Vec::new();
    let mut index_of = FxHashMap::default();
    let largest_namesake = analysis.largest_namesakes();
    let origins = Origins::by_name(&profile.rows);
    for (place, row) in profile.rows.iter().enumerate() {
        let index = *index_of.entry((&row.name, row.call_site())).or_insert(layers.len());
        if index == layers.len() {
            let name = origins.name(&profile.rows, place);
            layers.push(Layer { name, row: largest_namesake(row), ..Layer::default() });
        }
        layers[index].add(row, on_device);
    }
    layers.retain(|layer| layer.self_ns > 0);

    let total = layers.iter().map(|layer| layer.self_ns).fold(0, u64::saturating_add);
    let iterations = layers.first().map_or(0, |first| first.runs);
    let cells = |self_ns: u64, runs: u64, median: Option<u64>| {
        [
            Cell::Time(self_ns),
            Cell::of(self_ns.checked_div(runs), Cell::Time),
            Cell::of(median, Cell::Time),
            Cell::share(self_ns, total),
            Cell::Count(runs),
        ]
    };
    let lines = layers.iter().map(|layer| {
        let median = layer.durations.quantile_ns(0.5).filter(|_| !layer.has_children);
        Line { row: layer.row, ..Line::new(cells(layer.self_ns, layer.runs, median), &layer.name) }
    });
    let lines = lines.chain([Line::total(cells(total, iterations, None))]).collect();

    let place = if on_device { "device" } else { "host" };
    let iterations = text::counted(iterations, "iteration", "iterations");
    let mut document = Document::titled(format!("Layers: self time on the {place}, {iterations}"));
    document.table(Table::new(COLUMNS, "Name", lines));
    document.notes(notes::on_profile(profile));
    document
}

impl Layer {
    fn add(&mut self, row: &Row, on_device: bool) {
        let (self_ns, whole_ns, runs, durations) = match &row.gpu {
            Some(gpu) => (gpu.self_ns, gpu.total.device_ns, gpu.durations.count(), &gpu.durations),
            None if on_device => return,
            None => (row.self_ns, row.user_ns, row.enters, &row.durations),
        };
        self.self_ns = self.self_ns.saturating_add(self_ns);
        self.runs = self.runs.saturating_add(runs);
        self.durations.merge(durations);
        self.has_children |= self_ns != whole_ns;
    }
}
