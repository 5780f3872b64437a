//! A row's counts, and their rates.

use super::document::{Cell, Column};
use super::text;
use crate::profile::Row;

/// One way to show a row's counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Throughput {
    Total,
    /// Over its wall time.
    Rate,
    /// Over its device time.
    DeviceRate,
}

impl Throughput {
    pub(super) const ALL: [Self; 3] = [Self::Total, Self::Rate, Self::DeviceRate];

    pub(super) fn column(self) -> Column {
        match self {
            Self::Total => Column::spare("Count", 5),
            Self::Rate => Column::spare("Rate", 1),
            Self::DeviceRate => Column::spare("GPU rate", 1),
        }
    }

    /// All of the row's counts. The cell sorts by the first.
    pub(super) fn cell(self, row: &Row) -> Cell {
        let all = row.counts.iter().filter_map(|(name, &amount)| self.of(row, name, amount));
        let (values, texts): (Vec<_>, Vec<_>) = all.unzip();
        Cell::of(values.first(), |&value| Cell::Number(value, texts.join(", ")))
    }

    /// One count as a number and as text, such as `1.200 GB/s` or `48.00 k tokens/s`, unless the
    /// row has no such time.
    pub(super) fn of(self, row: &Row, name: &str, amount: u64) -> Option<(f64, String)> {
        let rate = |nanos| (nanos > 0).then(|| (amount as f64 * 1e9 / nanos as f64, "/s"));
        let (value, per) = match self {
            Self::Total => (amount as f64, ""),
            // A future's wall time is only that of its polls.
            Self::Rate if row.is_async() => (rate(row.wall_ns)?.0, "/s while polled"),
            Self::Rate => rate(row.wall_ns)?,
            Self::DeviceRate => rate(row.gpu_ns?)?,
        };
        Some((value, text::quantity(value, name) + per))
    }
}
