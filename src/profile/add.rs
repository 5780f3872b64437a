//! Adds one row's numbers to another's.

use super::amount::Amount;
use super::figure::{Figure, Scope};
use super::function::Function;
use super::row::Row;

impl Row {
    /// Adds the numbers that leave out what lies under `other`.
    pub(crate) fn add_own(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Own));
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.drops = self.drops.saturating_add(other.drops);
        self.unpolled_ns = self.unpolled_ns.saturating_add(other.unpolled_ns);
        self.open |= other.open;
        other.counts.iter().for_each(|(name, &amount)| self.add_count(name, amount));
        self.add_functions(other);
    }

    pub(crate) fn add_count(&mut self, name: &str, amount: u64) {
        self.counts.entry(name.to_owned()).or_default().increase(amount);
    }

    /// Adds the numbers that include everything under `other`.
    pub(crate) fn add_inclusive(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Inclusive));
    }

    /// Adds what was found in the self time of `other`: its counters and functions.
    pub(super) fn add_counters(&mut self, other: &Self) {
        self.add_figures(other, Figure::COUNTERS.iter().copied());
        self.add_functions(other);
    }

    fn add_functions(&mut self, other: &Self) {
        if !other.functions.is_empty() {
            self.functions.extend_from_slice(&other.functions);
            Function::tidy(&mut self.functions);
        }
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
