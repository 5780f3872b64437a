//! Adds amounts that may not have been measured.

/// The sum of those that are present, if either is.
pub(crate) fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}
