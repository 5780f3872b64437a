//! The figures that a diff can compare.

use std::fmt;
use std::str::FromStr;

use super::amount::sum;
use super::figure::{Description, Figure};
use super::row::Row;
use super::run::Profile;
use super::table::{line_doc, metric_table};
use crate::base::error::{Error, choose};

macro_rules! define_metric {
    (
        metrics { $($metric:ident $metric_line:tt)* }
        counters { $($counter:ident $counter_line:tt)* }
    ) => {
        /// The figure that a [`Diff`](crate::Diff) compares, which is wall time by default. It
        /// parses from and prints as one of its [`NAMES`](Self::NAMES).
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Metric {
            $(#[doc = line_doc! $metric_line] $metric,)*
            $(#[doc = line_doc! $counter_line] $counter,)*
        }

        impl Default for Metric {
            fn default() -> Self {
                Self::Wall
            }
        }

        impl Metric {
            /// The name of each metric.
            pub const NAMES: &[&str] =
                &[$(Self::$metric.about().name,)* $(Self::$counter.about().name,)*];
            const ALL: &[Self] = &[$(Self::$metric,)* $(Self::$counter,)*];

            pub(crate) const fn figure(self) -> Figure {
                match self {
                    $(Self::$metric => Figure::$metric,)*
                    $(Self::$counter => Figure::$counter,)*
                }
            }
        }
    };
}

metric_table!(define_metric);

impl Metric {
    pub(crate) const fn about(self) -> &'static Description {
        self.figure().about()
    }

    /// The row's amount, if it was measured.
    pub(crate) fn of_row(self, row: &Row) -> Option<u64> {
        self.figure().of_row(row)
    }

    /// Whether it counts how often a row ran.
    pub(super) fn counts_calls(self) -> bool {
        matches!(self, Self::Calls | Self::Enters)
    }

    /// Whether it is how much memory was held at one moment, which does not add up over time.
    pub(super) fn is_level(self) -> bool {
        matches!(self, Self::PeakBytes | Self::RetainedBytes)
    }

    /// The figure that says what a row adds by itself. For wall and user time, that is self time.
    pub(crate) fn own_figure(self) -> Figure {
        match self {
            Self::Wall | Self::User => Figure::SelfTime,
            _ => self.figure(),
        }
    }

    /// The amount outside all rows.
    pub(super) fn of_rest(self, profile: &Profile) -> u64 {
        match self {
            Self::Wall => profile.rest_ns,
            Self::User | Self::SelfTime => profile.rest_user_ns(),
            Self::Critical => profile.critical_outside_ns().unwrap_or(0),
            Self::PeakBytes | Self::RetainedBytes => {
                let in_rows = self.figure().total(&profile.rows).unwrap_or(0);
                self.of_run(profile).unwrap_or(0).saturating_sub(in_rows)
            }
            _ => 0,
        }
    }

    /// The whole run's amount, with that of the Rest, if it was measured.
    pub(super) fn of_run(self, profile: &Profile) -> Option<u64> {
        match self {
            Self::Wall => Some(profile.elapsed_ns),
            Self::User | Self::SelfTime => Some(profile.total_user_ns()),
            Self::Critical => {
                sum(self.figure().total(&profile.rows), profile.critical_outside_ns())
            }
            Self::PeakBytes => {
                let resident = profile.process.and_then(|process| process.peak_rss_bytes);
                let heap = profile.heap.as_ref().map(|heap| heap.peak_bytes);
                resident.or(heap).or_else(|| self.figure().total(&profile.rows))
            }
            Self::RetainedBytes if profile.heap.is_some() => {
                profile.heap.as_ref().map(|heap| heap.retained_bytes)
            }
            _ => self.figure().total(&profile.rows),
        }
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let choices: Vec<_> = Self::ALL.iter().map(|&each| (each.about().name, each)).collect();
        choose("metric", name, &choices)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.about().name)
    }
}
