//! A function that was found running in a row.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::amount::is_default;
use super::remainder::OTHER;
use crate::base::sorting::Sorting;

/// A row lists this many functions by their own samples, as many by their total, and `(other)` for the
/// rest.
const MOST_LISTED: usize = 100;

/// A function that was running when a row was sampled, or had called the one that was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// Its path, such as `my_crate::hash`. The name of a shared library follows in brackets.
    pub name: String,
    /// How often it was found running.
    pub samples: u64,
    /// How often it was found running, or any function that it had called was. It is zero in a profile
    /// that has no stacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_samples: u64,
    /// How many of its own `samples` were of threads that worked for the row in no span of their own.
    #[serde(default)]
    pub worker_samples: u64,
    /// Its source file, if the program has debug info.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of it that was sampled most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Function {
    pub(crate) fn samples_of(functions: &[Self]) -> u64 {
        functions.iter().map(|function| function.samples).fold(0, u64::saturating_add)
    }

    /// Its samples with those of the functions that it called, as far as they are known.
    pub(crate) fn total(&self) -> u64 {
        self.total_samples.max(self.samples)
    }

    /// Adds up the functions of one name, sorts them by most samples, and folds any past
    /// [`MOST_LISTED`] into `(other)`.
    pub(crate) fn tidy(functions: &mut Vec<Self>) {
        Self::add_up_namesakes(functions);
        if functions.len() <= MOST_LISTED + 1 {
            return;
        }
        let mut totals: Vec<_> = functions.iter().map(Self::total).collect();
        totals.order_by_key(|&total| Reverse(total));
        let least = totals[MOST_LISTED];
        for function in functions[MOST_LISTED..].iter_mut().filter(|it| it.total() <= least) {
            let Self { samples, worker_samples, total_samples, .. } = *function;
            let total_samples = total_samples.min(samples);
            *function = Self {
                name: OTHER.to_owned(),
                samples,
                total_samples,
                worker_samples,
                ..Self::default()
            };
        }
        functions.retain(|function| function.total() > 0);
        Self::add_up_namesakes(functions);
    }

    fn add_up_namesakes(functions: &mut Vec<Self>) {
        let weight = |it: &Self| Reverse((it.samples, it.total_samples, it.line));
        functions.order_by(|a, b| (&a.name, weight(a)).cmp(&(&b.name, weight(b))));
        functions.dedup_by(|next, kept| {
            let is_same = next.name == kept.name;
            if is_same {
                kept.samples = kept.samples.saturating_add(next.samples);
                kept.total_samples = kept.total_samples.saturating_add(next.total_samples);
                kept.worker_samples = kept.worker_samples.saturating_add(next.worker_samples);
            }
            is_same
        });
        functions.order_by_key(|it| (it.name == OTHER, Reverse((it.samples, it.total_samples))));
    }
}

/// The crate of the function with this name, or else its shared library.
pub(crate) fn crate_of(name: &str) -> Option<&str> {
    match name.split_once("::") {
        Some((first, _)) => Some(first.trim_start_matches('<')),
        None => Some(name.strip_suffix(']')?.rsplit_once('[')?.1),
    }
}

/// Whether a function mostly passes work on, as those of iterators, pools and runtimes do. Such a
/// function says little as a caller.
pub(crate) fn is_plumbing(name: &str) -> bool {
    const CRATES: &str = "core alloc std __rustc libc.so.6 hashbrown itertools rayon rayon_core tokio \
        crossbeam_deque crossbeam_epoch crossbeam_utils futures_core futures_executor futures_util \
        tracing tracing_core tracing_subscriber";
    let is_plumbing = |name| CRATES.split(' ').any(|known| known == name);
    crate_of(name)
        .map_or(name.starts_with("__rust") || ["main", "_start"].contains(&name), is_plumbing)
}
