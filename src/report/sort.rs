//! The columns that rows can be ordered by.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, choose, name_of};
use crate::profile::Row;

/// The column that orders rows: names from A to Z, and figures largest first. It parses from and
/// prints as the column's title in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sort {
    /// Wall time.
    Wall,
    /// User time.
    User,
    /// Self time.
    SelfTime,
    /// CPU time.
    Cpu,
    /// Device time.
    Gpu,
    /// Calls.
    Calls,
    /// Entries.
    Enters,
    /// The shortest entry.
    Min,
    /// The mean entry.
    Mean,
    /// The median entry.
    P50,
    /// The 99th percentile of the entries.
    P99,
    /// The longest entry.
    Max,
    /// The name.
    Name,
}

impl Sort {
    const NAMES: [(&str, Self); 13] = [
        ("wall", Self::Wall),
        ("user", Self::User),
        ("self", Self::SelfTime),
        ("cpu", Self::Cpu),
        ("gpu", Self::Gpu),
        ("calls", Self::Calls),
        ("enters", Self::Enters),
        ("min", Self::Min),
        ("mean", Self::Mean),
        ("p50", Self::P50),
        ("p99", Self::P99),
        ("max", Self::Max),
        ("name", Self::Name),
    ];

    /// Puts `order`, which indexes `rows`, in this order.
    pub(super) fn apply(self, rows: &[Row], order: &mut [usize]) {
        order.sort_by_cached_key(|&row| (Reverse(self.figure(&rows[row])), &rows[row].name));
    }

    pub(super) fn figure(self, row: &Row) -> Option<u64> {
        match self {
            Self::Wall => Some(row.wall_ns),
            Self::User => Some(row.user_ns),
            Self::SelfTime => Some(row.self_ns),
            Self::Cpu => row.cpu_ns,
            Self::Gpu => row.gpu_ns,
            Self::Calls => Some(row.calls),
            Self::Enters => Some(row.enters),
            Self::Min => row.durations.min_ns(),
            Self::Mean => row.durations.mean_ns(),
            Self::P50 => row.durations.quantile_ns(0.5),
            Self::P99 => row.durations.quantile_ns(0.99),
            Self::Max => row.durations.max_ns(),
            Self::Name => None,
        }
    }
}

impl FromStr for Sort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        choose("column", name, &Self::NAMES)
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(name_of(*self, &Self::NAMES))
    }
}
