//! The names of the amounts of work that spans report, in `timing.count.NAME` fields.

use std::sync::{Mutex, OnceLock};

use super::limits::Limit;
use crate::base::sync::lock;
use crate::profile::OTHER;

/// Stands for one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CountId(u32);

pub(crate) struct CountNames {
    names: Mutex<Vec<&'static str>>,
    pub(super) limit: Limit,
    /// The first span and field whose value was not an amount.
    pub first_refused: OnceLock<(&'static str, &'static str)>,
}

impl CountNames {
    pub(super) fn new(most: usize) -> Self {
        Self {
            names: Default::default(),
            limit: Limit::new("count_names", most),
            first_refused: Default::default(),
        }
    }

    /// Past the limit, all new names share the id of `(other)`.
    pub(super) fn id_of(&self, name: &'static str) -> CountId {
        let mut names = lock(&self.names);
        if let Some(index) = names.iter().position(|&known| known == name) {
            return CountId(index as u32);
        }
        if !self.limit.allows(names.len() + 1) {
            return CountId(u32::MAX);
        }
        names.push(name);
        CountId(names.len() as u32 - 1)
    }

    pub(crate) fn name(&self, id: CountId) -> &'static str {
        lock(&self.names).get(id.0 as usize).copied().unwrap_or(OTHER)
    }
}
