//! How views are written.

use super::sort::Sort;
use crate::profile::{Profile, Row};

/// How a view is written. The default suits a pipe: no colour, and no limit on width.
///
/// ```
/// use tracing_timetree::report::{Options, Sort};
///
/// let every_row_by_self_time = Options::default().with_threshold(0.0).with_sort(Sort::SelfTime);
/// ```
#[derive(Clone, Debug)]
#[must_use = "options do nothing until they are given to a view or a builder"]
pub struct Options {
    pub(crate) threshold: f64,
    pub(crate) sort: Option<Sort>,
    pub(crate) order: Order,
    pub(crate) count: Option<String>,
    pub(crate) width: Option<usize>,
    /// Without a `width`, minor columns give way and sentences wrap at this one. Names stay whole.
    pub(crate) preferred_width: Option<usize>,
    pub(crate) color: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.5,
            sort: None,
            order: Order::Time,
            count: None,
            width: None,
            preferred_width: None,
            color: None,
        }
    }
}

impl Options {
    /// Folds rows under this percentage of the time spent in spans into one "N more" row.
    /// The default is 0.5, and 0 shows every row.
    pub fn with_threshold(self, percent: f64) -> Self {
        Self { threshold: percent.max(0.0), ..self }
    }

    /// Orders the list view by this column, in place of wall time, and siblings in a tree, in place
    /// of first-seen order. With device time, a wait or allocations, the category view ranks that too.
    pub fn with_sort(self, sort: Sort) -> Self {
        Self { sort: Some(sort), ..self }
    }

    /// Has the category view rank the amounts in the `timing.count` fields with this name, in
    /// place of self time.
    pub fn with_count(self, name: impl Into<String>) -> Self {
        Self { count: Some(name.into()), ..self }
    }

    /// Orders the candidates of the tuning view.
    pub fn with_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Fits lines into this many columns, by leaving out minor figures and cutting names.
    pub fn with_width(self, columns: usize) -> Self {
        Self { width: Some(columns), ..self }
    }

    /// Whether to use ANSI colours. Unless this is set, only a report that is printed on a
    /// terminal has them.
    pub fn with_color(self, color: bool) -> Self {
        Self { color: Some(color), ..self }
    }

    /// The threshold for a profile. The Rest is left out of the whole, or a service that mostly
    /// waits would have no rows at all.
    pub(super) fn threshold(&self, profile: &Profile) -> Threshold {
        let least = |whole: u64| (whole as f64 * self.threshold / 100.0).ceil() as u64;
        let in_spans = profile.elapsed_ns.saturating_sub(profile.rest_ns);
        Threshold { host_ns: least(in_spans), gpu_ns: least(profile.total_gpu_ns().unwrap_or(0)) }
    }
}

/// The least time that a row needs to be shown by itself.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub host_ns: u64,
    gpu_ns: u64,
}

impl Threshold {
    pub(super) fn is_met_by(self, row: &Row) -> bool {
        row.wall_ns.max(row.user_ns) >= self.host_ns
            || row.gpu_ns.is_some_and(|gpu| gpu >= self.gpu_ns)
    }
}

/// The order of the candidates in the tuning view. It converts from `time`, `seen` or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Fastest first, and those that did not run last. This is the default.
    Time,
    /// As they were first tried.
    FirstSeen,
    /// By the value of this field, least first, such as a cost model's estimate.
    Field(String),
}

impl From<&str> for Order {
    fn from(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().as_str() {
            "time" => Self::Time,
            "seen" => Self::FirstSeen,
            _ => Self::Field(name.trim().to_owned()),
        }
    }
}
