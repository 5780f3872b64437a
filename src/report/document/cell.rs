//! One value in a table.

use crate::profile::Unit;
use crate::report::text;

#[derive(Clone, Default)]
pub(crate) enum Cell {
    #[default]
    Empty,
    /// In nanoseconds.
    Time(u64),
    Count(u64),
    /// In bytes.
    Size(u64),
    /// A percentage, which is shown with one decimal.
    Share(f64),
    /// The same with two decimals.
    FineShare(f64),
    /// One amount over another, such as the cores that a row keeps busy.
    Ratio(f64),
    /// A number in a form that only one view has, such as a rate or a signed change.
    Number(
        #[cfg_attr(not(feature = "html"), expect(dead_code, reason = "only the HTML page sorts"))]
        f64,
        String,
    ),
    /// A name, or anything else that is no number.
    Text(String),
}

impl Cell {
    /// The cell that `make` gives for `value`, or an empty one if there is no value.
    pub(crate) fn of<T>(value: Option<T>, make: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Empty, make)
    }

    pub(crate) fn amount(unit: Unit, amount: u64) -> Self {
        match unit {
            Unit::Nanoseconds => Self::Time(amount),
            Unit::Count => Self::Count(amount),
            Unit::Bytes => Self::Size(amount),
        }
    }

    pub(crate) fn share(part: u64, whole: u64) -> Self {
        Self::Share(text::share(part as f64, whole as f64))
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Text(text) => text.is_empty(),
            _ => false,
        }
    }

    /// The cell as every renderer shows it. It has no control characters.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Time(nanos) => text::duration(*nanos),
            Self::Count(count) => text::count(*count),
            Self::Size(bytes) => text::size(*bytes),
            Self::Share(percent) => format!("{percent:.1}%"),
            Self::FineShare(percent) => format!("{}%", text::number(*percent, 2)),
            Self::Ratio(ratio) => format!("{ratio:.2}"),
            Self::Number(_, text) | Self::Text(text) => text::printable(text).into_owned(),
        }
    }

    /// The number that the HTML page sorts the cell by, if it is a number.
    #[cfg(feature = "html")]
    pub(crate) fn value(&self) -> Option<f64> {
        match *self {
            Self::Empty | Self::Text(_) => None,
            Self::Time(amount) | Self::Count(amount) | Self::Size(amount) => Some(amount as f64),
            Self::Share(value)
            | Self::FineShare(value)
            | Self::Ratio(value)
            | Self::Number(value, _) => Some(value).filter(|value| value.is_finite()),
        }
    }
}
