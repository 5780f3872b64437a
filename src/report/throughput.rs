//! A row's counts, and their rates.

use super::table::content::Cell;
use super::text;
use crate::profile::Row;

/// One way to show a row's counts.
#[derive(Clone, Copy)]
pub(super) enum Throughput {
    Total,
    /// Over its wall time.
    Rate,
    /// Over its device time.
    DeviceRate,
}

impl Throughput {
    pub(super) const ALL: [Self; 3] = [Self::Total, Self::Rate, Self::DeviceRate];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Total => "Count",
            Self::Rate => "Rate",
            Self::DeviceRate => "GPU rate",
        }
    }

    /// How readily a narrow terminal gives up its column.
    pub(super) const fn spare(self) -> u8 {
        if matches!(self, Self::Total) { 5 } else { 1 }
    }

    /// All of the row's counts, sorted by the first.
    pub(super) fn cell(self, row: &Row) -> Cell {
        let all = || row.counts.iter().filter_map(|(name, &amount)| self.of(row, name, amount));
        let text = all().map(|cell| cell.text).collect::<Vec<_>>().join(", ");
        Cell { text, ..all().next().unwrap_or_default() }
    }

    /// One count, such as `1.200 GB/s` or `48.00 k tokens/s`, unless the row has no such time.
    pub(super) fn of(self, row: &Row, name: &str, amount: u64) -> Option<Cell> {
        let rate = |nanos| (nanos > 0).then(|| (amount as f64 * 1e9 / nanos as f64, "/s"));
        let (value, per) = match self {
            Self::Total => (amount as f64, ""),
            // A future's wall time is only that of its polls.
            Self::Rate if row.is_async() => (rate(row.wall_ns)?.0, "/s while polled"),
            Self::Rate => rate(row.wall_ns)?,
            Self::DeviceRate => rate(row.gpu_ns?)?,
        };
        Some(Cell { text: text::quantity(value, name) + per, key: value as f32 })
    }
}
