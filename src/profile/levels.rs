//! What is different about a diff of memory at the peak, or of retained memory.
//!
//! These are *levels*. They do not add up over runs or over calls, and they are estimates.

use std::borrow::Cow;

use super::change::Change;
use super::metric::Metric;
use super::run::Profile;
use super::runs::Runs;

/// The margin for the error of sampling is this many standard errors, which leaves a doubt of 0.1%.
const ERRORS_IN_MARGIN: f64 = 3.1;

/// Both sides, as they are to be compared. If any run lacks the heap, only the processes are.
pub(super) fn comparable(sides: [&[Profile]; 2]) -> [Cow<'_, [Profile]>; 2] {
    let has_heap = |run: &Profile| {
        run.heap.is_some()
            || run.rows.is_empty()
            || run.rows.iter().any(|it| it.heap_error_bytes > 0)
    };
    if sides.into_iter().flatten().all(has_heap) {
        return sides.map(Cow::from);
    }
    let of_process = |run: &Profile| Profile { rows: Vec::new(), ..run.clone() };
    sides.map(|runs| runs.iter().map(of_process).collect())
}

/// Widens each row's noise to the error of its estimates, which even one run has.
pub(super) fn allow_for_sampling(runs: &Runs<'_>, metric: Metric, changes: &mut [Change]) {
    if !metric.is_level() {
        return;
    }
    let errors = runs.by_row(|rows| rows.iter().map(|row| row.heap_error_bytes).collect());
    for (change, errors) in changes.iter_mut().zip(errors) {
        let [base, new] = [errors.base, errors.new].map(|error| error.unwrap_or(0) as f64);
        let error_of_means = base.hypot(new) / (runs.fewest_on_a_side() as f64).sqrt();
        change.noise = change.noise.max(Some((ERRORS_IN_MARGIN * error_of_means) as u64));
    }
}
