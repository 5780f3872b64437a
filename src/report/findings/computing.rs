//! Findings on what a row computes.

use std::cmp::Reverse;

use super::study::{Finding, Study, as_wall};
use crate::profile::{Function, OutsideTime, Row, crate_of, is_plumbing};
use crate::report::callers::{Calls, place};
use crate::report::self_time::ENOUGH_SAMPLES;
use crate::report::text::{count, duration, share, size};

/// With less computing than this for each allocation, allocating is a good part of it.
const LITTLE_PER_ALLOCATION: u64 = 250;
/// About what an allocation and its free take, in nanoseconds.
const ALLOCATION_COST: u64 = 50;

impl Study<'_> {
    pub(super) fn allocations(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let computing = self.analysis.self_time(index)?.computing;
        let allocations = row.self_allocs?;
        let each = computing.checked_div(allocations)?;
        let stake = as_wall(row, computing.min(allocations.saturating_mul(ALLOCATION_COST)));
        // Samples know better than an estimate does.
        let in_allocator = row.functions.iter().filter(|function| may_allocate(function));
        let in_allocator: f64 = in_allocator.map(|function| function.samples as f64).sum();
        let is_disproved =
            row.samples() >= ENOUGH_SAMPLES && share(in_allocator, row.samples() as f64) < 15.0;
        (each <= LITTLE_PER_ALLOCATION && self.matters(stake) && !is_disproved).then(|| {
            (stake, format!(
                "makes {} allocations of {} in all, one for every {} of the {} that it computes; reuse its buffers.",
                count(allocations), size(row.self_alloc_bytes.unwrap_or(0)), duration(each), duration(computing),
            ))
        })
    }

    pub(super) fn hot_function(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let calls = Calls::new(&row.stacks, &row.functions);
        let function = self.hottest(&calls, &|function| !is_span_of(row, function))?;
        let (time, text) = in_function(&calls, function, row.sampled_ns());
        Some((as_wall(row, time), text)).filter(|&(stake, _)| self.matters(stake))
    }

    pub(super) fn hot_function_outside(&self, thread: &OutsideTime) -> Option<Finding> {
        let calls = Calls::new(&thread.stacks, &thread.functions);
        let (time, text) =
            in_function(&calls, self.hottest(&calls, &|_| true)?, thread.unclaimed_ns());
        Some((time.min(self.profile.elapsed_ns), text)).filter(|&(stake, _)| self.matters(stake))
    }

    /// The function to name, if one has enough of the samples and `is_news`.
    ///
    /// That is the innermost call with so many, in the program's own code if there is one. Failing
    /// that, it is a library's function that was itself running in most of them.
    fn hottest<'a>(
        &self,
        calls: &Calls<'a>,
        is_news: &dyn Fn(&Function) -> bool,
    ) -> Option<&'a Function> {
        let percent = |samples: u64| share(samples as f64, calls.samples as f64);
        let functions = calls.functions.iter().filter(|_| calls.samples >= ENOUGH_SAMPLES);
        let functions =
            functions.filter(|function| !function.name.starts_with('(') && is_news(function));
        let large = functions.clone().filter(|function| {
            // The function that has the span in it calls everything, so only its own samples count.
            let is_outermost = || calls.is_outermost(&function.name);
            percent(function.total()) >= 40.0
                && !is_in_a_library(function)
                && (percent(function.samples) >= 40.0 || !is_outermost())
        });
        let innermost =
            large.max_by_key(|it| (self.is_own(it), Reverse(it.total()), calls.depth_of(&it.name)));
        // Much ordinary code spends a good part of its time in a library's sort, hash or copy. With no
        // debug info, inlined code goes by the name of one of the iterators in `core`.
        let is_running =
            |it: &&Function| percent(it.samples) >= 75.0 && crate_of(&it.name) != Some("core");
        innermost.or_else(|| functions.clone().find(is_running))
    }

    /// Whether the function is in a crate that has spans, or in the program's own.
    fn is_own(&self, function: &Function) -> bool {
        let Some(name) = crate_of(&function.name) else { return false };
        self.profile.program.as_ref().is_some_and(|program| program.replace('-', "_") == name)
            || self.profile.rows.iter().any(|row| row.target.split("::").next() == Some(name))
    }
}

/// The function's part of the `time` that the samples stand for, and a sentence on it.
fn in_function(calls: &Calls<'_>, function: &Function, time: u64) -> Finding {
    let percent = |samples: u64| share(samples as f64, calls.samples as f64).min(100.0);
    let time = (time as f64 * percent(function.total()) / 100.0) as u64;
    let place = place(function).map(|place| format!(" ({place})")).unwrap_or_default();
    let leaf =
        calls.hottest_under(&function.name).filter(|&(_, samples)| samples > function.total() / 4);
    let leaf =
        leaf.map(|(name, samples)| format!(", and {:.0}% in `{name}` under it", percent(samples)));
    let text = format!(
        "spends about {} in the function `{}`{place}: {:.0}% of its {} samples{}.",
        duration(time),
        function.name,
        percent(function.total()),
        count(calls.samples),
        leaf.unwrap_or_default(),
    );
    (time, text)
}

/// Whether the function is just the span's own body: the span is named after it, as `#[instrument]`
/// names it, or was opened in `main`.
fn is_span_of(row: &Row, function: &Function) -> bool {
    let name = function.name.rsplit("::").next();
    name == Some(row.span.as_ref().unwrap_or(&row.name)) || name == Some("main")
}

fn is_in_a_library(function: &Function) -> bool {
    function.name.ends_with(']') || is_plumbing(&function.name)
}

/// An allocator's inner functions often have no symbols, and then only their library is named.
fn may_allocate(function: &Function) -> bool {
    let name = &function.name;
    name.contains("alloc") || name.contains("free") || name.starts_with(['[', '('])
}
