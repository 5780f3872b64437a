//! Finds the parent of jobs for which the wrong thread was guessed.
//!
//! A job that begins while an unrelated thread is in a span, such as a heartbeat's, may guess that
//! span. The guess fails its checks, and the job moves up. By then the other jobs of its call site
//! have shown where it belongs.

use rustc_hash::FxHashMap;

use super::checks::Checked;
use super::observed::Observations;
use crate::tree::{RowId, SiteId};

/// Moves each row whose guess on another thread has failed to the one phase that can have handed it
/// out. That phase has kept other jobs of the same site, and was entered throughout the row.
pub(super) fn return_to_their_phases(
    all: &Observations<'_>,
    checked: &mut FxHashMap<RowId, Checked>,
) {
    let rows = all.rows;
    let mut phases = FxHashMap::<SiteId, Vec<RowId>>::default();
    for (&row, &Checked { parent, .. }) in checked.iter() {
        // Only a row with a single entry is known to have been entered from its start to its end.
        if parent == rows.parent(row) && all.of(parent).enters == 1 {
            phases.entry(rows.site(row)).or_default().push(parent);
        }
    }
    for (&row, placed) in checked.iter_mut() {
        let jobs = all.of(row);
        let has_failed = placed.parent != rows.parent(row) && jobs.evidence.home.is_some();
        if !has_failed || all.only_thread(row).is_some() {
            continue;
        }
        let encloses = |&&phase: &&RowId| {
            let seen = all.of(phase);
            seen.start <= jobs.start && jobs.end <= seen.end
        };
        let mut enclosing = phases.get(&rows.site(row)).into_iter().flatten().filter(encloses);
        // A parent's id must be less than its child's.
        if let (Some(&phase), None) = (enclosing.next(), enclosing.next())
            && phase < row
            && phase != placed.parent
            && rows.contains(placed.parent, phase)
        {
            *placed = Checked { parent: phase, is_second_guess: true };
        }
    }
}
