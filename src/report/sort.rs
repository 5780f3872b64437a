//! The columns that rows can be ordered by.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, choose};
use crate::base::sorting::Sorting;
use crate::profile::{Figure, Row, line_doc, metric_table};

macro_rules! define_sort {
    (
        metrics { $($metric:ident $metric_line:tt)* }
        counters { $($counter:ident $counter_line:tt)* }
    ) => {
        /// The column that orders rows: names from A to Z, and figures largest first. It parses
        /// from and prints as one of its [`NAMES`](Self::NAMES).
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Sort {
            $(#[doc = line_doc! $metric_line] $metric,)*
            $(#[doc = line_doc! $counter_line] $counter,)*
            /// The row's name (`name`).
            Name,
        }

        impl Sort {
            /// The name of each column.
            pub const NAMES: &[&str] =
                &[$(Self::$metric.name(),)* $(Self::$counter.name(),)* Self::Name.name()];
            const ALL: &[Self] = &[$(Self::$metric,)* $(Self::$counter,)* Self::Name];

            /// The figure in the column. The column of names has none.
            pub(super) const fn figure(self) -> Option<Figure> {
                match self {
                    $(Self::$metric => Some(Figure::$metric),)*
                    $(Self::$counter => Some(Figure::$counter),)*
                    Self::Name => None,
                }
            }
        }
    };
}

metric_table!(define_sort);

impl Sort {
    /// Puts `order`, which indexes `rows`, in this order.
    pub(super) fn apply(self, rows: &[Row], order: &mut [usize]) {
        let amount = |row: &Row| self.figure().and_then(|figure| figure.of_row(row));
        order.order_by_cached_key(|&row| (Reverse(amount(&rows[row])), &rows[row].name));
    }

    const fn name(self) -> &'static str {
        match self.figure() {
            Some(figure) => figure.about().name,
            None => "name",
        }
    }
}

impl FromStr for Sort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let choices: Vec<_> = Self::ALL.iter().map(|&sort| (sort.name(), sort)).collect();
        choose("column", name, &choices)
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
