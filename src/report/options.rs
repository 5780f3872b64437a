//! How views are written.

use crate::{Profile, Row};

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
    pub(crate) sort: Sort,
    pub(crate) order: Order,
    pub(crate) width: Option<usize>,
    pub(crate) color: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self { threshold: 0.5, sort: Sort::Wall, order: Order::Time, width: None, color: None }
    }
}

impl Options {
    /// Folds rows under this percentage of the time spent in spans into one "N more" row.
    /// The default is 0.5, and 0 shows every row.
    pub fn with_threshold(self, percent: f64) -> Self {
        Self { threshold: percent.max(0.0), ..self }
    }

    /// Orders the list view by this column. With [`Sort::Gpu`], the category view ranks device
    /// time too.
    pub fn with_sort(self, sort: Sort) -> Self {
        Self { sort, ..self }
    }

    /// Orders the candidates of the tuning view.
    pub fn with_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Fits lines into this many columns, by leaving out minor figures and cutting names.
    pub fn with_width(self, columns: usize) -> Self {
        Self { width: Some(columns), ..self }
    }

    /// Whether to use ANSI colours. Unless this is set, only the final report has them, and only
    /// on a terminal.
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

/// The order of the candidates in the tuning view.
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

/// The column that orders the list view: names from A to Z, and figures largest first.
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
    pub(crate) const NAMES: [(&str, Self); 13] = [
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
}
