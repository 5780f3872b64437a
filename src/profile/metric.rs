//! The figures that a diff can compare.

use std::fmt;
use std::str::FromStr;

use super::amount::sum;
use super::row::Row;
use super::run::Profile;
use super::tree::own_parts;
use crate::base::error::{Error, choose, name_of};

/// The figure that a [`Diff`](crate::Diff) compares. It parses from and prints as `wall`, `user`,
/// `self`, `cpu`, `gpu` or `calls`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// Wall time.
    #[default]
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
}

impl Metric {
    const NAMES: [(&str, Self); 6] = [
        ("wall", Self::Wall),
        ("user", Self::User),
        ("self", Self::SelfTime),
        ("cpu", Self::Cpu),
        ("gpu", Self::Gpu),
        ("calls", Self::Calls),
    ];

    /// Its name in a sentence.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Wall => "wall time",
            Self::User => "user time",
            Self::SelfTime => "self time",
            Self::Cpu => "CPU time",
            Self::Gpu => "device time",
            Self::Calls => "calls",
        }
    }

    pub(super) fn of_row(self, row: &Row) -> Option<u64> {
        match self {
            Self::Wall => Some(row.wall_ns),
            Self::User => Some(row.user_ns),
            Self::SelfTime => Some(row.self_ns),
            Self::Cpu => row.cpu_ns,
            Self::Gpu => row.gpu_ns,
            Self::Calls => Some(row.calls),
        }
    }

    /// What each row adds by itself, apart from its children.
    pub(super) fn own_parts(self, rows: &[Row]) -> Vec<u64> {
        match self {
            Self::Wall | Self::User | Self::SelfTime => {
                rows.iter().map(|row| row.self_ns).collect()
            }
            Self::Cpu | Self::Gpu => own_parts(rows, |row| self.of_row(row)),
            Self::Calls => rows.iter().map(|row| row.calls).collect(),
        }
    }

    pub(super) fn of_rest(self, profile: &Profile) -> u64 {
        match self {
            Self::Wall => profile.rest_ns,
            Self::User | Self::SelfTime => profile.rest_user_ns(),
            Self::Cpu | Self::Gpu | Self::Calls => 0,
        }
    }

    /// The whole run's, if it was measured.
    pub(super) fn of_run(self, profile: &Profile) -> Option<u64> {
        let top_level = profile.rows.iter().filter(|row| row.parent.is_none());
        match self {
            Self::Wall => Some(profile.elapsed_ns),
            Self::User | Self::SelfTime => Some(profile.total_user_ns()),
            Self::Cpu | Self::Gpu => top_level.map(|row| self.of_row(row)).fold(None, sum),
            Self::Calls => {
                Some(profile.rows.iter().map(|row| row.calls).fold(0, u64::saturating_add))
            }
        }
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        choose("metric", name, &Self::NAMES)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(name_of(*self, &Self::NAMES))
    }
}
