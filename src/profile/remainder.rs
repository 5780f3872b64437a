//! The names of the rows that hold time which is not shown in detail.

/// The name of a row, or the value of a field, that takes whatever is past a limit.
pub(crate) const OTHER: &str = "(other)";
/// The name of the row that stands for the levels that were cut off.
pub(super) const DEEPER: &str = "(deeper)";
