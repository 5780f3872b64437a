//! A function that was found running in a row.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::remainder::OTHER;

/// A row lists this many functions, and `(other)` for the rest.
const MOST_LISTED: usize = 100;

/// A function that was running when a row was sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// Its path, such as `my_crate::hash`. The name of a shared library follows in brackets.
    pub name: String,
    /// How often it was found running.
    pub samples: u64,
    /// How many of those samples were of threads that worked for the row in no span of their own.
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
    /// Adds up those of one name, and puts the ones with the most samples first.
    pub(crate) fn tidy(functions: &mut Vec<Self>) {
        let add_up_namesakes = |functions: &mut Vec<Self>| {
            functions.sort_by(|a, b| (&a.name, b.samples).cmp(&(&b.name, a.samples)));
            functions.dedup_by(|next, kept| {
                let is_same = next.name == kept.name;
                if is_same {
                    kept.samples = kept.samples.saturating_add(next.samples);
                    kept.worker_samples = kept.worker_samples.saturating_add(next.worker_samples);
                }
                is_same
            });
            functions.sort_by_key(|function| (function.name == OTHER, Reverse(function.samples)));
        };
        add_up_namesakes(functions);
        if let Some(rest @ [_, _, ..]) = functions.get_mut(MOST_LISTED..) {
            for function in rest {
                (function.name, function.file, function.line) = (OTHER.to_owned(), None, None);
            }
            add_up_namesakes(functions);
        }
    }
}
