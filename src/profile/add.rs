//! Adds one row's numbers to another's.

use super::amount::{Amount, sum};
use super::figure::{Figure, Scope};
use super::function::Function;
use super::row::Row;
use super::stacks::StackFrame;

impl Row {
    /// Adds the numbers that leave out what lies under `other`.
    pub(crate) fn add_own(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Own));
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.drops = self.drops.saturating_add(other.drops);
        self.unpolled_ns = self.unpolled_ns.saturating_add(other.unpolled_ns);
        self.cancelled = self.cancelled.saturating_add(other.cancelled);
        self.open |= other.open;
        for (name, &amount) in &other.counts {
            self.add_count(name, amount);
        }
        self.add_estimates(other);
    }

    pub(crate) fn add_count(&mut self, name: &str, amount: u64) {
        self.counts.entry(name.to_owned()).or_default().increase(amount);
    }

    pub(crate) fn add_open_calls(&mut self, count: u64, oldest_ns: u64) {
        self.open_calls = self.open_calls.saturating_add(count);
        self.oldest_open_ns = self.oldest_open_ns.max(oldest_ns);
    }

    /// Adds the numbers that include everything under `other`.
    pub(crate) fn add_inclusive(&mut self, other: &Self) {
        self.add_figures(other, in_scope(Scope::Inclusive));
    }

    /// Adds what was found in the self time of `other`: its counters and functions.
    pub(super) fn add_counters(&mut self, other: &Self) {
        self.add_figures(other, Figure::COUNTERS.iter().copied());
        self.add_estimates(other);
    }

    /// Adds what came from samples, apart from the counters.
    fn add_estimates(&mut self, other: &Self) {
        let errors = [self.heap_error_bytes, other.heap_error_bytes].map(|error| error as f64);
        self.heap_error_bytes = errors[0].hypot(errors[1]) as u64;
        self.growth_bytes = sum(self.growth_bytes, other.growth_bytes);
        if !other.functions.is_empty() {
            self.functions.extend_from_slice(&other.functions);
            Function::tidy(&mut self.functions);
            StackFrame::add_all(&mut self.stacks, &other.stacks);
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
