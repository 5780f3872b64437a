//! The category view: self time by category, then by entry.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::metric::{MetricEntry, MetricTable};
use super::notes;
use super::options::Options;
use super::origins::Origins;
use super::sort::Sort;
use super::table::page::Page;
use super::table::style::STRONG;
use crate::base::error::{Error, choose};
use crate::profile::{Figure, Profile, Row, Unit};

/// Writes self time by category and by entry, as a [`MetricTable`]. The total is the pipeline's
/// total user time, so what is not accounted for is the Rest. It ranks something else if the
/// options name a [count](Options::with_count), or sort by device time, a wait or allocations.
///
/// # Errors
///
/// Only those of `out`.
pub fn category(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let mut page = Page { out: &mut out, options };
    let ranking = match Ranking::new(profile, options) {
        Ok(ranking) => ranking,
        Err(problem) => return page.sentence(&format!("Categories: {problem}"), STRONG),
    };
    let mut amounts = BTreeMap::<_, u64>::new();
    let origins = Origins::by_name(&profile.rows);
    let rows = profile.rows.iter().zip(&ranking.amounts).enumerate();
    for (index, (row, &amount)) in rows.filter(|(_, (_, amount))| **amount > 0) {
        let entry = (&row.name, origins.of(index), &row.target, &row.category);
        let sum = amounts.entry(entry).or_default();
        *sum = sum.saturating_add(amount);
    }
    let scaled = |amount: u64| amount as f64 / ranking.scale;
    let mut table =
        MetricTable::new(&ranking.unit, "entries").with_all_rows(options.threshold == 0.0);
    table.extend(amounts.into_iter().map(|((name, origin, target, category), amount)| {
        let name = format!("{name}{origin}");
        let text = if target.is_empty() || !origin.is_empty() {
            name.clone()
        } else {
            format!("{name} ({target})")
        };
        MetricEntry::new(text, scaled(amount)).with_short_text(name).with_category(category)
    }));

    table.write_to(&mut page, "Categories", scaled(ranking.total))?;
    page.notes(&notes::on_profile(profile).collect::<Vec<_>>())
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
