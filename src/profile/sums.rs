//! Makes sure that a profile's numbers can be added up.

use super::figure::{Figure, Merge, Scope};
use super::row::Row;
use super::run::Profile;
use super::tree::Tree;
use crate::base::error::Error;

/// For each figure, the largest sum that a view of some profiles can make of it.
///
/// Idle time is not checked. A million waiting tasks soon overflow 64 bits, so its sum saturates.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sums(Vec<u64>);

impl Sums {
    /// These sums with `profile` added, or an error if one overflows.
    pub(crate) fn with(&self, profile: &Profile) -> Result<Self, Error> {
        let rows = &profile.rows;
        let tree = Tree::new(rows);
        let over_children = |parent, figure| -> u128 {
            tree.children(parent).iter().map(|&row| largest_amount(figure, &rows[row])).sum()
        };
        let figures = Figure::stored().map(|figure| {
            let parents = (0..rows.len()).map(Some).chain([None]);
            let largest = match figure.about().scope {
                Scope::Own => rows.iter().map(|row| largest_amount(figure, row)).sum(),
                Scope::Inclusive => {
                    parents.map(|parent| over_children(parent, figure)).fold(0, u128::max)
                }
            };
            (figure.about().key, largest)
        });
        let elapsed = profile.merged.as_ref().map_or(0, |merged| merged.elapsed.total_ns);
        let user = over_children(None, Figure::User) + u128::from(profile.rest_user_ns());
        let outside = profile.outside_rows().map(|row| largest_amount(Figure::Cpu, &row));
        let cpu = over_children(None, Figure::Cpu) + outside.sum::<u128>();
        let process = profile.process.unwrap_or_default();
        let process = u128::from(process.cpu_ns) + u128::from(process.children_cpu_ns.unwrap_or(0));
        let totals = [
            ("elapsed_ns", elapsed.max(profile.elapsed_ns).into()),
            ("user_ns", user),
            ("cpu_ns", cpu.max(process)),
        ];

        let so_far = self.0.iter().copied().chain(std::iter::repeat(0));
        let sums = figures.chain(totals).zip(so_far).map(|((key, more), sum)| {
            u64::try_from(u128::from(sum) + more)
                .map_err(|_| Error(format!("the sum of \"{key}\" overflows 64 bits")))
        });
        sums.collect::<Result<_, _>>().map(Self)
    }
}

/// The most that `row` can add to a sum. Ranks that ran side by side show only the longest of
/// their elapsed times, but a later merge may add them all up.
fn largest_amount(figure: Figure, row: &Row) -> u128 {
    let over_processes = match (figure.about().merge, &row.spread) {
        (Merge::Elapsed(_), Some(spread)) => spread.total_ns,
        _ => 0,
    };
    figure.of_row(row).unwrap_or(0).max(over_processes).into()
}
