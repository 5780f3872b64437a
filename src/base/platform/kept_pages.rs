//! Stands in for `pages.rs`, which documents it, on systems where the memory is simply kept.

use std::ops::Range;

/// # Safety
///
/// Nothing is asked of it here.
pub(crate) unsafe trait ZeroedAtomics: Default + Sync {}

pub(crate) struct Pages<T>(Vec<T>);

impl<T: ZeroedAtomics> Pages<T> {
    pub(crate) fn new(length: usize) -> Option<Self> {
        let mut values = Vec::new();
        values.try_reserve_exact(length).ok()?;
        values.resize_with(length, T::default);
        Some(Self(values))
    }

    #[inline(always)]
    pub(crate) fn values(&self) -> &[T] {
        &self.0
    }

    pub(crate) fn discard(&self, _range: Range<usize>) {}
}
