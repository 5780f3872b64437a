//! The names of what stands for the rest.

/// The name of a row, or the value of a field, that takes whatever is past a limit.
pub(crate) const OTHER: &str = "(other)";
/// The name of the row that stands for the levels that were cut off.
pub(super) const DEEPER: &str = "(deeper)";
