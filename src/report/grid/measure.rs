//! The figures that can size the page's flame graph.

use serde::Serialize;

use crate::base::sorting::Sorting;
use crate::profile::{Compared, Figure, Row, Scope, Unit, summed_upwards};
use crate::report::analysis::Analysis;
use crate::report::critical_path::CriticalPath;
use crate::report::diff::DiffView;
use crate::report::text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Measure {
    name: String,
    noun: String,
    /// Whether the noun names a row's own part, though the amounts include the rows under it.
    is_added_up: bool,
    unit: &'static str,
    /// For each row, its amount with that of the rows under it.
    amounts: Vec<u64>,
    /// For each row, the part of its amount that its sampled functions share.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sampled: Vec<u64>,
}

impl Measure {
    /// Every metric and count that the profile has. The first is the one that it is `sorted_by`,
    /// or else the one that says most about it.
    pub(super) fn of_profile(analysis: &Analysis<'_>, sorted_by: Option<Figure>) -> Vec<Self> {
        let Analysis { profile, rows, is_service, .. } = *analysis;
        // Self time, added up the tree, is user time.
        let mut figures: Vec<_> =
            Figure::ALL.iter().copied().filter(|&figure| figure != Figure::SelfTime).collect();
        // A parent's gain is not the sum of its children's, so gains would not fit inside each other.
        figures.retain(|&figure| figure != Figure::Gain);
        let has_path = analysis.path.as_ref().is_some_and(CriticalPath::says_more_than_self_time);
        figures
            .retain(|&figure| figure != Figure::Critical || has_path || sorted_by == Some(figure));
        figures.retain(|&figure| figure == Figure::User || figure.total(rows) > Some(0));
        let sorted_by = sorted_by.filter(|figure| figures.contains(figure));
        let is_on_device = profile.total_gpu_ns() > Figure::User.total(rows).map(|user| user / 2);
        let first = sorted_by.unwrap_or(if is_on_device { Figure::Gpu } else { Figure::User });
        figures.order_by_key(|&figure| figure != first);

        let mut measures: Vec<_> = figures.iter().map(|&it| Self::of_figure(rows, it)).collect();
        if rows.iter().any(Row::is_async) {
            let is_first = sorted_by.is_none() && is_service;
            measures.insert(if is_first { 0 } else { 1 }, Self::of_latency(rows));
        }
        measures.extend(profile.count_names().into_iter().map(|name| Self::of_count(rows, name)));
        measures
    }

    pub(super) fn of_diff(view: &DiffView<'_>) -> Vec<Self> {
        let diff = view.diff;
        let own_noun = view.own_noun();
        let unit = diff.metric.about().unit;
        let measure = |name, which, own: fn(&Compared) -> Option<u64>| {
            let own = diff.compared.iter().map(|compared| own(compared).unwrap_or(0));
            Self::added_up(name, &format!("{own_noun} {which}"), unit, &diff.rows, own)
        };
        vec![
            // This comes first, because it has a place for the rows that were added or removed.
            measure("larger", "on the larger side", |row| row.own.base.max(row.own.new)),
            measure("change", "gained or lost", |row| row.own.growth().abs().try_into().ok()),
            measure("base", "in the base runs", |row| row.own.base),
            measure("new", "in the new runs", |row| row.own.new),
        ]
    }

    fn of_figure(rows: &[Row], figure: Figure) -> Self {
        let about = figure.about();
        let amounts = rows.iter().map(|row| figure.of_row(row).unwrap_or(0));
        let measure = match about.scope {
            Scope::Own => Self::added_up(about.name, about.noun, about.unit, rows, amounts),
            Scope::Inclusive => Self::new(about.name, about.noun, about.unit, amounts.collect()),
        };
        let as_wall = |row: &Row| row.wall_ns as f64 / row.user_ns.max(1) as f64;
        let sampled = match figure {
            _ if rows.iter().all(|row| row.functions.is_empty()) => Vec::new(),
            Figure::User => rows.iter().map(Row::sampled_ns).collect(),
            Figure::Wall => {
                rows.iter().map(|row| (row.sampled_ns() as f64 * as_wall(row)) as u64).collect()
            }
            Figure::Cpu => figure.own_parts(rows),
            _ => Vec::new(),
        };
        Self { sampled, ..measure }
    }

    /// How long each row's calls lasted, added up, or its children's if that is more.
    fn of_latency(rows: &[Row]) -> Self {
        let own = |row: &Row| if row.is_async() { row.lifetime_ns() } else { row.user_ns };
        let mut amounts = vec![0_u64; rows.len()];
        for (index, row) in rows.iter().enumerate().rev() {
            amounts[index] = amounts[index].max(own(row));
            if let Some(parent) = row.parent.filter(|&parent| parent < index) {
                amounts[parent] = amounts[parent].saturating_add(amounts[index]);
            }
        }
        Self::new("latency", "latency of all calls", Unit::Nanoseconds, amounts)
    }

    fn of_count(rows: &[Row], name: &str) -> Self {
        let own = rows.iter().map(|row| row.counts.get(name).copied().unwrap_or(0));
        let noun = format!("count of {}", text::printable(name));
        Self::added_up(&format!("count.{name}"), &noun, Unit::Count, rows, own)
    }

    fn new(name: &str, noun: &str, unit: Unit, amounts: Vec<u64>) -> Self {
        let unit = match unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Count => "count",
            Unit::Bytes => "bytes",
        };
        Self {
            name: name.to_owned(),
            noun: noun.to_owned(),
            is_added_up: false,
            unit,
            amounts,
            sampled: Vec::new(),
        }
    }

    /// Gives each row its `own` amount, plus those of all the rows under it.
    fn added_up(
        name: &str,
        noun: &str,
        unit: Unit,
        rows: &[Row],
        own: impl Iterator<Item = u64>,
    ) -> Self {
        Self { is_added_up: true, ..Self::new(name, noun, unit, summed_upwards(rows, own)) }
    }
}
