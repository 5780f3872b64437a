//! Reads and adds any figure of a row, as the table of metrics describes it.

use super::amount::{Amount, sum};
use super::distribution::Distribution;
use super::row::Row;
use super::table::metric_table;

/// What a figure is an amount of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Nanoseconds,
    Count,
    Bytes,
}

/// Whether a figure includes the row's children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// It leaves them out, so it adds up over any rows.
    Own,
    /// It includes them, so it adds up only over rows of which none lies under another.
    Inclusive,
}

/// How the figures of several rows become that of one.
#[derive(Clone, Copy)]
pub(super) enum Merge {
    /// They add up.
    Sum(Field),
    /// They add up, unless the rows ran side by side. Whoever merges them corrects for that.
    Elapsed(Field),
    /// The histograms of the rows' calls add up, and this reads the figure from the result.
    Histogram(fn(&Distribution) -> Option<u64>),
}

/// The field of [`Row`] that holds a figure.
#[derive(Clone, Copy)]
pub(super) struct Field {
    read: fn(&Row) -> Option<u64>,
    add: fn(&mut Row, u64),
}

/// One line of the table of metrics. The fields are explained there.
pub(crate) struct Description {
    pub key: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    pub noun: &'static str,
    pub unit: Unit,
    pub scope: Scope,
    pub(super) merge: Merge,
}

/// Makes the [`Description`] for a line of the table.
macro_rules! describe {
    ($key:ident, $name:literal, $title:literal, $noun:literal, $unit:ident) => {
        describe!($key, $name, $title, $noun, $unit, Own, Sum)
    };
    ($key:ident, $name:literal, $title:literal, $noun:literal, $unit:ident, $scope:ident,
     $($merge:tt)+) => {
        Description {
            key: stringify!($key),
            name: $name,
            title: $title,
            noun: $noun,
            unit: Unit::$unit,
            scope: Scope::$scope,
            merge: merge_rule!($key, $($merge)+),
        }
    };
}

/// Makes the [`Merge`] for the figure with this key.
macro_rules! merge_rule {
    ($key:ident, Histogram($read:expr)) => {
        Merge::Histogram($read)
    };
    ($key:ident, $rule:ident) => {
        Merge::$rule(Field {
            read: |row| row.$key.measured(),
            add: |row, amount| row.$key.increase(amount),
        })
    };
}

macro_rules! define_figure {
    (
        metrics { $($metric:ident $metric_line:tt)* }
        counters { $($counter:ident $counter_line:tt)* }
    ) => {
        /// Any figure in the table of metrics. The public `Metric` and `Sort` name them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Figure {
            $($metric,)*
            $($counter,)*
        }

        impl Figure {
            pub(crate) const ALL: &[Self] =
                &[$(Self::$metric,)* $(Self::$counter,)*];
            pub(crate) const COUNTERS: &[Self] = &[$(Self::$counter,)*];

            pub(crate) const fn about(self) -> &'static Description {
                match self {
                    $(Self::$metric => &describe! $metric_line,)*
                    $(Self::$counter => &describe! $counter_line,)*
                }
            }
        }
    };
}

metric_table!(define_figure);

impl Figure {
    /// The figures that have a field of their own in a row, and so can be added.
    pub(super) fn stored() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|figure| !figure.is_of_one_call())
    }

    /// Whether it is a statistic of the calls' durations, such as their mean. Those do not add up.
    pub(crate) fn is_of_one_call(self) -> bool {
        matches!(self.about().merge, Merge::Histogram(_))
    }

    /// The counters that any of `rows` has. Outputs leave out the others.
    pub(crate) fn counters_in(rows: &[Row]) -> impl Iterator<Item = Self> {
        let counters = Self::COUNTERS.iter().copied();
        counters.filter(|counter| rows.iter().any(|row| counter.of_row(row).is_some()))
    }

    /// The row's amount, if it was measured.
    pub(crate) fn of_row(self, row: &Row) -> Option<u64> {
        match self.about().merge {
            Merge::Sum(field) | Merge::Elapsed(field) => (field.read)(row),
            Merge::Histogram(read) => read(&row.call_durations()),
        }
    }

    /// The amount of a whole tree, if it was measured. A statistic is that of all top-level calls.
    pub(crate) fn total(self, rows: &[Row]) -> Option<u64> {
        if let Merge::Histogram(read) = self.about().merge {
            let mut calls = Distribution::default();
            let top_level = rows.iter().filter(|row| row.parent.is_none());
            for row in top_level {
                calls.merge(&row.call_durations());
            }
            return read(&calls);
        }
        let counts = |row: &&Row| self.about().scope == Scope::Own || row.parent.is_none();
        // An empty row has zero of a figure that is always measured, and nothing of any other.
        let empty = self.of_row(&Row::default());
        rows.iter().filter(counts).map(|row| self.of_row(row)).fold(empty, sum)
    }

    /// For each row, the part of its amount that is not its children's.
    pub(crate) fn own_parts(self, rows: &[Row]) -> Vec<u64> {
        let amount = |row: &Row| self.of_row(row).unwrap_or(0);
        let mut own: Vec<_> = rows.iter().map(amount).collect();
        if self.about().scope == Scope::Inclusive {
            for row in rows {
                if let Some(above) = row.parent.and_then(|parent| own.get_mut(parent)) {
                    *above = above.saturating_sub(amount(row));
                }
            }
        }
        own
    }

    /// Adds to the row's amount, which then counts as measured. A figure that comes from the
    /// histogram is left as it is.
    pub(super) fn add(self, row: &mut Row, amount: u64) {
        if let Merge::Sum(field) | Merge::Elapsed(field) = self.about().merge {
            (field.add)(row, amount);
        }
    }
}
