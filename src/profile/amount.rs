//! Adds amounts that may not have been measured.

/// Adds two amounts. An absent one counts as zero, unless both are absent.
pub(crate) fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

/// The type of a field that holds a figure: `u64` if it is always measured, or else `Option<u64>`.
pub(super) trait Amount {
    fn measured(&self) -> Option<u64>;
    fn increase(&mut self, amount: u64);
}

impl Amount for u64 {
    fn measured(&self) -> Option<u64> {
        Some(*self)
    }

    fn increase(&mut self, amount: u64) {
        *self = self.saturating_add(amount);
    }
}

impl Amount for Option<u64> {
    fn measured(&self) -> Option<u64> {
        *self
    }

    fn increase(&mut self, amount: u64) {
        self.get_or_insert(0).increase(amount);
    }
}

/// Whether a value is zero, false or empty, and so can be left out of the file.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
