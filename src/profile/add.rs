//! Adds one row's numbers to another's.

use super::figure::{Figure, Scope};
use super::row::Row;

impl Row {
    /// Adds the numbers that leave out what lies under `other`.
    pub(crate) fn add_own(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Own));
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.drops = self.drops.saturating_add(other.drops);
        self.unpolled_ns = self.unpolled_ns.saturating_add(other.unpolled_ns);
        self.open |= other.open;
    }

    /// Adds the numbers that include everything under `other`.
    pub(crate) fn add_inclusive(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Inclusive));
    }

    /// Adds the counters of `other`, and nothing else.
    pub(super) fn add_counters(&mut self, other: &Self) {
        self.add_figures(other, Figure::COUNTERS.iter().copied());
    }

    fn add_figures(&mut self, other: &Self, figures: impl Iterator<Item = Figure>) {
        for figure in figures {
            if let Some(amount) = figure.of_row(other) {
                figure.add(self, amount);
            }
        }
    }
}

fn in_scope(scope: Scope) -> impl Iterator<Item = Figure> {
    Figure::stored().filter(move |figure| figure.about().scope == scope)
}
