//! The category view: self time by category, then by entry.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::metric::{MetricEntry, MetricTable};
use super::notes;
use super::options::Options;
use super::origins::Origins;
use super::sort::Sort;
use super::table::page::Page;
use crate::profile::{Profile, Row};

/// Writes self time by category and by entry, as a [`MetricTable`]. The total is the pipeline's
/// total user time, so what is not accounted for is the Rest. With [`Sort::Gpu`] it ranks
/// device time, if there is any.
///
/// # Errors
///
/// Only those of `out`.
pub fn category(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let gpu_total = profile.total_gpu_ns().filter(|_| options.sort == Some(Sort::Gpu));
    let (self_ns, metric): (fn(&Row) -> u64, _) = match gpu_total {
        Some(_) => (Row::gpu_self_ns, "µs of device time"),
        None => (|row| row.self_ns, "µs of self time"),
    };
    let mut self_times = BTreeMap::<_, u64>::new();
    let origins = Origins::by_name(&profile.rows);
    for (index, row) in profile.rows.iter().enumerate().filter(|(_, row)| self_ns(row) > 0) {
        let entry = (&row.name, origins.of(index), &row.target, &row.category);
        let time = self_times.entry(entry).or_default();
        *time = time.saturating_add(self_ns(row));
    }
    let micros = |nanos: u64| nanos as f64 / 1e3;
    let mut table = MetricTable::new(metric, "entries").with_all_rows(options.threshold == 0.0);
    table.extend(self_times.into_iter().map(|((name, origin, target, category), time)| {
        let name = format!("{name}{origin}");
        let text = if target.is_empty() || !origin.is_empty() {
            name.clone()
        } else {
            format!("{name} ({target})")
        };
        MetricEntry::new(text, micros(time)).with_short_text(name).with_category(category)
    }));

    let mut page = Page { out: &mut out, options };
    table.write_to(
        &mut page,
        "Categories",
        micros(gpu_total.unwrap_or_else(|| profile.total_user_ns())),
    )?;
    page.notes(&notes::on_profile(profile).collect::<Vec<_>>())
}
