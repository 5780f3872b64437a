//! The category view: self time by category, then by entry.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::document::Document;
use super::metric::{MetricEntry, MetricTable};
use super::notes;
use super::options::Options;
use super::origins::Origins;
use super::render::plain;
use super::sort::Sort;
use crate::base::error::{Error, choose};
use crate::base::sorting::in_key_order;
use crate::profile::{Figure, Profile, Row, Unit};

/// Writes self time by category and by entry, as a [`MetricTable`]. The total is the pipeline's
/// total user time, so what is not accounted for is the Rest. It ranks something else if the
/// options name a [count](Options::with_count), or sort by device time, a wait or allocations.
///
/// # Errors
///
/// Only those of `out`.
pub fn category(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(_: &Analysis<'_>) -> bool {
    true
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let ranking = match Ranking::new(profile, options) {
        Ok(ranking) => ranking,
        Err(problem) => return Document::titled(format!("Categories: {problem}")),
    };
    let mut amounts = FxHashMap::<_, (u64, &Row)>::default();
    let origins = Origins::by_name(&profile.rows);
    let rows = profile.rows.iter().zip(&ranking.amounts).enumerate();
    for (index, (row, &amount)) in rows.filter(|(_, (_, amount))| **amount > 0) {
        let entry = (&row.name, origins.of(index), &row.target, &row.category);
        let (sum, _) = amounts.entry(entry).or_insert((0, row));
        *sum = sum.saturating_add(amount);
    }
    let largest_namesake = analysis.largest_namesakes();
    let scaled = |amount: u64| amount as f64 / ranking.scale;
    let mut table =
        MetricTable::new(&ranking.unit, "entries").with_all_rows(options.threshold == 0.0);
    let amounts = in_key_order(amounts);
    table.extend(amounts.into_iter().map(|((name, origin, target, category), (amount, first))| {
        let name = format!("{name}{origin}");
        let text = if target.is_empty() || !origin.is_empty() {
            name.clone()
        } else {
            format!("{name} ({target})")
        };
        MetricEntry::new(text, scaled(amount))
            .with_short_text(name)
            .with_category(category)
            .with_row(largest_namesake(first))
    }));

    let mut document = table.document("Categories", scaled(ranking.total));
    document.notes(notes::on_profile(profile));
    document
}

/// What the view ranks.
struct Ranking {
    /// Each row's own amount.
    amounts: Vec<u64>,
    total: u64,
    unit: String,
    /// How much of an amount makes one unit.
    scale: f64,
}

impl Ranking {
    fn new(profile: &Profile, options: &Options) -> Result<Self, Error> {
        let of_rows = |amount: &dyn Fn(&Row) -> u64| profile.rows.iter().map(amount).collect();
        if let Some(wanted) = &options.count {
            let names: Vec<_> =
                profile.count_names().into_iter().map(|name| (name, name)).collect();
            if names.is_empty() {
                return Err(Error("no span has a `timing.count` field to rank by".to_owned()));
            }
            let name = choose("count", wanted, &names)?;
            let amounts: Vec<u64> = of_rows(&|row| row.counts.get(name).copied().unwrap_or(0));
            let total = amounts.iter().copied().fold(0, u64::saturating_add);
            return Ok(Self { amounts, total, unit: name.to_owned(), scale: 1.0 });
        }
        let can_rank =
            |figure: &Figure| *figure == Figure::Gpu || Figure::COUNTERS.contains(figure);
        let sorted_by = options.sort.and_then(Sort::figure).filter(can_rank);
        let (figure, total) = sorted_by
            .and_then(|figure| Some((figure, figure.total(&profile.rows)?)))
            .unwrap_or((Figure::SelfTime, profile.total_user_ns()));
        let amounts = match figure {
            Figure::Gpu => of_rows(&Row::gpu_self_ns),
            _ => figure.own_parts(&profile.rows),
        };
        let (unit, scale) = match figure.about() {
            about if about.unit == Unit::Nanoseconds => (format!("µs of {}", about.noun), 1e3),
            about => (about.noun.to_owned(), 1.0),
        };
        Ok(Self { amounts, total, unit, scale })
    }
}
