//! What the whole process used, and the CPU time that no span covers.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::amount::{is_default, sum};
use super::function::Function;
use super::stacks::StackFrame;
use crate::base::sorting::Sorting;

/// What the whole process used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessUsage {
    /// The CPU time of all its threads, in the time that the profile covers.
    pub cpu_ns: u64,
    /// That of the child processes that ended in this time, and were waited for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub children_cpu_ns: Option<u64>,
    /// The most memory that it has had resident since it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
}

impl ProcessUsage {
    /// CPU times add up, and the peak is the higher one.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            cpu_ns: self.cpu_ns.saturating_add(other.cpu_ns),
            children_cpu_ns: sum(self.children_cpu_ns, other.children_cpu_ns),
            peak_rss_bytes: self.peak_rss_bytes.max(other.peak_rss_bytes),
        }
    }

    pub(crate) fn cpu_with_children_ns(self) -> u64 {
        self.cpu_ns.saturating_add(self.children_cpu_ns.unwrap_or(0))
    }
}

/// The CPU time that a thread, or a pool of them, used in no span.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutsideTime {
    /// The thread's name. A pool's has `*` in place of the numbers, and `(other)` stands for the
    /// threads whose names are not known.
    pub thread: String,
    /// Its CPU time in no span.
    pub cpu_ns: u64,
    /// Its time in no span that was on the critical path, whether it computed or waited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub critical_ns: Option<u64>,
    /// How much shorter the run would be if its work in no span were twice as fast.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain_ns: Option<u64>,
    /// The functions that ran in that time, most samples first, if the run was sampled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<Function>,
    /// The stacks of those samples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<StackFrame>,
    /// How many further samples are listed under the rows that the thread worked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker_samples: u64,
}

impl OutsideTime {
    /// Adds up the threads of each pool, and sorts the entries by most time.
    pub(crate) fn tidy(all: &mut Vec<Self>) {
        all.order_by_cached_key(|each| pool_of(&each.thread));
        all.dedup_by(|next, kept| {
            let pool = pool_of(&kept.thread);
            let is_same = pool == pool_of(&next.thread);
            if is_same {
                if kept.thread != next.thread {
                    kept.thread = pool;
                }
                kept.cpu_ns = kept.cpu_ns.saturating_add(next.cpu_ns);
                kept.critical_ns = sum(kept.critical_ns, next.critical_ns);
                kept.gain_ns = sum(kept.gain_ns, next.gain_ns);
                kept.worker_samples = kept.worker_samples.saturating_add(next.worker_samples);
                kept.functions.append(&mut next.functions);
                StackFrame::add_all(&mut kept.stacks, &next.stacks);
            }
            is_same
        });
        for each in all.iter_mut() {
            Function::tidy(&mut each.functions);
        }
        all.order_by_key(|each| Reverse(each.cpu_ns));
    }

    /// The part of its time that is not shown as the functions of a row that it worked for.
    pub(crate) fn unclaimed_ns(&self) -> u64 {
        let own = u128::from(Function::samples_of(&self.functions));
        let all = own + u128::from(self.worker_samples);
        (u128::from(self.cpu_ns) * own).checked_div(all).map_or(self.cpu_ns, |part| part as u64)
    }
}

/// The name that a thread shares with the others of its pool: its own, with `*` for each number.
pub(crate) fn pool_of(thread: &str) -> String {
    let mut pool = String::with_capacity(thread.len());
    for character in thread.chars() {
        if !character.is_ascii_digit() {
            pool.push(character);
        } else if !pool.ends_with('*') {
            pool.push('*');
        }
    }
    pool
}
