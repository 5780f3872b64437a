//! Makes sure that a profile's numbers can be added up.

use super::row::Row;
use super::run::Profile;
use super::tree::Tree;
use crate::base::error::Error;

type Figure = fn(&Row) -> u64;

/// Figures that views add up over all rows.
const OWN: [(&str, Figure); 3] =
    [("calls", |row| row.calls), ("enters", |row| row.enters), ("self_ns", |row| row.self_ns)];

/// Figures that include a row's children, and so add up over siblings.
const INCLUSIVE: [(&str, Figure); 4] = [
    ("wall_ns", |row| row.spread.as_ref().map_or(0, |spread| spread.total_ns).max(row.wall_ns)),
    ("user_ns", |row| row.user_ns),
    ("cpu_ns", |row| row.cpu_ns.unwrap_or(0)),
    ("gpu_ns", |row| row.gpu_ns.unwrap_or(0)),
];

/// For each figure, the largest sum that a view of some profiles can make of it.
///
/// Idle time is not among them: that of a million waiting tasks soon fills 64 bits, and stays there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sums([u64; OWN.len() + INCLUSIVE.len() + 2]);

impl Sums {
    /// With `profile` added, unless that overflows.
    pub(crate) fn with(&self, profile: &Profile) -> Result<Self, Error> {
        let (rows, tree) = (&profile.rows, Tree::new(&profile.rows));
        let over_children = |parent, figure: Figure| -> u128 {
            tree.children(parent).iter().map(|&row| u128::from(figure(&rows[row]))).sum()
        };
        let own = OWN.map(|(key, figure)| (key, rows.iter().map(figure).map(u128::from).sum()));
        let inclusive = INCLUSIVE.map(|(key, figure)| {
            let below = (0..rows.len()).map(|parent| over_children(Some(parent), figure));
            (key, below.fold(over_children(None, figure), u128::max))
        });
        let elapsed = profile.merged.as_ref().map_or(0, |merged| merged.elapsed.total_ns);
        let user = over_children(None, |row| row.user_ns) + u128::from(profile.rest_user_ns());
        let totals = [("elapsed_ns", elapsed.max(profile.elapsed_ns).into()), ("user_ns", user)];

        let mut sums = self.clone();
        for (sum, (key, more)) in sums.0.iter_mut().zip(own.iter().chain(&inclusive).chain(&totals))
        {
            *sum = u64::try_from(u128::from(*sum) + more)
                .map_err(|_| Error(format!("the sum of \"{key}\" overflows 64 bits")))?;
        }
        Ok(sums)
    }
}
