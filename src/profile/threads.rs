//! How threads shared the work of a row.

use serde::{Deserialize, Serialize};

/// How evenly threads shared a row's work, summed over the stretches in which they worked together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Balance {
    /// The busiest thread's time.
    pub longest_ns: u64,
    /// The mean of the threads' times.
    pub even_ns: u64,
}

impl Balance {
    /// Adds `other` to `balance`, where either may be absent.
    pub(crate) fn add_to(balance: &mut Option<Self>, other: Option<&Self>) {
        if let Some(other) = other {
            let balance = balance.get_or_insert_default();
            balance.longest_ns = balance.longest_ns.saturating_add(other.longest_ns);
            balance.even_ns = balance.even_ns.saturating_add(other.even_ns);
        }
    }
}

/// How long one thread, or a pool of ended ones, worked under a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadTime {
    /// The thread's name, or `thread N` if it has none.
    pub name: String,
    /// How many threads this stands for.
    pub count: u64,
    /// Their time, summed.
    pub busy_ns: u64,
    /// The time of the busiest of them.
    pub longest_ns: u64,
}
